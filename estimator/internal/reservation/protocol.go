package reservation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	reservationv1 "github.com/headroom-k8s/headroom/api/reservation/v1alpha1"
	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/limits"
)

// Why a reservation was neither granted nor refused. The errors that are returned wrap these.
var (
	ErrUnavailable = errors.New("reservations are not available")
	ErrNotRead     = errors.New("its reservations are still to come")
	ErrContention  = errors.New("the reservation kept changing; try again")
	ErrStorage     = errors.New("the API server did not confirm the write")

	errSuperseded = errors.New("the wish was replaced or cleared")
)

const (
	// undecidedTimeout is how long a wish may stay undecided before any server clears it.
	undecidedTimeout = 10 * time.Second
	// queueTimeout is how long a wish waits for earlier ones before they count against it.
	queueTimeout = 2 * time.Second
	// watchDelay is about how long a write takes to reach another server's watch.
	watchDelay = 25 * time.Millisecond
	maxWrites  = 20
)

// State is one consistent look at the member. Holds depend on this package's Grants, so the
// protocol reaches them through an interface.
type State interface {
	View() snapshot.View
	Grants() *Grants
	// Size is the replicas that a workload has or is about to have.
	Size(workload snapshot.Ref) int32
	// Lost is how many replicas of a granted reservation no longer fit.
	Lost(name string) int32
	// Count sets up the count of a wish, leaving out the grant that has its name, and behind some earlier wishes.
	Count(ctx context.Context, wish *reservationv1.Reservation, earlier []Outstanding) Count
}

// Count says how many replicas fit. It is called after the look at the member has ended.
type Count func() (fit.Result, error)

// Protocol grants and releases one member's reservations. It is safe for concurrent use.
type Protocol struct {
	snapshot *snapshot.Snapshot
	store    store
	read     func(context.Context, func(State)) error
	// deciding has a place for each wish that may be counted at once.
	deciding chan struct{}
}

// New returns nil if the snapshot does not watch reservations.
func New(s *snapshot.Snapshot, read func(context.Context, func(State)) error, concurrency int) *Protocol {
	store := storeOf(s)
	if store == nil {
		return nil
	}
	return &Protocol{snapshot: s, store: store, read: read, deciding: make(chan struct{}, concurrency)}
}

// Refusal is the error for a wish that does not fit.
type Refusal struct {
	Wanted, Fits int32
	Limit        fit.Limit
	// provisional says that the count was a lower bound, which may soon rise.
	provisional bool
}

func (r *Refusal) Error() string {
	limit := strings.TrimSuffix(string(r.Limit.Rule)+": "+r.Limit.Detail, ": ")
	return fmt.Sprintf("%d replicas do not fit: there is room for %d (%s)", r.Wanted, r.Fits, limit)
}

// Check returns an error unless the member's reservations can be read.
func (p *Protocol) Check(ctx context.Context) error {
	if p.snapshot.ReadsReservations(ctx) {
		return nil
	}
	if !p.snapshot.Lacks(resource) {
		return ErrNotRead
	}
	if _, err := p.store.Get(ctx, "any"); apierrors.IsForbidden(err) {
		return storageError(err)
	}
	return fmt.Errorf("%w: the cluster has no Reservation resource. Install it with `kubectl apply -f deploy/crds/`", ErrUnavailable)
}

// Reserve grants a wish whole or not at all, and returns only a grant that is stored.
//
// No server leads. Each stores the wish, waits until its own watch has reached that write, and
// counts it against all grants and all earlier wishes. The grant is conditional on the version
// that was counted, so of two wishes for the same room the later one always sees the earlier.
func (p *Protocol) Reserve(
	ctx context.Context,
	name string,
	spec reservationv1.ReservationSpec,
	guard Guard,
) (*reservationv1.Reservation, error) {
	for range maxWrites {
		granted, err := p.tryWish(ctx, name, spec, guard)
		if !isRace(err) {
			return granted, err
		}
		if err := pause(ctx); err != nil {
			return nil, err
		}
	}
	return nil, ErrContention
}

// Guard may refuse a change to a stored reservation, by its namespace. It sees the very version that would be changed.
type Guard func(namespace string) error

// check takes nil for either.
func (g Guard) check(stored *reservationv1.Reservation) error {
	if g == nil || stored == nil {
		return nil
	}
	if grant := stored.Status.Grant; grant != nil && grant.Namespace != stored.Spec.Namespace {
		return cmp.Or(g(grant.Namespace), g(stored.Spec.Namespace))
	}
	return g(stored.Spec.Namespace)
}

// Release deletes a reservation, and reports whether there was one.
func (p *Protocol) Release(ctx context.Context, name string, guard Guard) (bool, error) {
	for range maxWrites {
		current, err := p.store.Get(ctx, name)
		if apierrors.IsNotFound(err) || err == nil && current.DeletionTimestamp != nil {
			return false, nil
		}
		if err != nil {
			return false, storageError(err)
		}
		if err := guard.check(current); err != nil {
			return false, err
		}
		if !p.recordBeforeRelease(ctx, current) {
			if err := pause(ctx); err != nil {
				return false, err
			}
			continue
		}
		err = p.store.Delete(ctx, current)
		if isRace(err) {
			continue
		}
		if err != nil {
			return false, storageError(err)
		}
		p.awaitDeletion(ctx, current)
		return current.Status.Grant != nil, nil
	}
	return false, ErrContention
}

// recordBeforeRelease keeps a reservation's pods from going on to consume the workload's other
// reservations. It reports whether that is done.
func (p *Protocol) recordBeforeRelease(ctx context.Context, r *reservationv1.Reservation) bool {
	grant := r.Status.Grant
	if grant == nil || grant.Workload == nil {
		return true
	}
	failed, err := p.recordConsumption(ctx, ConsumerOf(&grant.Room))
	return err == nil && len(failed) == 0
}

// awaitDeletion lets this server's next answer have the room back. The release stands either way.
func (p *Protocol) awaitDeletion(ctx context.Context, r *reservationv1.Reservation) {
	ctx, cancel := context.WithTimeout(ctx, queueTimeout)
	defer cancel()
	_ = p.snapshot.AwaitReservation(ctx, r, true)
}

// Granted lists the granted reservations by name. They must not be modified.
func (p *Protocol) Granted() []*reservationv1.Reservation {
	granted := slices.DeleteFunc(p.all(), func(r *reservationv1.Reservation) bool { return r.Status.Grant == nil })
	slices.SortFunc(granted, func(a, b *reservationv1.Reservation) int { return cmp.Compare(a.Name, b.Name) })
	return granted
}

func (p *Protocol) all() []*reservationv1.Reservation {
	view := p.snapshot.View()
	defer view.Close()
	return slices.Collect(maps.Values(view.Reservations()))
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
		return fmt.Errorf("%w: %w; grant the role in deploy/chart", ErrUnavailable, err)
	case apierrors.IsRequestEntityTooLargeError(err):
		return fmt.Errorf("%w: %w", limits.ErrTooLarge, err)
	}
	return fmt.Errorf("%w: %w", ErrStorage, err)
}

// pause gives the watches time to bring what others have written.
func pause(ctx context.Context) error {
	select {
	case <-time.After(wait.Jitter(watchDelay, 1)):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
