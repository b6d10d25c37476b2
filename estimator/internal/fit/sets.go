package fit

import (
	"cmp"
	"context"
	"math/bits"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom-k8s/headroom/estimator/caveat"
	"github.com/headroom-k8s/headroom/snapshot"
)

// Component is some replicas of one pod in a set. Its Tally has been counted.
type Component struct {
	Tally    *Tally
	Replicas int32 // positive
}

// Pack counts the whole sets for which it finds a packing. The order of the components makes no
// difference, nor do the names of the nodes.
func Pack(ctx context.Context, resources Resources, components []Component) Result {
	result := Result{Replicas: Max, Exact: true, Limit: Limit{Rule: Maximum}}
	for _, c := range components {
		result.Lower(c.Tally.total/int64(c.Replicas), c.Tally.Limit)
		result.Held = max(result.Held, c.Tally.Held)
		result.Exact = result.Exact && c.Tally.Exact
		result.Caveats.Merge(c.Tally.Caveats)
	}
	if len(components) <= 1 || result.Replicas == 0 {
		return result
	}

	resources, withDevices := countingDevices(ctx, resources, components)
	p := newPacking(resources, components)
	for r, name := range p.resources {
		var supply, demand float64
		for bin := range p.allowed {
			supply += float64(p.free[bin*len(p.resources)+r])
		}
		for _, item := range p.items {
			demand += float64(item.cost[r]) * float64(item.replicas)
		}
		result.Lower(int64(min(supply/demand*(1+1e-9), Max)), Limit{Resource, string(name)})
	}

	ceiling := result.Replicas
	found := p.withProportionalStart().most(ctx, 0, ceiling)
	found = p.most(ctx, found, ceiling)
	found, proved := p.search(ctx, found, ceiling)
	result.Replicas = found
	if found > 0 && p.orderMatters() {
		result.Caveats.Add(caveat.OwnOrder)
	}
	result.Exact = result.Exact && proved && !withDevices
	if !result.Exact && ctx.Err() != nil {
		result.Limit = Limit{Rule: WorkBudget}
	}
	return result
}

// packing is nodes, here bins, and components, here items, reduced to numbers.
type packing struct {
	resources []corev1.ResourceName
	items     []item   // hardest first
	allowed   []uint64 // for each bin, a bit for each item that may go there
	free      []int64  // for each bin, one amount for each resource
}

type item struct {
	replicas int64
	packed   int64 // replicas that free already accounts for
	cost     []int64
	divisors []divisor
}

func newPacking(resources Resources, components []Component) *packing {
	components = slices.Clone(components)
	for _, c := range components {
		c.Tally.listSlots()
	}
	slices.SortFunc(components, func(a, b Component) int {
		return cmp.Or(
			cmp.Compare(a.Tally.total, b.Tally.total),
			cmp.Compare(b.Replicas, a.Replicas),
			slices.CompareFunc(b.Tally.replica.Cost, a.Tally.replica.Cost, snapshot.Amount.Compare),
			slices.CompareFunc(a.Tally.slots, b.Tally.slots, func(x, y slot) int { return cmp.Compare(x.node, y.node) }))
	})
	p := &packing{}
	allowed := make([]uint64, len(resources.Nodes.List))
	for i, c := range components {
		for _, need := range c.Tally.replica.Cost {
			p.resources = append(p.resources, need.Name)
		}
		for node := range c.Tally.Nodes() {
			allowed[node] |= 1 << i
		}
	}
	slices.Sort(p.resources)
	p.resources = slices.Compact(p.resources)
	for _, c := range components {
		it := item{replicas: int64(c.Replicas), cost: make([]int64, len(p.resources)), divisors: make([]divisor, len(p.resources))}
		for r, name := range p.resources {
			it.cost[r] = c.Tally.replica.Cost.Of(name)
			if it.cost[r] > 0 {
				it.divisors[r] = newDivisor(it.cost[r])
			}
		}
		p.items = append(p.items, it)
	}
	for node, items := range allowed {
		if items != 0 {
			p.allowed = append(p.allowed, items)
			for _, name := range p.resources {
				p.free = append(p.free, max(0, resources.Left(name, int32(node))))
			}
		}
	}
	return p
}

// orderMatters reports that kube-scheduler, which places one pod at a time, may miss the best packing.
func (p *packing) orderMatters() bool {
	all := uint64(1)<<len(p.items) - 1
	differ := slices.ContainsFunc(p.items, func(it item) bool { return !slices.Equal(it.cost, p.items[0].cost) })
	overlap := slices.ContainsFunc(p.allowed, func(items uint64) bool { return bits.OnesCount64(items) > 1 })
	uneven := slices.ContainsFunc(p.allowed, func(items uint64) bool { return items != all })
	return len(p.allowed) > 1 && overlap && (differ || uneven)
}

func (p *packing) bin(free []int64, bin int32) []int64 {
	return free[int(bin)*len(p.resources):][:len(p.resources)]
}

// compareBins orders bins by what they are, so that names play no part.
func (p *packing) compareBins(a, b int32) int {
	if p.allowed[a] != p.allowed[b] {
		return cmp.Compare(p.allowed[a], p.allowed[b])
	}
	return slices.Compare(p.bin(p.free, a), p.bin(p.free, b))
}

// fit is how many replicas of an item go into a bin.
func (p *packing) fit(free []int64, bin int32, i int) int64 {
	if p.allowed[bin]&(1<<i) == 0 {
		return 0
	}
	n := int64(Max)
	it := &p.items[i]
	for r, left := range p.bin(free, bin) {
		if it.cost[r] > 0 {
			n = min(n, it.divisors[r].into(left))
		}
	}
	return n
}

// put packs n replicas of an item, or takes them out again if n is negative.
func (p *packing) put(free []int64, bin int32, i int, n int64) {
	left := p.bin(free, bin)
	for r, cost := range p.items[i].cost {
		left[r] -= n * cost
	}
}
