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
func (r Resources) Left(name corev1.ResourceName, node int32) int64 { return r.column(name).of(node) }

// column is Left for one resource. Either part may be nil.
type column struct{ free, held []int64 }

func (r Resources) column(name corev1.ResourceName) column { return column{r.Free[name], r.Held[name]} }

func (c column) of(node int32) (left int64) {
	if c.free != nil {
		left = c.free[node]
	}
	if c.held != nil {
		left -= c.held[node]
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
