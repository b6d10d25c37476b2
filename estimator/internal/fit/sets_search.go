package fit

import (
	"cmp"
	"context"
	"math"
	"slices"
)

const (
	// searchSize is the most bins times items for which packings are searched exhaustively.
	searchSize = 64
	// searchSteps bounds that search.
	searchSteps = 200_000
)

// withProportionalStart returns the packing after each bin has taken all items in the set's
// proportions. That suits items that need different resources, which one at a time would waste.
func (p *packing) withProportionalStart() *packing {
	q := &packing{resources: p.resources, items: slices.Clone(p.items), allowed: p.allowed, free: slices.Clone(p.free)}
	demand := make([]float64, len(p.resources))
	for _, it := range p.items {
		for r, cost := range it.cost {
			demand[r] += float64(cost) * float64(it.replicas)
		}
	}
	for bin := range int32(len(p.allowed)) {
		if p.allowed[bin] != 1<<len(p.items)-1 {
			continue
		}
		sets := float64(Max)
		for r, left := range p.bin(q.free, bin) {
			sets = min(sets, float64(left)/demand[r])
		}
		for i := range q.items {
			n := min(int64(sets*float64(q.items[i].replicas)), q.fit(q.free, bin, i))
			q.put(q.free, bin, i, n)
			q.items[i].packed += n
		}
	}
	return q
}

// most bisects for the most sets, up to ceiling, that a greedy packing finds. It returns known if
// it finds no more than that.
func (p *packing) most(ctx context.Context, known, ceiling int32) int32 {
	if known >= ceiling {
		return known
	}
	orders := p.preferences(ctx)
	free := make([]int64, len(p.free))
	for known < ceiling && ctx.Err() == nil {
		sets := ceiling - (ceiling-known)/2
		copy(free, p.free)
		if p.packGreedily(free, orders, int64(sets)) {
			known = sets
		} else {
			ceiling = sets - 1
		}
	}
	return known
}

// preferences orders the bins for each item: first those that the items after it miss least.
func (p *packing) preferences(ctx context.Context) [][]int32 {
	orders := make([][]int32, len(p.items))
	worth := make([]float64, len(p.allowed))
	price := make([]float64, len(p.allowed))
	for i := len(p.items) - 1; i >= 0 && ctx.Err() == nil; i-- {
		for bin := range int32(len(p.allowed)) {
			if n := float64(p.fit(p.free, bin, i)); n > 0 {
				orders[i] = append(orders[i], bin)
				price[bin] = worth[bin] / n
				worth[bin] += n / float64(p.items[i].replicas)
			}
		}
		if i < len(p.items)-1 {
			slices.SortFunc(orders[i], func(a, b int32) int {
				if price[a] != price[b] {
					return cmp.Compare(price[a], price[b])
				}
				return p.compareBins(a, b)
			})
		}
	}
	return orders
}

func (p *packing) packGreedily(free []int64, orders [][]int32, sets int64) bool {
	for i, it := range p.items {
		need := sets*it.replicas - it.packed
		for _, bin := range orders[i] {
			if need <= 0 {
				break
			}
			n := min(need, p.fit(free, bin, i))
			p.put(free, bin, i, n)
			need -= n
		}
		if need > 0 {
			return false
		}
	}
	return true
}

// search tries every packing of more than known sets, if the problem is small. It also reports
// whether its result is certainly the most.
func (p *packing) search(ctx context.Context, known, ceiling int32) (sets int32, proved bool) {
	if known >= ceiling || len(p.allowed)*len(p.items) > searchSize {
		return known, known >= ceiling
	}
	bins := make([]int32, len(p.allowed))
	for i := range bins {
		bins[i] = int32(i)
	}
	slices.SortFunc(bins, p.compareBins)
	free := slices.Clone(p.free)
	steps := searchSteps

	// place packs need more replicas of item i into bins[from:], and then the later items.
	var place func(i, from int, need int64) bool
	place = func(i, from int, need int64) bool {
		if need == 0 {
			return i == len(p.items)-1 || place(i+1, 0, int64(known+1)*p.items[i+1].replicas)
		}
		steps--
		if steps%1024 == 0 && ctx.Err() != nil {
			steps = math.MinInt32
		}
		if steps < 0 || from == len(bins) {
			return false
		}
		var elsewhere int64
		for _, bin := range bins[from+1:] {
			elsewhere += p.fit(free, bin, i)
		}
		for n := min(need, p.fit(free, bins[from], i)); n >= max(0, need-elsewhere) && steps >= 0; n-- {
			p.put(free, bins[from], i, n)
			ok := place(i, from+1, need-n)
			p.put(free, bins[from], i, -n)
			if ok {
				return true
			}
		}
		return false
	}
	for known < ceiling && place(0, 0, int64(known+1)*p.items[0].replicas) {
		known++
	}
	return known, steps >= 0
}
