package template

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/headroom-k8s/headroom/estimator/internal/storage"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/controlplane"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

// Resolver looks templates up. It reads only caches.
type Resolver struct {
	// ControlPlane may be nil.
	ControlPlane *controlplane.ControlPlane
	// RequestsOnly leaves Karmada's requirements as they are.
	RequestsOnly bool
	// ArrivalGrace is how long a new workload has a Grace.
	ArrivalGrace time.Duration
	// Peers yields the fleet's members. It is nil for a member on its own.
	Peers iter.Seq[*snapshot.Snapshot]
	// Storage has the member's claims. It may be nil.
	Storage *storage.Catalog
}

// Found is a workload as the member has it or will get it. Its Workload is nil if there is none.
type Found struct {
	controlplane.Delivery
	Source Source
}

// AsItIs is a workload that no override will change.
func AsItIs(w *snapshot.Workload, source Source) Found {
	return Found{controlplane.Delivery{Workload: w, Original: w}, source}
}

// Find looks in the control plane, and else in the member.
func (r Resolver) Find(view snapshot.View, ref snapshot.Ref) Found {
	return r.WithSource(view, r.find(view, ref))
}

// WithSource gives a workload that runs another's pod that pod, if it can be found.
func (r Resolver) WithSource(view snapshot.View, f Found) Found {
	if f.Workload == nil || f.Custom == nil || f.Custom.Source.Name == "" {
		return f
	}
	if source := r.find(view, f.Custom.Source); source.Workload != nil && source.Custom == nil {
		f.Workload, f.Original = f.WithPodOf(source.Workload), f.Original.WithPodOf(source.Original)
		f.Policies = slices.Concat(f.Policies, source.Policies)
		f.Failure, f.Unknown = cmp.Or(f.Failure, source.Failure), cmp.Or(f.Unknown, source.Unknown)
	}
	return f
}

func (r Resolver) find(view snapshot.View, ref snapshot.Ref) Found {
	member := inMember(view, ref)
	if r.ControlPlane == nil {
		return AsItIs(member, Member)
	}
	delivery := r.ControlPlane.Delivery(ref)
	if delivery == nil {
		return AsItIs(member, Member)
	}
	found := Found{*delivery, ControlPlane}
	// The member's copy shows what the overrides do, if we cannot tell.
	if delivery.Unknown != nil && member != nil && !member.Deleting && !delivery.Outdates(member) {
		found.Workload = member
		found.Source = Member
	}
	return found
}

// MayBeAhead is a quick test of whether the control plane has other pods for one of the member's workloads.
func (r Resolver) MayBeAhead(member *snapshot.Workload) bool {
	return r.ControlPlane != nil && r.ControlPlane.Outdates(member)
}

// Kept lists, in order, the ordinals of a StatefulSet's pods that will find a claim or a volume waiting.
func (r Resolver) Kept(namespace string, set *snapshot.Ordinals) []int32 {
	if r.Storage == nil {
		return nil
	}
	return r.Storage.Kept(namespace, set)
}

func inMember(view snapshot.View, ref snapshot.Ref) *snapshot.Workload {
	if ref.FullKind() == snapshot.KindPod {
		if shape := view.Pod(ref.Namespace, ref.Name); shape != nil && shape.Template != "" {
			return &snapshot.Workload{Ref: ref, Template: shape.Template}
		}
	}
	return view.Workload(ref)
}

// Submitted is a caller's own workload, overridden as if it were submitted to Karmada. The object
// that it was made of may be nil. No View is needed.
func (r Resolver) Submitted(w *snapshot.Workload, object runtime.Object) Found {
	if r.ControlPlane == nil || object == nil || w.Kind == "" {
		return AsItIs(w, Caller)
	}
	return Found{*r.ControlPlane.Deliver(object), Caller}
}

// Prepare applies the overrides to what a workload's pods need, so that nobody has to under a lock. No View is needed.
func (r Resolver) Prepare(d *controlplane.Delivery) {
	if d == nil || d.Workload == nil || !r.ControlPlane.HasOverrides() {
		return
	}
	r.ControlPlane = r.ControlPlane.Patching()
	r.ControlPlane.Namespace(d.Namespace)
	for _, set := range d.PodSets() {
		r.findDependencies(&Template{Namespace: d.Namespace, Pod: podOf(set.Template.Decode())}, d)
	}
}

// Template makes a part's pod. Where Karmada's requirements differ from what it would make of the
// template, the template is stale, and they win.
func (r Resolver) Template(view snapshot.View, namespace string, p Part) Template {
	if p.set == nil {
		t := OfRequirements(namespace, p.requirements)
		t.Overrides = overridesOf(p.found)
		r.findNamespace(view, &t)
		return t
	}
	t := Template{Namespace: namespace, Pod: podOf(p.set.Template.Decode()), Source: p.found.Source, Overrides: overridesOf(p.found)}
	t.addControllerFields(view, p.set)
	if p.requirements != nil && t.overruleBy(p) {
		t.Source += "+" + Request
	} else if p.set.Revision != "" {
		t.Workload = p.set
	}
	t.Running = runningPods(view, p.set, t.Pod)
	r.findNamespace(view, &t)
	r.findDependencies(&t, &p.found.Delivery)
	return t
}

// Of is the template of a workload that has one pod, as the member has it.
func (r Resolver) Of(view snapshot.View, w *snapshot.Workload, source Source) Template {
	return r.Template(view, w.Namespace, Part{found: AsItIs(w, source), set: w})
}

// Like is the template of pods such as some that run in another member. Their claims stay there.
func (r Resolver) Like(view snapshot.View, shape *snapshot.Shape) Template {
	t := OfReplacement(shape, nil)
	t.Fidelity = Overruled
	spec := &t.Pod.Spec
	spec.Volumes, spec.ResourceClaims, spec.Priority = nil, nil, nil
	r.findNamespace(view, &t)
	r.findDependencies(&t, &controlplane.Delivery{})
	return t
}

// OfShort is the template of a caller's short requirements, which no override will change.
func (r Resolver) OfShort(namespace string, requirements *karmada.Requirements) Template {
	t := OfRequirements(namespace, requirements)
	t.Source = Caller
	r.findDependencies(&t, &controlplane.Delivery{})
	return t
}

func overridesOf(f Found) Overrides {
	return Overrides{Applied: f.Policies, Failure: f.Failure, Unknown: f.Unknown}
}
