package placement

import (
	"math/rand/v2"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/estimator/internal/holds"
	"github.com/headroom-k8s/headroom/snapshot"
)

// A drill keeps a detached WhatIf while the cluster goes on changing, and tries several things on forks of it.

// LoseExcluded takes the pods of the excluded nodes to be gone, and leaves it to the caller to place the workloads'
// holds that had a replica there. It comes before Place.
func (w *WhatIf) LoseExcluded() (displaced []Held) {
	w.Lost = true
	w.tasks = slices.DeleteFunc(w.tasks, func(t task) bool {
		taken := t.class == nil && t.hold.Source != holds.Reservation && !t.hold.Growth
		if taken {
			displaced = append(displaced, Held{Hold: t.hold, Pod: t.pod.Pod, Placed: t.wanted})
		}
		return taken
	})
	return displaced
}

// Later reads the placements as they are now, on behalf of a WhatIf that was detached earlier.
type Later struct {
	kept, now *WhatIf
	// toKept is nil if the nodes are the same, and none is lost.
	toKept fit.Renumbering
}

// Later needs the placements' View to stay open.
func (w *WhatIf) Later(placements *Placements) Later {
	l := Later{kept: w, now: placements.whatIf()}
	l.now.removed = sets.Set[*placement]{}
	for p := range w.removed {
		if placements.byKey[p.hold.Key] == p {
			l.now.removed.Insert(p)
		}
	}
	if l.now.Nodes == w.Nodes && !w.Lost {
		return l
	}
	l.toKept = make(fit.Renumbering, len(l.now.Nodes.List))
	for i, node := range l.now.Nodes.List {
		index, exists := int32(i), true
		if l.now.Nodes != w.Nodes {
			index, exists = w.Nodes.Index(node.Name)
		}
		if !exists || w.Lost && w.Excluded[index] {
			index = -1
		}
		l.toKept[i] = index
	}
	return l
}

// Surroundings is for placing a replica on the kept WhatIf. It lacks what is on lost nodes.
func (l Later) Surroundings(view snapshot.View, r *fit.Replica) (fit.Surroundings, Doubt) {
	around := l.now.Surroundings(view, r, true)
	if around.Devices != nil && l.kept.pools == nil {
		l.kept.pools = around.Devices
		l.kept.pools.Detach()
	}
	// Neighbours that the pod only prefers to avoid do not bear on its room.
	counted := around
	counted.Neighbours = slices.DeleteFunc(slices.Clone(around.Neighbours), func(n fit.Neighbours) bool { return !r.Concerns(n.Shape) })
	doubt := l.now.Doubt(r, counted)
	if around.Devices != nil {
		around.Devices = l.kept.pools
	}
	if l.toKept != nil {
		around = around.Renumbered(l.toKept, len(l.kept.Nodes.List))
	}
	return around, doubt
}

// Nodes has the node, in the kept WhatIf, of each pod of a group that is not on a lost one.
func (l Later) Nodes(g *snapshot.Group) []int32 {
	nodes := slices.Collect(g.Nodes())
	if l.toKept == nil {
		return nodes
	}
	return l.toKept.Of(nodes)
}

// NewNode is one like a node that exists, with only some of its room taken.
type NewNode struct {
	Like  int32
	Taken snapshot.Amounts
}

// Fork returns a copy of a detached WhatIf that has no tasks, with some nodes more. With any guess but 0,
// replicas are placed on it as another release or run of kube-scheduler might.
func (w *WhatIf) Fork(guess int, more []NewNode) *WhatIf {
	fork := &WhatIf{Resources: w.Resources, quota: w.quota, Lost: w.Lost, added: slices.Clip(w.added), unplaced: w.unplaced}
	fork.copyHeld()
	if guess != 0 {
		fork.guess = &fit.Guess{Random: rand.New(rand.NewPCG(uint64(guess), 1)), Number: guess}
	}
	if len(more) > 0 {
		fork.grow(more)
	}
	return fork
}

func (w *WhatIf) grow(more []NewNode) {
	first := len(w.Nodes.List)
	originals := make([]int32, len(more))
	for i, n := range more {
		originals[i] = n.Like
	}
	w.Nodes = w.Nodes.WithCopies(originals)
	w.Free = w.Free.Clone()
	for name, free := range w.Free {
		for i, n := range more {
			var allocatable int64
			if column := w.Nodes.Allocatable[name]; column != nil {
				allocatable = column[first+i]
			}
			free = append(free, allocatable-n.Taken.Of(name))
		}
		w.Free[name] = free
	}
	for name, held := range w.Held {
		w.Held[name] = append(held, make([]int64, len(more))...)
	}
	if w.Excluded != nil {
		w.Excluded = slices.Concat(w.Excluded, make([]bool, len(more)))
	}
}
