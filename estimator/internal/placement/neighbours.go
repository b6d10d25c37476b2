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

// locator appends the node of each of an occupant's pods.
type locator func(nodes []int32, o occupant) []int32

// neighbours copies the occupants that a replica needs to know of. For most replicas there are none.
func (x *occupants) neighbours(view snapshot.View, r *fit.Replica, placing bool, locate locator) []fit.Neighbours {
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
		nodes := locate(nil, occupant{placement: p})
		for i := range min(len(nodes), len(shapes)) {
			neighbours = append(neighbours, fit.Neighbours{Shape: shapes[i], Nodes: nodes[i : i+1]})
		}
	}
	neighbours = append(neighbours, related.merged(locate)...)
	return slices.DeleteFunc(neighbours, func(n fit.Neighbours) bool { return len(n.Nodes) == 0 || !r.DependsOn(n.Shape, placing) })
}

// merged lets one shape stand for all the occupants that have its number.
func (r *relations) merged(locate locator) (neighbours []fit.Neighbours) {
	type kind struct {
		number      int
		terminating bool // such pods do not count for a spread
	}
	positions := map[kind]int{}
	for o, number := range r.numbers {
		k := kind{number, o.shape().Stage == snapshot.Terminating}
		i, known := positions[k]
		if !known {
			i = len(neighbours)
			positions[k] = i
			neighbours = append(neighbours, fit.Neighbours{Shape: o.shape()})
		}
		neighbours[i].Nodes = locate(neighbours[i].Nodes, o)
		if o.group != nil {
			neighbours[i].Alike = append(neighbours[i].Alike, o.group.Shape)
		}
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
