package fit

import "golang.org/x/sys/cpu"

// inFours is how many of some nodes divideFours should take.
func inFours(nodes int32) int32 {
	if !cpu.X86.HasAVX2 {
		return 0
	}
	return nodes &^ 3
}

// divideFours is divideEach for four nodes at a time, and gives the very same numbers. All columns
// have one length, a positive multiple of four.
func divideFours(fit, most, a, b []int64, needA, needB divisor) quotients {
	var lanes [4][4]float64 // for each sum, in the order of quotients
	divideAVX2(&fit[0], &most[0], &a[0], &b[0], len(fit), needA, needB, Max, &lanes)
	sum := func(i int) int64 { return int64(lanes[i][0] + lanes[i][1] + lanes[i][2] + lanes[i][3]) }
	return quotients{sum(0), sum(1), sum(2), sum(3)}
}

//go:noescape
func divideAVX2(fit, most, a, b *int64, n int, needA, needB divisor, limit float64, lanes *[4][4]float64)
