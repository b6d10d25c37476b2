package snapshot

import (
	"iter"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
)

// CurrentReplicaSet is the member's ReplicaSet for a Deployment's revision, or nil. As for the
// Deployment controller, that is the oldest if there are several.
func (v View) CurrentReplicaSet(deployment *Workload) (current *Workload) {
	member := v.Workload(deployment.Ref)
	for set := range v.Children(deployment.Ref).All() {
		if set.FullKind() == KindReplicaSet && set.Revision == deployment.Revision && member != nil && set.Owner.Is(member) &&
			(current == nil || set.Created.Before(current.Created) || set.Created.Equal(current.Created) && set.Name < current.Name) {
			current = set
		}
	}
	return current
}

// Pods yields the pods that count for one of the member's workloads, and whether they are of its
// current revision. Only a Deployment has pods that are not.
func (v View) Pods(w *Workload) iter.Seq2[*Group, bool] {
	if w.FullKind() == KindDeployment {
		return v.deploymentPods(w)
	}
	return func(yield func(*Group, bool) bool) {
		for g := range v.Owned(w.Ref).All() {
			if g.Owner.Is(w) && !yield(g, true) {
				return
			}
		}
		if w.adopts == nil {
			return
		}
		for g := range v.Owned(Ref{Kind: KindPod, Namespace: w.Namespace}).All() {
			if w.adopts.Matches(labels.Set(g.Labels)) && !yield(g, true) {
				return
			}
		}
	}
}

func (v View) deploymentPods(deployment *Workload) iter.Seq2[*Group, bool] {
	return func(yield func(*Group, bool) bool) {
		current := v.CurrentReplicaSet(deployment)
		for set := range v.Children(deployment.Ref).All() {
			if !set.Owner.Is(deployment) {
				continue
			}
			for g := range v.Owned(set.Ref).All() {
				if g.Owner.Is(set) && !yield(g, set == current) {
					return
				}
			}
		}
		// Pods can be seen before their ReplicaSet, which is then the newest one. A dump may have
		// no ReplicaSets at all.
		for g := range v.Owned(deployment.Ref).All() {
			if v.Workload(g.Owner.Ref) == nil && !g.Newest().Before(deployment.Created) && !yield(g, current == nil) {
				return
			}
		}
	}
}

// CurrentPods yields the pods of a workload's current revision.
func (v View) CurrentPods(w *Workload) iter.Seq[*Group] {
	return func(yield func(*Group) bool) {
		for g, current := range v.Pods(w) {
			if current && !yield(g) {
				return
			}
		}
	}
}

// Controller is what is above a workload or a pod: its owner, or the Deployment that a ReplicaSet's
// name shows. It is the zero Ref at the top.
func (v View) Controller(ref Ref) Ref {
	if w := v.Workload(ref); w != nil {
		return w.Owner.Ref
	}
	switch ref.FullKind() {
	case KindReplicaSet:
		for g := range v.Owned(ref).All() {
			return g.Deployment()
		}
	case KindPod:
		if shape := v.Pod(ref.Namespace, ref.Name); shape != nil && shape.Owner.Name != "" {
			return shape.Owner.Ref
		}
	}
	return Ref{}
}

// Top is the topmost controller above a workload or a pod, or else that itself.
func (v View) Top(ref Ref) Ref {
	for range MaxDepth {
		above := v.Controller(ref)
		if above.Name == "" {
			break
		}
		ref = above
	}
	return ref
}

// Below yields the workloads that ref owns, and those of its pods that own pods themselves.
func (v View) Below(ref Ref) iter.Seq[Ref] {
	return func(yield func(Ref) bool) {
		for child := range v.Children(ref).All() {
			if !yield(child.Ref) {
				return
			}
		}
		if v.Owned(ref).Len() == 0 {
			return
		}
		for pod := range v.s.pods.owningPods[ref.Namespace] {
			if v.Controller(pod) == ref && !yield(pod) {
				return
			}
		}
	}
}

// Family is ref and everything Below it, at any depth.
func (v View) Family(ref Ref) []Ref {
	family := []Ref{ref}
	seen := sets.New(ref)
	for i := 0; i < len(family); i++ {
		for below := range v.Below(family[i]) {
			if !seen.Has(below) {
				seen.Insert(below)
				family = append(family, below)
			}
		}
	}
	return family
}
