package estimator

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/headroom-k8s/headroom/estimator/caveat"
	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/estimator/internal/member"
	"github.com/headroom-k8s/headroom/estimator/internal/placement"
	"github.com/headroom-k8s/headroom/estimator/internal/template"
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

	letDown sets.Set[snapshot.Ref]
}

// MayGrowFor is false for a workload whose pods have waited for new nodes in vain.
func (s Start) MayGrowFor(workload snapshot.Ref) bool { return !s.letDown.Has(workload) }

// Simulate takes a copy of the cluster, and makes a change to it.
func (e *Estimator) Simulate(ctx context.Context, change Change) (start Start, err error) {
	if !e.Ready() {
		return start, ErrNotSynced
	}
	if err := e.member.AwaitDecisions(ctx, halfwayTo(e.deadline(ctx))); err != nil {
		return start, err
	}
	var means *making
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
		means = e.makingOn(state, start.Simulation, change.Nodes)
	})
	if err == nil {
		start.letDown = means.serve(ctx).letDown
		start.PlaceWaiting(ctx)
	}
	return start, err
}

// Replica is one replica of a workload, admitted for a simulation and its forks.
type Replica struct {
	simulate.Replica
	// Count is how many replicas run here whenever any is assigned, or -1 if that is the number assigned.
	Count int32
	// Running has the workload's pods that have nodes or hold room, if it is assigned, and Present counts them.
	Running []*simulate.Group
	Present int32
	// Done says that it needs no more pods here, since it has finished or nearly so.
	Done bool
}

// Assigned is a workload that Karmada may send to the member.
type Assigned struct {
	*controlplane.Binding
	// Manifest, if not nil, is about to replace the workload.
	Manifest *Subject
	// Like, if not nil, stands for its templates.
	Like Sample
	// Evicted says that it comes from a lost cluster, and so may use the margin.
	Evicted bool
	// DryRuns are for a caller that asks about no more pods than Karmada does.
	DryRuns bool
}

// AdmitAssigned admits a workload as Karmada would deliver it.
func (e *Estimator) AdmitAssigned(ctx context.Context, s *simulate.Simulation, a Assigned) (*Replica, error) {
	q := Question{Subject: Subject{Workload: a.Workload}}
	if a.Manifest != nil {
		q.Subject = *a.Manifest
	} else {
		q.Requirements, q.Components = a.Asked()
	}
	if err := q.check(); err != nil {
		return nil, err
	}
	deadline := e.deadline(ctx)
	assigned := e.lookUp(ctx, deadline, &q)
	assigned.whole, assigned.like, assigned.local = a.Whole, a.Like, !a.DryRuns
	var r *Replica
	err := e.admit(ctx, deadline, assigned, func(state member.State, pods *admitted) {
		r = e.replicaFor(state, s, q.Workload, pods)
		r.addRunning(state, s, q.Workload)
		if !a.Evicted {
			r.Margin = e.marginFor(q.Workload)
		}
		switch found := e.intake.find(state.View, assigned); {
		case found.Workload == nil:
		case found.Dormant():
			r.Count = 0
		case found.SetsReplicas && !a.Whole:
			r.Count = found.Replicas
		case found.OwnReplicas && len(r.Running) > 0:
			r.Caveats.Add(caveat.Unmodelled, "retain-replicas", q.Workload.String())
		}
	})
	return r, err
}

func (r *Replica) addRunning(state member.State, s *simulate.Simulation, workload snapshot.Ref) {
	held, pods := state.Placements.Holding(state.View, s, workload)
	r.Running, r.Present = state.Placements.Running(state.View, s, workload), pods
	for _, g := range r.Running {
		r.Present += g.Len()
	}
	r.Running = append(r.Running, held...)
	if w := state.View.Workload(workload); w != nil {
		r.Done = w.Finished || w.Succeeded > 0 && r.Present >= w.Completions-w.Succeeded
	}
}

// RequestOf is what Karmada would take one of a workload's replicas to need, if that is one pod.
func RequestOf(w *snapshot.Workload) corev1.ResourceList { return template.RequestOf(w) }

// AdmitSubmitted admits a caller's own workload. Dry runs are as for an Assigned.
func (e *Estimator) AdmitSubmitted(ctx context.Context, s *simulate.Simulation, own Subject, dryRuns bool) (r *Replica, err error) {
	q := Question{Subject: own}
	if err := q.check(); err != nil {
		return nil, err
	}
	deadline := e.deadline(ctx)
	found := e.lookUp(ctx, deadline, &q)
	found.local = !dryRuns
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
