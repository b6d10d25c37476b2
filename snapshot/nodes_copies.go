package snapshot

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	corev1 "k8s.io/api/core/v1"
)

// newNames begins the names of new nodes, which so come after any that a real one may have.
const newNames = "~new-"

// IsNew reports whether With has added a node.
func (n *Nodes) IsNew(node int32) bool { return strings.HasPrefix(n.List[node].Name, newNames) }

// NewNodes is some nodes that are alike but for their names.
type NewNodes struct {
	// Like has their labels and taints.
	Like        *corev1.Node
	Allocatable Amounts
	Count       int32
}

// With returns the nodes followed by more, as pools would grow. Every node keeps its index, so partitions of the new
// ones may have the same taints as earlier ones.
func (n *Nodes) With(more ...NewNodes) *Nodes {
	grown := &Nodes{
		List:        slices.Clone(n.List),
		Partitions:  slices.Clone(n.Partitions),
		Allocatable: n.Allocatable.Clone(),
		SoftTaints:  n.SoftTaints,
	}
	if grown.Allocatable == nil {
		grown.Allocatable = Columns{}
	}
	var added []int32
	for _, nodes := range slices.DeleteFunc(slices.Clone(more), func(nodes NewNodes) bool { return nodes.Count == 0 }) {
		from := int32(len(grown.List))
		grown.Partitions = append(
			grown.Partitions,
			Partition{Taints: hardTaintsOf(nodes.Like.Spec.Taints, false), From: from, To: from + nodes.Count},
		)
		grown.SoftTaints = grown.SoftTaints || slices.ContainsFunc(nodes.Like.Spec.Taints, isSoft)
		grown.Allocatable.Extend(int(from), nodes.Allocatable, nodes.Count)
		like := *nodes.Like
		like.Labels = labels.Merge(like.Labels, labels.Set{corev1.LabelHostname: like.Name})
		kind := kindOfNode(&like)
		for index := from; index < from+nodes.Count; index++ {
			name := fmt.Sprintf("%s%06d", newNames, index)
			grown.List = append(grown.List, &Node{Name: name, hostname: name, NodeKind: kind})
			added = append(added, index)
		}
	}
	grown.byName = slices.Concat(n.byName, added)
	return grown
}

// Extend adds some like nodes to columns of a length.
func (c Columns) Extend(length int, each Amounts, nodes int32) {
	for _, a := range each {
		if c[a.Name] == nil {
			c[a.Name] = make([]int64, length)
		}
	}
	for name, column := range c {
		c[name] = append(column, slices.Repeat([]int64{each.Of(name)}, int(nodes))...)
	}
}

// PartitionOf returns the index of the one that has a node.
func (n *Nodes) PartitionOf(node int32) int {
	i, _ := slices.BinarySearchFunc(n.Partitions, node, func(p Partition, node int32) int { return int(p.To - 1 - node) })
	return i
}
