package fit

import (
	"math/rand/v2"
	"testing"
)

func TestDivisorAgreesWithDivision(t *testing.T) {
	const most = 1 << 50
	random := rand.New(rand.NewPCG(1, 1))
	for range 500_000 {
		d := max(1, random.Int64()>>(1+random.IntN(62)))
		multiple := d * (random.Int64N(most/d+1) >> random.IntN(3))
		for _, n := range []int64{multiple, multiple - 1, random.Int64N(most) >> random.IntN(50), most, -1 << 62} {
			if got, want := newDivisor(d).into(n), n/d; max(got, 0) != max(want, 0) {
				t.Fatalf("%d into %d is %d, want %d", d, n, got, want)
			}
		}
	}
}
