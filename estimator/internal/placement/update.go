package placement

import (
	"iter"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/headroom-k8s/headroom/estimator/internal/holds"
	"github.com/headroom-k8s/headroom/snapshot"
)

// step is one change to the placements, with what it must finish before they are read again.
type step struct {
	*Placements
	view snapshot.View
	now  time.Time

	// touched has the holds whose place in the queue may have changed.
	touched sets.Set[*placement]
	// crowded has the nodes that may have become too full.
	crowded sets.Set[string]
	// changedSets has the StatefulSets of which a hold has changed.
	changedSets sets.Set[snapshot.Ref]
}

func (p *Placements) begin(view snapshot.View, now time.Time) *step {
	return &step{
		Placements:  p,
		view:        view,
		now:         now,
		touched:     sets.Set[*placement]{},
		crowded:     sets.Set[string]{},
		changedSets: sets.Set[snapshot.Ref]{},
	}
}

// Changes is one batch of what has happened.
type Changes struct {
	Cluster iter.Seq[snapshot.Change]
	Holds   []holds.Change
	// Decisions says that the bindings among the holds are the scheduler's latest decisions.
	Decisions bool
}

// Update follows a batch of changes, which must have brought the snapshot to the view.
func (p *Placements) Update(view snapshot.View, changes Changes, now time.Time) {
	s := p.begin(view, now)
	pods := &podFollower{step: s}
	nodes := &nodeFollower{podFollower: pods}
	objects := &objectFollower{s}
	nodes.followNodes(changes.Cluster)
	for change := range changes.Cluster {
		p.gain.noteChange(change)
		switch change.Kind {
		case snapshot.PodAdded, snapshot.PodRemoved:
			pods.followPod(change)
		case snapshot.QuotaUsed, snapshot.PolicyChanged, snapshot.ClaimsChanged:
			objects.followObject(change)
		}
	}
	ledger := &holdFollower{s, pods.arrivals}
	ledger.followHolds(changes.Holds, changes.Decisions)
	for _, a := range slices.Concat(pods.arrivals, nodes.moved) {
		pods.makeWayFor(a)
	}
	for name := range s.crowded {
		s.relieve(name)
	}
	s.finish()
}

// RecheckAll has every hold admitted and placed again, in turn.
func (p *Placements) RecheckAll() {
	p.gain.Anything = true
	p.recheckWhere(func(*placement) bool { return true })
	for _, c := range p.queue.classes {
		p.queue.wake(c)
	}
}

// Readmit is for workloads of whose pods more has been learnt, at any depth below them.
func (p *Placements) Readmit(view snapshot.View, workloads sets.Set[snapshot.Ref]) {
	namespaces := sets.Set[string]{}
	for workload := range workloads {
		namespaces.Insert(workload.Namespace)
	}
	for namespace := range namespaces {
		p.gain.noteReadmitted(namespace)
		for placed := range p.byNamespace[namespace] {
			if own := placed.hold.Workload; placed.awaitsAdmission() && workloads.HasAny(own, view.Top(own)) {
				p.rechecks.add(placed)
			}
		}
	}
}

func (p *Placements) recheckWhere(affected func(*placement) bool) {
	for _, placed := range p.byKey {
		if affected(placed) {
			p.rechecks.add(placed)
		}
	}
}

// evict takes up to n of a hold's replicas off the nodes that match. They wait to be placed again.
func (s *step) evict(p *placement, n int32, matches func(replica) bool) (evicted int32) {
	evicted = int32(len(s.occupancy.remove(p, n, matches)))
	if evicted > 0 {
		s.touched.Insert(p)
	}
	return evicted
}

func on(n *node) func(replica) bool {
	return func(r replica) bool { return r.node == n }
}

// holdsOn lists the holds on a node, the least urgent first.
func holdsOn(n *node) []*placement {
	if n == nil {
		return nil
	}
	return slices.SortedFunc(maps.Keys(n.holds), func(a, b *placement) int { return compareTurns(b, a) })
}

// relieve evicts as many replicas from a node as it has too many.
func (s *step) relieve(name string) {
	n := s.occupancy.nodes[name]
	for _, p := range holdsOn(n) {
		// kube-scheduler is still making room for a nominated pod.
		for p.hold.Nominated != name && n.holds[p] > 0 && s.occupancy.overfull(p, n) {
			s.evict(p, 1, on(n))
		}
	}
}

// end removes a hold, and reports why.
func (s *step) end(p *placement, why holds.Ending) {
	s.forget(p)
	s.config.Ended(p.hold.Source, why)
}

func (s *step) forget(p *placement) {
	s.delete(p)
	s.touched.Delete(p)
	if p.stuck {
		s.changedSets.Insert(p.hold.Workload)
	}
}

// finish brings the queue up to date with what the step has done.
func (s *step) finish() {
	for s.requeue(); len(s.changedSets) > 0; s.requeue() {
		s.stopAfterStuck()
	}
	o := s.occupancy.openings
	s.occupancy.openings = newOpenings()
	s.queue.wakeFor(s.view, o)
	s.gain.noteOpenings(o, s.occupancy.Resources)
	s.noteOverdrawn()
}

func (s *step) requeue() {
	claims := s.occupancy.openings.claims
	for claim := range claims {
		maps.Copy(s.touched, s.byObject[claim])
	}
	clear(claims)
	for p := range s.touched {
		s.queue.update(p)
		s.noteStuck(p)
		s.expectExpiry(p)
		if s.config.Misjudged != nil && p.misjudged() {
			s.config.Misjudged(s.view, p.hold.Root())
		}
	}
	clear(s.touched)
	if len(s.onGrace) > 0 && s.timers.grace.IsZero() {
		s.timers.grace = s.now.Add(graceRecheck)
	}
}
