// Package simulate has the one kind of private copy of a member. Counts, rechecks of holds, drills and the
// search for nodes all try their pods on it.
//
//	other := s.Fork()
//	other.Remove(running, 0)
//	other.Place(ctx, pod, 3)
//	room := other.Count(ctx, replica)
package simulate

import (
	"maps"
	"slices"

	"github.com/headroom-k8s/headroom/estimator/internal/devices"
	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/estimator/internal/holds"
	"github.com/headroom-k8s/headroom/estimator/internal/storage"
	"github.com/headroom-k8s/headroom/snapshot"
)

// Room is all that pods use up in a member.
type Room struct {
	fit.Resources
	Quotas  Quotas
	Slots   storage.Slots
	Devices *devices.Pools
}

// Simulation is a member on which pods can be placed, removed and counted. It never changes the member. It
// and its forks serve one goroutine.
type Simulation struct {
	Room
	// Waiting has the holds that lack nodes. Until PlaceWaiting has found them some, a count allows for their worst.
	Waiting []Request
	// Holds has the nodes of each of the member's holds that lies elsewhere here, or may by now. A hold that
	// has been taken away has none.
	Holds map[holds.Key][]int32

	// Means is how room can be made.
	Means

	// borrowed says that the Room is the member's own, and borrowedFree that its Free columns still are.
	borrowed, borrowedFree bool
	// lost marks the nodes that have been removed.
	lost   []bool
	placed []*Group
	index  *placedIndex // nil while few are placed
	// gone has the nodes of the member's own pods that have been removed, and kept how many are left of each group that has lost some.
	gone map[*snapshot.Shape][]int32
	kept map[*Group]int32
	// profile is nil for kube-scheduler's default.
	profile *fit.Profile
}

// Borrow returns a simulation that copies nothing until it is changed. It lasts only as long as the room stays
// as it is, but a Fork of it lasts for good.
func Borrow(room Room) *Simulation {
	return &Simulation{Room: room, borrowed: true, borrowedFree: true}
}

// Fork returns a copy that no change to the original shows in.
func (s *Simulation) Fork() *Simulation {
	fork := *s
	fork.copyTaken()
	fork.Devices = s.Devices.Fork()
	if s.borrowedFree {
		fork.Free = s.Free.Clone()
		fork.borrowedFree = false
	}
	fork.Waiting = slices.Clone(s.Waiting)
	fork.placed = slices.Clone(s.placed)
	fork.index = s.index.fork()
	fork.gone = maps.Clone(s.gone)
	fork.kept = maps.Clone(s.kept)
	fork.Means = s.cloneMeans()
	return &fork
}

// Vary returns a Fork on which pods are placed as another release or run of kube-scheduler might place them.
// The same number gives the same choices.
func (s *Simulation) Vary(number int) *Simulation {
	fork := s.Fork()
	fork.profile = fit.OtherProfile(number)
	return fork
}

// own comes before any change.
func (s *Simulation) own() {
	if s.borrowed {
		s.copyTaken()
		s.Devices = s.Devices.Overlay()
	}
}

func (s *Simulation) copyTaken() {
	s.Held = s.Held.Clone()
	s.Quotas = maps.Clone(s.Quotas)
	s.Slots = s.Slots.Clone()
	s.borrowed = false
}

// Unchanged reports that the simulation is just the member as it is, with every hold on its nodes.
func (s *Simulation) Unchanged() bool {
	return s.borrowed && len(s.Waiting) == 0 && s.Excluded == nil
}
