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
	t.fit = resize(t.fit, len(t.room.Nodes.List))
	var few [4]snapshot.Amount
	slot, needs := snapshot.Amount{Name: corev1.ResourcePods, Value: 1}, few[:0]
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
	lowest, why := int64(-1), Limit{}
	allows := func(need snapshot.Amount, alone int64) {
		t.Ceilings = append(t.Ceilings, Bound{Limit{Resource, string(need.Name)}, int32(min(alone, Max))})
		if lowest < 0 || alone < lowest {
			lowest, why = alone, Limit{Resource, string(need.Name)}
		}
	}
	for i, most := 0, t.left(corev1.ResourcePods, 0); i < len(needs); i, most = i+2, t.fit {
		a, b := needs[i], needs[i+1]
		if sums = divideSpans(t.reachable, t.fit, most, t.left(a.Name, 1), t.left(b.Name, 2), newDivisor(a.Value), newDivisor(b.Value)); i == 0 {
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

	if held := t.room.Held[corev1.ResourcePods]; held != nil {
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
	free, held := t.room.Free[name], t.room.Held[name]
	if free != nil && held == nil {
		return free
	}
	left := resize(t.scratch[scratch], len(t.room.Nodes.List))
	t.scratch[scratch] = left
	if free == nil {
		clear(left)
		return left
	}
	for _, s := range t.reachable {
		out := left[s.from:s.to]
		free, held := free[s.from:][:len(out)], held[s.from:][:len(out)]
		for i := range out {
			out[i] = free[i] - held[i]
		}
	}
	return left
}

func resize(column []int64, n int) []int64 { return slices.Grow(column[:0], n)[:n] }

// quotients sums, over nodes, what each of three limits allows alone, and what they allow together.
type quotients struct {
	most, a, b, least int64
}

func divideSpans(spans []span, fit, most, a, b []int64, needA, needB divisor) (sums quotients) {
	for _, s := range spans {
		q := divideColumns(fit[s.from:s.to], most[s.from:], a[s.from:], b[s.from:], needA, needB)
		sums = quotients{sums.most + q.most, sums.a + q.a, sums.b + q.b, sums.least + q.least}
	}
	return sums
}

// divideColumns is the inner loop of every estimate. Inlined, it would run out of registers.
//
//go:noinline
func divideColumns(fit, most, a, b []int64, needA, needB divisor) (sums quotients) {
	most, a, b = most[:len(fit)], a[:len(fit)], b[:len(fit)]
	for i := range fit {
		m, x, y := most[i], needA.into(a[i]), needB.into(b[i])
		if uint64(m|x|y) > Max { // seldom: an over-full node, or a tiny request
			m, x, y = min(max(m, 0), Max), min(max(x, 0), Max), min(max(y, 0), Max)
		}
		least := min(m, x, y)
		fit[i], sums = least, quotients{sums.most + m, sums.a + x, sums.b + y, sums.least + least}
	}
	return sums
}
