package forecast

import (
	"context"
	"slices"

	"github.com/headroom-k8s/headroom/estimator"
	"github.com/headroom-k8s/headroom/server/fleet"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/controlplane"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

// Outlook says whether Karmada would assign some bindings now, each after those before it. It is a scenario that
// loses nothing, and serves one goroutine.
type Outlook struct {
	attempt *attempt
	demands map[*controlplane.Binding]*demand
}

// NewOutlook copies a member only once it is needed. The room that is reserved for some consumers counts as free.
//
// Sent has what has gone to the members that cannot be read since their summaries were made. Assign adds to it.
func NewOutlook(f *fleet.Fleet, sent map[string]karmada.Added, consumers ...snapshot.Ref) *Outlook {
	d := &Drill{fleet: f, unread: map[string]error{}, dryRuns: true}
	s := &scenario{Drill: d, change: estimator.Change{Consumers: consumers}, sites: map[string]*site{}}
	a := s.newAttempt(variant{habit: habit{summariesLag: true}})
	a.added = sent
	return &Outlook{a, map[*controlplane.Binding]*demand{}}
}

func (o *Outlook) demandOf(b *controlplane.Binding) *demand {
	if o.demands[b] == nil {
		d := &demand{workload: b.Workload, cost: b.Request(), move: &move{binding: b, podsEach: 1}}
		o.demands[b] = d
		o.attempt.outcomes[d] = &outcome{}
	}
	return o.demands[b]
}

// Room is how many more of a binding's replicas a member has room for, or can make room for, and what it would take
// to have more.
type Room struct {
	Replicas int32
	estimator.Need
}

// Room goes by the member as it is, whatever has been assigned. It is false if the member has no opinion.
func (o *Outlook) Room(ctx context.Context, b *controlplane.Binding, cluster string) (Room, bool) {
	replica := o.attempt.replicaIn(ctx, o.demandOf(b), cluster)
	if replica == nil {
		return Room{}, false
	}
	at := o.attempt.sites[cluster]
	result := at.Count(ctx, &replica.Replica)
	made := at.made(ctx, at.Simulation, o.demandOf(b), &replica.Replica, result.Replicas)
	return Room{withGrowth.upTo(result.Replicas, made), replica.NeedOf(b.Workload.Namespace, result.Limit, at.Any())}, true
}

// Claim is a binding that asks for room.
type Claim struct {
	*controlplane.Binding
	// Clusters are those that are known. What the binding has in others stays there.
	Clusters []*karmada.Cluster
	// MayHaveRoom spares counting the clusters that are known to have none.
	MayHaveRoom func(cluster string) bool
	// ByModels has Karmada go by its resource models.
	ByModels bool
}

// Assign has Karmada decide on a claim, and the members place what they get. It returns the clusters that gain
// replicas. There are none, and nothing is placed, if Karmada would refuse it, or would take replicas from a cluster.
func (o *Outlook) Assign(ctx context.Context, claim Claim) (gainers []string) {
	a, d := o.attempt, o.demandOf(claim.Binding)
	a.noModels = !claim.ByModels
	b := claim.Within(claim.Clusters)
	room := func(c *karmada.Cluster, t tier) int32 {
		if !claim.MayHaveRoom(c.Name) {
			return 0
		}
		return a.roomUpTo(ctx, d, c, t).Replicas
	}
	decision := a.decideOn(ctx, d, b, claim.Clusters, room)
	loses := func(before karmada.Share) bool { return decision.Shares.Of(before.Cluster) < before.Replicas }
	if decision.Refusal != nil || b.GoesByRoom() && slices.ContainsFunc(b.Shares, loses) {
		return nil
	}
	for _, after := range decision.Shares {
		before := b.Shares.Of(after.Cluster)
		if after.Replicas <= before {
			continue
		}
		gainers = append(gainers, after.Cluster)
		a.deliver(ctx, d, after.Cluster, before, after.Replicas)
		if a.replicaIn(ctx, d, after.Cluster) == nil {
			a.add(after.Cluster, d.cost, after.Replicas-before)
		}
	}
	return gainers
}
