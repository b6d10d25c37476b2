package fit

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestSpansAreDividedAsIntegersWouldBe(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	anySize := func(bits int) int64 { return 1 + random.Int64N(1<<random.IntN(bits+1)) }
	// amount is often at or just beside a multiple of the need, where rounding would show.
	amount := func(need int64) int64 {
		switch random.IntN(6) {
		case 0:
			return -anySize(62)
		case 1:
			return maxDividend
		case 2:
			return anySize(50)
		}
		return min(maxDividend, anySize(50)/need*need+random.Int64N(3)-1)
	}
	for range 5000 {
		const nodes = 40
		needA := anySize(62)
		needB := anySize(32)
		var most, a, b [nodes]int64
		for i := range nodes {
			most[i] = amount(1)
			a[i] = amount(needA)
			b[i] = amount(needB)
		}
		cuts := random.Perm(nodes + 1)[:4]
		slices.Sort(cuts)
		spans := []span{{int32(cuts[0]), int32(cuts[1])}, {int32(cuts[2]), int32(cuts[3])}}

		var want, got [nodes]int64
		var wantSums quotients
		within := func(n int64) int64 { return min(max(n, 0), Max) }
		for _, s := range spans {
			for i := s.from; i < s.to; i++ {
				m := within(most[i])
				x := within(a[i] / needA)
				y := within(b[i] / needB)
				want[i] = min(m, x, y)
				wantSums = wantSums.plus(quotients{m, x, y, want[i]})
			}
		}
		if sums := divideSpans(spans, got[:], most[:], a[:], b[:], newDivisor(needA), newDivisor(needB)); got != want || sums != wantSums {
			t.Fatalf("%v of %v, %v / %d and %v / %d:\ngot  %v, %+v\nwant %v, %+v", spans, most, a, needA, b, needB, got, sums, want, wantSums)
		}
	}
}
