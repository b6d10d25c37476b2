package placement

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/headroom-k8s/headroom/estimator/internal/admission"
	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/estimator/internal/holds"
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

	outcome
}

// outcome is where some replicas of a pod can go.
type outcome struct {
	fit.Placement
	// These say why no more fit, if it was not a rule.
	lacksResources, lacksQuota bool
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
	w := p.whatIf()
	j := job{hold: first.hold, pod: first.pod, wanted: wanted, only: c.only(w.Nodes)}
	j.allowed = quotaAllows(withQuotaLeft(view, first.pod), w.quota, first.placed() > 0)
	plan.outcome = j.run(ctx, w.Resources, func() fit.Surroundings { return w.Surroundings(view, first.pod.Replica, true) })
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
	admitted := admit(view, p.config.Admitter, placed.hold)
	plan := &Plan{rechecked: placed, readmitted: admitted}
	if admitted.Replica == nil || placed.placed() == 0 {
		plan.Finished = true
		return plan
	}
	w := p.whatIf()
	w.remove(placed)
	// Whether quota still has room for the replicas that were placed is left to enforceQuota.
	j := job{hold: placed.hold, pod: admitted, wanted: placed.placed(), allowed: placed.placed()}
	if !slices.EqualFunc(admitted.Charges, placed.pod.Charges, admission.Charge.TakesAsMuchAs) {
		j.allowed = quotaAllows(admitted, w.quota, false)
	}
	plan.outcome = j.run(ctx, w.Resources, func() fit.Surroundings { return w.Surroundings(view, admitted.Replica, true) })
	return plan
}

// job is some replicas of a hold's pod to find nodes for.
type job struct {
	hold *holds.Hold
	pod  *pod
	// allowed is how many of the wanted replicas the quotas have room for.
	wanted, allowed int32
	// only, if not nil, lists the only nodes to try.
	only []int32
}

// run asks for the pod's surroundings only if some node has the resources for it.
func (j job) run(ctx context.Context, resources fit.Resources, surroundings func() fit.Surroundings) (o outcome) {
	defer func() {
		if logPanic(j.hold, recover()) {
			o = outcome{Placement: fit.Placement{Finished: true}}
		}
	}()
	n := min(j.wanted, j.allowed)
	if n == 0 {
		return outcome{Placement: fit.Placement{Finished: true}, lacksQuota: true}
	}
	tally := j.pod.TallyOn(ctx, resources, j.only)
	defer tally.Close()
	switch node, nominated := j.nominee(resources.Nodes); {
	case nominated && tally.Reaches(node):
		o.Placement = tally.PlaceOn(ctx, surroundings(), node, n)
	case tally.NoResources():
		o.Finished = true
		o.lacksResources = true
	default:
		o.Placement = tally.Place(ctx, surroundings(), n)
	}
	o.lacksQuota = n < j.wanted && int32(len(o.Replicas)) == n
	return o
}

// nominee is the node that kube-scheduler is clearing for the pods, where they may not fit yet.
func (j job) nominee(nodes *snapshot.Nodes) (int32, bool) {
	node, exists := nodes.Index(j.hold.Nominated)
	tooSmall := func(a snapshot.Amount) bool {
		if j.pod.GetsFromDevices(a.Name, nodes, node) {
			return false
		}
		allocatable := nodes.Allocatable[a.Name]
		return allocatable == nil || allocatable[node]/int64(j.hold.Wanted) < a.Value
	}
	return node, exists && !slices.ContainsFunc(j.pod.Cost, tooSmall)
}

// Commit makes a plan take effect. An unfinished plan is taken up again, unless such plans
// keep having the whole work budget and getting nowhere.
func (p *Placements) Commit(view snapshot.View, plan *Plan, hadWholeBudget bool, now time.Time) {
	s := p.begin(view, now)
	p.rechecked = plan.rechecked != nil
	switch {
	case plan.rechecked != nil:
		s.commitRecheck(plan, hadWholeBudget)
	case plan.misfiled:
		s.touched.Insert(plan.members...)
	default:
		s.commitClass(plan, hadWholeBudget)
	}
	s.finish()
}

func (s *step) commitClass(plan *Plan, hadWholeBudget bool) {
	c := plan.class
	replicas := plan.Replicas
	var unsatisfied *placement
	var overdue []*placement
	for _, p := range plan.members {
		n := min(int(p.missing()), len(replicas))
		if n > 0 && (p.waited || c.wasBlocked) {
			p.roomFound = s.now
		}
		if n > 0 && p.placed() == 0 && !s.noteFirstRoom(p, c) {
			overdue = append(overdue, p)
		}
		s.occupancy.add(p, replicas[:n], plan.SharedDevices)
		s.touched.Insert(p)
		replicas = replicas[n:]
		if p.missing() > 0 {
			unsatisfied = p
			break
		}
		c.placedInARow++
	}
	// The replicas that were just placed would wake their own class, so it is blocked only afterwards.
	s.finish()
	switch {
	case unsatisfied == nil || unsatisfied.waiting.class != c:
	case plan.Finished:
		s.queue.block(c, plan.lacksResources, plan.lacksQuota)
		maps.Copy(s.touched, c.inSets)
	case len(plan.Replicas) > 0:
		c.fruitless = 0
	case hadWholeBudget:
		s.noteFruitless(c)
	}
	for _, p := range overdue {
		s.forget(p)
	}
}

// noteFruitless gives a class a second chance, since a pause of the whole process can use up a budget.
func (s *step) noteFruitless(c *class) {
	c.fruitless++
	if c.fruitless < 2 {
		return
	}
	s.queue.setStalled(c, true)
	s.timers.retryStalled = Earliest(s.timers.retryStalled, s.now.Add(stallRetry))
	s.timers.expiry = s.now // its holds take room now, and so can expire
}

// noteFirstRoom dates a hold that is getting its first replica. It returns false for one that had
// room all along, and had already expired when this server first saw it.
func (s *step) noteFirstRoom(p *placement, c *class) bool {
	untried := p.untried
	waited := p.waited || c.wasBlocked
	p.untried = false
	p.waited = false
	if waited && p.hold.Source != holds.Binding {
		p.since = s.now
	}
	return !untried || !s.overdue(p.hold, p.since)
}

func (s *step) commitRecheck(plan *Plan, hadWholeBudget bool) {
	p := plan.rechecked
	if plan.Finished || hadWholeBudget {
		s.rechecks.remove(p)
	}
	if !plan.Finished {
		return
	}
	p.waited = p.waited || p.pod.Replica == nil
	s.occupancy.removeAll(p)
	s.setPod(s.view, p, plan.readmitted)
	s.occupancy.add(p, plan.Replicas, plan.SharedDevices)
	s.touched.Insert(p)
}
