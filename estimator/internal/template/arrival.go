package template

import (
	"time"

	fwk "k8s.io/kube-scheduler/framework"

	"github.com/headroom-k8s/headroom/snapshot"
)

// Grace is the time after a workload's creation in which what it names may still be on its way: files
// are applied one by one, and a wrong 0 makes Karmada wait for minutes.
type Grace struct {
	// PartnerElsewhere reports that all the workloads whose pods match are assigned to other clusters only.
	// Given nil for the labels, matches judges the namespace alone.
	PartnerElsewhere func(matches func(namespace string, labels map[string]string) bool) bool
}

// AllowGrace gives a workload's template a Grace, if the pod needs something that may come late.
func (r Resolver) AllowGrace(view snapshot.View, ref snapshot.Ref, t *Template) {
	spec := &t.Pod.Spec
	needs := len(spec.Volumes) + len(spec.ResourceClaims) + len(fwk.GetPodAffinityTerms(spec.Affinity))
	if r.ArrivalGrace > 0 && needs > 0 {
		t.Grace = r.graceFor(view, ref)
	}
}

// graceFor is nil unless a workload is young, and does not run yet.
func (r Resolver) graceFor(view snapshot.View, ref snapshot.Ref) *Grace {
	w := view.Workload(ref)
	grace := &Grace{PartnerElsewhere: func(func(string, map[string]string) bool) bool { return false }}
	if r.ControlPlane != nil {
		if original := r.ControlPlane.Workload(ref); original != nil {
			w = original
		}
		grace.PartnerElsewhere = r.ControlPlane.AssignedElsewhere
	}
	if w == nil || time.Since(w.Created) >= r.ArrivalGrace {
		return nil
	}
	runsHere := newestPods(view, ref, func(g *snapshot.Group) bool { return g.Stage == snapshot.Bound }) != nil
	if runsHere || r.ControlPlane != nil && r.ControlPlane.Runs(ref) {
		return nil
	}
	return grace
}
