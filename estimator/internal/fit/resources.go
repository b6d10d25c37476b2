package fit

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/headroom-k8s/headroom/snapshot"
)

// Resources is the nodes and what is left on them.
type Resources struct {
	Nodes *snapshot.Nodes
	// Free is what bound pods leave, and Held what holds take of that. Held may lack any column.
	Free, Held snapshot.Columns
	// Excluded, if not nil, marks nodes to treat as cordoned.
	Excluded []bool
}

// Left is what a node has of a resource for a new replica. It is negative on an over-full node.
func (r Resources) Left(name corev1.ResourceName, node int32) (left int64) {
	if free := r.Free[name]; free != nil {
		left = free[node]
	}
	if held := r.Held[name]; held != nil {
		left -= held[node]
	}
	return left
}

// Hold adds a replica to Held on a node if sign is 1, and takes it off if sign is -1.
func (r Resources) Hold(shape *snapshot.Shape, node int32, sign int64) {
	for _, amounts := range [...]snapshot.Amounts{shape.Cost, shape.Unrequested} {
		for _, a := range amounts {
			if r.Held[a.Name] == nil {
				r.Held[a.Name] = make([]int64, len(r.Nodes.List))
			}
			r.Held[a.Name][node] += sign * a.Value
		}
	}
}
