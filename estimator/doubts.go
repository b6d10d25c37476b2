package estimator

import (
	"context"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/headroom-k8s/headroom/estimator/caveat"
	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/estimator/internal/member"
	"github.com/headroom-k8s/headroom/estimator/internal/placement"
	"github.com/headroom-k8s/headroom/estimator/simulate"
)

const (
	// ordersTried is the number of ways in which the holds of a small cluster are placed, within a share of
	// the work budget.
	ordersTried, orderingShare = 12, 4
	// negligibleShare is the part of a count that the holds of a large cluster may change unremarked.
	negligibleShare = 100
)

// otherOrders bounds how many of the scheduler's questions a second have their holds placed in other ways. It is
// one for the process, since the scheduler waits for all clusters.
var otherOrders = rate.NewLimiter(20, 100)

// doubts is how a count rests on the nodes that pods in flight are taken to get.
type doubts struct {
	placement.Doubt
	// moving is how many pods rollouts are still to replace, where that bears on the count.
	moving int32
	// afresh, if not nil, has the holds still to be placed, and replica the pods as they are in it.
	afresh  *simulate.Simulation
	replica simulate.Replica
}

func doubtHolds(state member.State, s *simulate.Simulation, pods *admitted) (d doubts) {
	if pods.refused() {
		return d
	}
	for _, p := range pods.Pods {
		if doubt := state.Placements.Doubt(s, p.Replica, p.Around.Neighbours); doubt.Unlike >= d.Unlike {
			d.Doubt = doubt
		}
	}
	for move := range state.Ledger.Moves() {
		disturbed := func(p *simulate.Pod) bool { return placement.Disturbs(move, p.Replica, p.Around.Neighbours, s.Nodes) }
		if slices.ContainsFunc(pods.Pods, disturbed) {
			d.moving += move.Pods
		}
	}
	return d
}

// testable reports that placing the holds in other ways would settle the doubt.
func (d *doubts) testable(pods *admitted) bool {
	return d.Unlike > 0 && d.Testable && !d.Growth && len(pods.first.runs) == 0
}

// liftHolds takes the simulation on which that is done.
func (d *doubts) liftHolds(state member.State, setup placement.Setup, pods *admitted) {
	d.afresh = state.Placements.SimulateAfresh(state.View, setup).Fork()
	d.replica = simulate.Replica{Sets: pods.Sets, ByPods: pods.ByPods, Margin: pods.Margin}
	for _, p := range pods.Pods {
		p = new(*p)
		p.Around = state.Placements.Survey(state.View, d.afresh, p.Replica, pods.Entangled())
		d.replica.Pods = append(d.replica.Pods, p)
	}
}

// caveatsOf returns why the result of a count may be wrong.
func (e *Estimator) caveatsOf(ctx context.Context, deadline time.Time, c *count, result *fit.Result) caveat.List {
	list := c.Caveats
	list.Merge(e.staleCaveats(c.Pods))
	list.Merge(result.Caveats)
	if c.doubts.Scheduler != "" && result.Held > 0 {
		list.Add(caveat.OthersScheduler, c.doubts.Scheduler)
	}
	if c.doubts.MayBeRefused != "" && result.Held > 0 {
		list.Add(caveat.HeldRefusal, c.doubts.MayBeRefused)
	}
	if c.doubts.Unread != "" && result.Held > 0 {
		list.Add(caveat.HeldUnread, c.doubts.Unread)
	}
	deadline = placement.Earliest(deadline, time.Now().Add(e.options.WorkBudget/orderingShare))
	swayed := c.doubts.afresh != nil && result.Held > 0 && result.Limit.Rule != fit.Quota && e.snapshot.Swayed()
	if !list.Has(caveat.OwnOrder) && (swayed || c.doubts.bearOn(ctx, deadline, result)) {
		list.Add(caveat.HeldOrder)
	}
	switch {
	case result.Replicas == 0:
		list = slices.DeleteFunc(list, func(c caveat.Caveat) bool { return c.Direction == caveat.TooHigh })
		if MayPreempt(ctx, result.Limit, c.Pods...) {
			list.Add(caveat.Preemption)
		}
	case c.unseen:
		list.Add(caveat.Unschedulable)
	}
	return list
}

// bearOn reports whether a result may change with the nodes that held replicas get.
func (d *doubts) bearOn(ctx context.Context, deadline time.Time, result *fit.Result) bool {
	switch {
	case result.Provisional:
		return false // it has allowed for the worst
	case d.moving > result.Replicas/negligibleShare && result.Limit.Rule != fit.Quota && result.Reachable > 0:
		return true
	case d.afresh != nil:
		return d.checkOtherOrders(ctx, deadline, result.Replicas)
	}
	unlike := min(d.Unlike, result.Held)
	return result.Limit.Rule != fit.Quota && (unlike > result.Replicas/negligibleShare || d.Growth && result.Held > 0)
}

// checkOtherOrders reports whether placing the holds in some other way gives another count, or may.
func (d *doubts) checkOtherOrders(ctx context.Context, deadline time.Time, replicas int32) bool {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	for number := range ordersTried {
		s := d.afresh.Vary(number)
		s.PlaceWaiting(ctx)
		if other := s.Count(ctx, &d.replica); other.Replicas != replicas || other.Caveats.Has(caveat.OwnOrder) || ctx.Err() != nil {
			return true
		}
	}
	return false
}

// MayPreempt reports whether pods of a lower priority could make room for one of some pods that a limit keeps out.
func MayPreempt(ctx context.Context, limit Limit, pods ...*simulate.Pod) bool {
	return slices.ContainsFunc(pods, func(p *simulate.Pod) bool {
		return p.Replica != nil && p.MayPreempt(ctx, p.Priority.PreemptsBelow, limit)
	})
}
