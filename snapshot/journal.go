package snapshot

import "iter"

// ChangeKind says what a Change is about.
type ChangeKind uint8

// A pod that moves to another stage or shape is removed and then added.
const (
	PodAdded           ChangeKind = iota
	PodRemoved                    // Ref is the pod, for both
	NodeChanged                   // Nodes is a new one
	WorkloadChanged               // Ref is the workload or its owner
	ReservationChanged            // Ref.Name is the reservation
	QuotaUsed                     // only the usage changed, in Ref.Namespace
	PolicyChanged                 // what admission reads, in Ref.Namespace or, if that is empty, anywhere
	ClaimsChanged                 // what volume and device claims depend on
)

// Change is one step from a version of the snapshot to the next.
type Change struct {
	Kind ChangeKind
	Ref  Ref
	// Shape and Node are set for a pod. Node is -1 if it took no room on a node that still exists.
	Shape *Shape
	Node  int32
}

type change struct {
	kind  ChangeKind
	ref   Ref
	shape *Shape
	node  *node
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
			c := &j.latest[i%size]
			index := int32(-1)
			if c.node != nil {
				index = c.node.index
			}
			if !yield(Change{Kind: c.kind, Ref: c.ref, Shape: c.shape, Node: index}) {
				return
			}
		}
	}, true
}
