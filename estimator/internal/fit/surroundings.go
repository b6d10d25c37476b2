package fit

import (
	"slices"

	"github.com/headroom-k8s/headroom/estimator/internal/devices"
	"github.com/headroom-k8s/headroom/estimator/internal/storage"
	"github.com/headroom-k8s/headroom/snapshot"
)

// Surroundings is what one replica's rules read of other pods and holds, beyond the resources that
// they take. For most replicas it is empty.
type Surroundings struct {
	Neighbours []Neighbours
	// Attached has an entry for each of the replica's Attachments.
	Attached []storage.Attached
	// Devices is set if the replica has device claims. Counting leaves it as it is.
	Devices *devices.Pools
	// Rivals take from the same stocks of volumes as the replica.
	Rivals []Rival
}

// Clone returns surroundings that Add can change. They share the Devices.
func (s Surroundings) Clone() Surroundings {
	s.Neighbours = slices.Clip(s.Neighbours)
	s.Rivals = slices.Clip(s.Rivals)
	s.Attached = slices.Clone(s.Attached)
	for i := range s.Attached {
		s.Attached[i] = s.Attached[i].Clone()
	}
	return s
}

// Neighbours is some pods of one shape, or the replicas of one hold, and where they are.
type Neighbours struct {
	Shape *snapshot.Shape
	// Nodes has an entry for each pod.
	Nodes []int32
	// Alike has the shapes of the bound pods among them, for all of which Shape stands.
	Alike []*snapshot.Shape
}

// DependsOn reports whether counting the replica, or placing it, must know where pods of a shape are.
func (r *Replica) DependsOn(shape *snapshot.Shape, placing bool) bool {
	if r.Concerns(shape) {
		return true
	}
	return placing && slices.ContainsFunc(r.preferredSpreads, func(c constraint) bool { return c.counts(r, shape) })
}

// Add puts some replicas of another pod into the surroundings of one that is being counted or placed.
func (s *Surroundings) Add(r *Replica, placing bool, other *Replica, replicas Neighbours) {
	if len(replicas.Nodes) > 0 && r.DependsOn(replicas.Shape, placing) {
		s.Neighbours = append(s.Neighbours, replicas)
	}
	if r.sharesStockWith(other.Claims) {
		s.Rivals = append(s.Rivals, Rival{other.Needs, replicas.Nodes})
	}
	for i := range s.Attached {
		for _, node := range replicas.Nodes {
			s.Attached[i].Add(other.Attachments, node)
		}
	}
}

// Remove takes some bound pods out of the surroundings. It is given the node of each, by its shape.
func (s *Surroundings) Remove(gone map[*snapshot.Shape][]int32) {
	if len(gone) == 0 {
		return
	}
	s.Neighbours = slices.Clone(s.Neighbours)
	for i, n := range s.Neighbours {
		leaving := map[int32]int{}
		for _, shape := range n.Alike {
			for _, node := range gone[shape] {
				leaving[node]++
			}
		}
		s.Neighbours[i].Nodes = without(n.Nodes, func(node int32) bool {
			leaving[node]--
			return leaving[node] >= 0
		})
	}
}

// RemoveNodes takes out whatever is on some nodes.
func (s *Surroundings) RemoveNodes(lost func(node int32) bool) {
	s.Neighbours = slices.Clone(s.Neighbours)
	for i, n := range s.Neighbours {
		s.Neighbours[i].Nodes = without(n.Nodes, lost)
	}
	s.Rivals = slices.Clone(s.Rivals)
	for i, r := range s.Rivals {
		s.Rivals[i].Nodes = without(r.Nodes, lost)
	}
}

func without(nodes []int32, gone func(node int32) bool) []int32 {
	return slices.DeleteFunc(slices.Clone(nodes), gone)
}
