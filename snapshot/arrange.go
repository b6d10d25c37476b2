package snapshot

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// arrangement is the nodes in order, with their columns. A new one is made from the last, so that
// only the nodes that have changed are looked at again.
type arrangement struct {
	order []*node
	nodes *Nodes
	// free is negative on an over-full node. Every pod event keeps it current.
	free Columns
}

func compareNodes(a, b *node) int {
	if a.spec.taintSet != b.spec.taintSet {
		return cmp.Compare(a.spec.taintSet.Value(), b.spec.taintSet.Value())
	}
	if a.spec.zone != b.spec.zone {
		return cmp.Compare(a.spec.zone, b.spec.zone)
	}
	return compareNames(a, b)
}

func compareNames(a, b *node) int { return cmp.Compare(a.name, b.name) }

// arranged reports that no node has changed since the arrangement was made.
func (s *nodeStore) arranged() bool { return len(s.changed) == 0 }

// arrange makes a new arrangement, if any node has changed.
func (s *nodeStore) arrange() {
	if s.arranged() {
		return
	}
	var changed []*node
	for n := range s.changed {
		if n.spec != nil {
			changed = append(changed, n)
		}
	}
	s.changed = sets.Set[*node]{}

	old := s.arrangement
	oldByName := make([]*node, len(old.order))
	for i, index := range old.nodes.byName {
		oldByName[i] = old.order[index]
	}
	order := merge(old.order, changed, compareNodes)
	byName := merge(oldByName, changed, compareNames)

	// was has each node's index in the old arrangement, or -1 if it has changed.
	was := make([]int32, len(order))
	for i, n := range order {
		was[i] = n.index
		n.index = int32(i)
	}
	s.arrangement = arrangement{order: order, nodes: newNodes(order, byName)}
	s.fillColumns(old, was)
	s.nodes.inheritDomains(old.nodes, was)
}

// merge puts the changed nodes in their places among those that have not changed.
func merge(sorted, changed []*node, compare func(a, b *node) int) []*node {
	rest := slices.DeleteFunc(slices.Clone(sorted), func(n *node) bool { return n.index < 0 })
	merged := make([]*node, 0, len(rest)+len(changed))
	slices.SortFunc(changed, compare)
	for _, n := range changed {
		at, _ := slices.BinarySearchFunc(rest, n, compare)
		merged = append(append(merged, rest[:at]...), n)
		rest = rest[at:]
	}
	return append(merged, rest...)
}

func newNodes(order, byName []*node) *Nodes {
	nodes := &Nodes{List: make([]*Node, len(order)), Allocatable: Columns{}, byName: make([]int32, len(order))}
	var taints []corev1.Taint // one array for all partitions, since requests read them in order
	for i, n := range order {
		nodes.List[i] = n.spec
		nodes.byName[i] = byName[i].index
		nodes.SoftTaints = nodes.SoftTaints || n.spec.softTaints
		if i == 0 || n.spec.taintSet != order[i-1].spec.taintSet {
			first := len(taints)
			taints = append(taints, n.spec.hardTaints...)
			nodes.Partitions = append(nodes.Partitions, Partition{Taints: slices.Clip(taints[first:]), From: n.index})
		}
		nodes.Partitions[len(nodes.Partitions)-1].To = n.index + 1
	}
	return nodes
}

// fillColumns gives the arrangement a column for each resource that some node offers.
func (a *arrangement) fillColumns(old arrangement, was []int32) {
	names := sets.KeySet(old.nodes.Allocatable).Insert(UnrequestedCPU, UnrequestedMemory)
	for i, n := range a.order {
		if was[i] < 0 {
			for _, amount := range n.spec.allocatable {
				names.Insert(amount.Name)
			}
		}
	}
	a.free = make(Columns, len(names))
	for name := range names {
		allocatable := a.column(old.nodes.Allocatable[name], was, func(n *node) int64 { return n.spec.allocatable.Of(name) })
		offered := slices.ContainsFunc(allocatable, func(amount int64) bool { return amount > 0 })
		if offered {
			a.nodes.Allocatable[name] = allocatable
		}
		if offered || name == UnrequestedCPU || name == UnrequestedMemory {
			a.free[name] = a.column(old.free[name], was, func(n *node) int64 { return n.free(name) })
		}
	}
}

// column takes what it can from the old one, which may be nil.
func (a *arrangement) column(old []int64, was []int32, value func(*node) int64) []int64 {
	column := make([]int64, len(a.order))
	for i, index := range was {
		if index >= 0 && old != nil {
			column[i] = old[index]
		} else {
			column[i] = value(a.order[i])
		}
	}
	return column
}
