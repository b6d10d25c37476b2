package snapshot

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Node is what scheduling reads of one. A heartbeat changes none of it, and it is never modified. Selectors can
// match it as it is, and Kubernetes' plugins get its Object.
type Node struct {
	Name     string
	hostname string
	*NodeKind
}

func nodeOf(full *corev1.Node) *Node {
	n := &Node{Name: full.Name, hostname: full.Labels[corev1.LabelHostname], NodeKind: kindOfNode(full)}
	if n.hostname == n.Name {
		n.hostname = n.Name // one copy of the text
	}
	return n
}

func (n *Node) equal(other *Node) bool {
	if n == nil || other == nil {
		return n == other
	}
	return n.hostname == other.hostname && n.key == other.key
}

// Lookup returns a label's value, and whether the node has it.
func (n *Node) Lookup(key string) (string, bool) {
	if slices.Contains(n.ownKeys, key) {
		return n.own(key), true
	}
	value, has := n.labels[key]
	return value, has
}

// own returns the value of one of the ownKeys.
func (n *Node) own(key string) string {
	if key == corev1.LabelHostname {
		return n.hostname
	}
	return n.Name
}

// Has reports whether the node has a label.
func (n *Node) Has(key string) bool {
	_, has := n.Lookup(key)
	return has
}

// Get returns a label's value, which is empty if the node lacks it.
func (n *Node) Get(key string) string {
	value, _ := n.Lookup(key)
	return value
}

// Object returns a new object with the node's name, labels and taints.
func (n *Node) Object() *corev1.Node {
	object := &corev1.Node{Spec: corev1.NodeSpec{Unschedulable: n.Unschedulable, Taints: n.Taints}}
	object.Labels = make(map[string]string, len(n.labels)+len(n.ownKeys))
	maps.Copy(object.Labels, n.labels)
	return n.name(object)
}

// name turns the object of any node of the same kind into this one's.
func (n *Node) name(object *corev1.Node) *corev1.Node {
	object.Name = n.Name
	for _, key := range n.ownKeys {
		object.Labels[key] = n.own(key)
	}
	return object
}

// NodeObjects makes Node.Object cheap for one who goes through many nodes, by reusing an object for each kind.
// The zero value is ready, and serves one goroutine.
type NodeObjects struct {
	byKind map[*NodeKind]*corev1.Node
}

// Of returns an object that is good until the next call.
func (o *NodeObjects) Of(n *Node) *corev1.Node {
	if object := o.byKind[n.NodeKind]; object != nil {
		return n.name(object)
	}
	if o.byKind == nil {
		o.byKind = map[*NodeKind]*corev1.Node{}
	}
	o.byKind[n.NodeKind] = n.Object()
	return o.byKind[n.NodeKind]
}
