package forecast

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom-k8s/headroom/estimator"
	"github.com/headroom-k8s/headroom/estimator/simulate"
	"github.com/headroom-k8s/headroom/server/fleet"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

// This file has Karmada's part in an attempt: deciding on a move, and delivering what it has decided.

// schedule has Karmada decide on a move, and the members place what they get. It reports false for a refusal that may
// not last.
func (a *attempt) schedule(ctx context.Context, d *demand) bool {
	if !a.proceed(ctx) {
		return false
	}
	for i := 0; i < len(d.binding.Shares) && d.afresh; i++ {
		a.shrink(ctx, d, d.binding.Shares[i].Cluster, 0)
	}
	o := a.outcomes[d]
	o.Decision = a.decide(ctx, d)
	if o.Refusal != nil && d.change == nil {
		return false
	}
	a.steps++
	for _, before := range d.evicted.Shares {
		if after := o.Shares.Of(before.Cluster); after < before.Replicas {
			a.shrink(ctx, d, before.Cluster, after)
		}
	}
	for _, after := range o.Shares {
		a.update(ctx, d, after)
	}
	return true
}

func (a *attempt) decide(ctx context.Context, d *demand) karmada.Decision {
	unchanged := karmada.Decision{Shares: d.evicted.Shares, Group: d.evicted.Group}
	switch {
	case d.stays != nil, d.mayStay != nil && a.atWorst:
		unchanged.Refusal = cmp.Or(d.stays, d.mayStay)
		return unchanged
	case d.change != nil && d.change.settled:
		return unchanged
	}
	seen := a.asKarmadaIsTold(ctx, d)
	room := func(c *karmada.Cluster, t tier) int32 { return seen.roomUpTo(ctx, d, c, t).Replicas }
	return a.decideOn(ctx, d, d.evicted, d.candidates, room)
}

var (
	karmadasLimit = estimator.Limit{Rule: "karmada-estimate", Detail: "the Cluster's resource summary"}
	modelsLimit   = estimator.Limit{Rule: karmadasLimit.Rule, Detail: "the Cluster's resource models"}
)

// room is the most that Karmada would take a cluster to have for a move now.
func (a *attempt) room(ctx context.Context, d *demand, c *karmada.Cluster) simulate.Result {
	return a.roomUpTo(ctx, d, c, withGrowth)
}

func (a *attempt) roomUpTo(ctx context.Context, d *demand, c *karmada.Cluster, t tier) simulate.Result {
	if !a.survives(c.Name) {
		return simulate.Result{Exact: true, Limit: fleet.LostLimit}
	}
	replica := a.replicaIn(ctx, d, c.Name)
	coarse := a.coarseRoom(d, c)
	switch {
	case replica == nil && a.atWorst:
		return simulate.Result{}
	case replica == nil:
		return coarse
	}
	at := a.sites[c.Name]
	ours := a.count(ctx, at, &replica.Replica)
	if t > onlyFree {
		ours.Replicas = t.upTo(ours.Replicas, at.made(ctx, a.member(at), d, &replica.Replica, ours.Replicas))
	}
	if coarse.Replicas < ours.Replicas {
		return coarse
	}
	return ours
}

// coarseRoom is Karmada's own estimate, where the placement goes by that.
func (a *attempt) coarseRoom(d *demand, c *karmada.Cluster) simulate.Result {
	if !d.binding.GoesByRoom() {
		c = c.Uncapped()
	}
	added := a.added[c.Name]
	if a.noModels || !c.HasModels() {
		return simulate.Result{Replicas: c.BySummary(d.cost, added), Exact: true, Limit: karmadasLimit}
	}
	if at := a.sites[c.Name]; at != nil && len(added) > 0 && !a.summariesLag {
		c = c.Regraded(at.estimator.CapacityIn(a.member(at)).NodesByGrade)
		added = karmada.Added{corev1.ResourcePods: added[corev1.ResourcePods]}
		return simulate.Result{Replicas: min(c.ByModels(d.cost, nil), c.BySummary(d.slots(), added)), Exact: true, Limit: modelsLimit}
	}
	return simulate.Result{Replicas: c.ByModels(d.cost, added), Exact: true, Limit: modelsLimit}
}

func (d *demand) slots() snapshot.Amounts {
	return snapshot.Amounts{{Name: corev1.ResourcePods, Value: d.cost.Of(corev1.ResourcePods)}}
}

// update brings a cluster up to its new share.
func (a *attempt) update(ctx context.Context, d *demand, after karmada.Share) {
	o, before := a.outcomes[d], d.evicted.Shares.Of(after.Cluster)
	switch obstacle, blocked := a.obstacleTo(d, after.Cluster); {
	case blocked && after.Replicas > before:
		o.undelivered += int64(after.Replicas-before) * int64(d.podsEach)
		o.undeliveredTo, o.obstacle = after.Cluster, obstacle
	case blocked:
	case before > 0 && d.rollsOut():
		a.rollOut(ctx, d, after)
	case after.Replicas > before:
		a.deliver(ctx, d, after.Cluster, before, after.Replicas)
	}
}

// obstacleTo returns what keeps Karmada from applying a workload in a cluster, whatever its pods are.
func (a *attempt) obstacleTo(d *demand, cluster string) (obstacle estimator.Limit, blocked bool) {
	obstacle.Rule = estimator.Undelivered
	switch {
	case !a.survives(cluster):
		obstacle = fleet.LostLimit
	case d.binding.Withheld != nil && d.binding.Withheld.AllowsName(cluster):
		obstacle.Detail = "the binding's dispatching is suspended"
	case d.changesCompletions(cluster, a.outcomes[d].Shares):
		obstacle.Detail = "a Job's completions cannot change in a cluster that has it"
	}
	return obstacle, obstacle.Detail != ""
}

// changesCompletions reports that a new division gives a cluster's Job another share of the completions.
func (d *demand) changesCompletions(cluster string, after karmada.Shares) bool {
	job := d.submitted
	if job == nil || job.FullKind() != snapshot.KindJob || job.Completions < 0 || job.Elastic ||
		d.binding.Strategy() == karmada.Duplicated || d.evicted.Shares.Of(cluster) == 0 {
		return false
	}
	return d.binding.Spread(job.Completions, d.binding.Shares).Of(cluster) != d.binding.Spread(job.Completions, after).Of(cluster)
}

// delivered is how many replicas a member runs of those that it is assigned.
func delivered(r *estimator.Replica, assigned int32) int64 {
	if r.Count >= 0 && assigned > 0 {
		return int64(r.Count)
	}
	return int64(assigned)
}

func (a *attempt) deliver(ctx context.Context, d *demand, cluster string, before, after int32) {
	replica := a.replicaIn(ctx, d, cluster)
	if replica == nil {
		a.outcomes[d].unknown += int64(after-before) * int64(d.podsEach)
		a.charge(cluster, d.cost, after-before)
		return
	}
	for i, pod := range replica.Pods {
		b := a.newBatch(d, a.sites[cluster], pod, replica.PodsIn(i, delivered(replica, after)-delivered(replica, before)))
		a.place(ctx, b, b.missing)
		a.charge(cluster, pod.Cost, b.wanted) // a summary counts the pods that find no node as well
	}
}

// shrink frees all that a workload takes in a cluster beyond a share.
func (a *attempt) shrink(ctx context.Context, d *demand, cluster string, share int32) {
	if !a.survives(cluster) {
		return
	}
	if replica := a.replicaIn(ctx, d, cluster); replica != nil {
		a.keepOnly(cluster, replica, saturated(delivered(replica, share)*int64(d.podsEach)))
	}
}

func (a *attempt) keepOnly(cluster string, replica *estimator.Replica, pods int32) {
	for _, g := range replica.Running {
		if removed := a.member(a.sites[cluster]).Remove(g, pods); removed > 0 {
			a.charge(cluster, g.Shape.Cost, -removed)
			a.steps++
		}
		pods = max(0, pods-g.Len())
	}
}

// charge has some pods show in a cluster's summary.
func (a *attempt) charge(cluster string, cost snapshot.Amounts, pods int32) {
	if !a.summariesLag {
		a.add(cluster, cost, pods)
	}
}

func (a *attempt) add(cluster string, amounts snapshot.Amounts, times int32) {
	const most = 1 << 61
	if a.added[cluster] == nil {
		a.added[cluster] = karmada.Added{}
	}
	for _, amount := range amounts {
		sum := float64(a.added[cluster][amount.Name]) + float64(amount.Value)*float64(times)
		a.added[cluster][amount.Name] = int64(max(-most, min(sum, most)))
	}
}
