package forecast

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sort"

	"github.com/headroom-k8s/headroom/estimator/simulate"
)

const (
	// remedyAttempts is about how many a search takes. A drill of many losses leaves it out if it cannot afford them.
	remedyAttempts = 40
	// leastAttempts is how many a search makes whatever they cost.
	leastAttempts = 2
	// evenShareSlack allows for what packing wastes of an even share.
	evenShareSlack = 1.1
	// maxNewNodes is for one pool.
	maxNewNodes = 5000
)

// Remedy is the fewest more nodes that were found to close the gap, or as much of it as nodes can.
type Remedy struct {
	Growth []Growth
	// Left is the shortfall with those nodes.
	Left int32
	// OutOfBudget says that the search was cut short, so that fewer nodes may do, and more may leave less.
	OutOfBudget bool
}

// Growth is some more nodes in one cluster.
type Growth struct {
	Cluster string
	simulate.Growth
}

// search tries the nodes of some offers, within a budget.
type search struct {
	first  *attempt
	offers []*offer
	// work is what its attempts have taken.
	work, attempts int
	ranOut         bool
}

// remedy takes the first attempt. It gives every pool that could help all the nodes that it needs, and then takes
// away what can be spared, from the least useful pool first.
func (a *attempt) remedy(ctx context.Context) *Remedy {
	s := &search{first: a, offers: a.offers(ctx)}
	if a.allowance() < remedyAttempts { // little can be taken away, so it starts near the answer
		for _, o := range s.offers {
			o.enough = int64(math.Ceil(o.evenShare * evenShareSlack))
		}
	}
	left := s.grow(ctx)
	r := &Remedy{Left: saturated(left)}
	for _, o := range s.offers {
		if s.trim(ctx, o, left); o.Nodes > 0 {
			r.Growth = append(r.Growth, Growth{o.at.member.Name, o.Growth})
		}
	}
	r.OutOfBudget = s.ranOut
	slices.SortFunc(r.Growth, func(x, y Growth) int {
		return cmp.Or(cmp.Compare(x.Cluster, y.Cluster), cmp.Compare(x.Like.Name, y.Like.Name))
	})
	return r
}

// shortfall is that with the offers as they are, or more than any once the budget has run out.
func (s *search) shortfall(ctx context.Context) int64 {
	if s.attempts >= leastAttempts && s.work+s.first.work > searchBudget/len(s.first.Losses) {
		s.ranOut = true
		return math.MaxInt64
	}
	growth := map[*site][]simulate.Growth{}
	for _, o := range s.offers {
		growth[o.at] = append(growth[o.at], o.Growth)
	}
	a := s.first.try(ctx, variant{growth: growth, noModels: s.first.noModels})
	s.work += a.work
	s.attempts++
	return a.totalShortfall()
}

// grow gives the offers the least multiple of enough nodes that leaves the least shortfall, and returns that.
func (s *search) grow(ctx context.Context) (left int64) {
	scale := func(times int64) (canGrow bool) {
		for _, o := range s.offers {
			most := min(o.most, maxNewNodes)
			o.Nodes = int32(min(o.enough*times, most))
			canGrow = canGrow || int64(o.Nodes) < most
		}
		return canGrow
	}
	left = s.first.totalShortfall()
	var best int64
	for times, canGrow := int64(1), len(s.offers) > 0; canGrow && left > 0; times *= 4 {
		canGrow = scale(times)
		if n := s.shortfall(ctx); n < left {
			left, best = n, times
		}
	}
	scale(best)
	return left
}

// trim leaves an offer the fewest nodes with which the shortfall is no more than it is.
func (s *search) trim(ctx context.Context, o *offer, left int64) {
	suffices := func(nodes int) bool {
		o.Nodes = int32(nodes)
		return s.shortfall(ctx) <= left
	}
	if plenty := int(o.Nodes); plenty > 0 && !suffices(0) {
		o.Nodes = int32(1 + sort.Search(plenty-1, func(i int) bool { return suffices(i + 1) }))
	}
}

// newNodes lists the nodes that autoscalers would add in an attempt, beyond those for pods that wait already.
func (a *attempt) newNodes() (all []Growth) {
	for _, name := range a.names {
		at := a.sites[name]
		if at == nil || a.members[at] == nil {
			continue
		}
		for _, g := range simulate.ByPool(a.members[at].Grown[len(at.Grown):]) {
			all = append(all, Growth{name, g})
		}
	}
	return all
}
