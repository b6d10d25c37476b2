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
		if n := inFours(s.to - s.from); n > 0 {
			end := s.from + n
			sums = sums.plus(divideFours(fit[s.from:end], most[s.from:end], a[s.from:end], b[s.from:end], needA, needB))
			s.from = end
		}
		sums = sums.plus(divideEach(fit[s.from:s.to], most[s.from:], a[s.from:], b[s.from:], needA, needB))
	}
	return sums
}

// divideEach takes one node at a time. Inlined, it would run out of registers.
//
//go:noinline
func divideEach(fit, most, a, b []int64, needA, needB divisor) (sums quotients) {
	most, a, b = most[:len(fit)], a[:len(fit)], b[:len(fit)]
	for i := range fit {
		m, x, y := most[i], needA.into(a[i]), needB.into(b[i])
		if uint64(m|x|y) > Max { // seldom: an over-full node, or a tiny request
			m, x, y = min(max(m, 0), Max), min(max(x, 0), Max), min(max(y, 0), Max)
		}
		least := min(m, x, y)
		fit[i], sums = least, sums.plus(quotients{m, x, y, least})
	}
	return sums
}
