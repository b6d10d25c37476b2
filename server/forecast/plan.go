package forecast

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/headroom-k8s/headroom/estimator"
	"github.com/headroom-k8s/headroom/estimator/caveat"
	"github.com/headroom-k8s/headroom/estimator/simulate"
	"github.com/headroom-k8s/headroom/server/fleet"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/controlplane"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

// plannedOrders is how many other ways of picking nodes are tried for a change that has no room to spare.
const plannedOrders = 8

// ErrNeedsCluster is a plan that depends on a member which cannot be read.
var ErrNeedsCluster = errors.New("the plan depends on a cluster that cannot be read")

// Proposal is a workload that somebody is about to apply, or to scale.
type Proposal struct {
	estimator.Subject
	// Replicas is nil for the workload's own.
	Replicas *int32
	// Policies are applied with it.
	Policies []*karmada.PolicyObject
	// Without names clusters that are taken to be lost.
	Without []string
}

// change is what a move has if it is being planned.
type change struct {
	*controlplane.Proposed
	// manifest is nil if only the replicas change.
	manifest *estimator.Subject
	// settled says that the scheduler has no reason to look at the binding.
	settled bool
}

// Plan is what would come of a Proposal. Its numbers count replicas.
type Plan struct {
	*controlplane.Proposed
	// Decision is the scheduler's.
	Decision karmada.Decision
	// Wanted is how many should run in all, and Running how many would, with the new template.
	Wanted, Running int64
	Clusters        []ClusterPlan
	Caveats         caveat.List
}

// ClusterPlan is one cluster's part in a Plan.
type ClusterPlan struct {
	Name string
	// Exclusion is the zero value for a candidate.
	Exclusion karmada.Exclusion
	LeftOut   bool
	// Before and After are what is assigned to it.
	Before, After int32
	// Asked is what the scheduler would assign, if the commit check changes that.
	Asked *int32
	// Running is how many of those would run, and Outdated the pods that a stuck rollout would leave beside them.
	Running, Outdated int32
	// Room is for more replicas, before the change. Its limit is what stops those that would not run, if there are any.
	Room simulate.Result
	// Made is the room that can be made beyond that. Its Nodes are those that the change would have an autoscaler add.
	Made estimator.Made
	estimator.Freshness
}

// NewPlan returns nil if no policy would claim the workload, or if there is no control plane.
func NewPlan(ctx context.Context, f *fleet.Fleet, p Proposal, options Options) (*Plan, error) {
	if f.Karmada() == nil {
		return nil, nil
	}
	submitted := controlplane.Proposal{
		Workload: p.Workload,
		Object:   p.Object,
		Manifest: p.Manifest,
		Replicas: p.Replicas,
		Policies: p.Policies,
	}
	c := &change{}
	if p.Manifest != nil {
		submitted.Request, c.manifest = estimator.RequestOf(p.Manifest), &p.Subject
	}
	var err error
	if c.Proposed, err = f.Karmada().Propose(submitted); c.Proposed == nil {
		return nil, err
	}
	loss := Loss{Clusters: p.Without}
	d, err := NewDrill(ctx, f, loss, options)
	if err != nil {
		return nil, err
	}
	d.dryRuns = true
	return play(ctx, d, loss, func(s *scenario) (*Plan, error) { return s.plan(ctx, c) })
}

func (s *scenario) plan(ctx context.Context, c *change) (*Plan, error) {
	s.change.Consumers = []snapshot.Ref{c.Workload}
	d := s.newMove(c.Binding)
	d.change = c
	c.settled = c.Before != nil && !c.NewPlacement && !d.evicted.NeedsScheduling()
	if c.manifest != nil {
		d.submitted = c.manifest.Manifest
		d.podsEach = c.PodsOfReplica(d.submitted)
	}
	d.podsEach = max(1, d.podsEach)
	s.demands = []*demand{d}

	first := s.try(ctx, variant{noModels: s.NoModels})
	worst, err := first.planOf(ctx, d)
	if err != nil {
		return nil, err
	}
	most := worst.Running
	orders := 0
	if !first.hasSpare(ctx, d) {
		first.doubtCounts(ctx, d)
		orders = min(plannedOrders, workBudget/max(first.work, 1))
	}
	for number := 1; number <= orders && ctx.Err() == nil; number++ {
		if other, err := s.try(ctx, variant{number: number, noModels: s.NoModels}).planOf(ctx, d); err == nil {
			if most = max(most, other.Running); other.Running < worst.Running {
				worst = other
			}
		}
	}
	if worst.Caveats = d.caveats; worst.Running < most {
		worst.Caveats.Add(caveat.PlanOrder, fmt.Sprint(most))
	}
	return worst, nil
}

func (a *attempt) planOf(ctx context.Context, d *demand) (*Plan, error) {
	o := a.outcomes[d]
	decided := *d.evicted
	decided.Group = cmp.Or(o.Group, decided.Group)
	p := &Plan{Proposed: d.change.Proposed, Decision: o.Decision}
	untouched := a.newAttempt(variant{noModels: a.noModels})
	for _, c := range a.clusters {
		own := ClusterPlan{Name: c.Name, LeftOut: !a.survives(c.Name), Before: d.binding.Shares.Of(c.Name), After: o.Shares.Of(c.Name)}
		if o.Asked != nil {
			own.Asked = new(o.Asked.Of(c.Name))
		}
		if !own.LeftOut {
			own.Exclusion = decided.Exclusion(c)
		}
		if !own.LeftOut && (own.Exclusion == karmada.Exclusion{} || own.After > 0) {
			replica := a.replicaIn(ctx, d, c.Name)
			if replica == nil {
				return nil, cmp.Or(d.fault, fmt.Errorf("%w: %s: %s", ErrNeedsCluster, c.Name, fmt.Sprint(a.unread[c.Name])))
			}
			own.Room, own.Freshness = untouched.roomUpTo(ctx, d, c, onlyFree), a.sites[c.Name].member.Freshness()
			own.Made = a.madeToShow(ctx, d, c.Name, replica)
			a.countRunning(ctx, d, replica, &own)
		}
		p.Running += int64(own.Running)
		p.Clusters = append(p.Clusters, own)
	}
	decided.Shares = o.Shares
	p.Wanted = o.Shares.Total() + decided.Unassigned()
	return p, nil
}

func (a *attempt) madeToShow(ctx context.Context, d *demand, cluster string, replica *estimator.Replica) (made estimator.Made) {
	if at := a.sites[cluster]; at.Any() {
		made = at.made(ctx, at.Simulation, d, &replica.Replica, at.Count(ctx, &replica.Replica).Replicas)
		made.Nodes = a.member(at).Grown[len(at.Grown):]
	}
	return made
}

// countRunning fills in how much of a cluster's share would run.
func (a *attempt) countRunning(ctx context.Context, d *demand, replica *estimator.Replica, own *ClusterPlan) {
	o := a.outcomes[d]
	var missing int64
	if old, rolledOut := o.old[own.Name]; rolledOut {
		own.Outdated = max(0, old-d.submitted.Pace(own.After).Kept)
	} else if !replica.Done {
		missing = max(0, podsOf(replica, min(own.Before, own.After))-int64(replica.Present))
	}
	for _, b := range o.batches {
		if b.at.member.Name == own.Name && b.missing > 0 {
			missing += int64(b.missing)
			own.Room.Limit = a.count(ctx, b.at, b.pod.Alone()).Limit
		}
	}
	each := int64(d.podsEach)
	own.Running = int32(max(0, int64(own.After)-(missing+each-1)/each))
	if obstacle, blocked := a.obstacleTo(d, own.Name); blocked && (own.After > own.Before || d.rollsOut()) {
		own.Running, own.Room.Limit = min(own.Running, own.Before), obstacle
		if d.rollsOut() {
			own.Running, own.Outdated = 0, replica.Present
		}
	}
}
