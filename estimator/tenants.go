package estimator

import (
	"cmp"
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom-k8s/headroom/estimator/internal/holds"
	"github.com/headroom-k8s/headroom/estimator/internal/member"
	"github.com/headroom-k8s/headroom/estimator/internal/placement"
	"github.com/headroom-k8s/headroom/snapshot"
)

// Tenant is what one namespace takes of one partition.
type Tenant struct {
	Namespace string
	// Running is what its pods on nodes request, Reserved what reservations keep, and Held what all other holds take.
	Running, Held, Reserved snapshot.Amounts
}

// Tenants has who takes the room of each partition.
type Tenants struct {
	byTaints map[string]map[string]*Tenant
	// inOrder has the same, by the number of each partition among some nodes.
	nodes   *snapshot.Nodes
	inOrder []map[string]*Tenant
	sorted  []int32 // reused for each group's nodes
}

// Tenants reads one namespace at a time, so that the member's writer never waits for all pods.
func (e *Estimator) Tenants(ctx context.Context) (*Tenants, error) {
	all := &Tenants{byTaints: map[string]map[string]*Tenant{}}
	var namespaces []string
	err := e.read(ctx, func(state member.State) {
		namespaces = slices.Collect(state.View.Namespaces())
		all.addHolds(state)
	})
	for i := 0; i < len(namespaces) && err == nil; i++ {
		err = e.read(ctx, func(state member.State) {
			for g := range state.View.Groups(namespaces[i]) {
				all.addRunning(state.View.Nodes(), g)
			}
		})
	}
	return all, err
}

func (all *Tenants) addRunning(nodes *snapshot.Nodes, g *snapshot.Group) {
	// In order, the nodes of a partition come together.
	all.sorted = slices.AppendSeq(all.sorted[:0], g.Nodes())
	slices.Sort(all.sorted)
	for rest := all.sorted; len(rest) > 0; {
		pods, _ := slices.BinarySearch(rest, nodes.Partitions[nodes.PartitionOf(rest[0])].To)
		t := all.on(nodes, rest[0], g.Namespace)
		t.Running = plus(t.Running, g.Cost, int32(pods))
		rest = rest[pods:]
	}
}

func (all *Tenants) addHolds(state member.State) {
	for _, held := range state.Placements.Taking(state.Placements.Simulate(state.View, placement.Setup{})) {
		for _, node := range held.Nodes {
			if t := all.on(state.View.Nodes(), node, held.Namespace); held.Source == holds.Reservation {
				t.Reserved = plus(t.Reserved, held.Pod.Cost, 1)
			} else {
				t.Held = plus(t.Held, held.Pod.Cost, 1)
			}
		}
	}
}

// on returns a namespace's entry for the partition of a node.
func (all *Tenants) on(nodes *snapshot.Nodes, node int32, namespace string) *Tenant {
	if all.nodes != nodes {
		all.nodes, all.inOrder = nodes, nil
		for _, p := range nodes.Partitions {
			key := taintKey(p)
			if all.byTaints[key] == nil {
				all.byTaints[key] = map[string]*Tenant{}
			}
			all.inOrder = append(all.inOrder, all.byTaints[key])
		}
	}
	tenants := all.inOrder[nodes.PartitionOf(node)]
	if tenants[namespace] == nil {
		tenants[namespace] = &Tenant{Namespace: namespace}
	}
	return tenants[namespace]
}

func taintKey(p snapshot.Partition) (key string) {
	for _, taint := range p.Taints {
		key += taint.ToString() + ","
	}
	return key
}

// Of lists the tenants of a partition, those that take the most CPU first. A nil Tenants has none.
func (all *Tenants) Of(p snapshot.Partition) []*Tenant {
	if all == nil {
		return nil
	}
	cpu := func(t *Tenant) int64 {
		return t.Running.Of(corev1.ResourceCPU) + t.Held.Of(corev1.ResourceCPU) + t.Reserved.Of(corev1.ResourceCPU)
	}
	return slices.SortedFunc(maps.Values(all.byTaints[taintKey(p)]), func(a, b *Tenant) int {
		return cmp.Or(cmp.Compare(cpu(b), cpu(a)), cmp.Compare(a.Namespace, b.Namespace))
	})
}
