package kinds

import (
	"math"
	"slices"
)

// This file has the kinds whose pod sets do not simply run all together, each with its own count.

// maxStages bounds the counts that one question takes. Past it, all sets are taken to run at once.
const maxStages = 16

// Stages lists the largest groups of sets that can run at the same time, each as one bit for every set in it. It is nil
// if all can. A set can be After earlier ones only.
func Stages(sets []Set) (stages []uint64) {
	if len(sets) > 64 || !slices.ContainsFunc(sets, func(s Set) bool { return len(s.After) > 0 }) {
		return nil
	}
	ended := make([]uint64, len(sets)) // for each set, those that have ended before it starts
	stages = []uint64{0}
	for i, set := range sets {
		for _, d := range set.After {
			if j := slices.IndexFunc(sets[:i], func(s Set) bool { return s.Name == d.Set }); j >= 0 && d.Ended {
				ended[i] |= ended[j] | 1<<j
			} else if j >= 0 {
				ended[i] |= ended[j]
			}
		}
		for _, stage := range stages {
			stages = append(stages, stage&^ended[i]|1<<i)
		}
		if stages = largestOf(stages); len(stages) > maxStages {
			return nil
		}
	}
	return stages
}

// largestOf drops each group that lies within another.
func largestOf(groups []uint64) []uint64 {
	slices.Sort(groups)
	groups = slices.Compact(groups)
	return slices.DeleteFunc(slices.Clone(groups), func(g uint64) bool {
		return slices.ContainsFunc(groups, func(other uint64) bool { return other != g && other&g == g })
	})
}

// Share is one set's part in a workload that Karmada divides by pods.
type Share struct {
	// Divided is false for a set of one pod, such as a head.
	Divided bool
	// Weight is the set's own count, which Karmada rewrites. The controller raises that to Least, and runs Times as many pods.
	Weight, Least, Times int32
}

// Divide returns the pods of each set in a cluster that is assigned some replicas. The sets of one pod come first, and the
// others share the rest by weight. The last takes what rounding leaves.
func Divide(shares []Share, replicas int32) []int32 {
	pods := make([]int32, len(shares))
	if replicas <= 0 {
		return pods
	}
	var divided []int
	var weight float64
	for i, s := range shares {
		if !s.Divided {
			pods[i] = 1
			replicas--
		} else {
			divided = append(divided, i)
			weight += float64(s.Weight)
		}
	}
	total := float64(max(0, replicas))
	left := total
	for turn, i := range divided {
		n := math.Round(total * float64(shares[i].Weight) / weight)
		if weight == 0 {
			n = math.Ceil((total - float64(turn)) / float64(len(divided)))
		}
		if turn == len(divided)-1 {
			n = left
		}
		left -= n
		pods[i] = int32(min(max(n, float64(shares[i].Least))*float64(shares[i].Times), math.MaxInt32))
	}
	return pods
}
