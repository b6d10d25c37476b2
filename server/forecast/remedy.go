package forecast

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sort"

	"github.com/headroom-k8s/headroom/estimator/simulate"
)

const (
	// remedyAttempts is about how many a search takes. A drill of many losses leaves it out if it cannot afford them.
	remedyAttempts = 40
	// poolsForEach is how many of a member's best pools are tried for one pod, since a spread may need several.
	// Of those, no more than maxPools are tried in all, besides each workload's best.
	poolsForEach, maxPools = 6, 12
	// maxNewNodes is for one pool.
	maxNewNodes = 5000
)

// Remedy is the fewest more nodes that were found to close the gap, or as much of it as nodes can.
type Remedy struct {
	Growth []Growth
	// Left is the shortfall with those nodes.
	Left int32
}

// Growth is some more nodes in one cluster.
type Growth struct {
	Cluster string
	simulate.Growth
}

// offer is a pool that could help.
type offer struct {
	at *site
	simulate.Growth
	// enough is the nodes that the pods' resources take, and most is one for each pod.
	enough, most int64
	// use is how many of the missing pods one node takes, summed over their kinds.
	use int64
}

// remedy takes the first attempt. It gives every pool that could help all the nodes that it needs, and then takes
// away what can be spared, from the least useful pool first.
func (a *attempt) remedy(ctx context.Context) *Remedy {
	offers := a.offers(ctx)
	shortfall := func() int64 {
		growth := map[*site][]simulate.Growth{}
		for _, o := range offers {
			growth[o.at] = append(growth[o.at], o.Growth)
		}
		return a.try(ctx, variant{growth: growth, noModels: a.noModels}).totalShortfall()
	}
	scale := func(times int64) (canGrow bool) {
		for _, o := range offers {
			most := min(o.most, maxNewNodes)
			o.Nodes = int32(min(o.enough*times, most))
			canGrow = canGrow || int64(o.Nodes) < most
		}
		return canGrow
	}
	left := a.totalShortfall()
	var best int64
	for times, canGrow := int64(1), len(offers) > 0; canGrow && left > 0; times *= 4 {
		canGrow = scale(times)
		if n := shortfall(); n < left {
			left = n
			best = times
		}
	}
	scale(best)

	r := &Remedy{Left: saturated(left)}
	for _, o := range offers {
		suffices := func(nodes int) bool {
			o.Nodes = int32(nodes)
			return shortfall() <= left
		}
		if plenty := int(o.Nodes); plenty > 0 && !suffices(0) {
			o.Nodes = int32(1 + sort.Search(plenty-1, func(i int) bool { return suffices(i + 1) }))
			r.Growth = append(r.Growth, Growth{o.at.member.Name, o.Growth})
		}
	}
	slices.SortFunc(r.Growth, func(x, y Growth) int {
		return cmp.Or(cmp.Compare(x.Cluster, y.Cluster), cmp.Compare(x.Like.Name, y.Like.Name))
	})
	return r
}

// offers lists the least useful first.
func (a *attempt) offers(ctx context.Context) []*offer {
	wants := map[*site][]want{}
	owners := map[*simulate.Pod]*demand{}
	for _, d := range a.demands {
		if a.shortfall(d) == 0 {
			continue
		}
		for _, w := range a.wantsOf(ctx, d) {
			if w.missing > 0 {
				wants[w.at] = append(wants[w.at], w)
				owners[w.pod] = d
			}
		}
	}
	var all []*offer
	// A workload that Karmada refuses needs one good pool in any cluster, and pods that have a member need one there.
	type need struct {
		*demand
		at *site
	}
	best := map[need]*offer{}
	for _, name := range a.names {
		at := a.sites[name]
		offers, bestFor := a.offersIn(ctx, at, wants[at])
		all = append(all, offers...)
		for pod, o := range bestFor {
			n := need{owners[pod], at}
			if a.outcomes[n.demand].Refusal != nil {
				n.at = nil
			}
			if best[n] == nil || o.use > best[n].use {
				best[n] = o
			}
		}
	}
	slices.SortStableFunc(all, func(x, y *offer) int { return cmp.Compare(y.use, x.use) })
	needed := slices.Collect(maps.Values(best))
	spare := maxPools
	all = slices.DeleteFunc(all, func(o *offer) bool {
		spare--
		return spare < 0 && !slices.Contains(needed, o)
	})
	slices.Reverse(all)
	return all
}

// offersIn also returns the best of them for each pod.
func (a *attempt) offersIn(ctx context.Context, at *site, wants []want) (offers []*offer, best map[*simulate.Pod]*offer) {
	if len(wants) == 0 {
		return nil, nil
	}
	pools, _ := ask(ctx, a.scenario, at.member, func() ([]*simulate.Pool, error) { return at.estimator.Pools(ctx, at.Simulation) })
	order := make([]int, len(pools))
	for i, p := range pools {
		offers = append(offers, &offer{at: at, Growth: simulate.Growth{Pool: p}})
		order[i] = i
	}
	best = map[*simulate.Pod]*offer{}
	showroom := simulate.NewShowroom(pools)
	for _, w := range wants {
		fits := showroom.Fits(ctx, w.pod.Replica)
		slices.SortFunc(order, func(x, y int) int { return cmp.Or(cmp.Compare(fits[y], fits[x]), cmp.Compare(x, y)) })
		for _, pool := range order[:min(len(order), poolsForEach)] {
			each := int64(fits[pool])
			if each == 0 {
				break
			}
			missing := int64(w.missing)
			o := offers[pool]
			o.enough += (missing + each - 1) / each
			o.most += missing
			o.use += min(each, missing)
			best[w.pod] = cmp.Or(best[w.pod], o)
		}
	}
	return slices.DeleteFunc(offers, func(o *offer) bool { return o.use == 0 }), best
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
