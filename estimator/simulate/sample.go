package simulate

import (
	"slices"

	"github.com/headroom-k8s/headroom/estimator/internal/fit"
)

// In a large cluster kube-scheduler takes the best of only some nodes. So does a simulation that places many workloads,
// whose work would otherwise be their number times that of the nodes.

// A sample has at least leastSample nodes, and samplePerPod for each pod.
const leastSample, samplePerPod = 256, 8

// sample returns every so-manyth node, and others each time. It is nil if all are to be looked at.
func (s *Simulation) sample(p *Pod, pods int32) (nodes []int32) {
	stride := len(s.Nodes.List) / max(leastSample, samplePerPod*int(pods))
	if stride < 2 || len(s.placed) <= fewToIndex || s.Nodes.SoftTaints || p.PrefersNodes() {
		return nil
	}
	nodes = make([]int32, 0, len(s.Nodes.List)/stride+1)
	for node := len(s.placed) % stride; node < len(s.Nodes.List); node += stride {
		nodes = append(nodes, int32(node))
	}
	return nodes
}

// spreadOut reports that so many pods have each found a node of their own. If not, a sample had too few that suit them.
func spreadOut(placement fit.Placement, pods int32) bool {
	nodes := make([]int32, len(placement.Replicas))
	for i, replica := range placement.Replicas {
		nodes[i] = replica.Node
	}
	slices.Sort(nodes)
	return len(slices.Compact(nodes)) == int(pods)
}
