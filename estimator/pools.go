package estimator

import (
	"context"
	"slices"

	"github.com/headroom-k8s/headroom/estimator/internal/member"
	"github.com/headroom-k8s/headroom/estimator/simulate"
	"github.com/headroom-k8s/headroom/snapshot"
)

// Pools lists those of a simulation, with what the pods that belong to a node take of each.
func (e *Estimator) Pools(ctx context.Context, s *simulate.Simulation) ([]*simulate.Pool, error) {
	pools := s.Pools()
	return pools, e.read(ctx, func(state member.State) {
		for _, p := range pools {
			addDaemons(state.View, p)
		}
	})
}

func addDaemons(view snapshot.View, p *simulate.Pool) {
	for g := range view.PodsOn(p.Node) {
		if g.Stage == snapshot.Bound && belongsToNode(view, g.Shape) {
			p.Daemons = plus(p.Daemons, g.Cost)
		}
	}
}

// plus may change sum.
func plus(sum, more snapshot.Amounts) snapshot.Amounts {
	for _, a := range more {
		if i := slices.IndexFunc(sum, func(b snapshot.Amount) bool { return b.Name == a.Name }); i >= 0 {
			sum[i].Value += a.Value
		} else {
			sum = append(sum, a)
		}
	}
	return sum
}
