package simulate

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom-k8s/headroom/snapshot"
)

// Pool is nodes of one size that have the same taints, and the same labels but for their names.
type Pool struct {
	// Node names one of them.
	Node        string
	Labels      map[string]string
	Taints      []corev1.Taint
	Allocatable snapshot.Amounts
	// Daemons is what the pods that belong to a node take of each.
	Daemons snapshot.Amounts

	index int32
}

// Growth is some more nodes of a pool.
type Growth struct {
	*Pool
	Nodes int32
}

// RemoveNodes takes the marked nodes away, with their pods. As nodes that have gone dark, they still make up their domains.
func (s *Simulation) RemoveNodes(marks []bool) {
	s.lost = either(s.lost, marks)
	s.Excluded = either(s.Excluded, marks)
}

func either(a, b []bool) []bool {
	both := slices.Clone(b)
	for i, marked := range a {
		both[i] = both[i] || marked
	}
	return both
}

// Lost reports whether a node has been removed.
func (s *Simulation) Lost(node int32) bool { return int(node) < len(s.lost) && s.lost[node] }

// AddNodes puts new nodes after those that there are, which keep their numbers.
func (s *Simulation) AddNodes(growth ...Growth) {
	var originals []int32
	for _, g := range growth {
		originals = append(originals, slices.Repeat([]int32{g.index}, int(g.Nodes))...)
	}
	if len(originals) == 0 {
		return
	}
	s.own()
	s.Nodes = s.Nodes.WithCopies(originals)
	s.Free = s.Free.Clone()
	for name := range s.Free {
		for _, g := range growth {
			s.Free[name] = append(s.Free[name], slices.Repeat([]int64{g.Allocatable.Of(name) - g.Daemons.Of(name)}, int(g.Nodes))...)
		}
	}
	for name, held := range s.Held {
		s.Held[name] = append(held, make([]int64, len(originals))...)
	}
	if s.Excluded != nil {
		s.Excluded = slices.Concat(s.Excluded, make([]bool, len(originals)))
	}
}

// Pools lists those that have a node left. They lack their Daemons, which only the member knows.
func (s *Simulation) Pools() (pools []*Pool) {
	resources := slices.SortedFunc(maps.Keys(s.Nodes.Allocatable), CompareResources)
	seen := map[string]bool{}
	for i := range int32(len(s.Nodes.List)) {
		if s.Excluded != nil && s.Excluded[i] {
			continue
		}
		partition := s.Nodes.Partitions[s.Nodes.PartitionOf(i)]
		p := &Pool{Node: s.Nodes.List[i].Name, Labels: s.Nodes.PoolLabels(i), Taints: partition.Taints, index: i}
		for _, name := range resources {
			if offered := s.Nodes.Allocatable[name][i]; offered > 0 {
				p.Allocatable = append(p.Allocatable, snapshot.Amount{Name: name, Value: offered})
			}
		}
		if key := fmt.Sprint(partition.From, p.Labels, p.Allocatable); !seen[key] {
			seen[key] = true
			pools = append(pools, p)
		}
	}
	return pools
}

// CompareResources puts CPU, memory and pods first.
func CompareResources(a, b corev1.ResourceName) int {
	first := []corev1.ResourceName{corev1.ResourcePods, corev1.ResourceMemory, corev1.ResourceCPU}
	return cmp.Or(cmp.Compare(slices.Index(first, b), slices.Index(first, a)), cmp.Compare(a, b))
}

// FitOnNew returns, for each of some pods, how many a new node of each pool has the labels, taints and resources for.
func (s *Simulation) FitOnNew(ctx context.Context, pools []*Pool, pods []*Pod) [][]int32 {
	first := int32(len(s.Nodes.List))
	growth := make([]Growth, len(pools))
	added := make([]int32, len(pools))
	for i, p := range pools {
		growth[i] = Growth{p, 1}
		added[i] = first + int32(i)
	}
	grown := s.Fork()
	grown.AddNodes(growth...)
	fits := make([][]int32, len(pods))
	for i, p := range pods {
		fits[i] = make([]int32, len(pools))
		if p.Replica == nil || len(pools) == 0 {
			continue
		}
		tally := p.TallyOn(ctx, grown.Resources, added)
		for node, n := range tally.Nodes() {
			fits[i][node-first] = n
		}
		tally.Close()
	}
	return fits
}
