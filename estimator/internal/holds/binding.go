package holds

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom-k8s/headroom/estimator/internal/template"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/controlplane"
)

// clockSlack allows for creation times, which are whole seconds on another machine's clock.
const clockSlack = 2 * time.Second

// bindingHolds is the part of an assignment that the member does not show yet.
func (l *Ledger) bindingHolds(view snapshot.View, ref snapshot.Ref, a *account) (holds []*Hold) {
	a.assigned = 0
	member := view.Workload(ref)
	if a.predecessor != nil && (member == nil || member.Deleting || member.UID != a.predecessor.UID) {
		a.landed = false
		a.predecessor = nil
	}
	if a.assignment == nil || a.landed {
		return nil
	}
	components := a.assignment.Components
	source, _ := l.resolver.Find(view, ref)
	switch {
	case source != nil && source != member && source.Idle:
		return nil // it creates no pods for now
	case member != nil && source.OwnReplicas:
		components = nil
	}
	for i, missing := range l.notShown(view, ref, components) {
		if missing <= 0 {
			continue
		}
		h := l.componentHold(Key{Source: Binding, Workload: ref}, components[i], missing, len(components) == 1)
		h.Since = a.assignment.Decided
		h.Revision = strconv.FormatInt(a.assignment.Decided.UnixNano(), 36)
		if source != nil {
			h.Revision += string(source.Template)
		}
		holds = append(holds, h)
		a.assigned = addReplicas(a.assigned, missing)
	}
	a.landed = len(holds) == 0 && takesOver(member, ref, components)
	if a.landed && member != nil && member.Kind != snapshot.KindJob && member.Created.Add(clockSlack).Before(a.assignment.Decided) {
		a.predecessor = member
	}
	return holds
}

// takesOver reports whether it is the member's object itself that shows an assignment. Its pods
// can be seen first, but they would not be replaced on its authority.
func takesOver(member *snapshot.Workload, ref snapshot.Ref, components []controlplane.Component) bool {
	if member == nil {
		return ref.Kind == snapshot.KindPod || !hasTemplate(ref.Kind)
	}
	return len(components) != 1 || member.OwnReplicas || member.Finished || member.Replicas >= components[0].Replicas
}

// componentHold uses the workload's own template, if the component is all of it.
func (l *Ledger) componentHold(key Key, c controlplane.Component, replicas int32, whole bool) *Hold {
	key.Name = c.Name
	return &Hold{Key: key, Wanted: replicas, Template: func(view snapshot.View) template.Template {
		if whole {
			return l.resolver.Resolve(view, key.Workload, "", c.Requirements)
		}
		return template.OfRequirements(key.Workload.Namespace, c.Requirements)
	}}
}

// notShown is, for each component, the replicas that the member's objects do not account for.
func (l *Ledger) notShown(view snapshot.View, ref snapshot.Ref, components []controlplane.Component) []int32 {
	w := view.Workload(ref)
	if w == nil && !hasTemplate(ref.Kind) {
		return notShownByParts(partsOf(view, ref), components)
	}
	progress := l.progressOf(view, ref, 0)
	shown := max(progress.desired, progress.live()) // pods can be seen ahead of their workload
	missing := make([]int32, len(components))
	for i, c := range components {
		switch {
		case w != nil && w.Deleting:
			missing[i] = c.Replicas
		case w != nil && (w.OwnReplicas || w.Finished):
		default:
			missing[i] = max(0, c.Replicas-shown)
		}
	}
	return missing
}

// notShownByParts is for a kind that shows only in what it controls. A pod stands for a component
// that asks for no more than it, so the larger components choose first.
func notShownByParts(parts []part, components []controlplane.Component) []int32 {
	missing := make([]int32, len(components))
	needs := make([]snapshot.Amounts, len(components))
	order := make([]int, len(components))
	for i, c := range components {
		missing[i] = c.Replicas
		order[i] = i
		if c.Requirements != nil {
			needs[i] = snapshot.AmountsOf(c.Requirements.Requests)
		}
	}
	slices.SortStableFunc(order, func(i, j int) int { return compareSize(needs[j], needs[i]) })
	slices.SortFunc(parts, func(a, b part) int { return compareSize(a.cost, b.cost) })
	for _, i := range order {
		for j := range parts {
			if len(components) == 1 || covers(parts[j].cost, needs[i]) {
				n := max(0, min(missing[i], parts[j].replicas))
				missing[i] -= n
				parts[j].replicas -= n
			}
		}
	}
	return missing
}

// part is replicas that the member has or owes under some owner.
type part struct {
	cost     snapshot.Amounts
	replicas int32
}

func partsOf(view snapshot.View, owner snapshot.Ref) (parts []part) {
	owners := []snapshot.Ref{owner}
	if owner.Namespace == "" {
		owners = nil
		for ref := range view.Refs() {
			if w := view.Workload(ref); w != nil {
				ref = w.Owner.Ref
			}
			if ref.Kind == owner.Kind && ref.Name == owner.Name && !slices.Contains(owners, ref) {
				owners = append(owners, ref)
			}
		}
	}
	for _, owner := range owners {
		for g := range view.Owned(owner) {
			if g.Owner.Ref == owner && g.Stage < snapshot.Terminating {
				parts = append(parts, part{g.Cost, g.Len()})
			}
		}
		for child := range view.Children(owner) {
			if !child.Deleting {
				parts = append(parts, part{template.Cost(child), child.Replicas})
			}
		}
	}
	return parts
}

func covers(cost, need snapshot.Amounts) bool {
	return !slices.ContainsFunc(need, func(a snapshot.Amount) bool { return cost.Of(a.Name) < a.Value })
}

func compareSize(a, b snapshot.Amounts) int {
	return cmp.Or(
		cmp.Compare(len(a), len(b)),
		cmp.Compare(
			a.Of(corev1.ResourceCPU),
			b.Of(corev1.ResourceCPU),
		),
		cmp.Compare(a.Of(corev1.ResourceMemory), b.Of(corev1.ResourceMemory)),
	)
}
