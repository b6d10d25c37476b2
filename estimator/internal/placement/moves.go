package placement

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/estimator/internal/holds"
	"github.com/headroom-k8s/headroom/snapshot"
)

// Disturbs reports whether the count of a pod may change with the nodes that a rollout's new pods get.
func Disturbs(move holds.Move, r *fit.Replica, neighbours []fit.Neighbours, nodes *snapshot.Nodes) bool {
	spec := &r.Pod.Spec
	if len(nodes.List) < 2 || labels.Conflicts(move.NodeSelector, spec.NodeSelector) {
		return false
	}
	sharesNodes := false
	reachesAll := labels.SelectorFromValidatedSet(spec.NodeSelector).Matches(labels.Set(move.NodeSelector)) && !r.HasNodeAffinity()
	for _, p := range nodes.Partitions {
		if fit.Tolerates(move.Tolerations, p.Taints) {
			tolerated := fit.Tolerates(spec.Tolerations, p.Taints)
			sharesNodes = sharesNodes || tolerated
			reachesAll = reachesAll && tolerated
		}
	}
	splitsRoom := slices.ContainsFunc(move.Costs, func(cost snapshot.Amounts) bool {
		return !size{cost.Of(corev1.ResourceCPU), cost.Of(corev1.ResourceMemory)}.isMultipleOf(sizeOf(r))
	})
	return sharesNodes && (splitsRoom || !reachesAll || !isPlain(r, neighbours))
}

func isPlain(r *fit.Replica, neighbours []fit.Neighbours) bool {
	return r.Independent() && len(neighbours) == 0
}
