package simulate

import (
	"context"
	"math"
	"slices"
	"sort"

	"github.com/headroom-k8s/headroom/estimator/internal/fit"
)

// This file has the replicas whose pods do not all run at once, or do not all grow alike.

// PodsIn is how many of one of the Pods some more replicas come to.
func (r *Replica) PodsIn(pod int, replicas int64) int64 {
	if r.ByPods != nil {
		return int64(r.ByPods(int32(min(replicas, math.MaxInt32)))[pod])
	}
	return replicas * int64(r.Pods[pod].Each)
}

// Stage returns the replica with only the pods that run in one stage. Stage 0 is the largest.
func (r *Replica) Stage(stage int) *Replica {
	part := *r
	part.Pods = slices.DeleteFunc(slices.Clone(r.Pods), func(p *Pod) bool { return p.Stages != 0 && p.Stages&(1<<stage) == 0 })
	return &part
}

// tightestStage is the stage of which the fewest fit.
func (s *Simulation) tightestStage(ctx context.Context, r *Replica) *Replica {
	var stages uint64
	for _, p := range r.Pods {
		stages |= p.Stages
	}
	tightest, least := r, int32(math.MaxInt32)
	for i := 0; stages>>i > 0; i++ {
		stage := r.Stage(i)
		if n := s.countAtOnce(ctx, stage, nil).Replicas; n < least {
			tightest, least = stage, n
		}
	}
	return tightest
}

// countByPods looks for the most replicas whose pods fit as one set.
func (s *Simulation) countByPods(ctx context.Context, r *Replica, inspect Inspector) Result {
	sized := func(replicas int) *Replica {
		set := &Replica{Sets: true, Margin: r.Margin}
		for i, n := range r.ByPods(int32(replicas)) {
			if n > 0 {
				set.Pods = append(set.Pods, new(*r.Pods[i]))
				set.Pods[len(set.Pods)-1].Each = n
			}
		}
		return set
	}
	most := sort.Search(fit.Max, func(n int) bool { return s.countAtOnce(ctx, sized(n+1), nil).Replicas == 0 })
	result := s.countAtOnce(ctx, sized(most+1), inspect)
	result.Replicas = int32(most)
	result.Exact = result.Exact && ctx.Err() == nil
	return result
}
