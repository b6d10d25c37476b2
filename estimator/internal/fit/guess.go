package fit

import (
	"math/rand/v2"
	"slices"
)

// Guess is one of the ways in which a scheduler might choose among the nodes that a pod fits on.
type Guess struct {
	// Random breaks ties.
	Random *rand.Rand
	// Number picks the way. Consecutive numbers go through all of them.
	Number int
}

// orderOf takes nil for the way of kube-scheduler's default profile.
func (g *Guess) orderOf(r *Replica, s *scorer) order {
	if g == nil {
		return s.best
	}
	s.random = g.Random
	s.absoluteBalance = g.Number%2 == 1
	if !prefersPods(r.Pod) && r.OtherScheduler() == "" {
		return s.best
	}
	// The scorer does not know what these pods prefer, which may be to spread out or to crowd together.
	return [...]order{inTurns(g.Random), nodeByNode(g.Random, s.sim), s.best}[g.Number%3]
}

// inTurns gives every node one replica before any gets another.
func inTurns(random *rand.Rand) order {
	return func(open []int32, _ int32) []int32 {
		random.Shuffle(len(open), func(i, j int) { open[i], open[j] = open[j], open[i] })
		return open
	}
}

// nodeByNode fills one node before it starts on the next.
func nodeByNode(random *rand.Rand, sim *simulation) order {
	rank := random.Perm(len(sim.slots))
	return func(open []int32, _ int32) []int32 {
		slices.SortFunc(open, func(a, b int32) int { return rank[a] - rank[b] })
		if i := slices.IndexFunc(open, func(slot int32) bool { return sim.allows(sim.slots[slot].node) }); i >= 0 {
			return open[i : i+1]
		}
		return nil
	}
}
