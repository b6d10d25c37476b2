package placement

import (
	"cmp"
	"maps"
	"slices"

	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/estimator/internal/holds"
	"github.com/headroom-k8s/headroom/estimator/simulate"
	"github.com/headroom-k8s/headroom/snapshot"
)

// Unplaced is held replicas that have no node, and so take any room that is made before anybody else is offered it.
type Unplaced struct {
	*holds.Hold
	Pod     *simulate.Pod
	Missing int32
	// Hopeless says that they have been found to fit on none of the member's nodes as those are.
	Hopeless bool
}

// Backlog lists them in turn, for a simulation. It reports false if there are too many kinds of them to survey.
// MayFit spares surveying the pods for which no room can be made.
func (p *Placements) Backlog(
	view snapshot.View,
	s *simulate.Simulation,
	mayFit func(*fit.Replica) bool,
) (backlog []Unplaced, complete bool) {
	classes := slices.SortedFunc(maps.Values(p.queue.classes), func(a, b *class) int { return compareTurns(a.first, b.first) })
	surveyed := 0
	add := func(placed *placement, pod *simulate.Pod, hopeless bool) {
		if !placed.liftedFrom(s) && !placed.hold.Growth {
			backlog = append(backlog, Unplaced{placed.hold, pod, min(placed.hold.Wanted, fit.Max) - placed.placed(), hopeless})
		}
	}
	for _, c := range classes {
		hopeless := !p.queue.open.Has(c)
		if c.pod.PinnedNode() != "" || hopeless && !mayFit(c.pod.Replica) {
			continue
		}
		if surveyed++; surveyed > maxSurveyed {
			return nil, false
		}
		pod := p.surveyed(view, s, c.pod)
		c.members.Ascend(func(placed *placement) bool {
			add(placed, pod, hopeless)
			return true
		})
	}
	// A StatefulSet creates these once the pod before them has a node.
	for _, set := range p.bySet {
		for placed := range set {
			if placed.stopped && placed.pod.Replica != nil && mayFit(placed.pod.Replica) {
				add(placed, p.surveyed(view, s, placed.pod), false)
			}
		}
	}
	return backlog, true
}

func (p *Placements) surveyed(view snapshot.View, s *simulate.Simulation, held *pod) *simulate.Pod {
	pod := &simulate.Pod{Pod: withQuotaLeft(view, held).Pod, Each: 1, Cost: held.Cost, Priority: held.Priority()}
	pod.Around = p.Survey(view, s, held.Replica, true)
	return pod
}

// Victims lists the pods below a priority that have nodes in a simulation, or have room held there.
func (p *Placements) Victims(view snapshot.View, s *simulate.Simulation, priority int32) (victims []simulate.Victim) {
	for g := range view.RunningBelow(priority) {
		for node := range g.Nodes() {
			victims = append(victims, simulate.Victim{Shape: g.Shape, Node: node, Priority: g.Priority})
		}
	}
	for _, inNamespace := range p.occupancy.occupants.placed {
		for placed := range inNamespace {
			if own := placed.pod.Priority().Value; own < priority && placed.hold.Source != holds.Reservation && !placed.hold.Growth {
				for _, node := range p.locate(s, nil, occupant{placement: placed}) {
					victims = append(victims, simulate.Victim{Shape: placed.pod.shape, Node: node, Priority: own})
				}
			}
		}
	}
	slices.SortFunc(victims, func(a, b simulate.Victim) int {
		return cmp.Or(
			cmp.Compare(b.Priority, a.Priority),
			cmp.Compare(a.Node, b.Node),
			slices.CompareFunc(a.Shape.Cost, b.Shape.Cost, snapshot.Amount.Compare),
		)
	})
	return victims
}
