package forecast

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/headroom-k8s/headroom/estimator"
	"github.com/headroom-k8s/headroom/estimator/caveat"
	"github.com/headroom-k8s/headroom/estimator/simulate"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

// maxOrders is how many other orders are tried where the work budget allows.
const maxOrders = 36

// allowance is how many more attempts like this one the scenario can afford.
func (a *attempt) allowance() int { return workBudget / len(a.Losses) / max(a.work, 1) }

// hasSpare reports that all of a demand could be placed once more after everything else. Then no order, and no
// guess at a pod's node, can make it fall short.
func (a *attempt) hasSpare(ctx context.Context, d *demand) bool {
	o := a.outcomes[d]
	if o.Refusal != nil || o.missing() > 0 {
		return false
	}
	if d.move == nil || !d.binding.Strategy().ObeysEstimates() {
		return !slices.ContainsFunc(o.batches, func(b *batch) bool {
			room := a.count(ctx, b.at, b.pod.Alone()).Replicas
			return room < b.wanted && withGrowth.upTo(room, b.at.made(ctx, a.member(b.at), d, b.pod.Alone(), room)) < b.wanted
		})
	}
	// Free room is far quicker to count than room that can be made.
	canMake := func(share karmada.Share) bool { return a.canMakeRoom(share.Cluster) }
	return a.fitsAgain(ctx, d, onlyFree) || slices.ContainsFunc(o.Shares, canMake) && a.fitsAgain(ctx, d, withGrowth)
}

// fitsAgain reports that the clusters which a move has gone to have room for it once more.
func (a *attempt) fitsAgain(ctx context.Context, d *demand, t tier) bool {
	wanted := int64(d.binding.Replicas) - d.evicted.Shares.Total()
	for _, c := range d.candidates {
		if wanted > 0 && a.outcomes[d].Shares.Of(c.Name) > 0 {
			wanted -= int64(a.roomUpTo(ctx, d, c, t).Replicas)
		}
	}
	return wanted <= 0
}

// span is how far some attempts at one scenario differ.
type span struct {
	// best has the least shortfall.
	best *attempt
	// most is the largest number of pods that may not run, and mostOf has the same for each workload.
	most   int64
	mostOf map[snapshot.Ref]int64
	// byOrder has the workloads that it is the order of placement for.
	byOrder sets.Set[snapshot.Ref]
}

func newSpan(first *attempt) *span {
	s := &span{best: first, mostOf: map[snapshot.Ref]int64{}, byOrder: sets.Set[snapshot.Ref]{}}
	s.widen(first)
	return s
}

func (s *span) widen(a *attempt) {
	var total int64
	own := map[snapshot.Ref]int64{}
	for _, d := range a.demands {
		pods := a.shortfall(d) + a.outcomes[d].unknown
		own[d.workload] += pods
		s.mostOf[d.workload] = max(s.mostOf[d.workload], own[d.workload])
		total += pods
	}
	s.most = max(s.most, total)
}

// findSpan takes the first attempt. It adds to the demands' caveats, and returns the scenario's own.
func (a *attempt) findSpan(ctx context.Context) (s *span, caveats caveat.List) {
	orders := min(max(a.allowance(), 1), maxOrders)
	s = newSpan(a)
	tight, mayStay := false, false
	for _, d := range a.demands {
		mayStay = mayStay || d.move != nil && (d.mayStay != nil || d.unsized || d.fault != nil)
		if a.proceed(ctx) && (d.move == nil || d.stays == nil) && !a.hasSpare(ctx, d) {
			tight = true
			a.doubtCounts(ctx, d)
		}
	}
	if tight {
		s = a.tryOtherOrders(ctx, orders, &caveats)
	}
	if mayStay || len(a.unread) > 0 {
		s.widen(a.try(ctx, variant{atWorst: true, noModels: a.noModels}))
	}
	if s.most > 0 && !a.Brief && a.goesByModels() {
		if other := a.try(ctx, variant{noModels: true}).totalShortfall(); other != a.totalShortfall() {
			caveats.Add(caveat.ResourceModels, fmt.Sprint(other))
		}
	}
	return s, caveats
}

// doubtCounts adds what the members doubt of the room for a demand that has none to spare.
func (a *attempt) doubtCounts(ctx context.Context, d *demand) {
	for _, w := range a.wantsOf(ctx, d) {
		answer := a.count(ctx, w.at, w.pod.Alone())
		if w.missing > 0 {
			d.caveats.Merge(answer.Caveats)
		}
		if w.pod.OnGuesses {
			d.caveats.Add(caveat.HeldOrder)
		}
		if w.missing == 0 || a.outcomes[d].Refusal != nil {
			continue // Karmada sends nothing that would have to preempt
		}
		preempts, _ := ask(ctx, a.scenario, w.at.member, func() (bool, error) {
			return estimator.MayPreempt(ctx, answer.Limit, w.pod), nil
		})
		if preempts {
			d.caveats.Add(caveat.Preemption)
		}
	}
}

// want is a pod that a member has been sent or, if Karmada found too little room, could have been.
type want struct {
	at      *site
	pod     *simulate.Pod
	missing int32
	// clusters is how many have this want, of which one is enough.
	clusters int
}

func (a *attempt) wantsOf(ctx context.Context, d *demand) (wants []want) {
	o := a.outcomes[d]
	for _, b := range o.batches {
		wants = append(wants, want{b.at, b.pod, b.missing, 1})
	}
	if o.Refusal == nil || o.Refusal.Rule != karmada.NoRoom {
		return wants
	}
	for _, c := range d.candidates {
		if replica := a.replicaIn(ctx, d, c.Name); replica != nil {
			for i, pod := range replica.Pods {
				unassigned := int64(d.binding.Replicas - d.evicted.Shares.Of(c.Name))
				wants = append(wants, want{a.sites[c.Name], pod, saturated(replica.PodsIn(i, unassigned)), len(d.candidates)})
			}
		}
	}
	return wants
}

// tryOtherOrders returns the span of the first attempt alone, unless the order bears on the total.
func (a *attempt) tryOtherOrders(ctx context.Context, orders int, caveats *caveat.List) *span {
	s := newSpan(a)
	least := a.totalShortfall()
	most := least
	ours := a.byWorkload()
	for number := 1; number <= orders && ctx.Err() == nil; number++ {
		other := a.try(ctx, variant{number: number, habit: habits[(number-1)%len(habits)], noModels: a.noModels})
		s.widen(other)
		total := other.totalShortfall()
		if total < least {
			s.best = other
		}
		least, most = min(least, total), max(most, total)
		for workload, theirs := range other.byWorkload() {
			if ours[workload] != theirs {
				s.byOrder.Insert(workload)
			}
		}
	}
	if least < most {
		caveats.Add(caveat.DrillOrder, fmt.Sprintf("from %d to %d", least, most))
	}
	if least < most && !a.listsAll {
		return s
	}
	for _, d := range a.demands {
		if least == most && s.byOrder.Has(d.workload) {
			d.ownCaveats.Add(caveat.DrillVictims)
		}
	}
	return newSpan(a)
}

func (a *attempt) byWorkload() map[snapshot.Ref]int64 {
	shortfalls := map[snapshot.Ref]int64{}
	for _, d := range a.demands {
		shortfalls[d.workload] += a.shortfall(d)
	}
	return shortfalls
}

// goesByModels reports that resource models bear on some move.
func (a *attempt) goesByModels() bool {
	return !a.noModels && slices.ContainsFunc(a.demands, func(d *demand) bool {
		return d.move != nil && d.stays == nil && d.binding.GoesByRoom() && slices.ContainsFunc(d.candidates, (*karmada.Cluster).HasModels)
	})
}
