package snapshot

import (
	"cmp"
	"iter"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// ChangeKind says what a Change is about.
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
	PoolsChanged                  // what autoscalers publish
)

// Change is one step from a version of the snapshot to the next.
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

// Namespace is the one whose pods a PolicyChanged bears on, or empty for all.
func (c *Change) Namespace() string {
	if namespace, changed := cmp.Or(c.After, c.Before).(*corev1.Namespace); changed {
		return namespace.Name
	}
	return c.Ref.Namespace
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

// journalSize is how many changes are remembered.
const journalSize = 4096

// journal remembers the latest changes, so that holds can follow the cluster without rereading it.
type journal struct {
	version uint64 // changes so far
	// unread spares remembering a live cluster's first lists. It ends when somebody has a version to follow from.
	unread atomic.Bool
	// latest is a ring, which begins with the change after the version skipped, and grows as it is needed.
	latest  []change
	skipped uint64
}

func (j *journal) record(c change) {
	switch {
	case j.unread.Load():
		j.skipped++
	case len(j.latest) < journalSize:
		j.latest = append(j.latest, c)
	default:
		*j.after(j.version) = c
	}
	j.version++
}

func (j *journal) after(version uint64) *change { return &j.latest[(version-j.skipped)%journalSize] }

// Version counts the changes so far.
func (v View) Version() uint64 {
	if j := v.s.journal; j.unread.Load() {
		j.unread.Store(false)
	}
	return v.s.journal.version
}

// ChangesSince yields what happened after a version. It returns false if that is too long ago.
func (v View) ChangesSince(version uint64) (iter.Seq[Change], bool) {
	j := v.s.journal
	if j.version-version > uint64(len(j.latest)) {
		return nil, false
	}
	return func(yield func(Change) bool) {
		for i := version; i < j.version; i++ {
			if !yield(j.after(i).export()) {
				return
			}
		}
	}, true
}
