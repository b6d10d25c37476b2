package placement

import (
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/snapshot"
)

// nodeFollower is the part of an update that follows the nodes.
type nodeFollower struct {
	*podFollower
	// moved has the pods whose node has joined a domain.
	moved []*arrival
}

// followNodes brings the placements to the view's nodes. Replicas on nodes that have not changed
// stay where they are.
func (s *nodeFollower) followNodes(changes iter.Seq[snapshot.Change]) {
	o := s.occupancy
	old := o.Resources
	before := o.Nodes
	after := s.view.Nodes()
	o.Free = s.view.Free()
	if before == after {
		return
	}
	changed := sets.Set[string]{}
	for change := range changes {
		if change.Kind == snapshot.NodeChanged {
			changed.Insert(change.Ref.Name)
		}
	}
	for name := range changed {
		if n := o.nodes[name]; n != nil && nodeNamed(after, name) == nil {
			s.evictWhere(n, func(*pod) bool { return true })
		}
	}
	o.setNodes(after)
	if s.Empty() {
		return
	}

	o.openings.topology = true
	left := sets.Set[string]{}
	joined := sets.Set[string]{}
	for name := range changed {
		keys := changedLabels(nodeNamed(before, name), nodeNamed(after, name))
		changedDomain := slices.ContainsFunc(keys, o.occupants.usesTopologyKey)
		if changedDomain || !onlyRelabelled(before, after, name) {
			s.followNode(name, keys, changedDomain)
		} else {
			s.followLabels(before, name, keys)
		}
		setIn(left, name, changedDomain && hasPods(old, name))
		setIn(joined, name, changedDomain && hasPods(o.Resources, name))
	}
	s.followMovedPods(left, joined)
	s.recheckSpreads(before)
}

func hasPods(resources fit.Resources, name string) bool {
	node, exists := resources.Nodes.Index(name)
	slots := resources.Nodes.Allocatable[corev1.ResourcePods]
	return exists && (slots == nil || resources.Free[corev1.ResourcePods][node] < slots[node])
}

func nodeNamed(nodes *snapshot.Nodes, name string) *snapshot.Node {
	if i, exists := nodes.Index(name); exists {
		return nodes.List[i]
	}
	return nil
}

// changedLabels lists the keys on which two versions of a node differ. Either may be nil.
func changedLabels(before, after *snapshot.Node) (keys []string) {
	var old, current map[string]string
	if before != nil {
		old = before.Object().Labels
	}
	if after != nil {
		current = after.Object().Labels
	}
	for key := range sets.KeySet(old).Union(sets.KeySet(current)) {
		was, had := old[key]
		is, has := current[key]
		if was != is || had != has {
			keys = append(keys, key)
		}
	}
	return keys
}

// onlyRelabelled reports that a node was there before, with the same taints and the same size.
func onlyRelabelled(before, after *snapshot.Nodes, name string) bool {
	was, existed := before.Index(name)
	is, exists := after.Index(name)
	if !existed || !exists || !equality.Semantic.DeepEqual(before.List[was].Object().Spec, after.List[is].Object().Spec) {
		return false
	}
	for resource, column := range after.Allocatable {
		if old := before.Allocatable[resource]; old == nil || old[was] != column[is] {
			return false
		}
	}
	return len(before.Allocatable) == len(after.Allocatable)
}

// followNode is for a node that may have changed in any way.
func (s *nodeFollower) followNode(name string, changedKeys []string, changedDomain bool) {
	o := s.occupancy
	if _, exists := o.Nodes.Index(name); !exists {
		return
	}
	o.openings.on(name).changed = true
	s.crowded.Insert(name)
	if changedDomain {
		s.evictWhere(o.nodes[name], func(*pod) bool { return true })
	}
	s.evictByLabels(name, changedKeys)
}

// followLabels is for a node of which only some labels have changed, and no occupant's domain with them.
func (s *nodeFollower) followLabels(before *snapshot.Nodes, name string, changedKeys []string) {
	o := s.occupancy
	was, _ := before.Index(name)
	opening := o.openings.on(name)
	opening.newlyReachedBy = func(p *pod) bool { return !p.Reaches(before, was) }
	opening.volumes = true
	opening.devices = true
	s.evictByLabels(name, changedKeys)
}

// evictByLabels evicts the replicas that a node's taints and labels may no longer allow.
func (s *nodeFollower) evictByLabels(name string, changedKeys []string) {
	o := s.occupancy
	n := o.nodes[name]
	if n == nil {
		return
	}
	volumesAffected := slices.ContainsFunc(changedKeys, s.config.Admitter.Cluster().Storage.ReadsLabel)
	devicesAffected := len(changedKeys) > 0 && o.pools.HasRemote()
	s.evictWhere(n, func(p *pod) bool {
		return volumesAffected && p.usesVolumes() || devicesAffected && p.usesDevices() || !p.Reaches(o.Nodes, n.index)
	})
}

func (s *nodeFollower) evictWhere(n *node, affected func(*pod) bool) {
	for _, p := range holdsOn(n) {
		if affected(p.pod) {
			s.evict(p, p.placed(), on(n))
		}
	}
}

// followMovedPods is for nodes that have left a domain, or joined one, and their pods with them.
func (s *nodeFollower) followMovedPods(left, joined sets.Set[string]) {
	for name := range left {
		for g := range s.view.PodsOn(name) {
			s.recheckAfterDeparture(g.Shape, func(string) func(replica) bool { return anywhere })
		}
	}
	for name := range joined {
		node, _ := s.occupancy.Nodes.Index(name)
		for g := range s.view.PodsOn(name) {
			s.moved = append(s.moved, &arrival{shape: g.Shape, node: name, index: node})
		}
	}
}

// recheckSpreads is for a domain that has come or gone, which changes what all others may have.
// A single node makes too little difference.
func (s *nodeFollower) recheckSpreads(before *snapshot.Nodes) {
	for key := range s.occupancy.occupants.spreaders.TopologyKeys() {
		if key == corev1.LabelHostname || len(before.Domains(key).Values) == len(s.occupancy.Nodes.Domains(key).Values) {
			continue
		}
		hasKey := func(term fwk.AffinityTerm) bool { return term.TopologyKey == key }
		s.recheckWhere(func(p *placement) bool { return p.placed() > 0 && slices.ContainsFunc(p.pod.Spreads(), hasKey) })
	}
}
