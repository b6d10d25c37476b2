package fit

import "math/bits"

// divisor divides by one positive number with a multiplication, which is several times faster
// than the processor's division and exact for every int64.
type divisor struct {
	magic uint64 // 2^(63+shift) / the number, rounded up
	shift uint8
}

func newDivisor(d int64) divisor {
	shift := bits.Len64(uint64(d - 1))
	if shift == 0 {
		return divisor{magic: 1 << 63}
	}
	magic, rest := bits.Div64(1<<(shift-1), 0, uint64(d))
	return divisor{magic + min(rest, 1), uint8(shift)}
}

// into is how often the number goes into n, from 0 to Max.
func (d divisor) into(n int64) int32 {
	high, _ := bits.Mul64(uint64(max(n, 0))<<1, d.magic)
	return int32(min(high>>(d.shift&63), Max))
}
