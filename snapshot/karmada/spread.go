package karmada

import (
	"fmt"
	"slices"
)

// selectBySpread takes ranked candidates, and may reorder them.
func (b *Binding) selectBySpread(candidates []candidate) ([]candidate, *Refusal) {
	byCluster := b.Placement.spreadBy("cluster")
	byRegion := b.Placement.spreadBy("region")
	if byRegion != nil {
		var regions int
		candidates, regions = bestRegions(candidates, byRegion)
		if regions < byRegion.Min {
			return nil, tooFew("regions", byRegion.Min, regions)
		}
	}
	if byCluster == nil {
		return candidates, nil
	}
	if len(candidates) < byCluster.Min {
		return nil, tooFew("clusters", byCluster.Min, len(candidates))
	}
	most := byCluster.most(len(candidates))
	selected, rest := slices.Clip(candidates[:most]), candidates[most:]
	if b.Placement.Strategy() == Duplicated || !b.Estimated || byRegion != nil {
		return selected, nil
	}
	// The scheduler gives up its choices for roomier clusters, the least preferred first.
	for last := len(selected) - 1; last >= 0 && capacityOf(selected) < int64(b.Replicas); last-- {
		if i := roomiest(rest); i >= 0 && rest[i].capacity() > selected[last].capacity() {
			selected[last], rest[i] = rest[i], selected[last]
		}
	}
	if total := capacityOf(selected); total < int64(b.Replicas) {
		return nil, noRoom(total-min(total, b.Shares.Total()), b.Wanted())
	}
	return selected, nil
}

func (s *Spread) most(available int) int {
	if s.Max <= 0 {
		return available
	}
	return min(available, s.Max)
}

func tooFew(what string, wanted, left int) *Refusal {
	return &Refusal{Rule: ClusterSpread, Detail: fmt.Sprintf("it needs %d %s, and has %d to choose from", wanted, what, left)}
}

// roomiest is the first of those with the most capacity, or -1.
func roomiest(candidates []candidate) int {
	best := -1
	for i, c := range candidates {
		if best < 0 || c.capacity() > candidates[best].capacity() {
			best = i
		}
	}
	return best
}

// bestRegions keeps the regions that have the best clusters, where the scheduler weighs whole regions. The
// best cluster of each comes first.
func bestRegions(candidates []candidate, spread *Spread) (kept []candidate, regions int) {
	var best, others []candidate
	for _, c := range candidates {
		switch {
		case slices.ContainsFunc(best, func(other candidate) bool { return other.Region == c.Region }):
			others = append(others, c)
		case len(best) < spread.most(len(candidates)):
			best = append(best, c)
		}
	}
	return append(best, others...), len(best)
}
