package placement

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/snapshot"
)

// Resync is for when the snapshot's changes are not known. It returns placements that have read the
// view afresh, in which each hold stays on its nodes until it has been rechecked. The old ones are spent.
func (p *Placements) Resync(view snapshot.View, now time.Time) *Placements {
	fresh := New(p.config, view)
	fresh.gain.Anything = true
	s := fresh.begin(view, now)
	for _, old := range p.byKey {
		placed := s.carryOver(old, old.pod)
		var replicas []fit.Placed
		for _, r := range old.replicas {
			if node, exists := view.Nodes().Index(r.node.name); exists {
				replicas = append(replicas, fit.Placed{Node: node, Devices: r.devices})
			}
		}
		fresh.occupancy.add(placed, replicas, old.sharedDevices)
		fresh.timers.quotasToCheck.Insert(old.pod.namespace)
		fresh.rechecks.add(placed)
	}
	for name := range fresh.occupancy.nodes {
		s.relieve(name)
	}
	s.finish()
	return fresh
}

// carryOver enters a hold of other placements with no replicas, and keeps its age.
func (s *step) carryOver(old *placement, admitted *pod) *placement {
	p := s.insert(old.hold, admitted)
	p.since = old.since
	p.roomFound = old.roomFound
	p.waited = old.placed() == 0
	s.touched.Insert(p)
	return p
}

// Rebuild places all holds afresh on a copy, a little at a time. Where holds lie depends on the order
// in which things happened. Any such outcome is sound, but this one is nearest to kube-scheduler's,
// and is the same on every server. It is void once anything has changed the original.
type Rebuild struct {
	copy *Placements
	todo []*placement
}

// Rebuild leaves the placements as they are.
func (p *Placements) Rebuild(view snapshot.View) *Rebuild {
	return &Rebuild{copy: New(p.config, view), todo: slices.Collect(maps.Values(p.byKey))}
}

// Copy is the placements being built. Once Admit is done, they need plans until they are not Busy.
func (r *Rebuild) Copy() *Placements { return r.copy }

// Admit enters holds in the copy until ctx ends, and reports whether all are in.
func (r *Rebuild) Admit(ctx context.Context, view snapshot.View, now time.Time) bool {
	s := r.copy.begin(view, now)
	defer s.finish()
	for len(r.todo) > 0 && ctx.Err() == nil {
		old := r.todo[0]
		r.todo = r.todo[1:]
		s.carryOver(old, r.copy.config.admit(view, old.hold))
	}
	return len(r.todo) == 0
}
