package fit

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestDivisorAgreesWithDivision(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 200_000 {
		d := max(1, random.Int64()>>random.IntN(63))
		multiple := d * random.Int64N(min(math.MaxInt64/d, 2*Max)+1)
		for _, n := range []int64{multiple, multiple - 1, random.Int64() >> random.IntN(63), math.MaxInt64, math.MinInt64} {
			if got, want := newDivisor(d).into(n), min(max(n, 0)/d, Max); int64(got) != want {
				t.Fatalf("%d into %d is %d, want %d", d, n, got, want)
			}
		}
	}
}
