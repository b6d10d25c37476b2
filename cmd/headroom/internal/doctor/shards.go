package doctor

import (
	"maps"
	"slices"

	"github.com/headroom-k8s/headroom/server/fleet/shard"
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

func (s *service) published() bool { return s.Metadata.Labels[shard.ManagedBy] == shard.Publisher }

func (e *exam) hasFleetServer() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(e.services)), (*service).published)
}

// serviceOf is nil if the scheduler finds none.
func (e *exam) serviceOf(c *cluster) *service {
	return e.services[ref{"Service", e.lookup.namespace, e.lookup.prefix + "-" + c.Metadata.Name}]
}

func findUnclaimed(e *exam) (found []subject) {
	if !e.hasFleetServer() {
		return nil
	}
	for _, c := range sorted(e.clusters) {
		finding := subject{ref: c.ref(), Clusters: []string{c.Metadata.Name}}
		switch s := e.serviceOf(c); {
		case c.deleting():
			continue
		case s == nil:
			finding.Detail = "it has no Service"
		case s.published() && !shard.Selects(s.Metadata.Annotations, c.Metadata.Labels):
			finding.Detail = "its Service leads to " + s.Metadata.Annotations[shard.AddressAnnotation] + ", which no longer selects it and answers -1"
		default:
			continue
		}
		found = append(found, finding)
	}
	return found
}

func findContested(e *exam) (found []subject) {
	for _, c := range sorted(e.clusters) {
		if s := e.serviceOf(c); s != nil && s.published() && s.Metadata.Annotations[shard.RivalAnnotation] != "" {
			marks := s.Metadata.Annotations
			detail := "claimed by " + marks[shard.AddressAnnotation] + " and by " + marks[shard.RivalAnnotation]
			found = append(found, subject{ref: c.ref(), Detail: detail, Clusters: []string{c.Metadata.Name}})
		}
	}
	return found
}
