package holds

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom-k8s/headroom/estimator/internal/template"
	"github.com/headroom-k8s/headroom/snapshot"
)

// below is what the member has of a workload whose kind is not modelled: the pods and the modelled
// workloads that it owns, through anything between.
type below struct {
	// shown has the replicas that the member has, owes or has completed.
	shown []replicas
	live  bool // some have not ended
	// lastEnded is when the newest of the pods that have ended was created, or zero for none.
	lastEnded time.Time
}

type replicas struct {
	cost  snapshot.Amounts
	count int32
}

func podsBelow(view snapshot.View, workload snapshot.Ref) (b below) {
	for _, top := range namesakesOf(view, workload) {
		for _, ref := range view.Family(top) {
			b.add(view, ref)
		}
	}
	return b
}

// namesakesOf is the workload itself or, for a cluster-scoped one, its name in each namespace in which it owns something.
func namesakesOf(view snapshot.View, workload snapshot.Ref) (refs []snapshot.Ref) {
	if workload.Namespace != "" {
		return []snapshot.Ref{workload}
	}
	for workload.Namespace = range view.UsedNamespaces() {
		if view.Owned(workload).Len()+view.Children(workload).Len() > 0 {
			refs = append(refs, workload)
		}
	}
	return refs
}

// add takes what one member of the family stands for, apart from those below it.
func (b *below) add(view snapshot.View, ref snapshot.Ref) {
	w := view.Workload(ref)
	modelled := w != nil && isModelled(ref)
	if createsOwnPods(view, w) && !w.Deleting && w.Replicas > 0 {
		b.shown = append(b.shown, replicas{template.Cost(w), w.Replicas})
		b.live = b.live || !w.Finished
	}
	// A Deployment creates no pods itself, so any that name it are another controller's.
	if modelled && w.Kind != snapshot.KindDeployment {
		return
	}
	for g := range view.Owned(ref).All() {
		switch {
		case g.Owner.Ref != ref, g.Stage == snapshot.Terminating:
		case g.Stage < snapshot.Terminating:
			b.shown = append(b.shown, replicas{g.Cost, g.Len()})
			b.live = true
		case g.Newest().After(b.lastEnded):
			b.lastEnded = g.Newest()
		}
	}
}

// over reports that the workload has had pods, and that all have ended.
func (b below) over() bool { return !b.live && !b.lastEnded.IsZero() }

// notShown matches pods to parts. A pod stands for a part that asks for no more than it, so the larger
// parts choose first. Sizes can be a guess of Karmada's, so enough pods of any size show everything.
func (b below) notShown(parts []template.Part) []int32 {
	missing := make([]int32, len(parts))
	var surplus int64
	for _, r := range b.shown {
		surplus += int64(r.count)
	}
	for _, p := range parts {
		surplus -= int64(p.Replicas)
	}
	if surplus >= 0 {
		return missing
	}

	needs := make([]snapshot.Amounts, len(parts))
	order := make([]int, len(parts))
	for i, p := range parts {
		missing[i] = p.Replicas
		order[i] = i
		if len(parts) > 1 {
			needs[i] = p.Needs()
		}
	}
	slices.SortStableFunc(order, func(i, j int) int { return compareSize(needs[j], needs[i]) })
	slices.SortFunc(b.shown, func(x, y replicas) int { return compareSize(x.cost, y.cost) })
	for _, i := range order {
		for j := range b.shown {
			if covers(b.shown[j].cost, needs[i]) {
				n := max(0, min(missing[i], b.shown[j].count))
				missing[i] -= n
				b.shown[j].count -= n
			}
		}
	}
	return missing
}

func covers(cost, need snapshot.Amounts) bool {
	return !slices.ContainsFunc(need, func(a snapshot.Amount) bool { return cost.Of(a.Name) < a.Value })
}

func compareSize(a, b snapshot.Amounts) int {
	return cmp.Or(
		cmp.Compare(len(a), len(b)),
		cmp.Compare(a.Of(corev1.ResourceCPU), b.Of(corev1.ResourceCPU)),
		cmp.Compare(a.Of(corev1.ResourceMemory), b.Of(corev1.ResourceMemory)),
	)
}
