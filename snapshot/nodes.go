package snapshot

import (
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Nodes is the cluster's nodes at one time, with what changes only when a node does. It is never
// modified, so it stays valid after its View is closed. Everywhere else, a node is its index in List.
type Nodes struct {
	// List is ordered by partition, zone and name, so that a selector mostly picks long runs.
	List []*Node
	// Partitions cover List from end to end, the untainted one first.
	Partitions []Partition
	// Allocatable has a column for every resource that some node offers.
	Allocatable Columns
	// SoftTaints says that some node has a PreferNoSchedule taint.
	SoftTaints bool

	domains sync.Map // label key to *Domains; only keys that some node has
	// keys has those label keys, once it has been needed, and unlabelled the Domains of any other.
	findKeys   sync.Once
	keys       sets.Set[string]
	unlabelled *Domains
	byName     []int32 // the nodes, in the order of their names
}

// Partition is the nodes List[From:To], which share one set of hard taints. A cordon counts as one.
type Partition struct {
	Taints   []corev1.Taint
	From, To int32
}

// Domains groups the nodes by the value of one label.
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
	i, found := slices.BinarySearchFunc(
		n.byName,
		name,
		func(node int32, name string) int { return strings.Compare(n.List[node].Name, name) },
	)
	if !found {
		return 0, false
	}
	return n.byName[i], true
}

// Domains groups the nodes by a label.
func (n *Nodes) Domains(key string) *Domains {
	if known, ok := n.domains.Load(key); ok {
		return known.(*Domains)
	}
	if n.lacks(key) {
		return n.unlabelled
	}
	d := &Domains{Of: make([]int32, len(n.List))}
	ids := map[string]int32{}
	for i, node := range n.List {
		value, ok := node.Lookup(key)
		if !ok {
			d.Of[i] = -1
			continue
		}
		id, seen := ids[value]
		if !seen {
			id = int32(len(d.Values))
			ids[value] = id
			d.Values = append(d.Values, value)
		}
		d.Of[i] = id
	}
	n.keepDomains(key, d)
	return d
}

// lacks reports that no node has a label. Anybody can name any number of those.
func (n *Nodes) lacks(key string) bool {
	if len(n.List) > 0 && n.List[0].Has(key) {
		return false
	}
	n.findKeys.Do(func() {
		n.keys = sets.Set[string]{}
		for _, node := range n.List {
			n.keys.Insert(node.ownKeys...)
			for key := range node.labels {
				n.keys.Insert(key)
			}
		}
		n.unlabelled = &Domains{Of: slices.Repeat([]int32{-1}, len(n.List)), Single: true}
	})
	return !n.keys.Has(key)
}

func (n *Nodes) keepDomains(key string, d *Domains) {
	labelled := 0
	for _, domain := range d.Of {
		if domain >= 0 {
			labelled++
		}
	}
	d.Single = labelled == len(d.Values)
	if labelled > 0 {
		n.domains.Store(key, d)
	}
}

// fewChanges is the most changed nodes for which domains are inherited, since each takes a search.
const fewChanges = 16

// inheritDomains spares looking at the labels of the nodes that have not changed. Was has the old
// index of each of those, and -1 for the others.
func (n *Nodes) inheritDomains(old *Nodes, was []int32) {
	var changed []int
	for i, index := range was {
		if index < 0 {
			changed = append(changed, i)
		}
	}
	if len(changed) > fewChanges {
		return
	}
	for key, known := range old.domains.Range {
		d := known.(*Domains).reordered(was)
		for _, i := range changed {
			if value, ok := n.List[i].Lookup(key.(string)); ok {
				d.set(i, value)
			}
		}
		n.keepDomains(key.(string), d.compacted())
	}
}

// reordered leaves the nodes that have changed without a domain.
func (d *Domains) reordered(was []int32) *Domains {
	of := make([]int32, len(was))
	for i, index := range was {
		of[i] = -1
		if index >= 0 {
			of[i] = d.Of[index]
		}
	}
	return &Domains{Values: slices.Clip(d.Values), Of: of}
}

func (d *Domains) set(node int, value string) {
	domain := slices.Index(d.Values, value)
	if domain < 0 {
		domain = len(d.Values)
		d.Values = append(d.Values, value)
	}
	d.Of[node] = int32(domain)
}

// compacted drops the values that no node has, and numbers the rest as they first appear.
func (d *Domains) compacted() *Domains {
	values := make([]string, 0, len(d.Values))
	renumbered := slices.Repeat([]int32{-1}, len(d.Values))
	for i, domain := range d.Of {
		if domain < 0 {
			continue
		}
		if renumbered[domain] < 0 {
			renumbered[domain] = int32(len(values))
			values = append(values, d.Values[domain])
		}
		d.Of[i] = renumbered[domain]
	}
	d.Values = values
	return d
}
