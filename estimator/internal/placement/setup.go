package placement

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/estimator/internal/holds"
	"github.com/headroom-k8s/headroom/estimator/simulate"
	"github.com/headroom-k8s/headroom/snapshot"
)

const (
	// maxSurveyed bounds the waiting holds of one simulation whose surroundings are copied, since that keeps the
	// View open. The others are counted at their worst.
	maxSurveyed = 1024
	// maxFromClass is how many members of a blocked class are offered room that a simulation frees.
	maxFromClass = 128
)

// Setup is how one simulation sees the holds differently from the member.
type Setup struct {
	// Without names holds that do not count.
	Without []holds.Key
	// Extra holds count as well.
	Extra []*holds.Hold
	// Cordoned, if not nil, marks nodes that take no replica, held ones included.
	Cordoned []bool
}

// Simulate returns a simulation that borrows the placements, so it needs the View until it is forked. These wait
// in it, in turn: the holds that want the room which the setup frees, those that it displaces, and its own.
func (p *Placements) Simulate(view snapshot.View, setup Setup) *simulate.Simulation {
	s := p.borrow()
	s.Excluded = setup.Cordoned
	freed := p.lookUp(setup.Without)
	p.lift(s, freed...)
	for c, only := range p.queue.mayFit() {
		charged := c.charged
		for _, placed := range freed {
			if placed.waiting.class == c {
				charged -= int64(placed.waiting.charged)
			}
		}
		r := withQuotaLeft(view, c.pod).request(nil, int32(min(charged, fit.Max)))
		r.Only = only
		s.Wait(r)
	}
	displaced := p.displacedBy(s, setup.Cordoned)
	p.lift(s, displaced...)
	for i, c := range p.queue.waitingFor(s.Resources, freed) {
		s.Waiting = append(s.Waiting, c.requests(view, s, i+1)...)
	}
	for _, placed := range displaced {
		s.Waiting = append(s.Waiting, withQuotaLeft(view, placed.pod).request(placed.hold, placed.placed()))
	}
	p.addExtra(view, s, setup.Extra)
	return s
}

// SimulateAfresh is Simulate with every hold waiting that could be elsewhere.
func (p *Placements) SimulateAfresh(view snapshot.View, setup Setup) *simulate.Simulation {
	s := p.borrow()
	s.Excluded = setup.Cordoned
	p.lift(s, p.lookUp(setup.Without)...)
	for _, placed := range slices.SortedFunc(maps.Values(p.byKey), compareTurns) {
		if placed.movable() && !placed.liftedFrom(s) {
			p.lift(s, placed)
			s.Waiting = append(s.Waiting, withQuotaLeft(view, placed.pod).request(placed.hold, min(placed.wanted(), fewReplicas)))
		}
	}
	p.addExtra(view, s, setup.Extra)
	return s
}

func (p *Placements) borrow() *simulate.Simulation {
	o := p.occupancy
	return simulate.Borrow(simulate.Room{Resources: o.Resources, Quotas: o.quota, Slots: o.attachments.Slots(), Devices: o.pools})
}

func (p *Placements) lookUp(keys []holds.Key) (found []*placement) {
	for _, key := range keys {
		if placed := p.byKey[key]; placed != nil && !slices.Contains(found, placed) {
			found = append(found, placed)
		}
	}
	return found
}

// lift takes holds off their nodes in a simulation.
func (p *Placements) lift(s *simulate.Simulation, all ...*placement) {
	for _, placed := range all {
		if s.Holds == nil {
			s.Holds = map[holds.Key][]int32{}
		}
		s.Holds[placed.hold.Key] = nil
		if placed.placed() > 0 {
			s.Remove(p.groupOf(placed), 0)
		}
	}
}

// groupOf takes a hold that has nodes.
func (p *Placements) groupOf(placed *placement) *simulate.Group {
	pod := placed.pod
	g := &simulate.Group{Shape: pod.shape, SharedDevices: placed.sharedDevices, Charges: pod.Charges, Attachments: pod.Attachments}
	g.Users = p.occupancy.attachments.UsersOf(g.Attachments)
	for _, r := range placed.replicas {
		g.Append(r.node.index, r.devices)
	}
	return g
}

func (p *placement) liftedFrom(s *simulate.Simulation) bool {
	_, lifted := s.Holds[p.hold.Key]
	return lifted
}

// addExtra completes a simulation's waiting holds, and surveys those that are to be placed.
func (p *Placements) addExtra(view snapshot.View, s *simulate.Simulation, extra []*holds.Hold) {
	for _, h := range extra {
		if admitted := p.config.admit(view, h); admitted.Replica != nil {
			s.Waiting = append(s.Waiting, admitted.request(h, min(h.Wanted, fit.Max)))
		}
	}
	surveyed := 0
	for i, r := range s.Waiting {
		if r.Hold == nil || surveyed == maxSurveyed {
			continue
		}
		survey := p.Survey(view, s, r.Pod.Replica, true)
		s.Waiting[i].Around = func() simulate.Survey { return survey }
		if len(survey.Neighbours) > 0 {
			surveyed++
		}
	}
}

// displacedBy lists the holds that have a replica on a cordoned node, in turn.
func (p *Placements) displacedBy(s *simulate.Simulation, cordoned []bool) []*placement {
	if cordoned == nil {
		return nil
	}
	displaced := sets.Set[*placement]{}
	for _, n := range p.occupancy.nodes {
		for placed := range n.holds {
			if cordoned[n.index] && !placed.liftedFrom(s) {
				displaced.Insert(placed)
			}
		}
	}
	return slices.SortedFunc(maps.Keys(displaced), compareTurns)
}

// waitingFor lists the blocked classes that could use the room or the quota of some holds, in turn.
func (q *queue) waitingFor(left fit.Resources, freed []*placement) []*class {
	if len(freed) == 0 || len(q.classes) == 0 {
		return nil
	}
	o := newOpenings()
	waiting := sets.Set[*class]{}
	for _, p := range freed {
		for _, r := range p.replicas {
			o.departed(p.pod.shape, r.node.name)
			o.on(r.node.name).devices = p.pod.usesDevices()
		}
		for c := range q.wakers.byNamespace[p.pod.namespace] {
			if c.lacksQuota && p.placed() > 0 {
				waiting.Insert(c)
			}
		}
	}
	for name, opening := range o.nodes {
		node, _ := left.Nodes.Index(name)
		for c := range q.wakers.reaching(left.Nodes, node) {
			if !waiting.Has(c) && opening.admits(c.pod, left, node) {
				waiting.Insert(c)
			}
		}
	}
	maps.DeleteFunc(waiting, func(c *class, _ sets.Empty) bool { return q.awake(c) })
	return slices.SortedFunc(maps.Keys(waiting), func(a, b *class) int { return compareTurns(a.first, b.first) })
}

// requests has one for each of a class's first members, and one for the rest that is never placed.
func (c *class) requests(view snapshot.View, s *simulate.Simulation, number int) (all []simulate.Request) {
	rest := c.charged
	members := 0
	c.members.Ascend(func(p *placement) bool {
		rest -= int64(p.waiting.charged)
		if !p.liftedFrom(s) {
			all = append(all, withQuotaLeft(view, p.pod).request(p.hold, p.missing()))
		}
		members++
		return members < maxFromClass
	})
	if rest > 0 {
		all = append(all, withQuotaLeft(view, c.pod).request(nil, int32(min(rest, fit.Max))))
	}
	for i := range all {
		all[i].Class = number
	}
	return all
}
