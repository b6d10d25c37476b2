package estimator

import (
	"cmp"
	"context"
	"errors"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	reservationv1 "github.com/headroom-k8s/headroom/api/reservation/v1alpha1"
)

// tryWish takes a wish from its first look to its stored decision. It fails with a race if somebody
// else writes the object meanwhile.
func (e *Estimator) tryWish(ctx context.Context, name string, spec reservationv1.ReservationSpec) (*reservationv1.Reservation, error) {
	// A wish that is bound to fail is not stored, since it would stand in the way of others.
	// The second look is for room that another server has only just released.
	wish, err := e.draft(ctx, name, spec)
	if refusal := new(Refusal); errors.As(err, &refusal) && e.snapshot.Live() && pause(ctx) == nil {
		wish, err = e.draft(ctx, name, spec)
	}
	if err != nil {
		return nil, err
	}

	// From here on the work is finished even if the caller gives up, so that no wish is left behind.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), wishLife-time.Second)
	defer cancel()
	if wish, err = e.store.Wish(ctx, wish); err == nil {
		err = e.snapshot.AwaitReservation(ctx, wish, false)
	}
	if err != nil {
		return nil, storageError(err)
	}
	for began := time.Now(); ; {
		v, err := e.judge(ctx, wish, true)
		switch {
		case err == nil:
			return e.grant(ctx, v)
		case isRace(err):
			return nil, err
		case v.earlier > 0 && time.Since(began) < queuePatience && pause(ctx) == nil:
			continue
		}
		if withdrawal := e.withdraw(ctx, cmp.Or(v.wish, wish)); isRace(withdrawal) {
			return nil, withdrawal
		}
		return nil, err
	}
}

// draft returns the object to store for a wish, if it has a chance.
func (e *Estimator) draft(ctx context.Context, name string, spec reservationv1.ReservationSpec) (*reservationv1.Reservation, error) {
	wish := &reservationv1.Reservation{ObjectMeta: metav1.ObjectMeta{Name: name}}
	view := e.snapshot.View()
	current, stored := view.Reservations()[name], len(view.Reservations())
	view.Close()
	if current != nil {
		wish = new(*current)
	} else if err := check(size{"reservations", stored + 1, maxReservations}); err != nil {
		return nil, err
	}
	wish.Spec = spec
	wish.Spec.RequestedAt = metav1.NowMicro()
	_, err := e.judge(ctx, wish, false)
	return wish, err
}

func (e *Estimator) grant(ctx context.Context, v verdict) (*reservationv1.Reservation, error) {
	decided := new(*v.wish)
	v.terms.ExpiresAt = metav1.NewMicroTime(time.Now().Add(time.Duration(decided.Spec.TTLSeconds) * time.Second))
	decided.Status = reservationv1.ReservationStatus{ObservedGeneration: decided.Generation, Grant: &v.terms}
	stored, err := e.store.Decide(ctx, decided)
	if err != nil {
		return nil, storageError(err)
	}
	// The grant stands either way. The wait is so that this server's next answer has it.
	_ = e.snapshot.AwaitReservation(ctx, stored, false)
	return stored, nil
}

// withdraw ends an undecided wish, and leaves an earlier grant as it was.
func (e *Estimator) withdraw(ctx context.Context, wish *reservationv1.Reservation) error {
	if wish.Status.Grant == nil {
		return e.store.Delete(ctx, wish)
	}
	decided := new(*wish)
	decided.Status.ObservedGeneration = decided.Generation
	_, err := e.store.Decide(ctx, decided)
	return err
}

// pause gives the watches time to bring what others have written.
func pause(ctx context.Context) error {
	select {
	case <-time.After(wait.Jitter(watchPause, 1)):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
