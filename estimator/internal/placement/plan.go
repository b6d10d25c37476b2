package placement

import (
	"context"
	"slices"

	"github.com/headroom-k8s/headroom/estimator/internal/admission"
	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/estimator/simulate"
	"github.com/headroom-k8s/headroom/snapshot"
)

// inTurn is how many members of a class are placed one at a time, each in its turn among all holds.
// Once so many have fitted in a row, each plan takes as many again.
const inTurn = 32

// Plan is the next few placements. It is void once anything else has changed the Placements.
type Plan struct {
	// A plan is for some members of a class, or else for a hold that is being rechecked.
	class   *class
	members []*placement
	// misfiled says that the one member no longer belongs to the class, and was not tried.
	misfiled bool

	rechecked  *placement
	readmitted *pod

	simulate.Outcome
}

// Plan returns nil if there is nothing to do. If ctx ends, the plan has what was found by then.
func (p *Placements) Plan(ctx context.Context, view snapshot.View) *Plan {
	c := p.queue.first()
	rechecked := p.rechecks.first()
	switch {
	case rechecked != nil && (c == nil || !p.rechecked && !c.first.decision):
		return p.planRecheck(ctx, view, rechecked)
	case c != nil:
		return p.planClass(ctx, view, c)
	}
	return nil
}

func (p *Placements) planClass(ctx context.Context, view snapshot.View, c *class) *Plan {
	first := c.first
	plan := &Plan{class: c, members: p.nextMembers(c)}
	if len(plan.members) == 0 {
		return &Plan{class: c, members: []*placement{first}, misfiled: true}
	}
	var wanted int32
	for _, member := range plan.members {
		wanted = min(wanted+member.missing(), fit.Max)
	}
	current := withQuotaLeft(view, first.pod)
	r := current.request(first.hold, wanted)
	r.Pod.Charges = current.chargesAfter(first.placed())
	r.Only = c.only(view.Nodes())
	plan.Outcome = p.try(ctx, view, p.borrow(), r)
	return plan
}

// nextMembers lists the members that one plan can place, as replicas of the first one's pod. It is
// empty if that one no longer belongs to the class.
func (p *Placements) nextMembers(c *class) (members []*placement) {
	most := 1
	if c.placedInARow >= inTurn && c.key.nominated == "" {
		most = c.placedInARow
	}
	c.members.Ascend(func(member *placement) bool {
		if p.queue.keyOf(member.pod) != c.key {
			return false
		}
		together := member.pod.Interchangeable() && compareUrgency(member, c.first) == 0
		if together || len(members) == 0 {
			members = append(members, member)
		}
		return together && len(members) < most
	})
	return members
}

// planRecheck places a hold again on the side, so that its room never looks free.
func (p *Placements) planRecheck(ctx context.Context, view snapshot.View, placed *placement) *Plan {
	admitted := p.config.admit(view, placed.hold)
	plan := &Plan{rechecked: placed, readmitted: admitted}
	if admitted.Replica == nil || placed.placed() == 0 {
		plan.Finished = true
		return plan
	}
	s := p.borrow()
	p.lift(s, placed)
	r := admitted.request(placed.hold, placed.placed())
	if slices.EqualFunc(admitted.Charges, placed.pod.Charges, admission.Charge.TakesAsMuchAs) {
		r.Pod.Charges = nil // whether quota still has room for what was placed is left to enforceQuota
	}
	plan.Outcome = p.try(ctx, view, s, r)
	return plan
}

// try surveys the member only if it comes to that.
func (p *Placements) try(ctx context.Context, view snapshot.View, s *simulate.Simulation, r simulate.Request) simulate.Outcome {
	r.Around = func() simulate.Survey { return p.Survey(view, s, r.Pod.Replica, true) }
	return s.Try(ctx, r)
}
