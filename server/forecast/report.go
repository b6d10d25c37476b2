package forecast

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom-k8s/headroom/estimator"
	"github.com/headroom-k8s/headroom/estimator/caveat"
	"github.com/headroom-k8s/headroom/estimator/simulate"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

// maxCaveats bounds those of a Report.
const maxCaveats = 20

// Verdict says whether everything would still run. The names are part of the API.
type Verdict string

// A scenario is Unknown if nothing is sure to fall short, but something may.
const (
	Survives   Verdict = "survives"
	FallsShort Verdict = "falls-short"
	Unknown    Verdict = "unknown"
)

// Report is the result of one scenario. Its numbers count pods, also where a replica is a set of them.
type Report struct {
	Loss
	Verdict Verdict
	// Displaced is what the lost part ran, Shortfall what would not run, and Unknown what depends on members that
	// cannot be read. Dropped is the copies of Duplicated workloads that nothing has to replace.
	Displaced, Shortfall, Unknown, Dropped int32
	// Workloads has those that fall short or may, the worst first.
	Workloads []Workload
	// Tolerant has the bindings whose tolerations could hold up the eviction.
	Tolerant []Tolerant
	Usage    []Usage
	// Remedy is nil if there is no shortfall, or if the drill could not afford the search.
	Remedy  *Remedy
	Caveats caveat.List
}

// Workload is what becomes of one.
type Workload struct {
	snapshot.Ref
	// Strategy is empty for pods that stay in their member.
	Strategy                      karmada.Strategy
	Displaced, Shortfall, Unknown int32
	// Refusal is why Karmada would not move it, or empty.
	Refusal string
	// Limit is what stops the next pod in Cluster, which is where most are missing or, after a refusal, the roomiest.
	Cluster string
	Limit   estimator.Limit
	Caveats caveat.List
}

// Tolerant is a binding with its tolerations that match evictions.
type Tolerant struct {
	snapshot.Ref
	Tolerations []corev1.Toleration
}

func (s *scenario) report(ctx context.Context) *Report {
	first := s.try(ctx, variant{})
	allowance := first.allowance()
	worst := first
	if len(s.unread) > 0 {
		worst = s.try(ctx, variant{unreadAreFull: true})
	}
	r := &Report{Loss: s.loss, Verdict: Survives}
	if !s.Brief {
		r.Caveats = first.doubt(ctx)
		r.Usage = first.usage(ctx)
	}
	r.addWorkloads(ctx, first, worst)
	nodesUnread := s.loss.Nodes != nil && slices.ContainsFunc(s.Unread(), func(u Unread) bool { return s.survives(u.Cluster) })
	switch {
	case r.Shortfall > 0:
		r.Verdict = FallsShort
	case r.Unknown > 0 || nodesUnread:
		r.Verdict = Unknown
	}
	if r.Shortfall > 0 && !s.Brief && (len(s.Losses) == 1 || allowance >= remedyAttempts) {
		r.Remedy = first.remedy(ctx)
	}
	return r
}

func increase(n *int32, by int64) { *n = saturated(int64(*n) + by) }

// addWorkloads takes the first attempt, and one in which members that cannot be read have no room.
func (r *Report) addWorkloads(ctx context.Context, first, worst *attempt) {
	rows := map[snapshot.Ref]int{}
	for _, d := range first.demands {
		i, listed := rows[d.workload]
		if !listed {
			i = len(r.Workloads)
			rows[d.workload] = i
			r.Workloads = append(r.Workloads, Workload{Ref: d.workload})
		}
		w := &r.Workloads[i]
		shortfall := first.shortfall(d)
		if shortfall > 0 && (w.Limit.Rule == "" || w.Limit == simulate.AfterStuck) {
			first.explain(ctx, d, w)
		}
		increase(&w.Displaced, first.displaced(d))
		increase(&w.Shortfall, shortfall)
		increase(&w.Unknown, max(first.outcomes[d].unknown, worst.shortfall(d)-shortfall))
		w.Caveats.Merge(slices.Concat(d.caveats, d.ownCaveats))
		if len(r.Caveats) < maxCaveats {
			r.Caveats.Merge(d.caveats)
		}
		if d.move != nil {
			w.Strategy = d.binding.Strategy()
			r.addMove(first, d)
		}
	}
	for _, w := range r.Workloads {
		increase(&r.Displaced, int64(w.Displaced))
		increase(&r.Shortfall, int64(w.Shortfall))
		increase(&r.Unknown, int64(w.Unknown))
	}
	if !first.listsAll {
		r.Workloads = slices.DeleteFunc(r.Workloads, func(w Workload) bool { return w.Shortfall == 0 && w.Unknown == 0 })
	}
	slices.SortFunc(r.Workloads, func(a, b Workload) int { return cmp.Or(cmp.Compare(b.Shortfall, a.Shortfall), a.Compare(b.Ref)) })
	slices.SortFunc(r.Tolerant, func(a, b Tolerant) int { return a.Compare(b.Ref) })
}

func (r *Report) addMove(a *attempt, d *demand) {
	b := d.binding
	if len(b.AgainstEviction) > 0 {
		r.Tolerant = append(r.Tolerant, Tolerant{d.workload, b.AgainstEviction})
	}
	if b.Strategy() == karmada.Duplicated {
		copies := len(b.Shares) - max(len(a.outcomes[d].Shares), b.Placement.LeastClusters())
		increase(&r.Dropped, int64(max(0, copies))*int64(b.Replicas)*int64(d.podsEach))
	}
}

func (a *attempt) displaced(d *demand) (pods int64) {
	if d.move != nil {
		return int64(d.replicas) * int64(d.podsEach)
	}
	for _, b := range a.outcomes[d].batches {
		pods += int64(b.wanted)
	}
	return pods
}

// explain finds the limit of a demand that falls short.
func (a *attempt) explain(ctx context.Context, d *demand, w *Workload) {
	o := a.outcomes[d]
	switch {
	case o.Refusal == nil && len(o.batches) == 0:
	case o.Refusal == nil:
		b := slices.MaxFunc(o.batches, func(x, y *batch) int { return cmp.Compare(x.missing, y.missing) })
		w.Cluster = b.at.member.Name
		w.Limit = a.count(ctx, b.at, b.pod.Alone()).Limit
		if a.waitsInOrder(d) {
			w.Limit = simulate.AfterStuck
		}
	case o.Refusal.Rule == karmada.NoRoom:
		w.Refusal = o.Refusal.Detail
		most := int32(-1)
		for _, c := range d.candidates {
			if room := a.room(ctx, d, c); room.Replicas > most {
				most = room.Replicas
				w.Cluster = c.Name
				w.Limit = room.Limit
			}
		}
	default:
		w.Refusal = o.Refusal.Detail
		w.Limit = estimator.Limit{Rule: estimator.Rule(o.Refusal.Rule)}
	}
}
