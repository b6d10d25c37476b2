//go:build !amd64

package fit

func inFours(int32) int32 { return 0 }

func divideFours(fit, most, a, b []int64, needA, needB divisor) quotients {
	return divideEach(fit, most, a, b, needA, needB)
}
