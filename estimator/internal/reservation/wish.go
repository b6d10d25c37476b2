package reservation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	reservationv1 "github.com/headroom-k8s/headroom/api/reservation/v1alpha1"
	"github.com/headroom-k8s/headroom/snapshot/limits"
)

// tryWish takes a wish from its first count to its stored decision. It fails with a race if somebody
// else writes the object meanwhile.
func (p *Protocol) tryWish(
	ctx context.Context,
	name string,
	spec reservationv1.ReservationSpec,
	guard Guard,
) (*reservationv1.Reservation, error) {
	draft, err := p.draftWithAChance(ctx, name, spec, guard)
	if err != nil {
		return nil, err
	}

	// From here on the work is finished even if the caller gives up, so that no wish is left behind.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), undecidedTimeout-time.Second)
	defer cancel()
	wish, err := p.store.Wish(ctx, draft)
	if apierrors.IsAlreadyExists(err) {
		err = cmp.Or(p.checkNameIsFree(ctx, name), err)
	}
	if errors.Is(err, ErrUnavailable) {
		return nil, err
	} else if err != nil {
		return nil, storageError(err)
	}
	if err := p.snapshot.AwaitReservation(ctx, wish, false); err != nil {
		return nil, storageError(err)
	}
	began := time.Now()
	for {
		d, err := p.decide(ctx, wish, true)
		if err == nil {
			return p.grant(ctx, d)
		}
		if isRace(err) {
			return nil, err
		}
		mayChange := d.earlierWishes > 0 || isProvisional(err)
		if mayChange && time.Since(began) < queueTimeout && pause(ctx) == nil {
			continue
		}
		if withdrawal := p.withdraw(ctx, cmp.Or(d.wish, wish)); isRace(withdrawal) {
			return nil, withdrawal
		}
		return nil, err
	}
}

// checkNameIsFree tells a reservation that will not go away from one that another server has just made.
func (p *Protocol) checkNameIsFree(ctx context.Context, name string) error {
	if current, err := p.store.Get(ctx, name); err == nil && current.DeletionTimestamp != nil {
		return fmt.Errorf("%w under this name: it has been released, but waits for the finalizers %q", ErrUnavailable, current.Finalizers)
	}
	return nil
}

// draftWithAChance refuses a wish that is bound to fail, since storing it would stand in the way of
// others. It counts a second time for room that another server has only just released, and goes on
// for a while if holds are still being placed.
func (p *Protocol) draftWithAChance(
	ctx context.Context,
	name string,
	spec reservationv1.ReservationSpec,
	guard Guard,
) (*reservationv1.Reservation, error) {
	began := time.Now()
	for first := true; ; first = false {
		draft, err := p.draft(ctx, name, spec, guard)
		_, refused := errors.AsType[*Refusal](err)
		mayChange := first && p.snapshot.Live() || isProvisional(err) && time.Since(began) < queueTimeout
		if !refused || !mayChange || pause(ctx) != nil {
			return draft, err
		}
	}
}

func isProvisional(err error) bool {
	refusal, refused := errors.AsType[*Refusal](err)
	return refused && refusal.provisional
}

// draft returns the object to store for a wish, with an error if that does not fit.
func (p *Protocol) draft(
	ctx context.Context,
	name string,
	spec reservationv1.ReservationSpec,
	guard Guard,
) (*reservationv1.Reservation, error) {
	view := p.snapshot.View()
	current := view.Reservations()[name]
	stored := len(view.Reservations())
	view.Close()
	if err := guard.check(current); err != nil {
		return nil, err
	}

	wish := &reservationv1.Reservation{ObjectMeta: metav1.ObjectMeta{Name: name}}
	if current != nil {
		wish = new(*current)
	} else if err := limits.CheckReservations(stored + 1); err != nil {
		return nil, err
	}
	wish.Spec = spec
	wish.Spec.RequestedAt = metav1.NowMicro()
	_, err := p.decide(ctx, wish, false)
	return wish, err
}

func (p *Protocol) grant(ctx context.Context, d decision) (*reservationv1.Reservation, error) {
	decided := new(*d.wish)
	d.terms.ExpiresAt = metav1.NewMicroTime(time.Now().Add(time.Duration(decided.Spec.TTLSeconds) * time.Second))
	decided.Status = reservationv1.ReservationStatus{ObservedGeneration: decided.Generation, Grant: &d.terms}
	stored, err := p.store.Decide(ctx, decided)
	if err != nil {
		return nil, storageError(err)
	}
	// The grant stands either way. The wait is so that this server's next answer has it.
	_ = p.snapshot.AwaitReservation(ctx, stored, false)
	return stored, nil
}

// withdraw ends an undecided wish, and leaves an earlier grant as it was.
func (p *Protocol) withdraw(ctx context.Context, wish *reservationv1.Reservation) error {
	if wish.Status.Grant == nil {
		return p.store.Delete(ctx, wish)
	}
	decided := new(*wish)
	decided.Status.ObservedGeneration = decided.Generation
	_, err := p.store.Decide(ctx, decided)
	return err
}
