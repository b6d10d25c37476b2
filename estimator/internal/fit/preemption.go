package fit

import (
	"context"
	"slices"

	"github.com/headroom-k8s/headroom/snapshot"
)

// MayPreempt reports whether taking the pods below a priority off their nodes could make room for the
// replica, which a limit keeps out.
func (r *Replica) MayPreempt(ctx context.Context, view snapshot.View, priority int32, limit Limit) bool {
	byOtherPods := []Rule{Resource, HostPort, PodAntiAffinity}
	if !slices.Contains(byOtherPods, limit.Rule) || !view.RunsBelow(priority) {
		return false
	}
	freed := Resources{Nodes: view.Nodes(), Free: view.Free(), Held: snapshot.Columns{}}
	var victims []int32
	for namespace := range view.Namespaces() {
		for g := range view.Groups(namespace) {
			if g.Priority >= priority {
				continue
			}
			for node := range g.Nodes() {
				freed.Hold(g.Shape, node, -1)
			}
			if limit.Rule == Resource || r.MayClashWith(g.Shape) {
				victims = slices.AppendSeq(victims, g.Nodes())
			}
		}
	}
	if len(victims) == 0 {
		return false
	}
	slices.Sort(victims)
	tally := r.TallyOn(ctx, freed, slices.Compact(victims))
	defer tally.Close()
	return tally.total > 0
}
