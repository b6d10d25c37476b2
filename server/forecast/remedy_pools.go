package forecast

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/headroom-k8s/headroom/estimator/simulate"
)

// poolsForEach is how many of a member's best pools are tried for one pod, since a spread may need several.
// Of those, no more than maxPools are tried in all, besides each workload's best.
const poolsForEach, maxPools = 6, 12

// offer is a pool that could help.
type offer struct {
	at *site
	simulate.Growth
	// enough is the nodes that the pods' resources take, and most is one for each pod.
	enough, most int64
	// use is how many of the missing pods one node takes, summed over their kinds.
	use int64
	// evenShare is the nodes that it needs if all the pools that could take a pod take alike.
	evenShare float64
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
		takers := slices.DeleteFunc(slices.Clone(order[:min(len(order), poolsForEach)]), func(pool int) bool { return fits[pool] == 0 })
		for _, pool := range takers {
			each := int64(fits[pool])
			missing := int64(w.missing)
			o := offers[pool]
			o.enough += (missing + each - 1) / each
			o.most += missing
			o.evenShare += float64(missing) / float64(each) / float64(len(takers)*w.clusters)
			o.use += min(each, missing)
			best[w.pod] = cmp.Or(best[w.pod], o)
		}
	}
	return slices.DeleteFunc(offers, func(o *offer) bool { return o.use == 0 }), best
}
