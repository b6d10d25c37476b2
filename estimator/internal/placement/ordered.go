package placement

import (
	"math"

	"github.com/headroom-k8s/headroom/estimator/internal/holds"
	"github.com/headroom-k8s/headroom/snapshot"
)

// An ordered StatefulSet creates no pod after one that cannot start, so such pods take no room.

// inSet reports whether the replicas are some of a StatefulSet's numbered pods.
func (p *placement) inSet() bool {
	h := p.hold
	return h.Workload.FullKind() == snapshot.KindStatefulSet && !h.Growth && h.Source != holds.Reservation
}

// noteStuck follows a change of a hold or of its class. A hold stays stuck while it is tried again.
func (s *step) noteStuck(p *placement) {
	if !p.inSet() {
		return
	}
	blocked := p.waiting.class != nil && !s.queue.open.Has(p.waiting.class)
	switch {
	case p.placed() > 0 || p.stopped:
		p.stuck = false
	case p.pod.Replica == nil:
		// A pod can be seen before its claim, which only kube-scheduler's verdict rules out.
		p.stuck = p.hold.Source != holds.Pending || p.hold.Unschedulable > 0
	case blocked:
		p.stuck = true
	}
	s.changedSets.Insert(p.hold.Workload)
}

// stopAfterStuck stops the holds that come after a stuck one, and lets the others go on.
func (s *step) stopAfterStuck() {
	for set := range s.changedSets {
		first := int64(math.MaxInt64)
		for p := range s.bySet[set] {
			if p.stuck {
				first = min(first, p.position())
			}
		}
		for p := range s.bySet[set] {
			if stopped := p.hold.InOrder && p.position() > first; stopped != p.stopped {
				p.stopped = stopped
				s.evict(p, -p.missing(), anywhere)
				s.touched.Insert(p)
			}
		}
	}
	clear(s.changedSets)
}

// position puts the pods that exist before all that do not.
func (p *placement) position() int64 {
	if p.hold.Source == holds.Pending {
		return -1
	}
	return int64(p.hold.Ordinal)
}

// Stuck reports whether one of a StatefulSet's pods cannot start, whatever its next revision may be: the
// pod exists, or its claims leave it no room.
func (p *Placements) Stuck(set snapshot.Ref) bool {
	for placed := range p.bySet[set] {
		pinned := placed.hold.Name != "" && placed.pod.Replica != nil
		if placed.stuck && (placed.hold.Source == holds.Pending || pinned) {
			return true
		}
	}
	return false
}
