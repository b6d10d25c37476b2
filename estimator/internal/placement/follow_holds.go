package placement

import (
	"slices"

	"github.com/headroom-k8s/headroom/estimator/internal/holds"
	"github.com/headroom-k8s/headroom/snapshot"
)

// resize is a hold that has gained or lost replicas.
type resize struct {
	*placement
	by int32 // how many are still to be accounted for; never negative
	// ending is set for a hold that has ended.
	ending holds.Ending
}

// holdFollower is the part of an update that follows the ledger.
type holdFollower struct {
	*step
	// arrivals has the pods that have been bound in the same batch.
	arrivals []*arrival
}

// followHolds takes in the ledger's changes. A replica that has moved on from one hold to the next
// stage's keeps its node, and one that has been bound gives its node up to its pod.
func (s *holdFollower) followHolds(changes []holds.Change, decisions bool) {
	slices.SortFunc(changes, func(a, b holds.Change) int { return a.Key.Compare(b.Key) })
	var shrunk []*resize
	grown := map[snapshot.Ref][]*resize{}
	for _, change := range changes {
		p := s.byKey[change.Key]
		var before int32
		if p != nil {
			before = p.hold.Wanted
		}
		switch h := change.Hold; {
		case h == nil && p == nil:
		case h == nil && p.hold.Growth:
			s.end(p, change.Ending)
		case h == nil:
			shrunk = append(shrunk, &resize{p, before, change.Ending})
		case h.Source == holds.Binding && s.overdue(h, h.Since):
			if p != nil {
				shrunk = append(shrunk, &resize{p, before, holds.Expired})
			}
		case h.Growth:
			p = s.setHold(p, h, decisions)
			s.evict(p, -p.missing(), anywhere)
		case h.Wanted < before:
			shrunk = append(shrunk, &resize{placement: s.setHold(p, h, decisions), by: before - h.Wanted})
		default:
			grown[h.Root()] = append(grown[h.Root()], &resize{placement: s.setHold(p, h, decisions), by: h.Wanted - before})
		}
	}
	if len(shrunk) == 0 {
		return
	}

	arrivals := map[snapshot.Ref][]*arrival{}
	for _, a := range s.arrivals {
		if a.shape.Stage == snapshot.Bound {
			arrivals[holds.RootOf(a.shape)] = append(arrivals[holds.RootOf(a.shape)], a)
		}
	}
	for _, r := range shrunk {
		root := r.hold.Root()
		arrivals[root] = s.land(r, arrivals[root])
		grown[root] = s.handOn(r, grown[root])
		if r.ending != "" {
			s.end(r.placement, r.ending)
		} else {
			s.evict(r.placement, -r.missing(), anywhere)
		}
	}
}

// setHold records a hold that is new, if p is nil, or has changed.
func (s *holdFollower) setHold(p *placement, h *holds.Hold, decisions bool) *placement {
	switch {
	case p == nil:
		p = s.insert(h, s.config.admit(s.view, h))
		p.untried = true
	case p.hold.Revision != h.Revision, h.HasPods && !p.hold.HasPods:
		s.replacePod(p, s.config.admit(s.view, h))
	}
	if decision := decisions && h.Source == holds.Binding; decision && !p.decision {
		s.queue.leave(p) // its turn is about to change
		p.decision = true
	}
	if !h.Since.Equal(p.hold.Since) {
		p.since = h.Since
	}
	p.hold = h
	s.touched.Insert(p)
	return p
}

// replacePod leaves a hold's replicas where they are, if the new pod can have the old one's places.
func (s *holdFollower) replacePod(p *placement, admitted *pod) {
	same := s.canTakeOver(admitted, p.pod)
	replicas := s.occupancy.removeAll(p)
	s.setPod(p, admitted)
	if same {
		s.occupancy.add(p, replicas, nil)
		s.timers.quotasToCheck.Insert(admitted.namespace)
	}
}

func (s *holdFollower) canTakeOver(next, p *pod) bool {
	occupants := s.occupancy.occupants
	return next.fitsLike(p) && occupants.repellersOf(next.Replica) == occupants.repellersOf(p.Replica)
}

// land takes off the nearest replica for each pod of its workload that has been bound. It returns
// the pods that are left for other holds.
func (s *holdFollower) land(r *resize, arrivals []*arrival) []*arrival {
	for r.by > 0 && len(arrivals) > 0 {
		a := arrivals[0]
		for _, nearest := range []func(replica) bool{on(s.occupancy.nodes[a.node]), s.besides(a, r.pod), anywhere} {
			if removed := s.occupancy.remove(r.placement, 1, nearest); len(removed) > 0 {
				a.replaced = r.pod
				a.replacedOn = removed[0].Node
				break
			}
		}
		r.by--
		arrivals = arrivals[1:]
	}
	return arrivals
}

// besides matches the replicas that are in all the same domains as a pod, as far as their spread
// constraints go. The pod can stand in for any of them.
func (s *holdFollower) besides(a *arrival, p *pod) func(replica) bool {
	var domains [][]int32
	if p.Replica != nil {
		for _, term := range p.Spreads() {
			domains = append(domains, s.occupancy.Nodes.Domains(term.TopologyKey).Of)
		}
	}
	return func(r replica) bool {
		return !slices.ContainsFunc(domains, func(of []int32) bool { return of[r.node.index] != of[a.index] })
	}
}

// handOn gives replicas to the holds of the same workload that have grown. It returns those that
// have room for more.
func (s *holdFollower) handOn(r *resize, grown []*resize) []*resize {
	for r.by > 0 && len(grown) > 0 {
		next := grown[0]
		n := min(r.by, next.by)
		if s.canTakeOver(next.pod, r.pod) {
			s.occupancy.move(r.placement, next.placement, min(n, next.missing()))
			s.timers.quotasToCheck.Insert(next.pod.namespace)
		} else {
			// The successor is charged at its worst until it has been placed.
			s.evict(r.placement, n, anywhere)
		}
		r.by -= n
		next.by -= n
		if next.by == 0 {
			grown = grown[1:]
		}
	}
	return grown
}
