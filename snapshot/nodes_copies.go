package snapshot

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// WithCopies returns the nodes followed by a copy of each of some of them, as a pool would grow. Every node keeps
// its index, so partitions of the copies have the same taints as earlier ones.
func (n *Nodes) WithCopies(originals []int32) *Nodes {
	grown := &Nodes{
		List: slices.Clone(n.List), Partitions: slices.Clone(n.Partitions), Allocatable: Columns{}, SoftTaints: n.SoftTaints,
		byName: slices.Clone(n.byName),
	}
	for name, column := range n.Allocatable {
		grown.Allocatable[name] = slices.Clone(column)
	}
	for i, original := range originals {
		index := int32(len(grown.List))
		if i == 0 || original != originals[i-1] {
			grown.Partitions = append(grown.Partitions, Partition{Taints: n.Partitions[n.PartitionOf(original)].Taints, From: index})
		}
		grown.Partitions[len(grown.Partitions)-1].To = index + 1
		grown.List = append(grown.List, renamed(n.List[original], n.List[original].Name+"+"+strconv.Itoa(i)))
		grown.byName = append(grown.byName, index)
		for name, column := range grown.Allocatable {
			grown.Allocatable[name] = append(column, column[original])
		}
	}
	slices.SortFunc(grown.byName, func(a, b int32) int { return strings.Compare(grown.List[a].Name, grown.List[b].Name) })
	return grown
}

// PartitionOf returns the index of the one that has a node.
func (n *Nodes) PartitionOf(node int32) int {
	i, _ := slices.BinarySearchFunc(n.Partitions, node, func(p Partition, node int32) int { return int(p.To - 1 - node) })
	return i
}

// PoolLabels is a node's labels without those that name it.
func (n *Nodes) PoolLabels(node int32) map[string]string {
	labels := maps.Clone(n.List[node].Labels)
	maps.DeleteFunc(labels, func(key, _ string) bool { return namesNode(n.List[node], key) })
	return labels
}

func namesNode(node *corev1.Node, key string) bool {
	return key == corev1.LabelHostname || node.Labels[key] == node.Name
}

func renamed(node *corev1.Node, name string) *corev1.Node {
	other := *node
	other.Name = name
	other.Labels = maps.Clone(node.Labels)
	for key := range node.Labels {
		if namesNode(node, key) {
			other.Labels[key] = name
		}
	}
	return &other
}
