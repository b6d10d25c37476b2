package placement

import (
	"iter"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/estimator/internal/holds"
	"github.com/headroom-k8s/headroom/estimator/internal/storage"
	"github.com/headroom-k8s/headroom/snapshot"
)

// relations numbers the occupants that bear on a replica. Two have the same number if they do so
// through the same terms, and then the replica's rules cannot tell them apart.
type relations struct {
	numbers map[occupant]int
	last    int
}

// add takes the occupants that one more term picks out.
func (r *relations) add(occupants iter.Seq[occupant]) {
	if r.numbers == nil {
		r.numbers = map[occupant]int{}
	}
	renumbered := map[int]int{}
	for o := range occupants {
		old := r.numbers[o]
		if renumbered[old] == 0 {
			r.last++
			renumbered[old] = r.last
		}
		r.numbers[o] = renumbered[old]
	}
}

// addEach takes occupants that may differ in any way.
func (r *relations) addEach(occupants sets.Set[occupant]) {
	for o := range occupants {
		r.add(slices.Values([]occupant{o}))
	}
}

// neighbours copies the occupants that a replica needs to know of, except for some holds. For most
// replicas there are none.
func (x *occupants) neighbours(view snapshot.View, r *fit.Replica, placing bool, except sets.Set[*placement]) []fit.Neighbours {
	var related relations
	for term := range x.repellers.Selecting(r.Pod.Namespace, r.Pod.Labels) {
		related.add(maps.Keys(term.Owners))
	}
	if r.Independent() && !placing && related.numbers == nil {
		return nil
	}
	terms := r.Terms(placing)
	for i := range terms {
		related.add(x.selectedBy(view, &terms[i]))
	}
	for _, port := range r.Ports {
		related.addEach(x.byPort[port.HostPort])
	}
	for _, claim := range volumeClaimsOf(r.Pod.Namespace, r.Pod.Spec.Volumes) {
		related.addEach(x.byClaim[claim])
	}
	if slices.ContainsFunc(r.Pod.Spec.Volumes, storage.IsDisk) {
		related.addEach(x.withDisks)
	}

	var neighbours []fit.Neighbours
	for p, shapes := range x.selectedByPerPodLabels(view, terms) {
		delete(related.numbers, occupant{placement: p})
		for i := 0; i < len(p.replicas) && !except.Has(p); i++ {
			neighbours = append(neighbours, fit.Neighbours{Shape: shapes[i], Nodes: []int32{p.replicas[i].node.index}})
		}
	}
	neighbours = append(neighbours, related.merged(except)...)
	return slices.DeleteFunc(neighbours, func(n fit.Neighbours) bool { return !r.DependsOn(n.Shape, placing) })
}

// merged lets one shape stand for all the occupants that have its number.
func (r *relations) merged(except sets.Set[*placement]) (neighbours []fit.Neighbours) {
	type kind struct {
		number      int
		terminating bool // such pods do not count for a spread
	}
	positions := map[kind]int{}
	for o, number := range r.numbers {
		if except.Has(o.placement) {
			continue
		}
		k := kind{number, o.shape().Stage == snapshot.Terminating}
		i, known := positions[k]
		if !known {
			i = len(neighbours)
			positions[k] = i
			neighbours = append(neighbours, fit.Neighbours{Shape: o.shape()})
		}
		neighbours[i].Nodes = o.appendNodes(neighbours[i].Nodes)
	}
	return neighbours
}

// selectedByPerPodLabels is for the rare term that picks pods by their index or name, which holds
// leave out. It returns the holds that such a term looks at, with the shape of each pod.
func (x *occupants) selectedByPerPodLabels(view snapshot.View, terms []fwk.AffinityTerm) map[*placement][]*snapshot.Shape {
	found := map[*placement][]*snapshot.Shape{}
	for i := range terms {
		requirements, _ := terms[i].Selector.Requirements()
		if !slices.ContainsFunc(requirements, func(r labels.Requirement) bool { return holds.IsPerPodLabel(r.Key()) }) {
			continue
		}
		for _, namespace := range x.namespacesOf(view, &terms[i]) {
			for p := range x.placed[namespace] {
				if shapes := p.hold.PodShapes(); shapes != nil {
					found[p] = shapes
				}
			}
		}
	}
	return found
}
