package snapshot

import (
	"maps"
	"slices"
	"unique"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/headroom-k8s/headroom/snapshot/internal/mirror"
)

// node exists while the cluster has the node or any pod names it, so that pods and nodes may come
// and go in any order.
type node struct {
	name      string
	spec      *nodeSpec // nil while the cluster has no such node
	index     int32     // into the arrangement, or -1 if spec is nil or has changed since
	pods      int
	requested totals
}

func (n *node) free(name corev1.ResourceName) int64 {
	return n.spec.allocatable.Of(name) - n.requested.of(name)
}

// nodeSpec is what scheduling reads of a Node. A heartbeat changes none of it.
type nodeSpec struct {
	object corev1.Node
	*nodeKind
}

func (a *nodeSpec) equal(b *nodeSpec) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.taintSet == b.taintSet && slices.Equal(a.allocatable, b.allocatable) &&
		slices.Equal(a.object.Spec.Taints, b.object.Spec.Taints) && maps.Equal(a.object.Labels, b.object.Labels)
}

// nodeStore feeds nodes into a snapshot.
type nodeStore struct{ *Snapshot }

func (nodeStore) Trim(object runtime.Object) *nodeSpec {
	full, whole := object.(*corev1.Node)
	if !whole {
		full = &object.(*leanNode).Node
	}
	spec := &nodeSpec{nodeKind: kindOfNode(full)}
	spec.object.Name = full.Name
	spec.object.Labels = internLabels(full.Labels)
	spec.object.Spec = corev1.NodeSpec{Unschedulable: full.Spec.Unschedulable, Taints: spec.taints}
	return spec
}

func (s nodeStore) Put(item *mirror.Item[*nodeSpec]) { s.setNode(item.Name, item.Value) }

func (s nodeStore) Delete(item *mirror.Item[*nodeSpec]) { s.setNode(item.Name, nil) }

func (s nodeStore) Replace(items []*mirror.Item[*nodeSpec], _ string) {
	gone := sets.KeySet(s.nodesByName)
	for _, item := range items {
		gone.Delete(item.Name)
		s.setNode(item.Name, item.Value)
	}
	for name := range gone {
		s.setNode(name, nil)
	}
}

func (s *Snapshot) setNode(name string, spec *nodeSpec) {
	n := s.nodeNamed(name)
	if !n.spec.equal(spec) {
		n.spec = spec
		n.index = -1
		s.changedNodes.Insert(n)
		s.journal.record(change{kind: NodeChanged, ref: Ref{Name: name}})
	}
	s.forgetIfUnused(n)
}

func (s *Snapshot) nodeNamed(name string) *node {
	n := s.nodesByName[name]
	if n == nil {
		n = &node{name: name, index: -1}
		s.nodesByName[name] = n
	}
	return n
}

func (s *Snapshot) forgetIfUnused(n *node) {
	if n.spec == nil && n.pods == 0 {
		delete(s.nodesByName, n.name)
	}
}

// charge puts a pod's cost on a node if sign is 1, and takes it off if sign is -1.
func (s *Snapshot) charge(n *node, shape *Shape, sign int64) {
	n.pods += int(sign)
	for _, amounts := range [...]Amounts{shape.Cost, shape.Unrequested} {
		n.requested.add(amounts, sign)
		for _, a := range amounts {
			if free := s.free[a.Name]; free != nil && n.index >= 0 {
				free[n.index] = n.free(a.Name)
			}
		}
	}
	s.forgetIfUnused(n)
}

// intern shares the memory of strings that many objects repeat.
func intern[S ~string](s S) S { return S(unique.Make(string(s)).Value()) }

func internLabels(labels map[string]string) map[string]string {
	if len(labels) == 0 {
		return nil
	}
	shared := make(map[string]string, len(labels))
	for key, value := range labels {
		shared[intern(key)] = intern(value)
	}
	return shared
}
