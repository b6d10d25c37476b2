package estimator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	reservationv1 "github.com/headroom-k8s/headroom/api/reservation/v1alpha1"
	"github.com/headroom-k8s/headroom/estimator/internal/holds"
	"github.com/headroom-k8s/headroom/snapshot"
)

// Why a reservation was neither granted nor refused. The errors that are returned wrap these.
var (
	// ErrNoReservations says what to install or turn on.
	ErrNoReservations = errors.New("reservations are not available")
	// ErrContention is other writers of the same name.
	ErrContention = errors.New("the reservation kept changing; try again")
	// ErrStorage leaves the outcome unknown.
	ErrStorage = errors.New("the API server did not confirm the write")
)

const (
	// wishLife is how long a wish may stay undecided before any server clears it.
	wishLife = 10 * time.Second
	// queuePatience is how long a wish waits for earlier ones before they count against it.
	queuePatience = 2 * time.Second
	// watchPause is about how long a write takes to reach another server's watch.
	watchPause = 25 * time.Millisecond
	maxWrites  = 20
)

// Wish asks for room for more replicas.
type Wish struct {
	Name string
	Subject
	Replicas int32
	// TTL defaults to Options.HoldTTL.
	TTL time.Duration
	// Consumer is the workload whose new pods use the room up. It may be the zero Ref.
	Consumer snapshot.Ref
}

// Refusal is the error for a wish that does not fit.
type Refusal struct {
	Wanted, Fits int32
	Limit        Limit
}

func (r *Refusal) Error() string {
	return fmt.Sprintf("%d replicas do not fit: there is room for %d (%s)", r.Wanted, r.Fits, strings.TrimSuffix(r.Limit.Rule+": "+r.Limit.Detail, ": "))
}

// Reserve grants a wish whole or not at all, and returns only a grant that is stored.
//
// No server leads. Each stores the wish, waits until its own watch has reached that write, and
// judges it against all grants and all earlier wishes. The grant is conditional on the version
// that was judged, so of two wishes for the same room the later one always sees the earlier.
func (e *Estimator) Reserve(ctx context.Context, wish Wish) (*reservationv1.Reservation, error) {
	if err := e.checkStore(ctx, wish.Name); err != nil {
		return nil, err
	}
	if f := e.freshness(); f.Stale {
		return nil, fmt.Errorf("%w: last confirmed %s ago", ErrStale, f.Age.Round(time.Second))
	}
	spec, err := e.specOf(&wish)
	if err != nil {
		return nil, err
	}
	for range maxWrites {
		granted, err := e.tryWish(ctx, wish.Name, spec)
		if !isRace(err) {
			return granted, err
		}
		if err := pause(ctx); err != nil {
			return nil, err
		}
	}
	return nil, ErrContention
}

func (e *Estimator) specOf(wish *Wish) (reservationv1.ReservationSpec, error) {
	view := e.snapshot.View()
	defer view.Close()
	t, err := e.resolve(view, &wish.Subject, false)
	if err != nil {
		return reservationv1.ReservationSpec{}, err
	}
	ttl := cmp.Or(wish.TTL, e.options.HoldTTL)
	return reservationv1.ReservationSpec{Room: t.Room(wish.Replicas, wish.Consumer), TTLSeconds: int32(math.Ceil(ttl.Seconds()))}, nil
}

// Release deletes a reservation, and reports whether there was one.
func (e *Estimator) Release(ctx context.Context, name string) (bool, error) {
	if err := e.checkStore(ctx, name); err != nil {
		return false, err
	}
	for range maxWrites {
		current, err := e.store.Get(ctx, name)
		if apierrors.IsNotFound(err) {
			return false, nil
		} else if err != nil {
			return false, storageError(err)
		}
		if grant := current.Status.Grant; grant != nil && grant.Workload != nil {
			// Its pods must not go on to consume the workload's other reservations.
			if failed, err := e.recordProgress(ctx, holds.ConsumerOf(&grant.Room)); err != nil || len(failed) > 0 {
				if err := pause(ctx); err != nil {
					return false, err
				}
				continue
			}
		}
		if err = e.store.Delete(ctx, current); isRace(err) {
			continue
		} else if err != nil {
			return false, storageError(err)
		}
		ctx, cancel := context.WithTimeout(ctx, queuePatience)
		defer cancel()
		_ = e.snapshot.AwaitReservation(ctx, current, true) // as in grant
		return current.Status.Grant != nil, nil
	}
	return false, ErrContention
}

// Reservations lists the granted reservations by name. They must not be modified.
func (e *Estimator) Reservations(ctx context.Context) (granted []*reservationv1.Reservation, err error) {
	if err := e.checkStore(ctx, "any"); err != nil {
		return nil, err
	}
	view := e.snapshot.View()
	for _, r := range view.Reservations() {
		if r.Status.Grant != nil {
			granted = append(granted, r)
		}
	}
	view.Close()
	slices.SortFunc(granted, func(a, b *reservationv1.Reservation) int { return cmp.Compare(a.Name, b.Name) })
	return granted, nil
}

func (e *Estimator) checkStore(ctx context.Context, name string) error {
	switch {
	case e.store == nil:
		return fmt.Errorf("%w: this server's --holds does not include them", ErrNoReservations)
	case !e.Ready():
		return ErrNotSynced
	case e.snapshot.ReadsReservations(ctx):
		return nil
	case !e.snapshot.Lacks("reservations"):
		return fmt.Errorf("%w: its reservations are still to come", ErrNotSynced)
	}
	if _, err := e.store.Get(ctx, name); apierrors.IsForbidden(err) {
		return storageError(err)
	}
	return fmt.Errorf("%w: the cluster has no Reservation resource. Install it with `kubectl apply -f deploy/crds/`", ErrNoReservations)
}

// isRace reports that somebody else wrote the object first.
func isRace(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) || errors.Is(err, errSuperseded)
}

func storageError(err error) error {
	switch {
	case isRace(err):
		return err
	case apierrors.IsForbidden(err):
		return fmt.Errorf("%w: %w; grant the role in deploy/chart", ErrNoReservations, err)
	case apierrors.IsRequestEntityTooLargeError(err):
		return fmt.Errorf("%w: %w", ErrTooLarge, err)
	}
	return fmt.Errorf("%w: %w", ErrStorage, err)
}
