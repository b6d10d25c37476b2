package reservation

import (
	"cmp"
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"

	reservationv1 "github.com/headroom-k8s/headroom/api/reservation/v1alpha1"
	"github.com/headroom-k8s/headroom/snapshot"
)

const (
	// consumedTimeout is how long a consumed reservation stays, so that every server reads that it was.
	consumedTimeout = 2 * time.Second
	// sweepPause lets changes gather between sweeps, each of which looks at every reservation.
	sweepPause = 200 * time.Millisecond
	retryDelay = time.Second
)

// upkeep records consumption, and removes reservations that have expired, been consumed, or been
// left undecided by a server that died. Every server runs it: its writes are conditional, and one
// that fails is tried again.
type upkeep struct {
	*Protocol
	// noticed is when each reservation was first seen to be undecided or consumed. It goes by this
	// server's clock alone.
	noticed, noticedBefore map[stage]time.Time
	// due is when time alone calls for the next sweep. It is zero if it never does.
	due time.Time
}

// stage is one reservation in one state.
type stage struct {
	uid        types.UID
	generation int64
	undecided  bool
}

// RunUpkeep sweeps whenever changed receives or something falls due, until ctx ends.
func (p *Protocol) RunUpkeep(ctx context.Context, changed <-chan struct{}) {
	u := &upkeep{Protocol: p}
	for {
		var due <-chan time.Time
		if !u.due.IsZero() {
			due = time.After(time.Until(u.due))
		}
		select {
		case <-ctx.Done():
			return
		case <-changed:
		case <-due:
		}
		u.sweep(ctx)
		select {
		case <-ctx.Done():
		case <-time.After(sweepPause):
		}
	}
}

func (u *upkeep) sweep(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, undecidedTimeout)
	defer cancel()
	u.due = time.Time{}
	all := u.all()
	unrecorded, err := u.recordConsumption(ctx, snapshot.Ref{})
	if err != nil || len(unrecorded) > 0 {
		u.sweepAgainAt(time.Now().Add(retryDelay))
	}
	if err != nil {
		return
	}
	u.noticedBefore = u.noticed
	u.noticed = map[stage]time.Time{}
	for _, r := range all {
		if err := u.clearIfFinished(ctx, r, unrecorded); err != nil {
			logWriteFailure(err, r)
			u.sweepAgainAt(time.Now().Add(retryDelay))
		}
	}
}

func (u *upkeep) clearIfFinished(ctx context.Context, r *reservationv1.Reservation, unrecorded sets.Set[snapshot.Ref]) error {
	grant := r.Status.Grant
	switch {
	case undecided(r):
		if u.reached(u.firstNoticed(r).Add(undecidedTimeout)) {
			return u.withdraw(ctx, r)
		}
	case grant == nil:
		return u.store.Delete(ctx, r)
	case unrecorded.Has(ConsumerOf(&grant.Room)):
	case u.reached(grant.ExpiresAt.Time):
		return u.store.Delete(ctx, r)
	case grant.Consumed >= grant.Replicas && u.reached(u.firstNoticed(r).Add(consumedTimeout)):
		return u.store.Delete(ctx, r)
	}
	return nil
}

func (u *upkeep) firstNoticed(r *reservationv1.Reservation) time.Time {
	s := stage{r.UID, r.Generation, undecided(r)}
	u.noticed[s] = cmp.Or(u.noticedBefore[s], time.Now())
	return u.noticed[s]
}

// reached reports whether a time has come. If not, there will be a sweep when it has.
func (u *upkeep) reached(t time.Time) bool {
	if time.Now().Before(t) {
		u.sweepAgainAt(t)
		return false
	}
	return true
}

func (u *upkeep) sweepAgainAt(t time.Time) {
	if u.due.IsZero() || t.Before(u.due) {
		u.due = t
	}
}

// recordConsumption stores what pods have proved of one workload's reservations or, for the zero
// Ref, of all. It returns the workloads for which that failed.
func (p *Protocol) recordConsumption(ctx context.Context, only snapshot.Ref) (failed sets.Set[snapshot.Ref], err error) {
	var updates []*reservationv1.Reservation
	if err := p.read(ctx, func(state State) { updates = state.Grants().Unrecorded() }); err != nil {
		return nil, err
	}
	failed = sets.Set[snapshot.Ref]{}
	for _, update := range updates {
		consumer := ConsumerOf(&update.Status.Grant.Room)
		if failed.Has(consumer) || only.Name != "" && consumer != only {
			continue
		}
		if _, err := p.store.Decide(ctx, update); err != nil {
			failed.Insert(consumer)
			logWriteFailure(err, update)
		}
	}
	return failed, nil
}

func logWriteFailure(err error, r *reservationv1.Reservation) {
	if !isRace(err) {
		klog.V(2).InfoS("Cannot update a reservation; will try again", "reservation", r.Name, "cause", err)
	}
}
