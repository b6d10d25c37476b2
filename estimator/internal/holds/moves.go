package holds

import (
	"iter"
	"maps"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom-k8s/headroom/estimator/internal/template"
	"github.com/headroom-k8s/headroom/snapshot"
)

// Move is a rollout that has pods still to replace. Even if it needs no more room, the new pods may get other
// nodes than the old ones leave.
type Move struct {
	Pods int32
	// Costs has those of the old pods and of the new.
	Costs        []snapshot.Amounts
	Tolerations  []corev1.Toleration
	NodeSelector map[string]string
}

// Moves yields them in no order.
func (l *Ledger) Moves() iter.Seq[Move] { return maps.Values(l.moves) }

func (l *Ledger) noteMove(ref snapshot.Ref, r rollout) {
	if !r.underWay() {
		return
	}
	spec := r.target.Template.Decode().Spec
	move := Move{
		Pods:         r.toCome,
		Costs:        []snapshot.Amounts{template.Footprint(&spec)},
		Tolerations:  spec.Tolerations,
		NodeSelector: spec.NodeSelector,
	}
	for _, g := range r.old {
		move.Costs = append(move.Costs, g.Cost)
	}
	l.moves[ref] = move
}
