package snapshot

import (
	"iter"
	"maps"

	"k8s.io/apimachinery/pkg/util/sets"

	reservationv1 "github.com/headroom-k8s/headroom/api/reservation/v1alpha1"
	"github.com/headroom-k8s/headroom/snapshot/internal/mirror"
)

// View is a consistent look at a snapshot. Events wait while it is open, so close it soon, and
// open no second one meanwhile. Nothing that it returns may be modified.
type View struct{ s *Snapshot }

// View opens a view.
func (s *Snapshot) View() View {
	for {
		s.mu.RLock()
		if s.arranged() {
			return View{s}
		}
		s.mu.RUnlock()
		s.write(s.arrange)
	}
}

// Close ends the view.
func (v View) Close() { v.s.mu.RUnlock() }

// Nodes is the same pointer until a node changes.
func (v View) Nodes() *Nodes { return v.s.nodes }

// Free is what each node's pods leave of its allocatable, negative on an over-full node.
func (v View) Free() Columns { return v.s.free }

// Namespaces yields the namespaces that have pods.
func (v View) Namespaces() iter.Seq[string] { return maps.Keys(v.s.namespaces) }

// Groups yields the pods of a namespace.
func (v View) Groups(namespace string) iter.Seq[*Group] {
	var groups map[shapeID]*Group
	if ns := v.s.namespaces[namespace]; ns != nil {
		groups = ns.groups
	}
	return maps.Values(groups)
}

// Pod is the shape of one pod, or nil.
func (v View) Pod(namespace, name string) *Shape {
	if ns := v.s.namespaces[namespace]; ns != nil && ns.pods[name] != nil {
		return ns.pods[name].group.Shape
	}
	return nil
}

// Owned is the pods whose Owner or Deployment is ref.
func (v View) Owned(ref Ref) sets.Set[*Group] { return v.s.owned[ref] }

// Repellers is the pods on nodes whose anti-affinity may be aimed at a namespace, in two sets that
// do not overlap.
func (v View) Repellers(namespace string) [2]sets.Set[*Group] {
	if namespace == anyNamespace {
		return [2]sets.Set[*Group]{v.s.repellers[anyNamespace]}
	}
	return [2]sets.Set[*Group]{v.s.repellers[anyNamespace], v.s.repellers[namespace]}
}

// PortUsers is the pods on nodes that use a host port, on any address and protocol.
func (v View) PortUsers(port int32) sets.Set[*Group] { return v.s.portUsers[port] }

// VolumeUsers is the pods on nodes that have Volumes.
func (v View) VolumeUsers() sets.Set[*Group] { return v.s.volumeUsers[struct{}{}] }

// RunsBelow reports whether some pod on a node has less than a priority.
func (v View) RunsBelow(priority int32) bool {
	for other := range v.s.priorities {
		if other < priority {
			return true
		}
	}
	return false
}

// PodVersion is the resource version that the pod watch has reached.
func (v View) PodVersion() string { return v.s.podVersion }

// Workload is nil if the cluster has no such workload, or if its kind is not followed.
func (v View) Workload(ref Ref) *Workload { return v.s.workloads[ref] }

// Children is the workloads that ref controls.
func (v View) Children(ref Ref) sets.Set[*Workload] { return v.s.children[ref] }

// Refs yields every workload and every owner of pods. It may repeat some.
func (v View) Refs() iter.Seq[Ref] {
	return func(yield func(Ref) bool) {
		for _, refs := range []iter.Seq[Ref]{maps.Keys(v.s.workloads), maps.Keys(v.s.owned)} {
			for ref := range refs {
				if !yield(ref) {
					return
				}
			}
		}
	}
}

// Reservations is the stored reservations by name, whether granted or not.
func (v View) Reservations() map[string]*reservationv1.Reservation { return v.s.reservations }

// Reached reports whether a resource version is at or past another of the same resource.
func Reached(at, version string) bool { return mirror.Reached(at, version) }

// PodCount is the number of pods that take room, or wait for it.
func (v View) PodCount() (n int) {
	for _, ns := range v.s.namespaces {
		n += len(ns.pods)
	}
	return n
}
