package snapshot

import (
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
	name  string
	spec  *Node    // nil while the cluster has no such node
	index int32    // into the arrangement, or -1 if spec is nil or has changed since
	pods  []*Group // an entry for each pod
}

// free goes through all the node's pods.
func (n *node) free(name corev1.ResourceName) int64 {
	var requested int64
	for _, g := range n.pods {
		requested = plus(requested, g.Cost.Of(name)+g.Unrequested.Of(name))
	}
	return n.spec.allocatable.Of(name) - requested
}

// freeAfter is the same as free, given what was free before one pod came or went.
func (n *node) freeAfter(before int64, a Amount, sign int64) int64 {
	allocatable := n.spec.allocatable.Of(a.Name)
	switch requested := allocatable - before; {
	case sign > 0:
		return allocatable - plus(requested, a.Value)
	case requested < maxAmount:
		return before + a.Value
	}
	return n.free(a.Name) // a saturated sum cannot be undone
}

// nodeStore has the nodes, and what their pods take of them.
type nodeStore struct {
	journal *journal
	byName  map[string]*node
	// changed has the nodes that are missing from the arrangement, or out of date in it, until the next View.
	changed sets.Set[*node]
	arrangement
}

func newNodeStore(j *journal) *nodeStore {
	none := arrangement{nodes: &Nodes{Allocatable: Columns{}}, free: Columns{UnrequestedCPU: {}, UnrequestedMemory: {}}}
	return &nodeStore{journal: j, byName: map[string]*node{}, changed: sets.Set[*node]{}, arrangement: none}
}

func (*nodeStore) Trim(object runtime.Object) *Node {
	if lean, watched := object.(*leanNode); watched {
		return nodeOf(&lean.Node)
	}
	return nodeOf(object.(*corev1.Node))
}

func (s *nodeStore) Put(item *mirror.Item[*Node]) { s.set(item.Name, item.Value) }

func (s *nodeStore) Delete(item *mirror.Item[*Node]) { s.set(item.Name, nil) }

func (s *nodeStore) Replace(items []*mirror.Item[*Node], _ string) {
	gone := sets.KeySet(s.byName)
	for _, item := range items {
		gone.Delete(item.Name)
		s.set(item.Name, item.Value)
	}
	for name := range gone {
		s.set(name, nil)
	}
}

func (s *nodeStore) set(name string, spec *Node) {
	n := s.named(name)
	if !n.spec.equal(spec) {
		n.spec = spec
		n.index = -1
		s.changed.Insert(n)
		s.journal.record(change{kind: NodeChanged, ref: Ref{Name: name}})
	}
	s.forgetIfUnused(n)
}

func (s *nodeStore) named(name string) *node {
	n := s.byName[name]
	if n == nil {
		n = &node{name: name, index: -1}
		s.byName[name] = n
	}
	return n
}

func (s *nodeStore) forgetIfUnused(n *node) {
	if n.spec == nil && len(n.pods) == 0 {
		delete(s.byName, n.name)
	}
}

// charge puts a pod's cost on a node if sign is 1, and takes it off if sign is -1.
func (s *nodeStore) charge(n *node, g *Group, sign int64) {
	if sign > 0 {
		n.pods = append(n.pods, g)
	} else {
		i := slices.Index(n.pods, g)
		n.pods = slices.Delete(n.pods, i, i+1)
	}
	for _, amounts := range [...]Amounts{g.Cost, g.Unrequested} {
		for _, a := range amounts {
			if free := s.free[a.Name]; free != nil && n.index >= 0 {
				free[n.index] = n.freeAfter(free[n.index], a, sign)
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
