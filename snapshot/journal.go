package snapshot

import (
	"iter"

	"k8s.io/apimachinery/pkg/runtime"
)

// ChangeKind says what a Change is about.
//
// Deprecated: It is exported only for Headroom's own packages.
type ChangeKind uint8

// A pod that moves to another stage or shape, or is found to be unschedulable, is removed and then added.
const (
	PodAdded           ChangeKind = iota
	PodRemoved                    // Ref is the pod, for both
	NodeChanged                   // Ref.Name is the node, and Nodes is a new one
	WorkloadChanged               // Ref is the workload or its owner
	ReservationChanged            // Ref.Name is the reservation
	QuotaUsed                     // only the usage changed, in Ref.Namespace
	PolicyChanged                 // what admission reads, in Ref.Namespace or, if that is empty, anywhere
	ClaimsChanged                 // what volume and device claims depend on
)

// Change is one step from a version of the snapshot to the next.
//
// Deprecated: It is exported only for Headroom's own packages.
type Change struct {
	Kind ChangeKind
	Ref  Ref
	// Shape and Node are set for a pod. Node is -1 if it took no room on a node that still exists.
	Shape *Shape
	Node  int32
	// Group is the pod's group, as it is now. NodeName is set for a pod that takes room on a node,
	// whether or not that exists. Unschedulable says that kube-scheduler had found the pod no node.
	Group         *Group
	NodeName      string
	Unschedulable bool
	// Before and After are set for QuotaUsed, PolicyChanged and ClaimsChanged. Before is nil for a
	// new object, and After for a deleted one.
	Before, After runtime.Object
}

// change is a Change as the journal keeps it. A node's index is looked up only when it is read.
type change struct {
	kind          ChangeKind
	unschedulable bool
	ref           Ref
	group         *Group
	node          *node
	before, after runtime.Object
}

func (c *change) export() Change {
	exported := Change{Kind: c.kind, Ref: c.ref, Node: -1, Unschedulable: c.unschedulable, Before: c.before, After: c.after}
	if c.group != nil {
		exported.Group = c.group
		exported.Shape = c.group.Shape
	}
	if c.node != nil {
		exported.Node = c.node.index
		exported.NodeName = c.node.name
	}
	return exported
}

// journal remembers the latest changes, so that holds can follow the cluster without rereading it.
type journal struct {
	version uint64 // changes so far
	latest  [4096]change
}

func (j *journal) record(c change) {
	j.latest[j.version%uint64(len(j.latest))] = c
	j.version++
}

// Version counts the changes so far.
func (v View) Version() uint64 { return v.s.journal.version }

// ChangesSince yields what happened after a version. It returns false if that is too long ago.
func (v View) ChangesSince(version uint64) (iter.Seq[Change], bool) {
	j := &v.s.journal
	size := uint64(len(j.latest))
	if j.version-version > size {
		return nil, false
	}
	return func(yield func(Change) bool) {
		for i := version; i < j.version; i++ {
			if !yield(j.latest[i%size].export()) {
				return
			}
		}
	}, true
}
