package placement

import (
	"maps"
	"slices"

	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/estimator/internal/holds"
	"github.com/headroom-k8s/headroom/estimator/simulate"
	"github.com/headroom-k8s/headroom/snapshot"
)

// This file reads the member as it is now, for a simulation that may be older. Nodes are matched by their
// names, and holds by their keys.

// Survey copies what a replica's rules read of the member's pods and holds.
func (p *Placements) Survey(view snapshot.View, s *simulate.Simulation, r *fit.Replica, placing bool) simulate.Survey {
	o := p.occupancy
	survey := simulate.Survey{Users: o.attachments.UsersOf(r.Attachments)}
	survey.Neighbours = o.occupants.neighbours(view, r, placing, func(nodes []int32, of occupant) []int32 { return p.locate(s, nodes, of) })
	var takers []*placement
	for _, class := range r.StockClasses() {
		takers = slices.AppendSeq(takers, maps.Keys(o.byStock[class]))
	}
	slices.SortFunc(takers, compareTurns)
	for _, taker := range slices.Compact(takers) {
		survey.Rivals = append(survey.Rivals, fit.Rival{Needs: taker.pod.Needs, Nodes: p.locate(s, nil, occupant{placement: taker})})
	}
	return survey
}

// locate appends the node that each of an occupant's pods has in a simulation.
func (p *Placements) locate(s *simulate.Simulation, nodes []int32, o occupant) []int32 {
	if o.placement != nil {
		if own, known := s.Holds[o.placement.hold.Key]; known {
			return append(nodes, own...)
		}
	}
	for node := range o.nodes {
		if node, exists := p.nodeIn(s, node); exists {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

func (p *Placements) nodeIn(s *simulate.Simulation, node int32) (int32, bool) {
	if s.Nodes == p.occupancy.Nodes {
		return node, true
	}
	return s.Nodes.Index(p.occupancy.Nodes.List[node].Name)
}

// Pin gives a simulation its own record of where the holds lie, so that it can outlast their being placed afresh.
func (p *Placements) Pin(s *simulate.Simulation) {
	pinned := map[holds.Key][]int32{}
	for key, placed := range p.byKey {
		pinned[key] = p.locate(s, nil, occupant{placement: placed})
	}
	s.Holds = pinned
}

// Taking lists the holds that take room in a simulation, but for those that it has placed itself.
func (p *Placements) Taking(s *simulate.Simulation) (taking []Held) {
	for _, inNamespace := range p.occupancy.occupants.placed {
		for placed := range inNamespace {
			held := placed.held()
			if held.Nodes = p.locate(s, nil, occupant{placement: placed}); len(held.Nodes) > 0 {
				taking = append(taking, held)
			}
		}
	}
	return taking
}
