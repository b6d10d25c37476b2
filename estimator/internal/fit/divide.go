package fit

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom-k8s/headroom/snapshot"
)

// divide finds how often the replica's cost goes into what each reachable node has left. One pass
// takes the pod slots and two resources, which for most pods is all.
func (t *Tally) divide() {
	if t.Reachable == 0 {
		return
	}
	t.fit = resize(t.fit, len(t.resources.Nodes.List))
	var few [4]snapshot.Amount
	slot := snapshot.Amount{Name: corev1.ResourcePods, Value: 1}
	needs := few[:0]
	for _, need := range t.replica.Cost {
		if need != slot {
			needs = append(needs, need)
		}
	}
	for len(needs) == 0 || len(needs)%2 == 1 {
		needs = append(needs, slot)
	}

	var sums, first quotients
	t.Ceilings = make([]Bound, 0, len(t.replica.Cost))
	lowest := int64(-1)
	why := Limit{}
	allows := func(need snapshot.Amount, alone int64) {
		t.Ceilings = append(t.Ceilings, Bound{Limit{Resource, string(need.Name)}, int32(min(alone, Max))})
		if lowest < 0 || alone < lowest {
			lowest = alone
			why = Limit{Resource, string(need.Name)}
		}
	}
	for i, most := 0, t.left(corev1.ResourcePods, 0); i < len(needs); i, most = i+2, t.fit {
		a := needs[i]
		b := needs[i+1]
		sums = divideSpans(t.reachable, t.fit, most, t.left(a.Name, 1), t.left(b.Name, 2), newDivisor(a.Value), newDivisor(b.Value))
		if i == 0 {
			first = sums
		}
		if a != slot {
			allows(a, sums.a)
		}
		if b != slot {
			allows(b, sums.b)
		}
	}
	allows(slot, first.most)
	t.setTotal(sums.least, why)

	if held := t.resources.Held[corev1.ResourcePods]; held != nil {
		var sum int64
		for _, s := range t.reachable {
			for _, pods := range held[s.from:s.to] {
				sum += pods
			}
		}
		t.Held = int32(min(sum, Max))
	}
}

// left is a column of what reachable nodes have for new replicas. If it must be worked out, that
// is done in the scratch column of the given number.
func (t *Tally) left(name corev1.ResourceName, scratch int) []int64 {
	free := t.resources.Free[name]
	held := t.resources.Held[name]
	if free != nil && held == nil {
		return free
	}
	left := resize(t.scratch[scratch], len(t.resources.Nodes.List))
	t.scratch[scratch] = left
	if free == nil {
		clear(left)
		return left
	}
	for _, s := range t.reachable {
		out := left[s.from:s.to]
		free := free[s.from:][:len(out)]
		held := held[s.from:][:len(out)]
		for i := range out {
			out[i] = free[i] - held[i]
		}
	}
	return left
}

func resize(column []int64, n int) []int64 { return slices.Grow(column[:0], n)[:n] }
