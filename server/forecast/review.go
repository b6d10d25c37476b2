package forecast

import (
	"context"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/headroom-k8s/headroom/estimator"
	"github.com/headroom-k8s/headroom/server/fleet"
	"github.com/headroom-k8s/headroom/snapshot/controlplane"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

// This file applies the commit check's rules: to a write, with the members as they are, and to a move in an attempt.

// Checked is the review of a write, with the counts that it rests on.
type Checked struct {
	karmada.Review
	// Counts has the clusters that were looked at.
	Counts map[string]Counted
}

// Counted is a cluster's answer, or why it has none to go by.
type Counted struct {
	estimator.Answer
	Failure error
}

// Check reviews a write by the counts that the scheduler is told.
func Check(ctx context.Context, f *fleet.Fleet, w *controlplane.Write, clusters []*karmada.Cluster) Checked {
	spill := f.Karmada().Spills(w.Binding)
	gains := w.Asked.Beyond(w.Shares)
	c := Checked{Counts: map[string]Counted{}}
	free := func(cluster *karmada.Cluster) (int32, bool) {
		counted, asked := c.Counts[cluster.Name]
		return counted.Replicas, asked && counted.Failure == nil
	}

	// 1. Most writes fit the free room of the clusters that gain.
	concerned := slices.DeleteFunc(slices.Clone(clusters), func(cluster *karmada.Cluster) bool { return gains.Of(cluster.Name) == 0 })
	c.count(ctx, f, w, concerned, false)
	if c.Review = w.Review(w.Asked, concerned, free, false); len(c.Excess) == 0 {
		return c
	}

	// 2. The others need every cluster that could take the excess, and the room that can be made.
	if w.MayBeRedivided(spill) {
		anyGroup := w.Binding.Binding
		anyGroup.Group = ""
		concerned = sets.New(append(concerned, anyGroup.Candidates(clusters)...)...).UnsortedList()
	}
	c.count(ctx, f, w, concerned, true)
	upTo := func(cluster *karmada.Cluster, t tier) int32 {
		if counted := c.Counts[cluster.Name]; counted.Failure == nil {
			return t.upTo(counted.Replicas, counted.Made)
		}
		return gains.Of(cluster.Name)
	}
	told := func(cluster *karmada.Cluster) int32 { return upTo(cluster, withGrowth) }
	if w.MayBeRedivided(false) {
		told = toTell(&w.Binding.Binding, clusters, upTo, func(cluster string) bool { return c.Counts[cluster].CanMakeRoom })
	}
	c.Review = w.Review(w.Asked, clusters, func(cluster *karmada.Cluster) (int32, bool) {
		_, known := free(cluster)
		return told(cluster), known
	}, spill)
	return c
}

// count asks clusters at the same time, as the scheduler does.
func (c Checked) count(ctx context.Context, f *fleet.Fleet, w *controlplane.Write, clusters []*karmada.Cluster, makeRoom bool) {
	q := schedulersQuestion(w.Binding)
	q.MakeRoom = makeRoom
	counts := make([]Counted, len(clusters))
	var counting sync.WaitGroup
	for i, cluster := range clusters {
		counting.Go(func() { counts[i] = countIn(ctx, f.Member(cluster.Name), q) })
	}
	counting.Wait()
	for i, cluster := range clusters {
		// A count that was cut short shows only that so many fit.
		if counts[i].Limit.Rule == estimator.OutOfTime && counts[i].Replicas < w.Replicas {
			counts[i].Failure = estimator.ErrOutOfTime
		}
		c.Counts[cluster.Name] = counts[i]
	}
}

// countIn takes nil for a cluster that is no member here.
func countIn(ctx context.Context, m *fleet.Member, q estimator.Question) Counted {
	switch {
	case m == nil:
		return Counted{Failure: fleet.ErrNotServed}
	case m.Lost():
		return Counted{Answer: estimator.Answer{Exact: true, Freshness: m.Freshness(), Limit: fleet.LostLimit}}
	}
	answer, err := fleet.Ask(ctx, m, func(e *estimator.Estimator) (estimator.Answer, error) { return e.Estimate(ctx, q) })
	return Counted{answer, err}
}

// spills reports that a check is registered, and that it may move a binding off its static weights. It changes nothing
// else that the scheduler decides by our counts.
func spills(f *fleet.Fleet, b *controlplane.Binding) bool {
	plane := f.Karmada()
	return b.Strategy() == karmada.StaticWeight && b.Estimated &&
		(b.WasDenied() || plane != nil && len(plane.Registrations()) > 0 && plane.Spills(b))
}

// decideOn has the scheduler decide on a move's binding, and the check review that.
func (a *attempt) decideOn(
	ctx context.Context, d *demand, b *karmada.Binding, clusters []*karmada.Cluster, room func(*karmada.Cluster, tier) int32,
) karmada.Decision {
	decision := b.Schedule(clusters, toTell(b, clusters, room, a.canMakeRoom))
	if decision.Refusal != nil || !spills(a.fleet, d.binding) {
		return decision
	}
	review := b.Review(decision.Shares, clusters, func(c *karmada.Cluster) (int32, bool) {
		n := room(c, withGrowth)
		return n, n == 0 || a.replicaIn(ctx, d, c.Name) != nil
	}, true)
	if decision.Shares = review.Shares; review.Refusal != nil {
		decision.Refusal = &karmada.Refusal{Rule: karmada.NoRoom, Detail: review.Refusal.Denial()}
	} else if review.Changes() {
		decision.Asked = review.Asked
	}
	return decision
}
