package placement

import (
	"maps"
	"time"

	"github.com/headroom-k8s/headroom/estimator/internal/holds"
	"github.com/headroom-k8s/headroom/snapshot"
)

// commit is the step in which a plan takes effect.
type commit struct {
	*step
	plan           *Plan
	hadWholeBudget bool
}

// Commit makes a plan take effect. An unfinished plan is taken up again, unless such plans
// keep having the whole work budget and getting nowhere.
func (p *Placements) Commit(view snapshot.View, plan *Plan, hadWholeBudget bool, now time.Time) {
	s := commit{p.begin(view, now), plan, hadWholeBudget}
	p.rechecked = plan.rechecked != nil
	p.gain.Something = true // a count may have allowed for these replicas at their worst
	switch {
	case plan.rechecked != nil:
		s.replace()
	case plan.misfiled:
		s.touched.Insert(plan.members...)
	default:
		s.placeClass()
	}
	s.finish()
}

func (s *commit) placeClass() {
	c := s.plan.class
	replicas := s.plan.Replicas
	var unsatisfied *placement
	var overdue []*placement
	for _, p := range s.plan.members {
		n := min(int(p.missing()), len(replicas))
		if n > 0 && (p.waited || c.wasBlocked) {
			p.roomFound = s.now
		}
		if n > 0 && p.placed() == 0 && !s.noteFirstRoom(p, c) {
			overdue = append(overdue, p)
		}
		s.occupancy.add(p, replicas[:n], s.plan.SharedDevices)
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
	case s.plan.Finished:
		s.queue.block(c, s.plan.LacksResources, s.plan.LacksQuota)
		maps.Copy(s.touched, c.inSets)
	case len(s.plan.Replicas) > 0:
		c.fruitless = 0
	case s.hadWholeBudget:
		s.noteFruitless(c)
	}
	for _, p := range overdue {
		s.forget(p)
	}
}

// noteFruitless gives a class a second chance, since a pause of the whole process can use up a budget.
func (s *commit) noteFruitless(c *class) {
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
func (s *commit) noteFirstRoom(p *placement, c *class) bool {
	untried := p.untried
	waited := p.waited || c.wasBlocked
	p.untried = false
	p.waited = false
	if waited && p.hold.Source != holds.Binding {
		p.since = s.now
	}
	return !untried || !s.overdue(p.hold, p.since)
}

func (s *commit) replace() {
	p := s.plan.rechecked
	if s.plan.Finished || s.hadWholeBudget {
		s.rechecks.remove(p)
	}
	if !s.plan.Finished {
		return
	}
	p.waited = p.waited || p.pod.Replica == nil
	s.occupancy.removeAll(p)
	s.setPod(p, s.plan.readmitted)
	s.occupancy.add(p, s.plan.Replicas, s.plan.SharedDevices)
	s.touched.Insert(p)
}
