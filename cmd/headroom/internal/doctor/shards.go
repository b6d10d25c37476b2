package doctor

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom-k8s/headroom/server/fleet/shard"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

var unclaimedCheck = check{
	code:  "no-shard",
	title: "Clusters that no fleet server claims",
	cause: "A fleet server publishes a Service for each Cluster that its --cluster-selector picks. While one " +
		"cluster has no estimator that karmada-scheduler can reach, it discards the estimates of all.",
	remedy: "Label the Cluster for one shard, or widen a selector, and check `headroom clusters`. If the cluster " +
		"has an estimator of its own on the host, which cannot be seen from here, use --skip no-shard.",
	find: findUnclaimed,
}

var contestedCheck = check{
	code:   "two-shards",
	title:  "Clusters that two fleet servers claim",
	cause:  "Both read the cluster, and its Service leads to whichever started last. karmada-scheduler stays with the one that it first dialled.",
	remedy: "Make the selectors disjoint, and restart karmada-scheduler and karmada-descheduler.",
	find:   findContested,
}

func published(s *corev1.Service) bool { return s.Labels[shard.ManagedBy] == shard.Publisher }

func (e *exam) hasFleetServer() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(e.services)), published)
}

// serviceOf is nil if the scheduler finds none.
func (e *exam) serviceOf(c *karmada.Cluster) *corev1.Service {
	return e.services[ref{"Service", e.lookup.namespace, e.lookup.prefix + "-" + c.Name}]
}

func findUnclaimed(e *exam) (found []subject) {
	if !e.hasFleetServer() {
		return nil
	}
	for _, c := range e.members() {
		switch s := e.serviceOf(c); {
		case c.Deleting:
		case s == nil:
			found = append(found, aboutCluster(c, "it has no Service"))
		case published(s) && !shard.Selects(s.Annotations, c.Labels):
			server := s.Annotations[shard.AddressAnnotation]
			found = append(found, aboutCluster(c, "its Service leads to "+server+", which no longer selects it and answers -1"))
		}
	}
	return found
}

func findContested(e *exam) (found []subject) {
	for _, c := range e.members() {
		if s := e.serviceOf(c); s != nil && published(s) && s.Annotations[shard.RivalAnnotation] != "" {
			detail := "claimed by " + s.Annotations[shard.AddressAnnotation] + " and by " + s.Annotations[shard.RivalAnnotation]
			found = append(found, aboutCluster(c, detail))
		}
	}
	return found
}
