package estimator

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"

	reservationv1 "github.com/headroom-k8s/headroom/api/reservation/v1alpha1"
	"github.com/headroom-k8s/headroom/estimator/internal/holds"
	"github.com/headroom-k8s/headroom/snapshot"
)

// consumedLife is how long a consumed reservation stays, so that every server reads that it was.
const consumedLife = 2 * time.Second

// janitor records consumption, and removes reservations that have expired, been consumed, or been
// left undecided by a server that died. Every server runs one: its writes are conditional, and one
// that fails is tried again.
type janitor struct {
	*Estimator
	// noticed is when each reservation was first seen to be undecided or consumed. It goes by this
	// server's clock alone.
	noticed map[state]time.Time
}

type state struct {
	uid        types.UID
	generation int64
	undecided  bool
}

func (j *janitor) sweep(ctx context.Context) {
	if !j.Ready() {
		return
	}
	view := j.snapshot.View()
	all := slices.Collect(maps.Values(view.Reservations()))
	view.Close()
	if len(all) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, wishLife)
	defer cancel()
	unrecorded, err := j.recordProgress(ctx, snapshot.Ref{})
	if err != nil {
		return
	}

	now, noticed := time.Now(), map[state]time.Time{}
	lasted := func(r *reservationv1.Reservation) time.Duration {
		s := state{r.UID, r.Generation, undecided(r)}
		noticed[s] = cmp.Or(j.noticed[s], now)
		return now.Sub(noticed[s])
	}
	for _, r := range all {
		var err error
		switch grant := r.Status.Grant; {
		case undecided(r):
			if lasted(r) > wishLife {
				err = j.withdraw(ctx, r)
			}
		case grant != nil && unrecorded.Has(holds.ConsumerOf(&grant.Room)):
		case grant == nil, now.After(grant.ExpiresAt.Time), grant.Consumed >= grant.Replicas && lasted(r) > consumedLife:
			err = j.store.Delete(ctx, r)
		}
		logWriteFailure(err, r)
	}
	j.noticed = noticed
}

// recordProgress stores what pods have proved of one workload's reservations or, for the zero Ref,
// of all. It returns the workloads for which that failed.
func (e *Estimator) recordProgress(ctx context.Context, only snapshot.Ref) (failed sets.Set[snapshot.Ref], err error) {
	v, err := e.enter(ctx, e.deadline(ctx))
	if err != nil {
		return nil, err
	}
	updates := e.board.Ledger.Progress()
	v.leave()
	failed = sets.Set[snapshot.Ref]{}
	for _, update := range updates {
		consumer := holds.ConsumerOf(&update.Status.Grant.Room)
		if failed.Has(consumer) || only.Name != "" && consumer != only {
			continue
		}
		if _, err := e.store.Decide(ctx, update); err != nil {
			failed.Insert(consumer)
			logWriteFailure(err, update)
		}
	}
	return failed, nil
}

func logWriteFailure(err error, r *reservationv1.Reservation) {
	if err != nil && !isRace(err) {
		klog.V(2).InfoS("Cannot update a reservation; will try again", "reservation", r.Name, "cause", err)
	}
}
