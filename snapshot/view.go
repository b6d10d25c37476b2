package snapshot

import (
	"iter"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	reservationv1 "github.com/headroom-k8s/headroom/api/reservation/v1alpha1"
	"github.com/headroom-k8s/headroom/snapshot/index"
	"github.com/headroom-k8s/headroom/snapshot/internal/mirror"
)

// View is a consistent look at a snapshot. Events wait while it is open, so close it soon, and
// open no second one meanwhile. Nothing that it returns may be modified.
type View struct{ s *Snapshot }

// View opens a view.
func (s *Snapshot) View() View {
	for {
		s.mu.RLock()
		if s.nodes.arranged() {
			return View{s}
		}
		s.mu.RUnlock()
		s.write(s.nodes.arrange)
	}
}

// Close ends the view.
func (v View) Close() { v.s.mu.RUnlock() }

// Nodes is the same pointer until a node changes.
func (v View) Nodes() *Nodes { return v.s.nodes.nodes }

// Free is what each node's pods leave of its allocatable, negative on an over-full node.
func (v View) Free() Columns { return v.s.nodes.free }

// Namespaces yields the namespaces that have pods.
func (v View) Namespaces() iter.Seq[string] { return maps.Keys(v.s.pods.namespaces) }

// UsedNamespaces returns those that have pods or workloads.
func (v View) UsedNamespaces() sets.Set[string] {
	return sets.KeySet(v.s.workloads.inNamespace).Insert(slices.Collect(v.Namespaces())...)
}

// Groups yields the pods of a namespace.
func (v View) Groups(namespace string) iter.Seq[*Group] {
	var groups map[shapeID]*Group
	if ns := v.s.pods.namespaces[namespace]; ns != nil {
		groups = ns.groups
	}
	return maps.Values(groups)
}

// GroupCount is how many groups a namespace has.
func (v View) GroupCount(namespace string) int {
	if ns := v.s.pods.namespaces[namespace]; ns != nil {
		return len(ns.groups)
	}
	return 0
}

// ByLabel has the pods that are on nodes.
func (v View) ByLabel() index.Labels[Group] { return v.s.pods.byLabel }

// PodsOn yields the group of each pod that takes room on a node, whether or not that exists.
func (v View) PodsOn(node string) iter.Seq[*Group] {
	var groups []*Group
	if n := v.s.nodes.byName[node]; n != nil {
		groups = n.pods
	}
	return slices.Values(groups)
}

// Pod is the shape of one pod, or nil.
func (v View) Pod(namespace, name string) *Shape {
	if ns := v.s.pods.namespaces[namespace]; ns != nil && ns.pods[name] != nil {
		return ns.pods[name].group.Shape
	}
	return nil
}

// NodeOfPod is the node of a pod that takes room on one, or -1 if that no longer exists.
func (v View) NodeOfPod(namespace, name string) int32 {
	return v.s.pods.namespaces[namespace].pods[name].node.index
}

// Owned is the pods whose Owner or Deployment is ref.
func (v View) Owned(ref Ref) index.Items[Group] { return v.s.pods.owned[ref] }

// Waiting is the pods that are gated or pending.
func (v View) Waiting() sets.Set[*Group] { return v.s.pods.waiting }

// VolumeUsers is the pods on nodes that have Volumes.
func (v View) VolumeUsers() sets.Set[*Group] { return v.s.pods.volumeUsers }

// RunsBelow reports whether some pod on a node has less than a priority.
func (v View) RunsBelow(priority int32) bool {
	for other := range v.s.pods.priorities {
		if other < priority {
			return true
		}
	}
	return false
}

// RunningBelow yields those pods.
func (v View) RunningBelow(priority int32) iter.Seq[*Group] {
	return func(yield func(*Group) bool) {
		for other, groups := range v.s.pods.priorities {
			if other >= priority {
				continue
			}
			for g := range groups {
				if !yield(g) {
					return
				}
			}
		}
	}
}

// PodVersion is the resource version that the pod watch has reached.
func (v View) PodVersion() string { return v.s.pods.version }

// Workload is nil if the cluster has no such workload, or if its kind is not followed.
func (v View) Workload(ref Ref) *Workload { return v.s.workloads.byRef[ref] }

// Children is the workloads that ref controls.
func (v View) Children(ref Ref) index.Items[Workload] { return v.s.workloads.children[ref] }

// Refs yields every workload and every owner of pods. It may repeat some.
func (v View) Refs() iter.Seq[Ref] {
	return func(yield func(Ref) bool) {
		for _, refs := range []iter.Seq[Ref]{maps.Keys(v.s.workloads.byRef), maps.Keys(v.s.pods.owned)} {
			for ref := range refs {
				if !yield(ref) {
					return
				}
			}
		}
	}
}

// Reservations is the stored reservations by name, whether granted or not.
func (v View) Reservations() map[string]*reservationv1.Reservation { return v.s.reservations.byName }

// Reached reports whether a resource version is at or past another of the same resource.
func Reached(at, version string) bool { return mirror.Reached(at, version) }

// PodCount is the number of pods that take room, or wait for it.
func (v View) PodCount() (n int) {
	for _, ns := range v.s.pods.namespaces {
		n += len(ns.pods)
	}
	return n
}

// HasAll reports that an object of a resource does not exist if the snapshot lacks it. That is not so
// if the resource is forbidden, or if a dump has none of its kind.
func (v View) HasAll(resource string) bool {
	if !v.s.Live() {
		return v.s.given.Has(resource)
	}
	m := v.s.mirrors.Of(resource)
	return m != nil && m.Complete()
}

// KindsGiven grows whenever HasAll has become true of one more resource of a dump.
func (v View) KindsGiven() int { return len(v.s.given) }
