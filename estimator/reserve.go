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
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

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
		if err := pause(ctx, watchPause); err != nil {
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

func (e *Estimator) tryWish(ctx context.Context, name string, spec reservationv1.ReservationSpec) (*reservationv1.Reservation, error) {
	// A wish that is bound to fail is not stored, since it would stand in the way of others.
	// The second look is for room that another server has only just released.
	wish, err := e.draft(ctx, name, spec)
	if refusal := new(Refusal); errors.As(err, &refusal) && e.snapshot.Live() && pause(ctx, watchPause) == nil {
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
		case v.earlier > 0 && time.Since(began) < queuePatience && pause(ctx, watchPause) == nil:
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
			e.recordProgress(ctx, holds.ConsumerOf(&grant.Room))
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
	case e.snapshot.Reads("reservations"):
		return nil
	}
	if _, err := e.store.Get(ctx, name); apierrors.IsForbidden(err) {
		return storageError(err)
	}
	return fmt.Errorf("%w: the cluster has no Reservation resource. Install it with `kubectl apply -f deploy/crds/`; it is noticed within seconds", ErrNoReservations)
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

func pause(ctx context.Context, about time.Duration) error {
	select {
	case <-time.After(wait.Jitter(about, 1)):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
