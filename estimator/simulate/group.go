package simulate

import (
	"slices"

	"github.com/headroom-k8s/headroom/estimator/internal/admission"
	"github.com/headroom-k8s/headroom/estimator/internal/devices"
	"github.com/headroom-k8s/headroom/estimator/internal/holds"
	"github.com/headroom-k8s/headroom/estimator/internal/storage"
	"github.com/headroom-k8s/headroom/snapshot"
)

// Group is some like pods that have nodes, with all that they take: pods that run in the member, the replicas
// of one of its holds, or pods that a simulation has placed. It is never modified.
type Group struct {
	Shape *snapshot.Shape
	// Nodes has an entry for each pod, and so has Devices unless it is nil.
	Nodes   []int32
	Devices [][]devices.Allocation
	// SharedDevices are taken for as long as any of the pods is left.
	SharedDevices []devices.Allocation
	Charges       []admission.Charge
	Attachments   storage.Demands
	// Users has the member's users of the volumes that the pods share.
	Users storage.Users

	// request is what a simulation has placed them for. It is nil for the member's own.
	request *Request
	// position is among all that the simulation has placed.
	position int
}

// Len returns the number of pods.
func (g *Group) Len() int32 { return int32(len(g.Nodes)) }

// Append adds a pod to a group that is being made.
func (g *Group) Append(node int32, own []devices.Allocation) {
	if own != nil && g.Devices == nil {
		g.Devices = make([][]devices.Allocation, len(g.Nodes))
	}
	if g.Devices != nil {
		g.Devices = append(g.Devices, own)
	}
	g.Nodes = append(g.Nodes, node)
}

// Remove takes all but the first so many of a group's pods off their nodes, and frees all that they took.
// It returns how many it has removed.
func (s *Simulation) Remove(g *Group, keep int32) int32 {
	before := s.left(g)
	if keep >= before {
		return 0
	}
	s.resize(g, before, keep)
	if s.kept == nil {
		s.kept, s.gone = map[*Group]int32{}, map[*snapshot.Shape][]int32{}
	}
	if g.request == nil && g.Shape.OnNode() {
		s.gone[g.Shape] = slices.Concat(s.gone[g.Shape], g.Nodes[keep:before])
	}
	s.kept[g] = keep
	return before - keep
}

// left returns how many of a group's pods have not been removed.
func (s *Simulation) left(g *Group) int32 {
	if kept, shrunk := s.kept[g]; shrunk {
		return kept
	}
	return g.Len()
}

// resize is the one place where room is taken or freed. It goes from the first so many pods of a group to another number.
func (s *Simulation) resize(g *Group, before, after int32) {
	s.own()
	sign, setDevices := int32(1), s.Devices.Take
	if after < before {
		sign, setDevices = -1, s.Devices.Release
	}
	var allocations []devices.Allocation
	if min(before, after) == 0 {
		allocations = slices.Clip(g.SharedDevices)
	}
	for i := min(before, after); i < max(before, after); i++ {
		s.Hold(g.Shape, g.Nodes[i], int64(sign))
		s.Slots.Add(g.Attachments, g.Users, s.Nodes, g.Nodes[i], sign)
		if g.Devices != nil {
			allocations = append(allocations, g.Devices[i]...)
		}
	}
	for _, a := range allocations {
		setDevices(a)
	}
	s.Quotas.Charge(g.Charges, before, after)
}

// Lodged is a hold that has nodes.
type Lodged struct {
	*holds.Hold
	Pod   admission.Pod
	Nodes []int32
}

// PlacedHolds lists the holds that PlaceWaiting has found nodes for.
func (s *Simulation) PlacedHolds() (list []Lodged) {
	for _, g := range s.placed {
		if g.request.Hold != nil {
			list = append(list, Lodged{g.request.Hold, g.request.Pod, g.Nodes})
		}
	}
	return list
}
