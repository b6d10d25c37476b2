package simulate

import (
	"github.com/headroom-k8s/headroom/estimator/internal/admission"
	"github.com/headroom-k8s/headroom/estimator/internal/fit"
)

// Quotas is what has been taken of each account, beyond what the member has counted.
type Quotas map[admission.Account]int64

// Allow returns how many more replicas the accounts have room for.
func (q Quotas) Allow(charges []admission.Charge) int32 {
	allowed := int32(fit.Max)
	for _, c := range charges {
		allowed = min(allowed, c.Replicas(q[c.Account]))
	}
	return allowed
}

// Charge follows a change in the number of some replicas.
func (q Quotas) Charge(charges []admission.Charge, before, after int32) {
	for _, c := range charges {
		q[c.Account] += c.Of(after) - c.Of(before)
		if q[c.Account] == 0 {
			delete(q, c.Account)
		}
	}
}
