package forecast

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/headroom-k8s/headroom/estimator"
	"github.com/headroom-k8s/headroom/server/fleet"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/controlplane"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

// This file decides how much of the room that can be made Karmada is told of. Free room goes first, so that nobody buys
// nodes in one cluster while another stands empty.

// tier is a kind of room, with those that go before it.
type tier int

const (
	onlyFree tier = iota
	withExpendable
	withGrowth
)

// upTo is the room of a tier.
func (t tier) upTo(free int32, made estimator.Made) int32 {
	all := [...]int64{0, int64(made.Expendable), int64(made.Expendable) + int64(made.Growth)}
	return saturated(int64(free) + all[t])
}

// toTell returns what the scheduler is to be told: the lowest tier that covers a binding's need, and no more of that than
// is missing. Room is asked once at most about each cluster and tier, and only about free room unless the cluster can make more.
func toTell(
	b *karmada.Binding,
	clusters []*karmada.Cluster,
	room func(*karmada.Cluster, tier) int32,
	canMake func(cluster string) bool,
) karmada.Room {
	var tiers [withGrowth + 1]karmada.Room
	for t := range tiers {
		known := map[string]int32{}
		tiers[t] = func(c *karmada.Cluster) int32 {
			if _, asked := known[c.Name]; asked {
				return known[c.Name]
			}
			if t > 0 {
				known[c.Name] = tiers[t-1](c)
			}
			if t == 0 || canMake(c.Name) {
				known[c.Name] = max(known[c.Name], room(c, tier(t)))
			}
			return known[c.Name]
		}
	}
	for t, own := range tiers {
		switch decision, enough := covers(b, clusters, own); {
		case !b.GoesByRoom() || enough && t == int(onlyFree):
			return own
		case enough:
			return justEnough(b, clusters, decision, tiers[t-1], own)
		}
	}
	return tiers[withGrowth]
}

// covers reports that the scheduler would assign a binding, and give no cluster more than it has room for.
func covers(b *karmada.Binding, clusters []*karmada.Cluster, room karmada.Room) (karmada.Decision, bool) {
	decision := b.Schedule(clusters, room)
	tooMuch := func(c *karmada.Cluster) bool {
		gain := decision.Shares.Of(c.Name) - b.Shares.Of(c.Name)
		return gain > 0 && b.Estimated && gain > room(c)
	}
	return decision, decision.Refusal == nil && (!b.GoesByRoom() || !slices.ContainsFunc(clusters, tooMuch))
}

// justEnough adds to a lower tier what it lacks, in the clusters that have the most of an upper one. The decision is
// that by the upper.
func justEnough(b *karmada.Binding, clusters []*karmada.Cluster, decision karmada.Decision, lower, upper karmada.Room) karmada.Room {
	decided := *b
	decided.Group = decision.Group
	candidates := slices.DeleteFunc(
		slices.Clone(clusters),
		func(c *karmada.Cluster) bool { return decided.Exclusion(c) != karmada.Exclusion{} },
	)
	slices.SortStableFunc(candidates, func(x, y *karmada.Cluster) int { return cmp.Compare(upper(y)-lower(y), upper(x)-lower(x)) })
	gap := b.Unassigned()
	for _, c := range candidates {
		gap -= int64(lower(c))
	}
	extra := map[string]int32{}
	for _, c := range candidates {
		extra[c.Name] = int32(max(0, min(gap, int64(upper(c)-lower(c)))))
		gap -= int64(extra[c.Name])
	}
	told := func(c *karmada.Cluster) int32 { return lower(c) + extra[c.Name] }
	if _, enough := covers(b, clusters, told); enough {
		return told
	}
	// A spread keeps it from using all that is free.
	return func(c *karmada.Cluster) int32 { return max(lower(c), decision.Shares.Of(c.Name)-b.Shares.Of(c.Name)) }
}

const (
	// offersLast lets the calls of one decision share a look at the fleet.
	offersLast = 200 * time.Millisecond
	// bindingWait is the longest that a call waits to read its binding.
	bindingWait = 200 * time.Millisecond
)

// Offerer says how much room that can be made goes into the scheduler's answers. It is safe for concurrent use.
type Offerer struct {
	Fleet *fleet.Fleet
	Options

	mu sync.Mutex
	// extra is the latest result, for a binding at a time.
	extra   map[string]int32
	binding *controlplane.Binding
	at      time.Time
}

// Counter puts the scheduler's question to one member again.
type Counter func(makeRoom bool) (estimator.Answer, error)

// Extra is how many replicas to add to a member's free room.
func (o *Offerer) Extra(ctx context.Context, m *fleet.Member, workload snapshot.Ref, free int32, count Counter) int32 {
	plane := o.Fleet.Karmada()
	if plane == nil {
		return alone(m, workload, free, count)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	clusters, b, _ := plane.BindingOf(workload)
	if b != nil && b == o.binding && time.Since(o.at) < offersLast {
		return o.extra[m.Name]
	}
	if b == nil || b.GoesByRoom() && b.Unassigned() == 0 { // the scheduler would not ask, so the watch is behind
		reading, cancel := context.WithTimeout(ctx, bindingWait)
		defer cancel()
		_ = plane.ReadBinding(reading, workload) // if Karmada refuses the binding, that is woken
		clusters, b, _ = plane.BindingOf(workload)
	}
	if b == nil || !b.GoesByRoom() {
		return 0
	}
	own := slices.DeleteFunc(slices.Clone(clusters), func(c *karmada.Cluster) bool { return c.Name != m.Name })
	if _, enough := covers(b.Within(own), own, func(c *karmada.Cluster) int32 { return min(free, o.coarse(c, b)) }); enough {
		o.extra = nil
	} else {
		o.extra = o.share(ctx, b, clusters)
	}
	o.binding, o.at = b, time.Now()
	return o.extra[m.Name]
}

// alone is Extra for a server that cannot see the other clusters.
func alone(m *fleet.Member, workload snapshot.Ref, free int32, count Counter) int32 {
	e := m.Counting()
	if e == nil || e.ControlPlane() == nil {
		return 0
	}
	missing := e.ControlPlane().LastResort(workload) - free
	if missing <= 0 {
		return 0
	}
	answer, _ := count(true) // one that fails has made none
	return min(missing, withGrowth.upTo(0, answer.Made))
}

// coarse is Karmada's own estimate.
func (o Options) coarse(c *karmada.Cluster, b *controlplane.Binding) int32 {
	if o.NoModels {
		return c.BySummary(b.Request(), nil)
	}
	return c.ByModels(b.Request(), nil)
}

// share counts all of a binding's candidates, and returns what each is to offer beyond its free room.
func (o *Offerer) share(ctx context.Context, b *controlplane.Binding, clusters []*karmada.Cluster) map[string]int32 {
	answers := map[string]estimator.Answer{}
	told := toTell(&b.Binding, clusters, func(c *karmada.Cluster, t tier) int32 {
		if t < withGrowth {
			answers[c.Name] = o.count(ctx, b, c.Name, t > onlyFree)
		}
		return min(o.coarse(c, b), t.upTo(answers[c.Name].Replicas, answers[c.Name].Made))
	}, func(cluster string) bool { return answers[cluster].CanMakeRoom })
	extra := map[string]int32{}
	for _, c := range clusters {
		if answer := answers[c.Name]; answer.Made.Expendable+answer.Made.Growth > 0 {
			extra[c.Name] = max(0, told(c)-answer.Replicas)
		}
	}
	return extra
}

// count takes a cluster that gives no count to have what Karmada thinks, until Karmada has refused the binding all the same.
func (o *Offerer) count(ctx context.Context, b *controlplane.Binding, cluster string, makeRoom bool) estimator.Answer {
	m := o.Fleet.Member(cluster)
	if m != nil && (m.Lost() || m.BeingRead()) {
		return estimator.Answer{}
	} else if m != nil {
		q := schedulersQuestion(b)
		q.MakeRoom = makeRoom
		if answer, err := fleet.Ask(
			ctx,
			m,
			func(e *estimator.Estimator) (estimator.Answer, error) { return e.Estimate(ctx, q) },
		); err == nil {
			return answer
		}
	}
	if b.WaitsForRoom() {
		return estimator.Answer{}
	}
	return estimator.Answer{Replicas: karmada.Unlimited}
}
