package snapshot

import (
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/headroom-k8s/headroom/snapshot/index"
)

// groupIndex finds groups of pods by something other than their namespace.
type groupIndex struct {
	owned      index.Sparse[Ref, Group]    // by owner, and by Deployment too
	owningPods index.Multimap[string, Ref] // by namespace
	// waiting has the groups that are gated or pending.
	waiting sets.Set[*Group]
	// These have only the groups that are on nodes.
	byLabel     index.Labels[Group]
	volumeUsers sets.Set[*Group]
	priorities  index.Multimap[int32, *Group]
}

func newGroupIndex() groupIndex {
	return groupIndex{
		owned:       index.Sparse[Ref, Group]{},
		owningPods:  index.Multimap[string, Ref]{},
		waiting:     sets.Set[*Group]{},
		byLabel:     index.Labels[Group]{},
		volumeUsers: sets.Set[*Group]{},
		priorities:  index.Multimap[int32, *Group]{},
	}
}

// indexGroup enters a group or, if present is false, takes it out.
func (x groupIndex) indexGroup(g *Group, present bool) {
	x.owned.Set(g.Owner.Ref, g, present)
	if owner := g.Owner.Ref; owner.FullKind() == KindPod && owner.Name != "" {
		x.owningPods.Set(owner.Namespace, owner, x.owned[owner].Len() > 0)
	}
	if deployment := g.Deployment(); deployment.Name != "" {
		x.owned.Set(deployment, g, present)
	}
	if !present {
		x.waiting.Delete(g)
	} else if g.Stage <= Pending {
		x.waiting.Insert(g)
	}
	if !g.OnNode() {
		return
	}
	x.byLabel.Set(g, g.Labels, present)
	x.priorities.Set(g.Priority, g, present)
	if !present {
		x.volumeUsers.Delete(g)
	} else if len(g.Volumes) > 0 {
		x.volumeUsers.Insert(g)
	}
}
