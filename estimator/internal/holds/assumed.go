package holds

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/headroom-k8s/headroom/estimator/internal/template"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

// AssumedWorkload is the whole footprint of a recent decision, as Karmada's scheduler remembers it.
// A single-template workload has one component, which bears the workload's name but not its kind.
type AssumedWorkload struct {
	Namespace  string
	Components []karmada.Component
}

var templateKinds = []string{snapshot.KindDeployment, snapshot.KindStatefulSet, snapshot.KindJob, snapshot.KindReplicaSet, snapshot.KindPod}

// isModelled reports whether we know what a workload's controller still owes. Any other workload shows
// only in what is below it.
func isModelled(ref snapshot.Ref) bool { return slices.Contains(templateKinds, ref.FullKind()) }

// Assumed is what assumed workloads add to all that is charged already.
func (l *Ledger) Assumed(view snapshot.View, assumed []AssumedWorkload) (holds []*Hold) {
	if len(assumed) == 0 {
		return nil
	}
	matched := sets.Set[snapshot.Ref]{}
	for _, w := range assumed {
		ref, found := l.identify(view, w, matched)
		parts := template.BareParts(w.Components)
		missing := make([]int32, len(parts))
		if found && len(parts) == 1 {
			parts[0] = l.resolver.Single(l.resolver.Find(view, ref), w.Components[0])
		}
		for i, p := range parts {
			missing[i] = p.Replicas
		}
		if found {
			matched.Insert(ref)
			missing = l.uncharged(view, ref, parts)
		}
		for i, n := range missing {
			if n > 0 {
				holds = append(holds, l.partHold(Key{Source: Assumed, Workload: ref}, parts[i], n))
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
		sameComponents := slices.EqualFunc(assigned, w.Components, func(a, b karmada.Component) bool {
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
		known := l.resolver.Find(view, candidate).Original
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

// uncharged is, for each part, the replicas that neither the member nor the ledger accounts for.
func (l *Ledger) uncharged(view snapshot.View, ref snapshot.Ref, parts []template.Part) []int32 {
	missing, _ := l.notShown(view, ref, parts, time.Time{})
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
	for i, p := range parts {
		if a.assignment != nil && len(a.assignment.Components) == len(parts) {
			missing[i] = min(missing[i], p.Replicas-a.assignment.Components[i].Replicas)
		}
		covered := max(0, min(missing[i], reserved))
		missing[i] -= covered
		reserved -= covered
	}
	return missing
}
