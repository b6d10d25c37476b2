package snapshot

import (
	"cmp"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
)

// Nodes is the cluster's nodes at one time, with what changes only when a node does. It is never
// modified, so it stays valid after its View is closed. Everywhere else, a node is its index in List.
//
// Deprecated: It is exported only for Headroom's own packages.
type Nodes struct {
	// List is ordered by partition, zone and name, so that a selector mostly picks long runs.
	// Each node has its name, labels and taints.
	List []*corev1.Node
	// Partitions cover List from end to end, the untainted one first.
	Partitions []Partition
	// Allocatable has a column for every resource that some node offers.
	Allocatable Columns
	// SoftTaints says that some node has a PreferNoSchedule taint.
	SoftTaints bool

	domains sync.Map // label key to *Domains; only keys that some node has
	index   func() map[string]int32
}

// Partition is the nodes List[From:To], which share one set of hard taints. A cordon counts as one.
type Partition struct {
	Taints   []corev1.Taint
	From, To int32
}

// Domains groups the nodes by the value of one label.
//
// Deprecated: It is exported only for Headroom's own packages.
type Domains struct {
	// Values lists the label's distinct values.
	Values []string
	// Of gives each node's index into Values, or -1 if it lacks the label.
	Of []int32
	// Single says that no two nodes share a value.
	Single bool
}

// Index finds a node by name.
func (n *Nodes) Index(name string) (int32, bool) {
	i, ok := n.index()[name]
	return i, ok
}

// Domains groups the nodes by a label.
func (n *Nodes) Domains(key string) *Domains {
	if known, ok := n.domains.Load(key); ok {
		return known.(*Domains)
	}
	d := &Domains{Of: make([]int32, len(n.List)), Single: true}
	ids := map[string]int32{}
	for i, node := range n.List {
		value, ok := node.Labels[key]
		if !ok {
			d.Of[i] = -1
			continue
		}
		id, seen := ids[value]
		if !seen {
			id = int32(len(d.Values))
			ids[value], d.Values = id, append(d.Values, value)
		}
		d.Of[i], d.Single = id, d.Single && !seen
	}
	if len(d.Values) > 0 {
		n.domains.Store(key, d)
	}
	return d
}

// arrange orders the nodes and fills the columns, if nodes have changed.
func (s *Snapshot) arrange() {
	if s.nodes != nil {
		return
	}
	present := make([]*node, 0, len(s.nodesByName))
	for _, n := range s.nodesByName {
		if n.spec != nil {
			present = append(present, n)
		}
	}
	slices.SortFunc(present, func(a, b *node) int {
		if a.spec.taintSet != b.spec.taintSet {
			return cmp.Compare(a.spec.taintSet.Value(), b.spec.taintSet.Value())
		}
		if a.spec.zone != b.spec.zone {
			return cmp.Compare(a.spec.zone, b.spec.zone)
		}
		return cmp.Compare(a.name, b.name)
	})

	nodes := &Nodes{List: make([]*corev1.Node, len(present)), Allocatable: Columns{}}
	s.nodes, s.free = nodes, Columns{UnrequestedCPU: make([]int64, len(present)), UnrequestedMemory: make([]int64, len(present))}
	var taints []corev1.Taint // one array for all partitions, since requests read them in order
	for i, n := range present {
		n.index, nodes.List[i] = int32(i), n.spec.object
		if i == 0 || n.spec.taintSet != present[i-1].spec.taintSet {
			taints = append(taints, n.spec.hardTaints...)
			nodes.Partitions = append(nodes.Partitions, Partition{Taints: slices.Clip(taints[len(taints)-len(n.spec.hardTaints):]), From: n.index})
		}
		nodes.Partitions[len(nodes.Partitions)-1].To = n.index + 1
		nodes.SoftTaints = nodes.SoftTaints || slices.ContainsFunc(n.spec.object.Spec.Taints, isSoft)
		for _, a := range n.spec.allocatable {
			if nodes.Allocatable[a.Name] == nil {
				nodes.Allocatable[a.Name], s.free[a.Name] = make([]int64, len(present)), make([]int64, len(present))
			}
			nodes.Allocatable[a.Name][i] = a.Value
		}
	}
	for _, n := range present {
		for name, free := range s.free {
			free[n.index] = n.spec.allocatable.Of(name) - n.requested.of(name)
		}
	}
	nodes.index = sync.OnceValue(func() map[string]int32 {
		index := make(map[string]int32, len(nodes.List))
		for i, node := range nodes.List {
			index[node.Name] = int32(i)
		}
		return index
	})
}
