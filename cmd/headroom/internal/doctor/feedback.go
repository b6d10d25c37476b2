package doctor

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/headroom-k8s/headroom/server/fleet/shard"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

// missedHeartbeats is how many a summary may miss before it counts as abandoned.
const missedHeartbeats = 3

var notWakingCheck = check{
	code:  "not-waking",
	title: "Clusters whose room wakes no refused binding",
	cause: "Their fleet server may not patch bindings, so waking is off. Karmada parks a binding that it has " +
		"refused for five minutes or more, however soon room comes free.",
	remedy: "Upgrade the chart's part=control-plane, which grants that right on Kubernetes 1.30 or later. " +
		"If you do not want waking, start the server with --wake=false.",
	find: func(e *exam) []subject {
		return e.marked(shard.WakingAnnotation, map[string]string{shard.Denied: "may not patch bindings"})
	},
}

var notPublishingCheck = check{
	code:  "not-publishing",
	title: "Clusters whose summary Headroom was told to write, and does not",
	cause: "With --publish-summary a server writes each Cluster's summary. It stops where Karmada writes " +
		"it too, or where it lacks the right. Karmada's own estimate then caps its answers.",
	remedy: "Start karmada-controller-manager, or a Pull member's karmada-agent, with " +
		"--enable-cluster-resource-modeling=false. For the right, upgrade the chart's " +
		"part=control-plane with publishSummary=true.",
	find: func(e *exam) []subject {
		return e.marked(shard.SummaryAnnotation, map[string]string{
			shard.Denied:    "may not patch clusters/status",
			shard.Contested: "has stopped, since Karmada writes the summary too",
		})
	},
}

var abandonedSummaryCheck = check{
	code:  "abandoned-summary",
	title: "Clusters whose summary nobody keeps",
	cause: "Headroom wrote these summaries and has stopped, and Karmada has not taken over. karmada-scheduler " +
		"goes by the room that was free then, and never sees more.",
	remedy: "See whether `headroom clusters` can read them. To hand the summaries back, remove " +
		"--enable-cluster-resource-modeling=false from karmada-controller-manager or karmada-agent.",
	find: findAbandonedSummaries,
}

var cappedGrowthCheck = check{
	code:  "capped-growth",
	title: "Clusters whose room to grow Karmada caps away",
	cause: "These members have an autoscaler or placeholder pods. Karmada takes the lower of Headroom's answer and " +
		"its own estimate, which counts only what is free now. So it sends them nothing that would make room.",
	remedy: "Start Headroom with --publish-summary, and karmada-controller-manager with " +
		"--enable-cluster-resource-modeling=false.",
	find: func(e *exam) (found []subject) {
		for _, c := range e.members() {
			_, ours := c.Summary.PublishedAt()
			if s := e.serviceOf(c); s != nil && s.Annotations[shard.MakesRoomAnnotation] == shard.Yes && c.Summary != nil && !ours {
				found = append(found, aboutCluster(c, "can make room, but its summary is Karmada's own"))
			}
		}
		return found
	},
}

var badAnnotationCheck = check{
	code:   "bad-annotation",
	title:  "Clusters with an annotation of Headroom's that cannot be understood",
	cause:  "The switches take true or false, and the margin takes a percentage.",
	remedy: "Mend the annotation, or remove it.",
	find: func(e *exam) (found []subject) {
		for _, c := range e.members() {
			if c.Settings.Problem != "" {
				found = append(found, aboutCluster(c, c.Settings.Problem))
			}
		}
		return found
	},
}

// marked returns the clusters whose Service has one of some values under an annotation, each with its meaning.
func (e *exam) marked(annotation string, meanings map[string]string) (found []subject) {
	for _, c := range e.members() {
		if s := e.serviceOf(c); s != nil && published(s) && meanings[s.Annotations[annotation]] != "" {
			found = append(found, aboutCluster(c, s.Annotations[shard.AddressAnnotation]+" "+meanings[s.Annotations[annotation]]))
		}
	}
	return found
}

func findAbandonedSummaries(e *exam) (found []subject) {
	for _, c := range e.members() {
		at, ours := c.Summary.PublishedAt()
		if age := e.now.Sub(at); ours && !c.Deleting && age > missedHeartbeats*karmada.Heartbeat {
			found = append(found, aboutCluster(c, "last written "+duration.HumanDuration(age.Round(time.Minute))+" ago"))
		}
	}
	return found
}

// wakingNotes is for a fleet whose estimators leave no mark of whether they wake.
func (e *exam) wakingNotes() []string {
	refused := 0
	for _, b := range e.bindings {
		if b.Refusal() != nil {
			refused++
		}
	}
	if refused == 0 || e.dial == nil || e.hasFleetServer() {
		return nil
	}
	return []string{fmt.Sprintf("Waking is probably off, since there is no fleet server, and the chart gives "+
		"no other the right. Refused bindings: %d.", refused)}
}
