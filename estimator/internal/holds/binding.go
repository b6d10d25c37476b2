package holds

import (
	"slices"
	"strconv"
	"time"

	"github.com/headroom-k8s/headroom/estimator/internal/template"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/controlplane"
	"github.com/headroom-k8s/headroom/snapshot/limits"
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
	if !isModelled(ref) && ref.Namespace != "" {
		view.Follow(a.assignment.Kind)
	}
	parts, coming := l.partsToCome(view, ref, a.assignment)
	if !coming {
		return nil
	}
	missing, settled := l.notShown(view, ref, parts, a.assignment.Decided)
	for i, p := range parts {
		if missing[i] <= 0 {
			continue
		}
		h := l.partHold(Key{Source: Binding, Workload: ref}, p, missing[i])
		h.Since = a.assignment.Decided
		h.Revision = strconv.FormatInt(a.assignment.Decided.UnixNano(), 36) + p.Revision()
		holds = append(holds, l.byOrdinal(view, h, p.Ordinals(), p.Replicas-missing[i], p.Replicas)...)
		a.assigned = addReplicas(a.assigned, missing[i])
	}
	a.landed = len(holds) == 0 && settled && takesOver(member, ref, parts)
	if a.landed && member != nil && member.FullKind() != snapshot.KindJob && member.Created.Add(clockSlack).Before(a.assignment.Decided) {
		a.predecessor = member
	}
	return holds
}

// partsToCome is an assignment after overrides. It reports false if no pods will come of it for now.
func (l *Ledger) partsToCome(view snapshot.View, ref snapshot.Ref, assignment *controlplane.Assignment) ([]template.Part, bool) {
	member := view.Workload(ref)
	components := assignment.Components
	// Most assignments have long been delivered. That spares applying the overrides of each at a start.
	if member != nil && member.Custom == nil && !member.Deleting && len(components) == 1 && member.Replicas == components[0].Replicas {
		return template.BareParts(components), true
	}
	if member != nil && member.Custom != nil && !member.Deleting && (member.Finished || member.Idle) {
		return nil, false
	}
	found := l.resolver.Find(view, ref)
	if found.Failure != nil {
		return nil, false
	}
	source := found.Workload
	if found.Source == template.Member {
		source = found.Original
	}
	switch {
	case source == nil:
	case source != member && source.Idle, source.Finished && !assignment.Moved && source != member:
		return nil, false
	case member != nil && source.OwnReplicas:
		return nil, true
	}
	parts := l.resolver.Parts(found, components)
	// Of pods that run in turn, only the largest stage holds room.
	parts = slices.DeleteFunc(parts, func(p template.Part) bool { return p.Stages() != 0 && p.Stages()&1 == 0 })
	if limits.CheckPodSets(len(parts)) != nil {
		parts = template.BareParts(components)
	}
	return parts, len(parts) > 0
}

// takesOver reports whether it is the member's object itself that shows an assignment. Its pods
// can be seen first, but they would not be replaced on its authority.
func takesOver(member *snapshot.Workload, ref snapshot.Ref, parts []template.Part) bool {
	if !isModelled(ref) {
		return true
	}
	if member == nil {
		return ref.Kind == snapshot.KindPod
	}
	return len(parts) != 1 || member.OwnReplicas || member.Finished || member.Replicas >= parts[0].Replicas
}

func (l *Ledger) partHold(key Key, p template.Part, replicas int32) *Hold {
	key.Name = p.Name
	return &Hold{Key: key, Wanted: replicas, Template: func(view snapshot.View) template.Template {
		t := l.resolver.Template(view, key.Workload.Namespace, p)
		l.resolver.AllowGrace(view, key.Workload, &t)
		return t
	}}
}

// notShown is, for each part, the replicas that the member's objects do not account for. It is not
// settled if that rests on pods that had ended before a decision was made.
func (l *Ledger) notShown(view snapshot.View, ref snapshot.Ref, parts []template.Part, decided time.Time) (missing []int32, settled bool) {
	missing = make([]int32, len(parts))
	if !isModelled(ref) {
		below := podsBelow(view, ref)
		if below.over() {
			return missing, below.lastEnded.Add(clockSlack).After(decided)
		}
		return below.notShown(parts), true
	}
	w := view.Workload(ref)
	progress := l.progressOf(view, ref, 0)
	shown := max(progress.desired, progress.live()) // pods can be seen ahead of their workload
	for i, p := range parts {
		switch {
		case w != nil && w.Deleting:
			missing[i] = p.Replicas
		case w != nil && (w.OwnReplicas || w.Finished):
		default:
			missing[i] = max(0, p.Replicas-shown)
		}
	}
	return missing, true
}
