package controlplane

import (
	"github.com/headroom-k8s/headroom/snapshot"
)

// Decision is what karmada-scheduler has just done with a workload.
type Decision struct {
	Workload snapshot.Ref
	// ObeysEstimates says that the strategy never adds more to a cluster than was estimated for it.
	ObeysEstimates bool

	before, after []target
}

// Share is a cluster's replicas after the decision, and how many of them are new. If whole, the workload
// goes to each cluster as one set.
func (d Decision) Share(cluster string, whole bool) (assigned, added int32) {
	count := func(targets []target) int32 {
		t := findTarget(targets, cluster)
		switch {
		case t == nil:
			return 0
		case whole:
			return 1
		}
		return t.Replicas
	}
	assigned = count(d.after)
	return assigned, assigned - count(d.before)
}

// OnDecision has a function called for each decision that is made from now on. The function must not
// block, nor call the control plane.
func (c *hub) OnDecision(report func(Decision)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.onDecision = report
}

// reportDecision tells the scheduler's writes from others'. It is called under mu.
func (c *hub) reportDecision(before, after *binding) {
	if before == nil || before.uid != after.uid {
		before = &binding{}
	}
	verdict := after.observed && (!before.observed || after.generation > before.generation) || after.attempted && !before.attempted
	if c.onDecision != nil && (verdict || after.gainedOn(before)) {
		c.onDecision(
			Decision{Workload: after.workload, ObeysEstimates: after.obeysEstimates, before: before.clusters, after: after.clusters},
		)
	}
}
