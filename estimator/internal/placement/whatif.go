package placement

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/headroom-k8s/headroom/estimator/internal/admission"
	"github.com/headroom-k8s/headroom/estimator/internal/devices"
	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/estimator/internal/holds"
	"github.com/headroom-k8s/headroom/snapshot"
)

// WhatIf is one question's own version of the placements, from which it can remove holds and on which
// it can place others. It starts by sharing everything, and then needs the View to stay open.
// After Detach it shares nothing that can change, and the View may be closed.
type WhatIf struct {
	fit.Resources
	// Lost says that the pods of the Excluded nodes are gone.
	Lost bool

	base    *Placements // nil after Detach
	ownHeld bool        // Held and quota are copies
	quota   map[admission.Account]int64
	pools   *devices.Pools // nil until a pod needs devices
	removed sets.Set[*placement]

	// tasks wait for Place, which turns them into added holds.
	tasks []task
	added []addedHold
	// unplaced has the replicas that have no nodes, although they may fit.
	unplaced []unplacedHold

	// guess is set for a Fork that varies how the question's own replicas are placed.
	guess *fit.Guess
}

type addedHold struct {
	hold  *holds.Hold // nil for the question's own replicas
	pod   *pod
	nodes []int32
}

type unplacedHold struct {
	pod   *pod
	count int32
	only  []int32
}

func (p *Placements) whatIf() *WhatIf {
	return &WhatIf{Resources: p.occupancy.Resources, base: p, quota: p.occupancy.quota}
}

// WhatIf varies the placements. Place finishes the work.
func (p *Placements) WhatIf(view snapshot.View, v Variation) *WhatIf {
	w := p.whatIf()
	w.Excluded = v.Excluded
	without := map[*class]int64{}
	for _, key := range v.Without {
		if placed := p.byKey[key]; placed != nil {
			without[placed.waiting.class] += int64(placed.waiting.charged)
			w.remove(placed)
		}
	}
	for c, only := range p.queue.mayFit() {
		count := min(c.charged-without[c], int64(quotaAllows(withQuotaLeft(view, c.pod), w.quota, false)))
		w.leaveUnplaced(c.pod, int32(count), only)
	}
	w.prepareTasks(view, v)
	return w
}

// Unchanged reports that the WhatIf is just the placements as they are, with no work left to do.
func (w *WhatIf) Unchanged() bool {
	return len(w.removed)+len(w.tasks)+len(w.unplaced) == 0 && w.Excluded == nil
}

// HasTasks reports whether Place has anything to do.
func (w *WhatIf) HasTasks() bool { return len(w.tasks) > 0 }

func (w *WhatIf) copyHeld() {
	if !w.ownHeld {
		w.Held = w.Held.Clone()
		w.quota = maps.Clone(w.quota)
		w.ownHeld = true
	}
}

func (w *WhatIf) remove(p *placement) {
	if w.removed == nil {
		w.removed = sets.Set[*placement]{}
	}
	w.removed.Insert(p)
	if p.placed() == 0 {
		return
	}
	w.copyHeld()
	for _, r := range p.replicas {
		w.Hold(p.pod.shape, r.node.index, -1)
		w.releaseDevices(r.devices)
	}
	w.releaseDevices(p.sharedDevices)
	for _, c := range p.pod.Charges {
		w.quota[c.Account] -= c.Of(p.placed())
	}
}

func (w *WhatIf) releaseDevices(allocations []devices.Allocation) {
	for _, a := range allocations {
		w.devicePools().Release(a)
	}
}

func (w *WhatIf) devicePools() *devices.Pools {
	if w.pools == nil {
		w.pools = w.base.occupancy.pools.Overlay()
	}
	return w.pools
}

func (w *WhatIf) leaveUnplaced(p *pod, count int32, only []int32) {
	if count > 0 {
		w.unplaced = append(w.unplaced, unplacedHold{p, count, only})
	}
}

// Surroundings copies what a replica's rules read. It comes before Detach, and lacks what Place
// will add: WithAdded makes up for that.
func (w *WhatIf) Surroundings(view snapshot.View, r *fit.Replica, placing bool) (around fit.Surroundings) {
	o := w.base.occupancy
	around.Neighbours = o.occupants.neighbours(view, r, placing, w.removed)
	if len(r.Devices) > 0 {
		around.Devices = w.devicePools()
	}
	around.Rivals = w.rivalsOf(r)
	if len(r.Attachments) == 0 {
		return around
	}
	around.Attached = o.attachments.For(r.Attachments)
	for i := range around.Attached {
		for p := range w.removed {
			for _, replica := range p.replicas {
				around.Attached[i].Remove(p.pod.Attachments, replica.node.index)
			}
		}
	}
	return around
}

// rivalsOf lists, in turn, the holds that take from the same stocks of volumes as a replica.
func (w *WhatIf) rivalsOf(r *fit.Replica) (rivals []fit.Rival) {
	var takers []*placement
	for _, class := range r.StockClasses() {
		takers = slices.AppendSeq(takers, maps.Keys(w.base.occupancy.byStock[class]))
	}
	slices.SortFunc(takers, compareTurns)
	for _, p := range slices.Compact(takers) {
		if !w.removed.Has(p) {
			rivals = append(rivals, fit.Rival{Needs: p.pod.Needs, Nodes: p.nodes()})
		}
	}
	return rivals
}

// WithAdded completes a replica's surroundings with the holds that Place has added so far.
func (w *WhatIf) WithAdded(around fit.Surroundings, r *fit.Replica, placing bool) fit.Surroundings {
	for _, added := range w.added {
		around.Add(r, placing, added.pod.Replica, fit.Neighbours{Shape: added.pod.shape, Nodes: added.nodes})
	}
	return around
}

// Detach copies what is still shared.
func (w *WhatIf) Detach() {
	w.copyHeld()
	w.Free = w.Free.Clone()
	if w.pools != nil {
		w.pools.Detach()
	}
	w.base = nil
}

// Taking lists the holds that take room, with their nodes. It comes before Detach.
func (w *WhatIf) Taking() (taking []Held) {
	for _, placed := range w.base.occupancy.occupants.placed {
		for p := range placed {
			if !w.removed.Has(p) {
				held := p.held()
				held.Nodes = p.nodes()
				taking = append(taking, held)
			}
		}
	}
	return taking
}

// ToPlace lists the holds that Place will try to add.
func (w *WhatIf) ToPlace() (list []*holds.Hold) {
	for _, t := range w.tasks {
		if t.hold != nil {
			list = append(list, t.hold)
		}
	}
	return list
}

// Added is Taking for the holds that Place has added.
func (w *WhatIf) Added() (taking []Held) {
	for _, added := range w.added {
		if added.hold == nil {
			continue
		}
		taking = append(
			taking,
			Held{Hold: added.hold, Pod: added.pod.Pod, Placed: int32(len(added.nodes)), Progressed: added.hold.Since, Nodes: added.nodes},
		)
	}
	return taking
}

// Place does the tasks in turn. Those that there is no time for are left unplaced.
func (w *WhatIf) Place(ctx context.Context) {
	blocked := sets.Set[*class]{}
	for _, t := range w.tasks {
		switch {
		case blocked.Has(t.class):
		case t.around == nil || ctx.Err() != nil:
			w.leaveUnplaced(t.pod, min(t.wanted, quotaAllows(t.pod, w.quota, false)), t.only)
		case !w.place(ctx, t) && t.class != nil:
			blocked.Insert(t.class)
		}
	}
	w.tasks = nil
}

// Take places up to n of the question's own replicas, after Place, and returns how many found room.
func (w *WhatIf) Take(ctx context.Context, own admission.Pod, around fit.Surroundings, n int32) int32 {
	before := len(w.added)
	j := job{hold: &holds.Hold{}, pod: newPod(own, own.Pod.Namespace), wanted: n}
	j.allowed = quotaAllows(j.pod, w.quota, false)
	w.add(
		task{job: j},
		j.run(ctx, w.Resources, func() fit.Surroundings { return w.WithAdded(around.Clone(), own.Replica, true) }).Placement,
	)
	w.added[before].hold = nil
	return int32(len(w.added[before].nodes))
}

// place reports false if it finds that not all of a task's replicas fit.
func (w *WhatIf) place(ctx context.Context, t task) bool {
	t.allowed = quotaAllows(t.pod, w.quota, false)
	o := t.run(ctx, w.Resources, func() fit.Surroundings { return w.WithAdded(*t.around, t.pod.Replica, true) })
	placed := int32(len(o.Replicas))
	if !o.Finished {
		w.leaveUnplaced(t.pod, min(t.wanted, t.allowed)-placed, t.only)
	}
	if placed > 0 {
		w.add(t, o.Placement)
	}
	return placed == t.wanted || !o.Finished
}

func (w *WhatIf) add(t task, placement fit.Placement) {
	added := addedHold{hold: t.hold, pod: t.pod}
	taken := slices.Clone(placement.SharedDevices)
	for _, r := range placement.Replicas {
		w.Hold(t.pod.shape, r.Node, 1)
		added.nodes = append(added.nodes, r.Node)
		taken = append(taken, r.Devices...)
	}
	for _, a := range taken {
		w.pools.Take(a)
	}
	for _, c := range t.pod.Charges {
		w.quota[c.Account] += c.Of(int32(len(added.nodes)))
	}
	w.added = append(w.added, added)
}

// Unplaced lists the held replicas that have no nodes, although they may fit.
func (w *WhatIf) Unplaced() (unplaced []fit.Unplaced) {
	for _, u := range w.unplaced {
		unplaced = append(
			unplaced,
			fit.Unplaced{Replica: u.pod.Replica, Shape: u.pod.shape, Reach: u.pod.reach(), Count: u.count, Only: u.only},
		)
	}
	return unplaced
}

// Allows is how many replicas a quota has room for after the holds that take room, and after all
// those that are unplaced as well.
func (w *WhatIf) Allows(charge admission.Charge) (allowed, atWorst fit.Bound) {
	held := w.quota[charge.Account]
	allowed = charge.Allows(held)
	var replicas int64
	for _, u := range w.unplaced {
		for _, c := range u.pod.Charges {
			if c.Account == charge.Account {
				held = fit.Sum(held, c.Of(u.count), 1)
				replicas += int64(u.count)
			}
		}
	}
	if replicas == 0 {
		return allowed, allowed
	}
	return allowed, fit.Bound{Limit: fit.UnplacedLimit(replicas), Count: charge.Replicas(held)}
}
