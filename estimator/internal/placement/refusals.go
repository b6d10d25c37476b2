package placement

import (
	"time"

	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/estimator/internal/holds"
)

// This file compares the placements with what the member has made of the same pods.

// WouldPlace reports whether there seems to be room for some of a hold's pods that kube-scheduler has found
// no node for, and since when, or zero if there always was.
func (p *Placements) WouldPlace(h *holds.Hold) (since time.Time, seemsToFit bool) {
	placed := p.byKey[h.Key]
	if placed == nil {
		return time.Time{}, true // only a hold that has room expires
	}
	return placed.roomFound, placed.misjudged()
}

func (p *placement) misjudged() bool {
	return p.hold.Unschedulable > 0 && p.placed() > p.hold.Wanted-p.hold.Unschedulable
}

// RefusedBefore is how many of a hold's replicas admission or quota refuses, if it has made no progress
// since some time.
func (p *Placements) RefusedBefore(key holds.Key, t time.Time) int32 {
	placed := p.byKey[key]
	if placed == nil || !placed.since.Before(t) {
		return 0
	}
	rule := placed.pod.Refusal.Rule
	if c := placed.waiting.class; rule == fit.Admission || rule == fit.Quota || c != nil && c.lacksQuota {
		return placed.missing()
	}
	return 0
}
