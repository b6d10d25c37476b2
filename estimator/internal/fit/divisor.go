package fit

// divisor divides by one positive number with a multiplication, which is several times faster
// than the processor's division. Adding a half keeps a multiple of the number from rounding down,
// and makes it exact up to 2^50, which is the most that a snapshot lets a node offer.
type divisor float64

// maxDividend is the largest number that a divisor divides exactly.
const maxDividend = 1 << 50

func newDivisor(d int64) divisor { return divisor(1 / float64(d)) }

// into is how often the number goes into n. It is not positive if n is not.
func (d divisor) into(n int64) int64 { return int64((float64(n) + 0.5) * float64(d)) }
