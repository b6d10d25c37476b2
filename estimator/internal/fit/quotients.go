package fit

// quotients sums, over nodes, what each of three limits allows alone, and what they allow together.
type quotients struct {
	most, a, b, least int64
}

func (q quotients) plus(r quotients) quotients {
	return quotients{q.most + r.most, q.a + r.a, q.b + r.b, q.least + r.least}
}

// divideSpans is the inner loop of every estimate. For each node, fit gets the least of most, of how
// often needA goes into a, and of the same for b, each kept between 0 and Max.
func divideSpans(spans []span, fit, most, a, b []int64, needA, needB divisor) (sums quotients) {
	for _, s := range spans {
		sums = sums.plus(divideEach(fit[s.from:s.to], most[s.from:s.to], a[s.from:s.to], b[s.from:s.to], needA, needB))
	}
	return sums
}

func divideEach(fit, most, a, b []int64, needA, needB divisor) (sums quotients) {
	for i := range fit {
		m := most[i]
		x := needA.into(a[i])
		y := needB.into(b[i])
		// Only an over-full node or a tiny request gives a number that is out of range.
		if uint64(m|x|y) > Max {
			m = clamp(m)
			x = clamp(x)
			y = clamp(y)
		}
		fit[i] = min(m, x, y)
		sums = sums.plus(quotients{m, x, y, fit[i]})
	}
	return sums
}

func clamp(replicas int64) int64 { return min(max(replicas, 0), Max) }
