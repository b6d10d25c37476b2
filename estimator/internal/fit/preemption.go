package fit

import (
	"context"
	"slices"

	"github.com/headroom-k8s/headroom/snapshot"
)

// nodesALook is how many nodes' pods the search for victims reads under one View.
const nodesALook = 16

// MayPreempt reports whether taking the pods below a priority off their nodes could make room for the
// replica, which a limit keeps out. It needs no View to be open.
func (r *Replica) MayPreempt(ctx context.Context, priority int32, limit Limit) bool {
	if !slices.Contains([]Rule{Resource, HostPort, PodAntiAffinity}, limit.Rule) {
		return false
	}
	search := victimSearch{replica: r, priority: priority, anyVictim: limit.Rule == Resource}
	for search.look() && ctx.Err() == nil {
	}
	if len(search.withVictims) == 0 {
		return false
	}
	tally := r.TallyOn(ctx, search.freed, search.withVictims)
	defer tally.Close()
	return tally.total > 0
}

// victimSearch goes through the nodes a few at a time, so that events never wait for all of it.
type victimSearch struct {
	replica  *Replica
	priority int32
	// anyVictim is false if only a pod that clashes with the replica is one.
	anyVictim bool

	// freed has what each node would have left of the replica's resources.
	freed       Resources
	withVictims []int32
	next        int
}

// look reports whether there are more nodes.
func (s *victimSearch) look() bool {
	view := s.replica.cluster.snapshot.View()
	defer view.Close()
	if !view.RunsBelow(s.priority) {
		return false
	}
	if s.next == 0 {
		s.freed = Resources{Nodes: view.Nodes(), Free: view.Free().Clone()}
	}
	for end := min(s.next+nodesALook, len(s.freed.Nodes.List)); s.next < end; s.next++ {
		found := false
		for g := range view.PodsOn(s.freed.Nodes.List[s.next].Name) {
			if g.Priority < s.priority {
				s.free(g.Cost)
				found = found || s.anyVictim || s.replica.MayClashWith(g.Shape)
			}
		}
		if found {
			s.withVictims = append(s.withVictims, int32(s.next))
		}
	}
	return s.next < len(s.freed.Nodes.List)
}

func (s *victimSearch) free(cost snapshot.Amounts) {
	for _, a := range cost {
		if offered := s.freed.Nodes.Allocatable[a.Name]; offered != nil {
			left := &s.freed.Free[a.Name][s.next]
			*left = min(*left+a.Value, offered[s.next])
		}
	}
}
