package estimator

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/headroom-k8s/headroom/estimator/caveat"
	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/estimator/internal/member"
	"github.com/headroom-k8s/headroom/estimator/internal/placement"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/controlplane"
)

// WhatIf is a private copy of the cluster's room, less some nodes, on which workloads can be placed in turn.
// Each of its methods that returns an error takes a short look at the cluster. It serves one goroutine.
type WhatIf struct {
	// Before is the cluster with all its nodes.
	Before *Capacity
	// Displaced is what the lost nodes had, but for the pods that belong to a node.
	Displaced []*Displaced

	e     *Estimator
	start *placement.WhatIf
}

// Change is how a WhatIf differs from the cluster.
type Change struct {
	// Nodes, if not nil, picks nodes to treat as cordoned. If they are Lost, their pods are displaced as well.
	Nodes labels.Selector
	Lost  bool
	// The room that is reserved for these workloads is free.
	Consumers []snapshot.Ref
}

// WhatIf takes a copy of the cluster.
func (e *Estimator) WhatIf(ctx context.Context, change Change) (*WhatIf, error) {
	state, err := e.read(ctx)
	if err != nil {
		return nil, err
	}
	defer state.Close()
	var v placement.Variation
	if excluded := matching(state.View.Nodes(), change.Nodes); slices.Contains(excluded, true) {
		v.Excluded = excluded
	}
	for _, workload := range change.Consumers {
		v.Without = append(v.Without, state.Ledger.ReservedFor(workload)...)
	}
	w := &WhatIf{Before: e.capacityOf(state.Placements.CopyResources()), e: e, start: state.Placements.WhatIf(state.View, v)}
	if change.Lost && v.Excluded != nil {
		w.Displaced = displacedFrom(state.View, v.Excluded, w.start.LoseExcluded())
	}
	w.start.Detach()
	state.Close()
	w.start.Place(ctx)
	return w, nil
}

// LostNodes is how many there are.
func (w *WhatIf) LostNodes() (n int32) {
	for _, lost := range w.start.Excluded {
		if lost {
			n++
		}
	}
	return n
}

// Replica is one replica of a workload, admitted to a WhatIf's cluster.
type Replica struct {
	// Pods has several entries if the replica is a set.
	Pods    []*Pod
	Caveats caveat.List
	// Count is how many replicas run here whenever any is assigned, or -1 if that is the number assigned.
	Count int32

	sets  bool
	stuck bool
	// running has the workload's pods that have nodes.
	running []fit.Neighbours
}

// Pod is one of a Replica's.
type Pod struct {
	// Each is how many of them one replica has.
	Each     int32
	Priority int32
	// Cost is nil if admission refuses the pod.
	Cost snapshot.Amounts
	// OnGuesses says that the room for it depends on which nodes the pods in flight get.
	OnGuesses bool

	part  part
	stuck bool
}

// Assigned admits a binding's workload as Karmada would deliver it. It makes no dry run, since a drill asks
// about far more pods than Karmada does.
func (w *WhatIf) Assigned(ctx context.Context, b *controlplane.Binding) (*Replica, error) {
	q := Question{Subject: Subject{Workload: b.Workload}}
	q.Requirements, q.Components = b.Asked()
	return w.admit(ctx, count{local: true}, q, b.Whole)
}

// Submitted admits a caller's own workload.
func (w *WhatIf) Submitted(ctx context.Context, s Subject) (*Replica, error) {
	return w.admit(ctx, count{}, Question{Subject: s}, false)
}

func (w *WhatIf) admit(ctx context.Context, c count, q Question, whole bool) (*Replica, error) {
	e := w.e
	if err := q.check(); err != nil {
		return nil, err
	}
	c.e = e
	c.forWhatIf = true
	c.deadline = e.deadline(ctx)
	s := e.lookUp(ctx, c.deadline, &q)
	s.whole = whole
	state := e.member.Read(ctx, c.deadline)
	defer func() { state.Close() }()
	if _, err := c.admitAfterDryRuns(ctx, &state, s); err != nil {
		return nil, err
	}
	c.doubts.noteStale(&c)
	r := &Replica{Caveats: c.doubts.caveats, Count: -1, sets: c.sets, stuck: c.first.stuck}
	if c.doubts.unseen {
		r.Caveats.Add(caveat.Unschedulable)
	}
	if c.first.kept > 0 {
		r.Caveats.Add(caveat.KeptClaims, q.Workload.Name)
	}
	later := w.start.Later(state.Placements)
	for _, p := range c.parts {
		pod := newPod(state.View, later, p)
		pod.stuck = r.stuck
		r.Pods = append(r.Pods, pod)
	}
	switch {
	case c.local:
		w.noteDelivery(state, later, q.Workload, whole, r)
	case s.submitted.SetsReplicas:
		r.Count = s.submitted.Replicas
	}
	return r, nil
}

// noteDelivery adds what the workload has here already, and where its pods will not be as many as are assigned.
func (w *WhatIf) noteDelivery(state *member.State, later placement.Later, workload snapshot.Ref, whole bool, r *Replica) {
	for g := range podsOf(state.View, workload) {
		r.running = append(r.running, fit.Neighbours{Shape: g.Shape, Nodes: later.Nodes(g)})
	}
	switch found := w.e.resolver.Find(state.View, workload); {
	case found.Workload == nil:
	case found.Idle && !r.Caveats.Has(caveat.Gate):
		r.Count = 0
	case found.SetsReplicas && !whole:
		r.Count = found.Replicas
	case found.OwnReplicas && len(r.running) > 0:
		r.Caveats.Add(caveat.Unmodelled, "retain-replicas", workload.String())
	}
}

// podsOf has the groups, at any depth below a workload, that run.
func podsOf(view snapshot.View, workload snapshot.Ref) sets.Set[*snapshot.Group] {
	groups := sets.Set[*snapshot.Group]{}
	for _, owner := range view.Family(workload) {
		for g := range view.Owned(owner) {
			if g.Stage == snapshot.Bound {
				groups.Insert(g)
			}
		}
	}
	return groups
}

func newPod(view snapshot.View, later placement.Later, p part) *Pod {
	pod := &Pod{Each: p.replicas, Priority: p.priority.Value, part: p}
	if p.Replica != nil {
		var doubt placement.Doubt
		pod.part.around, doubt = later.Surroundings(view, p.Replica)
		pod.OnGuesses = doubt.Unlike > 0 || doubt.Growth
		pod.Cost = p.Cost
	}
	return pod
}

// MayPreempt reports whether pods of a lower priority could make room for one that a limit keeps out.
func (w *WhatIf) MayPreempt(ctx context.Context, pod *Pod, limit Limit) (bool, error) {
	c := count{e: w.e, parts: []part{pod.part}}
	return c.mayPreempt(ctx, fit.Limit{Rule: fit.Rule(limit.Rule)}), ctx.Err()
}
