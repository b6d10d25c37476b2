package placement

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/headroom-k8s/headroom/estimator/internal/fit"
)

// Where a held replica lies is a guess at what kube-scheduler will do. This file finds out whether a count
// rests on such guesses.

// Within these bounds, the holds are placed in several ways to see if that changes a count.
const (
	fewNodes    = 100
	fewToMove   = 32
	fewReplicas = 500
	// fewToInterleave is the most replicas that are shuffled one by one, and not hold by hold.
	fewToInterleave = 48
)

// guesswork sums up the held replicas that could have been put on other nodes.
type guesswork struct {
	bySize map[size]int32
	// growth has the holds of rollouts, and foreign those that another scheduler will place.
	growth, foreign sets.Set[*placement]
	// mayBeRefused has the holds whose pods may never be created.
	mayBeRefused sets.Set[*placement]
}

type size struct{ cpu, memory int64 }

func sizeOf(r *fit.Replica) size {
	return size{r.Cost.Of(corev1.ResourceCPU), r.Cost.Of(corev1.ResourceMemory)}
}

// isMultipleOf reports that a pod displaces the same number of others, wherever it goes.
func (s size) isMultipleOf(other size) bool {
	times := cmp.Or(s.cpu/max(1, other.cpu)*min(1, other.cpu), s.memory/max(1, other.memory))
	return (other.cpu == 0 || s.cpu == times*other.cpu) && (other.memory == 0 || s.memory == times*other.memory)
}

func newGuesswork() guesswork {
	return guesswork{
		bySize:       map[size]int32{},
		growth:       sets.Set[*placement]{},
		foreign:      sets.Set[*placement]{},
		mayBeRefused: sets.Set[*placement]{},
	}
}

// follow takes in a change in the number of a hold's replicas.
func (g *guesswork) follow(p *placement, before int32) {
	setIn(g.growth, p, p.placed() > 0 && p.hold.Growth)
	setIn(g.foreign, p, p.placed() > 0 && p.pod.OtherScheduler() != "")
	setIn(g.mayBeRefused, p, p.placed() > 0 && p.pod.MayBeRefused)
	if !p.movable() {
		return
	}
	s := sizeOf(p.pod.Replica)
	g.bySize[s] += p.placed() - before
	if g.bySize[s] == 0 {
		delete(g.bySize, s)
	}
}

func (p *placement) movable() bool {
	return p.pod.Replica != nil && p.hold.Nominated == "" && p.pod.PinnedNode() == ""
}

func (w *WhatIf) movable() []*placement {
	all := slices.SortedFunc(maps.Values(w.base.byKey), compareTurns)
	return slices.DeleteFunc(all, func(p *placement) bool { return !p.movable() || w.removed.Has(p) })
}

// Doubt is how the guesses bear on the count of one pod.
type Doubt struct {
	// Unlike is how many held replicas may leave more room or less, depending on where they go.
	Unlike int32
	// Testable says that there are few enough of them to try, with Variation.Afresh.
	Testable bool
	// Growth says that a rollout holds room, which its pods will take up in another shape.
	Growth bool
	// Scheduler is one other than kube-scheduler that will place some of them, or empty.
	Scheduler string
	// MayBeRefused names a workload whose pods may never be created, or is empty.
	MayBeRefused string
}

// Doubt takes a pod with its surroundings. It comes before Detach.
func (w *WhatIf) Doubt(r *fit.Replica, around fit.Surroundings) (d Doubt) {
	g := &w.base.occupancy.guesswork
	for p := range g.foreign {
		d.Scheduler = max(d.Scheduler, p.pod.OtherScheduler())
	}
	for p := range g.mayBeRefused {
		d.MayBeRefused = max(d.MayBeRefused, p.hold.Workload.String())
	}
	if len(g.bySize)+len(w.tasks) == 0 || len(w.Nodes.List) < 2 {
		return d
	}
	d.Growth = len(g.growth) > 0
	plain := isPlain(r, around)
	var replicas int32
	for s, n := range g.bySize {
		replicas += n
		if !plain || !s.isMultipleOf(sizeOf(r)) {
			d.Unlike += n
		}
	}
	d.Testable = len(w.Nodes.List) <= fewNodes && len(w.base.byKey)+len(w.tasks) <= fewToMove && replicas <= fewReplicas
	if d.Testable && (!plain || !w.allAlike(r)) {
		d.Unlike = max(1, replicas)
	}
	return d
}

// allAlike reports that each held replica takes the place of exactly one replica of a plain pod.
func (w *WhatIf) allAlike(r *fit.Replica) bool {
	reach := r.ReachFingerprint()
	differs := func(p *pod) bool {
		return !p.Independent() || !slices.Equal(p.Cost, r.Cost) || p.reach() != reach || w.base.occupancy.occupants.repellersOf(p) != ""
	}
	for _, p := range w.base.byKey {
		if p.movable() && differs(p.pod) {
			return false
		}
	}
	return !slices.ContainsFunc(w.tasks, func(t task) bool { return differs(t.pod) })
}

// Guess returns a copy of a detached WhatIf, whose tasks are done in another order and by other scores.
func (w *WhatIf) Guess(number int) *WhatIf {
	guess := &fit.Guess{Random: rand.New(rand.NewPCG(uint64(number), 1)), Number: number}
	other := &WhatIf{Resources: w.Resources, quota: w.quota}
	other.copyHeld()
	if w.pools != nil {
		other.pools = w.pools.Overlay()
	}
	var replicas int64
	for _, t := range w.tasks {
		replicas += int64(t.wanted)
	}
	for _, t := range w.tasks {
		pieces := int32(1)
		if replicas <= fewToInterleave && len(w.tasks) > 1 {
			pieces, t.wanted = t.wanted, 1
		}
		for range pieces {
			piece := t
			if t.around != nil {
				piece.around = new(other.Adopt(*t.around))
				piece.around.Guess = guess
			}
			other.tasks = append(other.tasks, piece)
		}
	}
	guess.Random.Shuffle(len(other.tasks), reflect.Swapper(other.tasks))
	slices.SortStableFunc(other.tasks, func(a, b task) int { return cmp.Compare(b.hold.Priority(), a.hold.Priority()) })
	return other
}

// Adopt copies surroundings for use with a Guess or a Fork.
func (w *WhatIf) Adopt(around fit.Surroundings) fit.Surroundings {
	around = around.Clone()
	around.Guess = w.guess
	for i := range around.Attached {
		around.Attached[i].Extend(len(w.Nodes.List))
	}
	if around.Devices != nil && w.pools == nil {
		w.pools = around.Devices.Overlay()
	}
	if around.Devices != nil {
		around.Devices = w.pools
	}
	return around
}
