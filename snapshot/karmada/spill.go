package karmada

import (
	"cmp"
	"slices"
)

// spill divides by static weights as far as each cluster has room, in the first group that has enough.
func (r *reviewer) spill(b *Binding, clusters []*Cluster) Decision {
	var first *Refusal
	for i, group := range b.Placement.GroupsFrom(b.Group) {
		candidates := b.rank(group, clusters, nil)
		wanted := r.asked
		if i > 0 {
			wanted, _ = b.divide(candidates, b.Replicas)
		}
		shares := r.fill(wanted, candidates)
		if shares.Total() == r.asked.Total() {
			return Decision{Shares: shares.withoutEmpty(), Group: group.Name}
		}
		kept := r.kept().Total()
		first = cmp.Or(first, noRoom(max(0, shares.Total()-kept), r.asked.Total()-kept))
	}
	return Decision{Refusal: first}
}

// fill cuts each share down to what fits. The excess stays where it runs now, or else goes to the others by their weights.
func (r *reviewer) fill(wanted Shares, candidates []candidate) (shares Shares) {
	weight := r.staticWeights(candidates)
	for _, c := range candidates {
		shares = append(shares, Share{c.Name, min(wanted.Of(c.Name), r.capacity(c.Name))})
	}
	excess := int32(wanted.Total() - shares.Total())
	give := func(i int, most int32) {
		n := max(0, min(most, excess))
		shares[i].Replicas += n
		excess -= n
	}
	for i, c := range candidates {
		if weight(c) > 0 {
			give(i, c.assigned-shares[i].Replicas)
		}
	}
	spare := func(c candidate) int32 { return r.capacity(c.Name) - shares.Of(c.Name) }
	for open := slices.Clone(candidates); excess > 0; {
		if open = slices.DeleteFunc(open, func(c candidate) bool { return weight(c) <= 0 || spare(c) <= 0 }); len(open) == 0 {
			break
		}
		for _, more := range r.byWeight(open, excess, weight) {
			i := shares.index(more.Cluster)
			give(i, min(more.Replicas, spare(candidates[i])))
		}
	}
	return shares
}
