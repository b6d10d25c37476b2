package controlplane

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
	"github.com/headroom-k8s/headroom/snapshot/manifest"
)

// Proposal is a change that somebody is about to make to a workload.
type Proposal struct {
	Workload snapshot.Ref
	// Object is what will be applied, and Manifest what it comes to. Both are nil if only the replicas change.
	Object   runtime.Object
	Manifest *snapshot.Workload
	// Request is what Karmada takes one of the Manifest's pods to need.
	Request corev1.ResourceList
	// Replicas is nil to leave them as they are.
	Replicas *int32
	// Policies are applied with it.
	Policies []*karmada.PolicyObject
}

// Proposed is a workload's binding once a Proposal has been applied, and before the scheduler has seen that.
type Proposed struct {
	*Binding
	// Before is nil for a new workload.
	Before *Binding
	// NewPlacement says that the policy has changed, and NewRevision that the pods have.
	NewPlacement, NewRevision bool
}

// Propose returns nil if no policy would claim the workload, or if that has no pods to place.
func (f *Fleet) Propose(p Proposal) (*Proposed, error) {
	_, before, err := f.BindingOf(p.Workload)
	if err != nil {
		return nil, err
	}
	next := &Proposed{Before: before}
	if before != nil {
		next.Binding = new(*before)
		next.followPolicies(p.Policies)
	} else if next.Binding = f.bind(p); next.Binding == nil {
		return nil, nil
	}
	if next.NothingToMove {
		return nil, nil
	}
	if p.Manifest != nil {
		present := f.Workload(p.Workload)
		next.NewRevision = before != nil && (present == nil || !sameRevision(present, p.Manifest))
		next.describe(p)
	}
	if p.Replicas != nil && !next.Whole {
		next.Replicas = *p.Replicas
	}
	return next, nil
}

// followPolicies takes in a new version of the policy that has claimed the workload. No other can take it away.
func (p *Proposed) followPolicies(policies []*karmada.PolicyObject) {
	for _, policy := range policies {
		if policy.Title() == p.Policy {
			p.NewPlacement = !p.Placement.Same(policy.Spec.Placement)
			p.Placement, p.spill = policy.Spec.Placement, karmada.SpillOf(policy.Annotations)
		}
	}
}

// bind is nil unless a policy would claim a new workload.
func (f *Fleet) bind(p Proposal) *Binding {
	if p.Object == nil {
		return nil
	}
	f.mu.RLock()
	defer f.mu.RUnlock()
	policy := f.policies.claiming(resourceOf(p.Object), p.Policies...)
	if policy == nil {
		return nil
	}
	w := p.Manifest
	divisible := replicasField(w) != nil || w.FullKind() == snapshot.KindPod
	b := &Binding{Workload: p.Workload, Policy: policy.Title(), spill: karmada.SpillOf(policy.Annotations), Binding: karmada.Binding{
		Kind:      p.Object.GetObjectKind().GroupVersionKind(),
		Replicas:  1,
		Whole:     !divisible,
		Estimated: divisible,
		Placement: policy.Spec.Placement,
	}}
	b.NothingToMove = w.FullKind() == snapshot.KindCronJob || w.Custom != nil && w.Custom.Kind.PerNode
	return b
}

func (p *Proposed) describe(change Proposal) {
	if p.Whole {
		return
	}
	p.Replicas = change.Manifest.Replicas
	if p.Before == nil || p.NewRevision {
		p.Components = []karmada.Component{{Replicas: 1, Requirements: &karmada.Requirements{Requests: change.Request}}}
	}
}

func sameRevision(a, b *snapshot.Workload) bool {
	return slices.EqualFunc(a.PodSets(), b.PodSets(), func(x, y *snapshot.Workload) bool {
		return x.Revision == y.Revision && (x == a || x.Replicas == y.Replicas)
	})
}

// ParsePolicy reads a propagation policy's JSON. A PropagationPolicy that names no namespace gets the given one.
func ParsePolicy(text, namespace string) (*karmada.PolicyObject, error) {
	policy := &karmada.PolicyObject{}
	if err := manifest.Unmarshal([]byte(text), policy); err != nil {
		return nil, err
	}
	switch policy.Kind {
	case "PropagationPolicy":
		policy.Namespace = cmp.Or(policy.Namespace, namespace)
	case "ClusterPropagationPolicy":
		policy.Namespace = ""
	default:
		return nil, fmt.Errorf("%.63q is not a kind of propagation policy", policy.Kind)
	}
	return policy, nil
}
