package holds

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/headroom-k8s/headroom/estimator/internal/template"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/controlplane"
)

// AssumedWorkload is the whole footprint of a recent decision, as Karmada's scheduler remembers it.
// A single-template workload has one component, which bears the workload's name but not its kind.
type AssumedWorkload struct {
	Namespace  string
	Components []controlplane.Component
}

var templateKinds = []string{snapshot.KindDeployment, snapshot.KindStatefulSet, snapshot.KindJob, snapshot.KindReplicaSet, snapshot.KindPod}

// hasTemplate reports whether the snapshot keeps a kind that creates its own pods.
func hasTemplate(kind string) bool { return slices.Contains(templateKinds, kind) }

// Assumed is what assumed workloads add to all that is charged already.
func (l *Ledger) Assumed(view snapshot.View, assumed []AssumedWorkload) (holds []*Hold) {
	if len(assumed) == 0 {
		return nil
	}
	matched := sets.Set[snapshot.Ref]{}
	for _, w := range assumed {
		ref, found := l.identify(view, w, matched)
		missing := make([]int32, len(w.Components))
		for i, c := range w.Components {
			missing[i] = c.Replicas
		}
		if found {
			matched.Insert(ref)
			missing = l.uncharged(view, ref, w.Components)
		}
		for i, n := range missing {
			if n > 0 {
				holds = append(holds, l.componentHold(Key{Source: Assumed, Workload: ref}, w.Components[i], n, found && len(missing) == 1))
			}
		}
	}
	return holds
}

// identify finds the workload that an assumption is about. No workload is matched twice.
func (l *Ledger) identify(view snapshot.View, w AssumedWorkload, matched sets.Set[snapshot.Ref]) (ref snapshot.Ref, found bool) {
	ref.Namespace = w.Namespace
	// Workloads of other kinds are known only from their bindings.
	for other := range l.otherKinds[w.Namespace] {
		assigned := l.accounts[other].assignment.Components
		sameComponents := slices.EqualFunc(assigned, w.Components, func(a, b controlplane.Component) bool {
			return a.Name == b.Name && a.Replicas == b.Replicas
		})
		if !matched.Has(other) && (sameComponents || len(w.Components) == 1 && w.Components[0].Name == other.Name) {
			return other, true
		}
	}
	if len(w.Components) != 1 {
		return ref, false
	}
	// Of namesakes, take the one with these requirements. A lone one that has others is the same
	// workload at an earlier revision.
	only := w.Components[0]
	ref.Name = only.Name
	for _, kind := range templateKinds {
		candidate := snapshot.Ref{Kind: kind, Namespace: w.Namespace, Name: only.Name}
		known, _ := l.resolver.Find(view, candidate)
		traces := view.Owned(candidate).Len() + view.Children(candidate).Len() // which can be seen first
		switch {
		case matched.Has(candidate) || known == nil && l.accounts[candidate] == nil && traces == 0:
		case known != nil && template.Agrees(known, only.Requirements):
			return candidate, true
		case !found:
			ref = candidate
			found = true
		}
	}
	return ref, found
}

// uncharged is, for each component, the replicas that neither the member nor the ledger accounts for.
func (l *Ledger) uncharged(view snapshot.View, ref snapshot.Ref, components []controlplane.Component) []int32 {
	missing := l.notShown(view, ref, components)
	a := l.accounts[ref]
	if a == nil {
		return missing
	}
	var reserved int32
	for key, h := range a.holds {
		if key.Source == Reservation {
			reserved = addReplicas(reserved, h.Wanted)
		}
	}
	for i, c := range components {
		if a.assignment != nil && len(a.assignment.Components) == len(components) {
			missing[i] = min(missing[i], c.Replicas-a.assignment.Components[i].Replicas)
		}
		covered := max(0, min(missing[i], reserved))
		missing[i] -= covered
		reserved -= covered
	}
	return missing
}
