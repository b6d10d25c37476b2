package placement

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/estimator/internal/holds"
	"github.com/headroom-k8s/headroom/snapshot"
)

const (
	// maxPrepared bounds the tasks of one WhatIf whose surroundings are copied, since that keeps the
	// View open. The others are counted at their worst.
	maxPrepared = 1024
	// maxFromClass is how many members of a blocked class are offered room that a WhatIf frees.
	maxFromClass = 128
)

// Variation is how one question sees the holds differently from all others.
type Variation struct {
	// Without names holds that do not count.
	Without []holds.Key
	// Extra holds count as well.
	Extra []*holds.Hold
	// Excluded, if not nil, marks nodes that take no replica, held ones included.
	Excluded []bool
	// Afresh has all the holds placed again that could be elsewhere.
	Afresh bool
}

// task is a job, with all that it needs from the View.
type task struct {
	job
	// around is nil if the job is not to be run.
	around *fit.Surroundings
	// class is set if the job comes from one. When one of its jobs does not fit, the rest are dropped.
	class *class
}

// prepareTasks lists what a variation has to place: first the holds that were waiting for the room
// that it frees, then those that it displaces, and then its own.
func (w *WhatIf) prepareTasks(view snapshot.View, v Variation) {
	freed := w.removed.UnsortedList()
	displaced := w.displacedBy(v.Excluded)
	wanted := (*placement).placed
	if v.Afresh {
		freed = nil
		displaced = w.movable()
		wanted = func(p *placement) int32 { return min(p.wanted(), fewReplicas) }
	}
	for _, p := range displaced {
		w.remove(p)
	}
	for _, c := range w.waitingFor(freed) {
		w.addClass(view, c)
	}
	for _, p := range displaced {
		w.tasks = append(w.tasks, task{job: job{hold: p.hold, pod: withQuotaLeft(view, p.pod), wanted: wanted(p)}})
	}
	for _, h := range v.Extra {
		if admitted := admit(view, w.base.config.Admitter, h); admitted.Replica != nil {
			w.tasks = append(w.tasks, task{job: job{hold: h, pod: admitted, wanted: min(h.Wanted, fit.Max)}})
		}
	}

	prepared := 0
	for i := range w.tasks {
		t := &w.tasks[i]
		if prepared == maxPrepared || t.hold == nil {
			continue
		}
		t.around = new(w.Surroundings(view, t.pod.Replica, true))
		if len(t.around.Neighbours)+len(t.around.Attached) > 0 {
			prepared++
		}
	}
}

// displacedBy lists the holds that have a replica on an excluded node, in turn.
func (w *WhatIf) displacedBy(excluded []bool) []*placement {
	if excluded == nil {
		return nil
	}
	displaced := sets.Set[*placement]{}
	for _, n := range w.base.occupancy.nodes {
		if excluded[n.index] {
			displaced.Insert(slices.Collect(maps.Keys(n.holds))...)
		}
	}
	return slices.SortedFunc(maps.Keys(displaced.Difference(w.removed)), compareTurns)
}

// waitingFor lists the blocked classes that could use the room or the quota of some holds, in turn.
func (w *WhatIf) waitingFor(freed []*placement) []*class {
	q := w.base.queue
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
		node, _ := w.Nodes.Index(name)
		for c := range q.wakers.reaching(w.Nodes, node) {
			if !waiting.Has(c) && opening.admits(c.pod, w.Resources, node) {
				waiting.Insert(c)
			}
		}
	}
	maps.DeleteFunc(waiting, func(c *class, _ sets.Empty) bool { return q.awake(c) })
	return slices.SortedFunc(maps.Keys(waiting), func(a, b *class) int { return compareTurns(a.first, b.first) })
}

// addClass makes a task for each of a class's first members, and one that is not run for the rest.
func (w *WhatIf) addClass(view snapshot.View, c *class) {
	rest := c.charged
	members := 0
	c.members.Ascend(func(p *placement) bool {
		rest -= int64(p.waiting.charged)
		if !w.removed.Has(p) {
			w.tasks = append(w.tasks, task{job: job{hold: p.hold, pod: withQuotaLeft(view, p.pod), wanted: p.missing()}, class: c})
		}
		members++
		return members < maxFromClass
	})
	if rest > 0 {
		w.tasks = append(w.tasks, task{job: job{pod: withQuotaLeft(view, c.pod), wanted: int32(min(rest, fit.Max))}, class: c})
	}
}

// withQuotaLeft returns a pod whose charges say what their accounts have left now.
func withQuotaLeft(view snapshot.View, p *pod) *pod {
	if len(p.Charges) == 0 {
		return p
	}
	current := *p
	current.Charges = nil
	for _, c := range p.Charges {
		left, exists := c.Account.Left(view)
		if exists {
			c.Left = left
			current.Charges = append(current.Charges, c)
		}
	}
	return &current
}
