package forecast

import (
	"cmp"
	"context"
	"maps"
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
	// Displaced is what the lost part ran, Shortfall what would not run, and Unknown what may not, beyond
	// that. Dropped is the copies of Duplicated workloads that nothing has to replace.
	Displaced, Shortfall, Unknown, Dropped int32
	// Spilled is what the commit check would move off its static weights.
	Spilled int32
	// Workloads has those that fall short or may, the worst first.
	Workloads []Workload
	// Tolerant has the bindings whose tolerations could hold up the eviction.
	Tolerant []Tolerant
	Usage    []Usage
	// NewNodes are those that autoscalers would have to add.
	NewNodes []Growth
	// Remedy is nil if there is no shortfall, or if the drill could not afford the search.
	Remedy  *Remedy
	Caveats caveat.List
	// Afresh is set if nothing is evicted. It has each of the lost clusters' workloads deleted and created again.
	Afresh *Report
}

// Workload is what becomes of one.
type Workload struct {
	snapshot.Ref
	// Strategy is empty for pods that stay in their member.
	Strategy                      karmada.Strategy
	Displaced, Shortfall, Unknown int32
	// Refusal is why Karmada would not move it, or empty.
	Refusal string
	// Doubt is why some are Unknown, or empty.
	Doubt string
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
	first := s.try(ctx, variant{noModels: s.NoModels})
	allowance := first.allowance()
	span, caveats := first.findSpan(ctx)
	r := &Report{Loss: s.loss, Verdict: Survives, Caveats: caveats, NewNodes: span.best.newNodes()}
	if !s.Brief {
		r.Usage = span.best.usage(ctx)
	}
	r.addWorkloads(ctx, span)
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

func (r *Report) addWorkloads(ctx context.Context, span *span) {
	best := span.best
	rows := map[snapshot.Ref]int{}
	for _, d := range best.demands {
		i, listed := rows[d.workload]
		if !listed {
			i = len(r.Workloads)
			rows[d.workload] = i
			r.Workloads = append(r.Workloads, Workload{Ref: d.workload, Doubt: d.doubt()})
		}
		r.addDemand(ctx, best, d, &r.Workloads[i])
	}
	for i := range r.Workloads {
		w := &r.Workloads[i]
		increase(&r.Displaced, int64(w.Displaced))
		increase(&r.Shortfall, int64(w.Shortfall))
		if w.Unknown = saturated(span.mostOf[w.Ref]) - w.Shortfall; w.Unknown == 0 {
			w.Doubt = ""
		} else if span.byOrder.Has(w.Ref) {
			w.Doubt = "the order in which all is placed"
		}
	}
	r.Unknown = saturated(span.most) - r.Shortfall
	if !best.listsAll {
		r.Workloads = slices.DeleteFunc(r.Workloads, func(w Workload) bool { return w.Shortfall == 0 && w.Unknown == 0 })
	}
	slices.SortFunc(r.Workloads, func(a, b Workload) int { return cmp.Or(cmp.Compare(b.Shortfall, a.Shortfall), a.Compare(b.Ref)) })
	slices.SortFunc(r.Tolerant, func(a, b Tolerant) int { return a.Compare(b.Ref) })
}

func (r *Report) addDemand(ctx context.Context, a *attempt, d *demand, w *Workload) {
	shortfall := a.shortfall(d)
	if shortfall > 0 && (w.Limit.Rule == "" || w.Limit == simulate.AfterStuck) {
		a.explain(ctx, d, w)
	}
	increase(&w.Displaced, a.displaced(d))
	increase(&w.Shortfall, shortfall)
	w.Caveats.Merge(slices.Concat(d.caveats, d.ownCaveats))
	if len(r.Caveats) < maxCaveats {
		r.Caveats.Merge(d.caveats)
	}
	if d.move != nil {
		w.Strategy = d.binding.Strategy()
		r.addMove(a, d)
	}
}

func (r *Report) addMove(a *attempt, d *demand) {
	b := d.binding
	if len(b.AgainstEviction) > 0 && !a.NoEviction {
		r.Tolerant = append(r.Tolerant, Tolerant{d.workload, b.AgainstEviction})
	}
	if o := a.outcomes[d]; o.Asked != nil {
		increase(&r.Spilled, o.Shares.Beyond(o.Asked).Total()*int64(d.podsEach))
	}
	if b.Strategy() == karmada.Duplicated {
		copies := len(b.Shares) - max(len(a.outcomes[d].Shares), b.Placement.LeastClusters())
		increase(&r.Dropped, max(0, int64(copies)*d.wholeCopy()-a.lostWithCopies(d)))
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
	case o.undelivered > 0:
		w.Cluster, w.Limit = o.undeliveredTo, o.obstacle
	case o.Refusal == nil && len(o.batches) == 0:
		a.explainCopies(ctx, d, w)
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

// explainCopies names a copy of a Duplicated workload that lacks pods, if there is one.
func (a *attempt) explainCopies(ctx context.Context, d *demand, w *Workload) {
	if d.move == nil {
		return
	}
	for _, cluster := range slices.Sorted(maps.Keys(d.incomplete)) {
		if replica := a.replicaIn(ctx, d, cluster); replica != nil {
			w.Cluster, w.Refusal = cluster, "the copy that is left does not run whole"
			w.Limit = a.count(ctx, a.sites[cluster], &replica.Replica).Limit
			return
		}
	}
}
