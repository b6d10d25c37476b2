package karmada

import (
	"cmp"
	"hash/fnv"
	"slices"
)

// divide shares replicas among the selected clusters, by the binding's strategy.
func (b *Binding) divide(selected []candidate, replicas int32) (shares Shares, _ *Refusal) {
	switch b.Strategy() {
	case Duplicated:
		for _, c := range selected {
			shares = append(shares, Share{c.Name, replicas})
		}
		return shares, nil
	case StaticWeight:
		return b.byWeight(selected, replicas, b.staticWeights(selected)), nil
	}
	return b.divideByRoom(selected, replicas)
}

// staticWeights are equal if none picks any of the candidates.
func (b *Binding) staticWeights(candidates []candidate) func(candidate) int64 {
	weight := func(c candidate) int64 { return b.Placement.Weight(&c.Traits) }
	if slices.ContainsFunc(candidates, func(c candidate) bool { return weight(c) > 0 }) {
		return weight
	}
	return func(candidate) int64 { return 1 }
}

// divideByRoom leaves the replicas that are assigned where they are, and places the rest wholly or not at all.
func (b *Binding) divideByRoom(selected []candidate, replicas int32) (Shares, *Refusal) {
	var kept Shares
	for _, c := range selected {
		kept = append(kept, Share{c.Name, c.assigned})
	}
	wanted := int64(replicas) - kept.Total()
	weight := func(c candidate) int64 { return int64(c.room) }
	if scalesDown := wanted < 0; scalesDown {
		kept = nil
		wanted = int64(replicas)
		weight = func(c candidate) int64 { return int64(c.assigned) }
	}

	order := slices.Clone(selected)
	slices.SortStableFunc(order, func(x, y candidate) int { return cmp.Compare(weight(y), weight(x)) })
	if kept != nil {
		slices.SortStableFunc(order, inUseFirst)
	}
	var room int64
	for i, c := range order {
		room += weight(c)
		if room >= wanted && b.Strategy() == Aggregated {
			order = order[:i+1]
			break
		}
	}
	if room < wanted {
		return nil, noRoom(room, wanted)
	}
	shares := b.byWeight(order, int32(wanted), weight)
	for _, share := range kept {
		if i := shares.index(share.Cluster); i >= 0 {
			shares[i].Replicas += share.Replicas
		} else {
			shares = append(shares, share)
		}
	}
	return shares, nil
}

// divideByTier fills each tier before the next.
func (b *Binding) divideByTier(selected []candidate, lastTier int) (all Shares, _ *Refusal) {
	left := int64(b.Replicas)
	for tier := 0; tier <= lastTier && left > 0; tier++ {
		own := slices.DeleteFunc(slices.Clone(selected), func(c candidate) bool { return c.tier != tier })
		taken := min(left, capacityOf(own))
		shares, refusal := b.divideByRoom(own, int32(taken))
		if refusal != nil {
			return nil, refusal
		}
		all = append(all, shares...)
		left -= taken
	}
	if wanted := b.Wanted(); left > 0 {
		return nil, noRoom(max(0, wanted-left), wanted)
	}
	return all, nil
}

// byWeight breaks ties by name, one way or the other according to the workload's UID.
func (b *Binding) byWeight(candidates []candidate, replicas int32, weight func(candidate) int64) Shares {
	candidates = slices.SortedFunc(slices.Values(candidates), func(x, y candidate) int { return cmp.Compare(x.Name, y.Name) })
	hash := fnv.New32a()
	hash.Write([]byte(b.UID))
	if b.UID != "" && hash.Sum32()%2 == 1 {
		slices.Reverse(candidates)
	}
	weights := make([]int64, len(candidates))
	for i, c := range candidates {
		weights[i] = weight(c)
	}
	shares := make(Shares, len(candidates))
	for i, n := range Webster(replicas, weights) {
		shares[i] = Share{candidates[i].Name, n}
	}
	return shares
}

// Spread divides a number in proportion to some shares, as Karmada does a Job's completions.
func (b *Binding) Spread(n int32, shares Shares) Shares {
	candidates := make([]candidate, len(shares))
	for i, share := range shares {
		candidates[i] = candidate{Cluster: &Cluster{Traits: Traits{Name: share.Cluster}}, assigned: share.Replicas}
	}
	return b.byWeight(candidates, n, func(c candidate) int64 { return int64(c.assigned) })
}

// Webster shares replicas in proportion to some weights. A tie goes to the one that has fewer replicas, and
// then to the earlier one. If all weights are 0, nobody gets any.
func Webster(replicas int32, weights []int64) []int32 {
	shares := make([]int32, len(weights))
	var total float64
	for _, w := range weights {
		total += float64(w)
	}
	if total == 0 {
		return shares
	}
	// The exact shares of a few replicas less, rounded down, are a result that the method passes through.
	// That leaves only a few to hand out.
	head := max(float64(replicas)-float64(len(weights)), 0)
	for i, w := range weights {
		shares[i] = int32(head * float64(w) / total)
		replicas -= shares[i]
	}
	claim := func(i int) float64 { return float64(weights[i]) / (2*float64(shares[i]) + 1) }
	for ; replicas > 0; replicas-- {
		next := 0
		for i := range weights {
			if claim(i) > claim(next) || claim(i) == claim(next) && shares[i] < shares[next] {
				next = i
			}
		}
		shares[next]++
	}
	return shares
}
