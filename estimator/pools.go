package estimator

import (
	"context"
	"slices"

	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/estimator/internal/holds"
	"github.com/headroom-k8s/headroom/estimator/internal/member"
	"github.com/headroom-k8s/headroom/estimator/simulate"
	"github.com/headroom-k8s/headroom/snapshot"
)

// Pools lists those of a simulation, with what the pods that belong to a node take of each.
func (e *Estimator) Pools(ctx context.Context, s *simulate.Simulation) ([]*simulate.Pool, error) {
	pools := s.Pools()
	return pools, e.read(ctx, func(state member.State) {
		daemons := state.Ledger.Daemons(state.View)
		for _, p := range pools {
			addDaemons(state.View, p, daemons)
		}
	})
}

// addDaemons goes by the DaemonSets that belong on a pool's nodes, and the static pods of one such node. Where no
// DaemonSet is known, it goes by their pods on that node.
func addDaemons(view snapshot.View, p *simulate.Pool, daemons []holds.Daemon) {
	for g := range view.PodsOn(p.Like.Name) {
		if g.Stage == snapshot.Bound && (g.Owner.Kind == "Node" || len(daemons) == 0 && belongsToNode(view, g.Shape)) {
			p.Daemons, p.Ports = plus(p.Daemons, g.Cost, 1), append(p.Ports, g.Ports...)
		}
	}
	for _, d := range daemons {
		if d.BelongsOn(p.Like) {
			p.Daemons, p.Ports = plus(p.Daemons, d.Cost, 1), append(p.Ports, d.Ports...)
		}
	}
}

// plus adds some amounts so many times. It may change sum.
func plus(sum, more snapshot.Amounts, times int32) snapshot.Amounts {
	for _, a := range more {
		i := slices.IndexFunc(sum, func(b snapshot.Amount) bool { return b.Name == a.Name })
		if i < 0 {
			i, sum = len(sum), append(sum, snapshot.Amount{Name: a.Name})
		}
		sum[i].Value = fit.Sum(sum[i].Value, a.Value, times)
	}
	return sum
}
