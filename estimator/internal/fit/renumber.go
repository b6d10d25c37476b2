package fit

import "github.com/headroom-k8s/headroom/estimator/internal/storage"

// Renumbering has, for each node of one list, its index in another, or -1.
type Renumbering []int32

// Of leaves out the nodes that have no new index.
func (r Renumbering) Of(nodes []int32) []int32 {
	renumbered := make([]int32, 0, len(nodes))
	for _, node := range nodes {
		if r[node] >= 0 {
			renumbered = append(renumbered, r[node])
		}
	}
	return renumbered
}

// Renumbered is the surroundings on another list, of so many nodes.
func (s Surroundings) Renumbered(r Renumbering, nodes int) Surroundings {
	other := Surroundings{Devices: s.Devices, Guess: s.Guess, Attached: make([]storage.Attached, len(s.Attached))}
	for _, n := range s.Neighbours {
		if left := r.Of(n.Nodes); len(left) > 0 {
			other.Neighbours = append(other.Neighbours, Neighbours{n.Shape, left})
		}
	}
	for _, rival := range s.Rivals {
		other.Rivals = append(other.Rivals, Rival{rival.Needs, r.Of(rival.Nodes)})
	}
	for i := range s.Attached {
		other.Attached[i] = s.Attached[i].Renumbered(r, nodes)
	}
	return other
}
