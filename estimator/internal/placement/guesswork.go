package placement

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/estimator/simulate"
)

// Where a held replica lies is a guess at what kube-scheduler will do. This file finds out whether a count
// rests on such guesses.

// Within these bounds, the holds are placed in several ways to see if that changes a count.
const (
	fewNodes    = 100
	fewToMove   = 32
	fewReplicas = 500
)

// guesswork sums up the held replicas that could have been put on other nodes.
type guesswork struct {
	bySize map[size]int32
	// growth has the holds of rollouts, and foreign those that another scheduler will place.
	growth, foreign sets.Set[*placement]
	// mayBeRefused has the holds whose pods may never be created.
	mayBeRefused sets.Set[*placement]
	// unread has those whose pods depend on a kind of object that was not read.
	unread sets.Set[*placement]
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
		unread:       sets.Set[*placement]{},
		mayBeRefused: sets.Set[*placement]{},
	}
}

// follow takes in a change in the number of a hold's replicas.
func (g *guesswork) follow(p *placement, before int32) {
	setIn(g.growth, p, p.placed() > 0 && p.hold.Growth)
	setIn(g.foreign, p, p.placed() > 0 && p.pod.OtherScheduler() != "")
	setIn(g.mayBeRefused, p, p.placed() > 0 && p.pod.MayBeRefused)
	setIn(g.unread, p, p.placed() > 0 && p.pod.Unread)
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

// Doubt is how the guesses bear on the count of one pod.
type Doubt struct {
	// Unlike is how many held replicas may leave more room or less, depending on where they go.
	Unlike int32
	// Testable says that there are few enough of them to try, with SimulateAfresh.
	Testable bool
	// Growth says that a rollout holds room, which its pods will take up in another shape.
	Growth bool
	// Scheduler is one other than kube-scheduler that will place some of them, or empty.
	Scheduler string
	// MayBeRefused names a workload whose pods may never be created, or is empty.
	MayBeRefused string
	// Unread names one whose pods depend on a kind of object that was not read, or is empty.
	Unread string
}

// Doubt takes a pod with its neighbours in a simulation.
func (p *Placements) Doubt(s *simulate.Simulation, r *fit.Replica, neighbours []fit.Neighbours) (d Doubt) {
	g := &p.occupancy.guesswork
	toPlace := slices.DeleteFunc(slices.Clone(s.Waiting), func(r simulate.Request) bool { return r.Hold == nil })
	for placed := range g.foreign {
		d.Scheduler = max(d.Scheduler, placed.pod.OtherScheduler())
	}
	for placed := range g.mayBeRefused {
		d.MayBeRefused = max(d.MayBeRefused, placed.hold.Workload.String())
	}
	for placed := range g.unread {
		d.Unread = max(d.Unread, placed.hold.Workload.String())
	}
	if len(g.bySize)+len(toPlace) == 0 || len(s.Nodes.List) < 2 {
		return d
	}
	d.Growth = len(g.growth) > 0
	plain := isPlain(r, neighbours)
	var replicas int32
	for size, n := range g.bySize {
		replicas += n
		if !plain || !size.isMultipleOf(sizeOf(r)) {
			d.Unlike += n
		}
	}
	d.Testable = len(s.Nodes.List) <= fewNodes && len(p.byKey)+len(toPlace) <= fewToMove && replicas <= fewReplicas
	if d.Testable && (!plain || !p.allAlike(r, toPlace)) {
		d.Unlike = max(1, replicas)
	}
	return d
}

// allAlike reports that each held replica takes the place of exactly one replica of a plain pod.
func (p *Placements) allAlike(r *fit.Replica, toPlace []simulate.Request) bool {
	reach := r.ReachFingerprint()
	differs := func(held simulate.Request) bool {
		pod := held.Pod.Replica
		return !pod.Independent() || !slices.Equal(pod.Cost, r.Cost) || held.Reach() != reach ||
			p.occupancy.occupants.repellersOf(pod) != ""
	}
	for _, placed := range p.byKey {
		if placed.movable() && differs(placed.pod.request(nil, 0)) {
			return false
		}
	}
	return !slices.ContainsFunc(toPlace, differs)
}
