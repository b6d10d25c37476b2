package autoscaling

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/headroom-k8s/headroom/snapshot/limits"
)

// This file reads cluster-autoscaler's status: YAML from its release 1.30, and prose before.

// status has the node groups as of one time, which is zero if it is not given.
type status struct {
	time   time.Time
	groups []nodeGroup
}

type nodeGroup struct {
	name string
	// Registered counts the nodes that have joined, notStarted those of them that are new and not ready, and target
	// those that the provider has been asked for.
	registered, notStarted, target, maxSize int
	// problem is why the group is not being scaled up, or empty.
	problem string
}

type statusDocument struct {
	Time        string `json:"time"`
	State       string `json:"autoscalerStatus"`
	ClusterWide struct {
		Health struct {
			Status string `json:"status"`
		} `json:"health"`
	} `json:"clusterWide"`
	NodeGroups []groupDocument `json:"nodeGroups"`
}

type groupDocument struct {
	Name   string `json:"name"`
	Health struct {
		Status     string `json:"status"`
		NodeCounts struct {
			Registered struct {
				Total      int `json:"total"`
				NotStarted int `json:"notStarted"`
			} `json:"registered"`
			LongUnregistered int `json:"longUnregistered"`
		} `json:"nodeCounts"`
		Target  int `json:"cloudProviderTarget"`
		MaxSize int `json:"maxSize"`
	} `json:"health"`
	ScaleUp struct {
		Status  string `json:"status"`
		Backoff struct {
			Code    string `json:"errorCode"`
			Message string `json:"errorMessage"`
		} `json:"backoffInfo"`
	} `json:"scaleUp"`
}

const (
	proseHeading = "Cluster-autoscaler status at "
	// timeLayout is how Go prints a time.
	timeLayout = "2006-01-02 15:04:05.999999999 -0700 MST"
)

func readStatus(text string) (*status, error) {
	var document statusDocument
	if prose, isProse := strings.CutPrefix(strings.TrimSpace(text), proseHeading); isProse {
		document = readProse(prose)
	} else if err := yaml.Unmarshal([]byte(text), &document); err != nil {
		return &status{}, err
	}
	s := &status{}
	stamp, _, _ := strings.Cut(document.Time, " m=")
	s.time, _ = time.Parse(timeLayout, stamp) // without one, it is taken to be current
	for _, g := range document.NodeGroups {
		counts := g.Health.NodeCounts.Registered
		s.groups = append(
			s.groups,
			nodeGroup{g.Name, counts.Total, counts.NotStarted, g.Health.Target, g.Health.MaxSize, document.problemOf(g)},
		)
	}
	return s, nil
}

func (d *statusDocument) problemOf(g groupDocument) string {
	switch backoff := g.ScaleUp.Backoff; {
	case d.State == "Initializing" || d.ClusterWide.Health.Status == "Unhealthy":
		return "cluster-autoscaler is starting, or finds too many nodes not ready"
	case g.ScaleUp.Status == "Backoff":
		return "it is backing off: " + limits.Shortened(cmp.Or(backoff.Message, backoff.Code, "a scale-up has failed"))
	case g.Health.Status != "Healthy" || g.ScaleUp.Status == "Unhealthy":
		return "it is not healthy"
	case g.Health.NodeCounts.LongUnregistered > 0:
		return "some of its nodes have not come in time"
	}
	return ""
}

var proseCount = regexp.MustCompile(`(\w+)=(\d+)`)

// readProse takes what follows the heading. Each condition is a line such as "Health: Healthy (ready=2 ...)".
func readProse(text string) (d statusDocument) {
	stamp, rest, _ := strings.Cut(text, "\n")
	d.Time = strings.TrimSuffix(strings.TrimSpace(stamp), ":")
	for line := range strings.Lines(rest) {
		label, value, _ := strings.Cut(strings.TrimSpace(line), ":")
		word, _, _ := strings.Cut(strings.TrimSpace(value), " ")
		switch last := len(d.NodeGroups) - 1; {
		case label == "Name":
			d.NodeGroups = append(d.NodeGroups, groupDocument{Name: word})
		case label == "Health" && last < 0:
			d.ClusterWide.Health.Status = word
		case label == "Health":
			d.NodeGroups[last].readHealth(word, value)
		case label == "ScaleUp" && last >= 0:
			d.NodeGroups[last].ScaleUp.Status = word
		}
	}
	return d
}

func (g *groupDocument) readHealth(verdict, details string) {
	counts := map[string]int{}
	for _, match := range proseCount.FindAllStringSubmatch(details, -1) {
		counts[match[1]], _ = strconv.Atoi(match[2]) // one that is too large stands for the largest
	}
	health := &g.Health
	health.Status, health.Target, health.MaxSize = verdict, counts["cloudProviderTarget"], counts["maxSize"]
	health.NodeCounts.Registered.Total, health.NodeCounts.Registered.NotStarted = counts["registered"], counts["notStarted"]
	health.NodeCounts.LongUnregistered = counts["longUnregistered"]
}
