package placement

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/headroom-k8s/headroom/estimator/internal/admission"
	"github.com/headroom-k8s/headroom/estimator/internal/holds"
	"github.com/headroom-k8s/headroom/snapshot"
)

const (
	// quotaLag is how long a quota may be ahead of the pods that it has counted. It counts a pod a
	// moment before the pod shows, and that replica's room must not look free meanwhile.
	quotaLag = time.Second
	// expiryPause lets expiries gather, since finding them takes a pass over all holds.
	expiryPause = 250 * time.Millisecond
	// stallRetry is when a class that used up the work budget is tried again.
	stallRetry = 10 * time.Second
	// graceRecheck is how often a hold that rests on a Grace is admitted again. Much can end that.
	graceRecheck = time.Second
)

// timers is what time alone will call for. A zero time is never.
type timers struct {
	expiry, retryStalled, grace time.Time
	// someExempt says that a hold would have expired, but for Config.Exempt.
	someExempt bool
	// overdrawn is when each quota account was first seen to have less left than is held of it.
	overdrawn map[admission.Account]time.Time
	// quotasToCheck has the namespaces where that may have changed during the present step.
	quotasToCheck sets.Set[string]
}

// Earliest is the earlier of two times, of which a zero one is never.
func Earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// Due is when RunTimers next has something to do, or zero for never.
func (p *Placements) Due() time.Time {
	due := Earliest(p.timers.expiry, Earliest(p.timers.retryStalled, p.timers.grace))
	for _, since := range p.timers.overdrawn {
		due = Earliest(due, since.Add(quotaLag))
	}
	return due
}

// ExemptionsChanged says that Config.Exempt may no longer spare a hold that it did.
func (p *Placements) ExemptionsChanged(now time.Time) {
	if p.timers.someExempt {
		p.timers.expiry = Earliest(p.timers.expiry, now.Add(expiryPause))
	}
}

// RunTimers does what has fallen due. It needs the snapshot's write lock.
func (p *Placements) RunTimers(view snapshot.View, now time.Time) {
	reached := func(t time.Time) bool { return !t.IsZero() && !now.Before(t) }
	s := p.begin(view, now)
	if reached(p.timers.expiry) {
		s.expireOverdue()
	}
	if reached(p.timers.retryStalled) {
		p.timers.retryStalled = time.Time{}
		for c := range p.queue.open {
			p.queue.setStalled(c, false)
		}
	}
	if reached(p.timers.grace) {
		p.timers.grace = time.Time{}
		for placed := range p.onGrace {
			p.rechecks.add(placed)
		}
	}
	for account, since := range p.timers.overdrawn {
		if reached(since.Add(quotaLag)) {
			s.enforceQuota(account)
		}
	}
	s.finish()
}

// overdue reports whether a hold that last made progress at some time has had its TTL.
func (s *step) overdue(h *holds.Hold, since time.Time) bool {
	if s.config.TTL == 0 || h.Source == holds.Reservation || s.now.Sub(since) < s.config.TTL {
		return false
	}
	exempt := s.config.Exempt(h)
	s.timers.someExempt = s.timers.someExempt || exempt
	return !exempt
}

// canExpire is false for pods that fit nowhere. They hold nothing, and are followed for as long as
// they wait.
func (p *placement) canExpire() bool {
	stalled := p.waiting.class != nil && p.waiting.class.stalled
	return p.hold.Source != holds.Reservation && (p.placed() > 0 || stalled || p.hold.Source == holds.Binding)
}

func (s *step) expectExpiry(p *placement) {
	if s.config.TTL == 0 || !p.canExpire() {
		return
	}
	due := p.since.Add(s.config.TTL)
	if s.now.Before(due) || s.overdue(p.hold, p.since) {
		s.timers.expiry = Earliest(s.timers.expiry, due)
	}
}

func (s *step) expireOverdue() {
	s.timers.expiry = time.Time{}
	s.timers.someExempt = false
	for _, p := range s.byKey {
		if p.canExpire() && s.overdue(p.hold, p.since) {
			s.end(p, holds.Expired)
		} else {
			s.expectExpiry(p)
		}
	}
	if soonest := s.now.Add(expiryPause); !s.timers.expiry.IsZero() && s.timers.expiry.Before(soonest) {
		s.timers.expiry = soonest
	}
}

// excess is how much more is held of an account than it has left.
func (s *step) excess(account admission.Account) int64 {
	if held := s.occupancy.quota[account]; held > 0 {
		if left, exists := account.Left(s.view); exists {
			return held - left
		}
	}
	return 0
}

func (s *step) noteOverdrawn() {
	for account := range s.timers.overdrawn {
		if s.excess(account) <= 0 {
			delete(s.timers.overdrawn, account)
		}
	}
	for namespace := range s.timers.quotasToCheck {
		for _, account := range admission.AccountsOf(s.view, namespace) {
			if _, known := s.timers.overdrawn[account]; !known && s.excess(account) > 0 {
				s.timers.overdrawn[account] = s.now
			}
		}
	}
	s.timers.quotasToCheck = sets.Set[string]{}
}

// enforceQuota evicts the replicas whose quota others have used, the least urgent first.
func (s *step) enforceQuota(account admission.Account) {
	users := slices.SortedFunc(maps.Keys(s.occupancy.quotaUsers[account]), func(a, b *placement) int { return compareTurns(b, a) })
	for _, p := range users {
		for p.placed() > 0 && s.excess(account) > 0 {
			s.evict(p, 1, anywhere)
		}
	}
}
