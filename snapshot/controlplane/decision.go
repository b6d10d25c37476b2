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
func (r *reading) OnDecision(report func(Decision)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.members.onDecision = report
}

// reportDecision tells the scheduler's writes from others'.
func (m *members) reportDecision(before, after *binding) {
	if before == nil || before.uid != after.uid {
		before = &binding{}
	}
	verdict := after.observed && (!before.observed || after.generation > before.generation) || after.attempted && !before.attempted
	if m.onDecision != nil && (verdict || after.gainedOn(before)) {
		m.onDecision(Decision{after.workload, after.obeysEstimates, before.clusters, after.clusters})
	}
}
