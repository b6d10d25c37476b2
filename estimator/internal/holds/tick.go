package holds

import (
	"cmp"
	"slices"
	"time"

	"github.com/headroom-k8s/headroom/estimator/internal/admission"
	"github.com/headroom-k8s/headroom/snapshot"
)

const (
	// quotaPatience is how long a quota may be ahead of the pods that it has counted.
	quotaPatience = time.Second
	quietTime     = time.Second
	tidyInterval  = 5 * time.Second
)

// Age is the time since a hold last made progress.
func (b *Board) Age(h *Hold, now time.Time) time.Duration {
	if since := b.roomSince[h.Key]; since.After(h.Since) {
		return now.Sub(since)
	}
	return max(0, now.Sub(h.Since))
}

func (b *Board) overdue(h *Hold, now time.Time) bool {
	if b.ttl == 0 || h.Source == Reservation || b.Age(h, now) <= b.ttl {
		return false
	}
	// Replicas that stand in for reserved ones keep their room as long as the reservation would.
	return !b.HasReservations(h.Workload) && (h.shape == nil || !b.HasReservations(h.shape.Deployment()))
}

// expire ends a hold until it makes progress again.
func (b *Board) expire(h *Hold, wasLive bool) {
	b.expired.Insert(h.Key)
	if wasLive {
		b.ended(h.Source, Expired)
	}
}

// Tick does what time alone calls for. A Sync must follow.
func (b *Board) Tick(view snapshot.View, now time.Time) {
	b.Ledger.markGrants(now)
	r := review{Board: b}
	for _, p := range b.placements {
		// Pods that fit nowhere hold nothing, and are watched for as long as they wait.
		if (p.Placed() > 0 || p.Source == Binding) && b.overdue(p.Hold, now) {
			r.release(p)
			b.expire(p.Hold, true)
		}
	}
	r.retryShort()
	b.enforceQuota(view, now)

	// Where holds lie depends on the order in which things happened. Any such layout is sound, but
	// a quiet moment is used to return to the one that a new server would have.
	if b.changed.After(b.tidied) && now.Sub(b.changed) > quietTime && now.Sub(b.tidied) > tidyInterval {
		b.tidied = now
		b.requeue(false, func(*Placement) bool { return true })
	}
}

// enforceQuota lays again the holds whose quota others have used.
func (b *Board) enforceQuota(view snapshot.View, now time.Time) {
	overdrawn := map[admission.Account]time.Time{}
	for account, held := range b.quota {
		if left, exists := account.Left(view); exists && left < held {
			if since := cmp.Or(b.overdrawn[account], now); now.Sub(since) < quotaPatience {
				overdrawn[account] = since
				continue
			}
			b.requeue(true, func(p *Placement) bool { return p.Placed() > 0 && p.Draws(account) })
		}
	}
	b.overdrawn = overdrawn
}

// Draws reports whether the replicas take from a quota account.
func (p *Placement) Draws(account admission.Account) bool {
	return slices.ContainsFunc(p.Pod.Charges, func(c admission.Charge) bool { return c.Account == account })
}
