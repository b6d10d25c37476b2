package fit

import (
	"math/rand/v2"
	"slices"
)

// Profile is one of the ways in which a scheduler might choose among the nodes that a pod fits on.
type Profile struct {
	// Random breaks ties.
	Random *rand.Rand

	absoluteBalance bool
	// unknownPreference is the order for pods whose preferences the scorer does not know.
	unknownPreference func(*scorer) order
}

var (
	// absoluteBalances has the scoring of current releases, and that of Kubernetes 1.34.
	absoluteBalances = [...]bool{false, true}
	// unknownPreferences has pods spread out, crowd together, or prefer nothing.
	unknownPreferences = [...]func(*scorer) order{
		func(s *scorer) order { return inTurns(s.random) },
		func(s *scorer) order { return nodeByNode(s.random, s.filler) },
		func(s *scorer) order { return s.best },
	}
)

// OtherProfile goes through all the ways for consecutive numbers.
func OtherProfile(number int) *Profile {
	return &Profile{
		Random:            rand.New(rand.NewPCG(uint64(number), 1)),
		absoluteBalance:   absoluteBalances[number%len(absoluteBalances)],
		unknownPreference: unknownPreferences[number%len(unknownPreferences)],
	}
}

// orderOf takes nil for kube-scheduler's default profile.
func (p *Profile) orderOf(r *Replica, s *scorer) order {
	if p == nil {
		return s.best
	}
	s.random = p.Random
	s.absoluteBalance = p.absoluteBalance
	if !prefersPods(r.Pod) && r.OtherScheduler() == "" {
		return s.best
	}
	return p.unknownPreference(s)
}

// inTurns gives every node one replica before any gets another.
func inTurns(random *rand.Rand) order {
	return func(open []int32, _ int32) []int32 {
		random.Shuffle(len(open), func(i, j int) { open[i], open[j] = open[j], open[i] })
		return open
	}
}

// nodeByNode fills one node before it starts on the next.
func nodeByNode(random *rand.Rand, f *filler) order {
	rank := random.Perm(len(f.slots))
	return func(open []int32, _ int32) []int32 {
		slices.SortFunc(open, func(a, b int32) int { return rank[a] - rank[b] })
		if i := slices.IndexFunc(open, func(slot int32) bool { return f.allows(f.slots[slot].node) }); i >= 0 {
			return open[i : i+1]
		}
		return nil
	}
}
