package simulate

import (
	"slices"

	fwk "k8s.io/kube-scheduler/framework"

	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/snapshot/index"
)

// fewToIndex is the most placed groups that are simply gone through.
const fewToIndex = 16

// placedIndex finds the placed groups that may bear on a pod. It has those up to a position, but leaves the
// earlier ones to the index of the simulation that was forked. That may since have gained groups which the fork lacks.
type placedIndex struct {
	earlier *placedIndex
	to      int

	byLabel   index.Labels[Group]
	repellers *index.Terms[*Group]
	// tied has the groups with host ports or volumes.
	tied []*Group
}

// fork takes a nil index.
func (x *placedIndex) fork() *placedIndex {
	if x == nil {
		return nil
	}
	return &placedIndex{earlier: x, to: x.to}
}

func hasTies(r *fit.Replica) bool { return len(r.Ports)+len(r.Pod.Spec.Volumes) > 0 }

// follow enters the groups that have been placed since the last call.
func (x *placedIndex) follow(placed []*Group) {
	for ; x.to < len(placed); x.to++ {
		if x.byLabel == nil {
			x.byLabel = index.Labels[Group]{}
			x.repellers = index.NewTerms[*Group](func(*fwk.AffinityTerm, string) bool { return true })
		}
		g := placed[x.to]
		x.byLabel.Set(g, g.Shape.Labels, true)
		x.repellers.Set(g.Shape.Repels, g, true)
		if hasTies(g.request.Pod.Replica) {
			x.tied = append(x.tied, g)
		}
	}
}

// appendRelated returns false if one of the replica's terms could select any group.
func (x *placedIndex) appendRelated(groups []*Group, r *fit.Replica, terms []fwk.AffinityTerm) (_ []*Group, narrowed bool) {
	if x.byLabel == nil {
		return groups, true
	}
	for i := range terms {
		selected, narrowed := x.byLabel.Candidates(terms[i].Selector, x.to+1)
		if !narrowed {
			return nil, false
		}
		groups = slices.AppendSeq(groups, selected)
	}
	for term := range x.repellers.Selecting(r.Pod.Namespace, r.Pod.Labels) {
		for g := range term.Owners {
			groups = append(groups, g)
		}
	}
	if hasTies(r) {
		groups = append(groups, x.tied...)
	}
	return groups, true
}

// placedNear lists, in order, the placed groups that bear on a replica, and maybe others.
func (s *Simulation) placedNear(r *fit.Replica, placing bool) (near []*Group) {
	if len(s.placed) <= fewToIndex {
		return s.placed
	}
	if s.index == nil {
		s.index = &placedIndex{}
	}
	s.index.follow(s.placed)
	terms := r.Terms(placing)
	for x := s.index; x != nil; x = x.earlier {
		var narrowed bool
		if near, narrowed = x.appendRelated(near, r, terms); !narrowed {
			return s.placed
		}
	}
	near = slices.DeleteFunc(near, func(g *Group) bool { return g.position >= len(s.placed) || s.placed[g.position] != g })
	slices.SortFunc(near, func(a, b *Group) int { return a.position - b.position })
	return slices.Compact(near)
}
