// Package autoscaling works out which nodes a member's autoscaler may add, from what that publishes. It knows
// Karpenter, cluster-autoscaler with Cluster API, and pools that an operator has described. It reads nothing itself.
package autoscaling

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	quota "k8s.io/apiserver/pkg/quota/v1"
)

// NodeCount is the resource under which a pool's limits count its nodes.
const NodeCount corev1.ResourceName = "nodes"

// patience is how long a node may take to come. Both autoscalers give up on one by then.
const patience = 15 * time.Minute

// Source says where a pool is described. The names are part of the API.
type Source string

// The sources.
const (
	Karpenter         Source = "karpenter"
	ClusterAutoscaler Source = "cluster-autoscaler"
	Declared          Source = "declared"
)

// Pool is nodes that an autoscaler may add. It is never modified.
type Pool struct {
	Name   string
	Source Source
	// Weight is higher for a pool that is tried earlier.
	Weight int32
	// Kinds has what a new node may be like. The autoscaler picks the one that a pod needs if it is Karpenter, and
	// otherwise takes them in turn.
	Kinds []*Kind
	// Left is what its limits allow beyond the nodes that it has or is getting. It is empty if there is no limit.
	Left map[corev1.ResourceName]int64
	// Coming has an entry for each node that is on its way, and takes no pods yet.
	Coming []*Kind
	// Size is the number of nodes that take pods.
	Size int
	// Problem is why it offers nothing, or empty.
	Problem string
}

// Kind is what a new node is like, once it has started. It is never modified.
type Kind struct {
	// Node has its labels and its lasting taints. Its name is that of a node which is or was like it, or else the pool's.
	Node        *corev1.Node
	Allocatable corev1.ResourceList
	// Capacity is what it counts for against the pool's limits.
	Capacity corev1.ResourceList
}

// key is the same for kinds of one size in one place.
func (k *Kind) key() string {
	gibibytes := k.Allocatable.Memory().Value() >> 30 // nodes of one type differ by a few pages
	return fmt.Sprint(typeOf(labels.Set(k.Node.Labels)), k.Allocatable.Cpu().MilliValue(), gibibytes)
}

// nodeType is a node's instance type, zone and capacity type.
type nodeType [3]string

func typeOf(node labels.Labels) nodeType {
	return nodeType{node.Get(corev1.LabelInstanceTypeStable), node.Get(corev1.LabelTopologyZone), node.Get(capacityTypeLabel)}
}

const unknownNodes = "nothing is known of its nodes, since it has had none: describe them with --node-pools"

// Node is one that the member has.
type Node struct {
	Name   string
	Labels labels.Labels
	Taints []corev1.Taint
}

// Member is what the pools are worked out from.
type Member struct {
	Objects
	Nodes []Node
	// Object returns one of the Nodes, with its Allocatable too.
	Object   func(node int) *corev1.Node
	Declared []DeclaredPool
	// Now is zero for a dump, in which nothing is late.
	Now time.Time
}

func (m *Member) olderThan(t time.Time, age time.Duration) bool {
	return !m.Now.IsZero() && !t.IsZero() && m.Now.Sub(t) > age
}

// Memory has the kinds of node that each pool has had. It serves one goroutine.
type Memory map[string][]*Kind

// maxKinds bounds those of one pool.
const maxKinds = 48

// Pools returns a member's pools in the order in which they are tried.
func (memory Memory) Pools(m *Member) []*Pool {
	pools := slices.Concat(m.karpenterPools(memory), m.nodeGroups(memory))
	pools = m.addDeclared(pools, memory)
	maps.DeleteFunc(memory, func(name string, _ []*Kind) bool {
		return !slices.ContainsFunc(pools, func(p *Pool) bool { return p.Name == name })
	})
	for _, p := range pools {
		if len(p.Kinds) == 0 {
			p.Problem = cmp.Or(p.Problem, unknownNodes)
		}
		if p.Problem != "" {
			p.Coming = nil
		}
	}
	slices.SortFunc(pools, func(a, b *Pool) int { return cmp.Or(cmp.Compare(b.Weight, a.Weight), cmp.Compare(a.Name, b.Name)) })
	return pools
}

// remember returns the kinds that a pool has now, followed by the others that it has had.
func (memory Memory) remember(pool string, now []*Kind) (all []*Kind) {
	seen := sets.Set[string]{}
	for _, k := range slices.Concat(now, memory[pool]) {
		if key := k.key(); !seen.Has(key) && len(all) < maxKinds {
			seen.Insert(key)
			all = append(all, k)
		}
	}
	memory[pool] = all
	return all
}

// kindsOf takes some of the member's nodes. One stands for all that have its type and zone.
func (m *Member) kindsOf(nodes []int) (kinds []*Kind) {
	seen := sets.Set[nodeType]{}
	for _, i := range nodes {
		key := typeOf(m.Nodes[i].Labels)
		if seen.Has(key) || m.Nodes[i].isStarting(nil) {
			continue
		}
		seen.Insert(key)
		node := m.Object(i)
		started := &corev1.Node{ObjectMeta: node.ObjectMeta}
		started.Spec.Taints = slices.DeleteFunc(slices.Clone(node.Spec.Taints), isPassing)
		kinds = append(kinds, newKind(started, node.Status.Allocatable, nil))
	}
	return kinds
}

// newKind takes a capacity that may be missing, or less than it can be. Machines have whole CPUs.
func newKind(node *corev1.Node, allocatable, capacity corev1.ResourceList) *Kind {
	least := maps.Clone(allocatable)
	if cpu, offered := least[corev1.ResourceCPU]; offered {
		least[corev1.ResourceCPU] = *resource.NewQuantity(cpu.Value(), resource.DecimalSI)
	}
	capacity = quota.Max(least, capacity)
	capacity[NodeCount] = *resource.NewQuantity(1, resource.DecimalSI)
	return &Kind{Node: node, Allocatable: allocatable, Capacity: capacity}
}

// startupTaints begin the keys of the taints that a node has only until it is ready for pods.
var startupTaints = []string{
	corev1.TaintNodeNotReady, "node.cloudprovider.kubernetes.io/uninitialized", "node.cluster.x-k8s.io/uninitialized",
	"karpenter.sh/unregistered", "startup-taint.cluster-autoscaler.kubernetes.io/", "ignore-taint.cluster-autoscaler.kubernetes.io/",
}

// passingTaints begin the keys of others that tell of one node's state, and not of its pool.
var passingTaints = []string{
	"node.kubernetes.io/", "karpenter.sh/disrupt", "status-taint.cluster-autoscaler.kubernetes.io/",
	"ToBeDeletedByClusterAutoscaler", "DeletionCandidateOfClusterAutoscaler",
}

func hasAnyPrefix(key string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}

func isPassing(t corev1.Taint) bool { return hasAnyPrefix(t.Key, passingTaints) }

// isStarting takes any further taints that a pool's nodes have only at first.
func (n Node) isStarting(own []corev1.Taint) bool {
	return slices.ContainsFunc(n.Taints, func(t corev1.Taint) bool {
		return hasAnyPrefix(t.Key, startupTaints) || slices.ContainsFunc(own, func(other corev1.Taint) bool { return other.Key == t.Key })
	})
}

// started counts those of some nodes that are past their start.
func (m *Member) started(nodes []int, own ...corev1.Taint) (n int) {
	for _, i := range nodes {
		if !m.Nodes[i].isStarting(own) {
			n++
		}
	}
	return n
}

// smallest keeps the kinds of the least size, for a pool whose autoscaler cannot choose among them.
func smallest(kinds []*Kind) []*Kind {
	if len(kinds) == 0 {
		return nil
	}
	least := slices.MinFunc(kinds, CompareSizes)
	return slices.DeleteFunc(slices.Clone(kinds), func(k *Kind) bool { return CompareSizes(k, least) != 0 })
}

// CompareSizes goes by CPU, and then by whole GiB of memory.
func CompareSizes(a, b *Kind) int {
	return cmp.Or(
		a.Allocatable.Cpu().Cmp(*b.Allocatable.Cpu()),
		cmp.Compare(a.Allocatable.Memory().Value()>>30, b.Allocatable.Memory().Value()>>30),
	)
}

// maxComing bounds the nodes on their way to one pool.
const maxComing = 5000

// inTurn returns so many of some kinds, which may be none.
func inTurn(kinds []*Kind, n int) (all []*Kind) {
	for i := 0; i < min(n, maxComing) && len(kinds) > 0; i++ {
		all = append(all, kinds[i%len(kinds)])
	}
	return all
}
