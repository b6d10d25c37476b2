package cli

import "slices"

// divide shares replicas among clusters in proportion to their room, by Webster's method, as
// Karmada's dynamic weights do. If there is not enough room, every cluster is filled.
//
// A tie goes to the cluster with fewer replicas, and then to the earlier one, where Karmada goes
// by the binding's UID.
func divide(replicas int32, room []int32) []int32 {
	var total int64
	for _, r := range room {
		total += int64(r)
	}
	if total <= int64(replicas) {
		return slices.Clone(room)
	}
	// Rounding each cluster's exact share of a few replicas less gives a result that the method
	// passes through, and leaves only those few to hand out.
	shares := make([]int32, len(room))
	head := max(int64(replicas)-int64(len(room)), 0)
	left := replicas
	for i, r := range room {
		shares[i] = int32((2*int64(r)*head + total) / (2 * total))
		left -= shares[i]
	}
	for ; left > 0; left-- {
		next := 0
		for i := range room {
			// The highest room / (2*share + 1) is next.
			lead := int64(room[i])*(2*int64(shares[next])+1) - int64(room[next])*(2*int64(shares[i])+1)
			if lead > 0 || lead == 0 && shares[i] < shares[next] {
				next = i
			}
		}
		shares[next]++
	}
	return shares
}
