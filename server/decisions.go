package server

import (
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"

	"github.com/headroom-k8s/headroom/snapshot/controlplane"
)

// decisionWindow is how long after an answer a decision is still taken to follow from it.
const decisionWindow = time.Minute

// decision is what Karmada did with one cluster after an answer.
type decision struct {
	assigned, added int32
	ignoredAnswer   bool
}

// awaitDecision takes a call, and the record that it is about to overwrite. It is called under mu.
func (r *recent) awaitDecision(call, overwritten *record) {
	if r.undecided[overwritten.workload] == overwritten.serial {
		delete(r.undecided, overwritten.workload)
	}
	if call.isEstimate() && call.workload.Name != "" {
		call.earlier = r.undecided[call.workload]
		r.undecided[call.workload] = call.serial
	}
}

// decided matches a decision with each cluster's last answer about its workload.
func (r *recent) decided(d controlplane.Decision) {
	workload := d.Workload
	workload.Group = "" // Karmada's calls have none
	r.mu.Lock()
	defer r.mu.Unlock()
	matched := sets.Set[string]{}
	for call := r.at(r.undecided[workload]); call != nil && time.Since(call.time) < decisionWindow; call = r.at(call.earlier) {
		if !matched.Has(call.cluster) {
			matched.Insert(call.cluster)
			r.follow(call, d)
		}
	}
	delete(r.undecided, workload)
}

func (r *recent) follow(call *record, d controlplane.Decision) {
	assigned, added := d.Share(call.cluster, call.method == methodSets)
	// An answer that was behind may be followed by the news of an earlier decision.
	binding := d.ObeysEstimates && call.Replicas != noOpinion && !call.Behind
	call.decision = &decision{assigned: assigned, added: added, ignoredAnswer: binding && added > call.Replicas}
	if call.decision.ignoredAnswer {
		if m, err := r.members.forKarmada(call.cluster); err == nil {
			m.metrics.ignored.Inc()
			r.members.ignored.mark(call.cluster)
		}
		klog.InfoS("Karmada added more replicas than it was told would fit: it is discarding estimates",
			"cluster", call.cluster, "workload", call.workload.String(), "answer", call.Replicas, "added", added)
	}
}
