package simulate

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/snapshot"
)

// Pool is nodes of one size that have the same taints, and the same labels but for their names.
type Pool struct {
	// Name is the autoscaler's for a pool that has such nodes, or empty.
	Name string
	// Like has their labels and taints, and the name of one of them.
	Like        *corev1.Node
	Allocatable snapshot.Amounts
	// Daemons is what the pods that belong to a node take of each, and Ports their host ports.
	Daemons snapshot.Amounts
	Ports   []corev1.ContainerPort
	// Capacity is what each counts for against the autoscaler's limits.
	Capacity map[corev1.ResourceName]int64
}

// free is what a new node has for pods.
func (p *Pool) free() snapshot.Amounts {
	free := slices.Clone(p.Allocatable)
	for i := range free {
		free[i].Value -= p.Daemons.Of(free[i].Name)
	}
	return free
}

// Growth is some more nodes of a pool.
type Growth struct {
	*Pool
	Nodes int32
}

// ByPool joins the nodes of one size in one of an autoscaler's pools, whatever their zones.
func ByPool(all []Growth) (joined []Growth) {
	for _, g := range all {
		i := slices.IndexFunc(
			joined,
			func(known Growth) bool { return known.Name == g.Name && slices.Equal(known.Allocatable, g.Allocatable) },
		)
		if i >= 0 {
			joined[i].Nodes += g.Nodes
		} else if g.Nodes > 0 {
			joined = append(joined, g)
		}
	}
	return joined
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
	if !slices.ContainsFunc(growth, func(g Growth) bool { return g.Nodes > 0 }) {
		return
	}
	s.own()
	s.Free, s.borrowedFree = s.Free.Clone(), false
	s.Resources = extended(s.Resources, growth)
}

// extended takes resources whose columns it may change.
func extended(r fit.Resources, growth []Growth) fit.Resources {
	length := len(r.Nodes.List)
	more := make([]snapshot.NewNodes, len(growth))
	for i, g := range growth {
		more[i] = snapshot.NewNodes{Like: g.Like, Allocatable: g.Allocatable, Count: g.Nodes}
		r.Free.Extend(length, g.free(), g.Nodes)
		r.Held.Extend(length, nil, g.Nodes)
		length += int(g.Nodes)
	}
	r.Nodes = r.Nodes.With(more...)
	if r.Excluded != nil {
		r.Excluded = slices.Concat(r.Excluded, make([]bool, length-len(r.Excluded)))
	}
	return r
}

// Pools lists those that have a node left. They lack their Daemons, which only the member knows.
func (s *Simulation) Pools() (pools []*Pool) {
	resources := slices.SortedFunc(maps.Keys(s.Nodes.Allocatable), CompareResources)
	seen, kinds := map[string]bool{}, map[*snapshot.NodeKind]bool{}
	for i := range int32(len(s.Nodes.List)) {
		node := s.Nodes.List[i]
		if kinds[node.NodeKind] || s.Excluded != nil && s.Excluded[i] || node.Unschedulable || s.Nodes.IsNew(i) {
			continue
		}
		kinds[node.NodeKind] = true
		partition := s.Nodes.Partitions[s.Nodes.PartitionOf(i)]
		p := &Pool{Like: node.Object()}
		for _, name := range resources {
			if offered := s.Nodes.Allocatable[name][i]; offered > 0 {
				p.Allocatable = append(p.Allocatable, snapshot.Amount{Name: name, Value: offered})
			}
		}
		if key := fmt.Sprint(partition.From, snapshot.PoolLabels(p.Like), p.Allocatable); !seen[key] {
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

// Showroom is one new node of each of some pools, apart from any cluster. It is never modified.
type Showroom struct {
	pools     []*Pool
	resources fit.Resources
}

// NewShowroom keeps the pools' order.
func NewShowroom(pools []*Pool) *Showroom {
	growth := make([]Growth, len(pools))
	for i, p := range pools {
		growth[i] = Growth{p, 1}
	}
	return &Showroom{pools, extended(fit.Resources{Nodes: &snapshot.Nodes{}, Free: snapshot.Columns{}}, growth)}
}

// Fits returns how many of a pod each node has the labels, taints, ports and resources for.
func (r *Showroom) Fits(ctx context.Context, pod *fit.Replica) []int32 {
	fits := make([]int32, len(r.pools))
	if pod == nil || len(fits) == 0 {
		return fits
	}
	tally := pod.Tally(ctx, r.resources)
	defer tally.Close()
	for node, n := range tally.Nodes() {
		if !pod.UsesAPortOf(r.pools[node].Ports) {
			fits[node] = n
		}
	}
	return fits
}
