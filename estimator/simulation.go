package estimator

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/headroom-k8s/headroom/estimator/caveat"
	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/estimator/internal/member"
	"github.com/headroom-k8s/headroom/estimator/internal/placement"
	"github.com/headroom-k8s/headroom/estimator/simulate"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/controlplane"
)

// This file serves callers that keep a simulation while the cluster goes on, and place many workloads on it. Each
// function takes only a short look at the cluster, so the writer never waits for them.

// Change is how a simulation differs from the cluster.
type Change struct {
	// Nodes, if not nil, picks nodes to treat as cordoned. If they are Lost, their pods are displaced as well.
	Nodes labels.Selector
	Lost  bool
	// The room that is reserved for these workloads is free.
	Consumers []snapshot.Ref
}

// Start is a simulation of the cluster just after a change.
type Start struct {
	*simulate.Simulation
	// Before is the cluster without the change.
	Before *Capacity
	// Displaced is what the lost nodes had, but for the pods that belong to a node.
	Displaced []*Displaced
}

// Simulate takes a copy of the cluster, and makes a change to it.
func (e *Estimator) Simulate(ctx context.Context, change Change) (start Start, err error) {
	if !e.Ready() {
		return start, ErrNotSynced
	}
	if err := e.member.AwaitDecisions(ctx, halfwayTo(e.deadline(ctx))); err != nil {
		return start, err
	}
	err = e.read(ctx, func(state member.State) {
		var setup placement.Setup
		if picked := matching(state.View.Nodes(), change.Nodes); slices.Contains(picked, true) {
			setup.Cordoned = picked
		}
		for _, workload := range change.Consumers {
			setup.Without = append(setup.Without, state.Ledger.ReservedFor(workload)...)
		}
		start.Before = e.capacityOf(state.Placements.CopyResources())
		start.Simulation = state.Placements.Simulate(state.View, setup).Fork()
		state.Placements.Pin(start.Simulation)
		if change.Lost && setup.Cordoned != nil {
			start.RemoveNodes(setup.Cordoned)
			start.Displaced = displacedFrom(state.View, start.Simulation)
		}
	})
	if err == nil {
		start.PlaceWaiting(ctx)
	}
	return start, err
}

// Replica is one replica of a workload, admitted for a simulation and its forks.
type Replica struct {
	simulate.Replica
	// Count is how many replicas run here whenever any is assigned, or -1 if that is the number assigned.
	Count int32
	// Running has the workload's pods that have nodes, if it is assigned.
	Running []*simulate.Group
}

// AdmitAssigned admits a binding's workload as Karmada would deliver it. Dry runs are for a caller
// that asks about no more pods than Karmada does.
func (e *Estimator) AdmitAssigned(ctx context.Context, s *simulate.Simulation, b *controlplane.Binding, dryRuns bool) (*Replica, error) {
	q := Question{Subject: Subject{Workload: b.Workload}}
	q.Requirements, q.Components = b.Asked()
	if err := q.check(); err != nil {
		return nil, err
	}
	deadline := e.deadline(ctx)
	assigned := e.lookUp(ctx, deadline, &q)
	assigned.whole = b.Whole
	assigned.local = !dryRuns
	var r *Replica
	err := e.admit(ctx, deadline, assigned, func(state member.State, pods *admitted) {
		r = e.replicaFor(state, s, q.Workload, pods)
		r.Running = state.Placements.Running(state.View, s, q.Workload)
		switch found := e.intake.resolver.Find(state.View, q.Workload); {
		case found.Workload == nil:
		case found.Idle && !r.Caveats.Has(caveat.Gate):
			r.Count = 0
		case found.SetsReplicas && !b.Whole:
			r.Count = found.Replicas
		case found.OwnReplicas && len(r.Running) > 0:
			r.Caveats.Add(caveat.Unmodelled, "retain-replicas", q.Workload.String())
		}
	})
	return r, err
}

// AdmitSubmitted admits a caller's own workload.
func (e *Estimator) AdmitSubmitted(ctx context.Context, s *simulate.Simulation, own Subject) (r *Replica, err error) {
	q := Question{Subject: own}
	if err := q.check(); err != nil {
		return nil, err
	}
	deadline := e.deadline(ctx)
	found := e.lookUp(ctx, deadline, &q)
	err = e.admit(ctx, deadline, found, func(state member.State, pods *admitted) {
		r = e.replicaFor(state, s, q.Workload, pods)
		if found.submitted.SetsReplicas {
			r.Count = found.submitted.Replicas
		}
	})
	return r, err
}

func (e *Estimator) replicaFor(state member.State, s *simulate.Simulation, workload snapshot.Ref, pods *admitted) *Replica {
	r := &Replica{Replica: pods.Replica, Count: -1}
	if !pods.refused() {
		r.Replica = *pods.Stage(0) // of pods that run in turn, only the largest stage is placed
	}
	r.Caveats.Merge(e.staleCaveats(r.Pods))
	if pods.unseen {
		r.Caveats.Add(caveat.Unschedulable)
	}
	if pods.first.kept > 0 {
		r.Caveats.Add(caveat.KeptClaims, workload.Name)
	}
	for _, p := range r.Pods {
		if p.Replica == nil {
			continue
		}
		p.Around = state.Placements.Survey(state.View, s, p.Replica, true)
		// Neighbours that the pod only prefers to avoid do not bear on its room.
		concerned := slices.DeleteFunc(slices.Clone(p.Around.Neighbours), func(n fit.Neighbours) bool { return !p.Concerns(n.Shape) })
		doubt := state.Placements.Doubt(s, p.Replica, concerned)
		p.OnGuesses = doubt.Unlike > 0 || doubt.Growth
	}
	return r
}
