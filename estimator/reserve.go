package estimator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	reservationv1 "github.com/headroom-k8s/headroom/api/reservation/v1alpha1"
	"github.com/headroom-k8s/headroom/estimator/internal/dryrun"
	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/estimator/internal/holds"
	"github.com/headroom-k8s/headroom/estimator/internal/member"
	"github.com/headroom-k8s/headroom/estimator/internal/placement"
	"github.com/headroom-k8s/headroom/estimator/internal/reservation"
	"github.com/headroom-k8s/headroom/estimator/internal/template"
	"github.com/headroom-k8s/headroom/snapshot"
)

// Why a reservation was neither granted nor refused. The errors that are returned wrap these.
var (
	// ErrNoReservations says what to install or turn on.
	ErrNoReservations = reservation.ErrUnavailable
	// ErrContention is other writers of the same name.
	ErrContention = reservation.ErrContention
	// ErrStorage leaves the outcome unknown.
	ErrStorage = reservation.ErrStorage
)

// reservationBudget replaces a shorter work budget, since no scheduler waits for a reservation.
const reservationBudget = 3 * time.Second

// Wish asks for room for more replicas.
type Wish struct {
	Name string
	Subject
	Replicas int32
	// TTL defaults to Options.HoldTTL.
	TTL time.Duration
	// Consumer is the workload whose new pods use the room up. It may be the zero Ref.
	Consumer snapshot.Ref
	Guard    Guard
}

// Guard may refuse a change to a stored reservation, by its namespace. A nil one refuses none.
type Guard = reservation.Guard

// Refusal is the error for a wish that does not fit.
type Refusal = reservation.Refusal

// Reserve grants a wish whole or not at all, and returns only a grant that is stored. Any number of
// Estimators may grant for one cluster.
func (e *Estimator) Reserve(ctx context.Context, wish Wish) (*reservationv1.Reservation, error) {
	if err := e.checkReservations(ctx); err != nil {
		return nil, err
	}
	if f := e.freshness(); f.Stale {
		return nil, f.err()
	}
	spec, err := e.specOf(ctx, &wish)
	if err != nil {
		return nil, err
	}
	return e.reservations.Reserve(ctx, wish.Name, spec, wish.Guard)
}

// specOf has the pod after overrides, with what the cluster's own admission will add.
func (e *Estimator) specOf(ctx context.Context, wish *Wish) (spec reservationv1.ReservationSpec, err error) {
	deadline := time.Now().Add(reservationBudget)
	s := e.lookUp(ctx, deadline, &Question{Subject: wish.Subject})
	t, trial, err := e.vet(ctx, s, wish.Replicas)
	if trial != nil {
		await(ctx, []*dryrun.Trial{trial}, reservationBudget)
		t, _, err = e.vet(ctx, s, wish.Replicas)
	}
	if err != nil {
		return spec, err
	}
	ttl := cmp.Or(wish.TTL, e.options.HoldTTL)
	return reservationv1.ReservationSpec{Room: t.Room(wish.Replicas, wish.Consumer), TTLSeconds: int32(math.Ceil(ttl.Seconds()))}, nil
}

// vet also returns a dry run that would tell more, or nil.
func (e *Estimator) vet(ctx context.Context, s subject, wanted int32) (t template.Template, trial *dryrun.Trial, err error) {
	unread := e.read(ctx, func(state member.State) { t, trial, err = e.intake.vet(state, s, wanted) })
	return t, trial, cmp.Or(unread, err)
}

func (in intake) vet(state member.State, s subject, wanted int32) (t template.Template, trial *dryrun.Trial, err error) {
	resolved, err := in.resolve(state, s)
	if err != nil {
		return t, nil, err
	}
	t = resolved.list[0].Template
	if resolved.sets || t.Daemon != nil {
		return t, nil, fmt.Errorf(
			"%w: a reservation is for replicas of one pod that may run anywhere: give that pod's template",
			ErrUnsupportedKind,
		)
	}
	refusal, remarks := in.admitter.Vet(state.View, t)
	if refusal.Rule != "" {
		err = &Refusal{Wanted: wanted, Limit: refusal}
	}
	return t, remarks.Trial, err
}

// Release deletes a reservation, and reports whether there was one.
func (e *Estimator) Release(ctx context.Context, name string, guard Guard) (bool, error) {
	if err := e.checkReservations(ctx); err != nil {
		return false, err
	}
	return e.reservations.Release(ctx, name, guard)
}

// Reservation is one that has been granted. It must not be modified.
type Reservation struct {
	*reservationv1.Reservation
	// Lost is how many of its replicas no longer fit, since pods that nobody asked us about have taken their room.
	Lost int32
}

// Reservations lists the granted reservations by name.
func (e *Estimator) Reservations(ctx context.Context) ([]Reservation, error) {
	if err := e.checkReservations(ctx); err != nil {
		return nil, err
	}
	return e.granted(ctx)
}

func (e *Estimator) granted(ctx context.Context) (granted []Reservation, err error) {
	all := e.reservations.Granted()
	err = e.read(ctx, func(state member.State) {
		for _, r := range all {
			granted = append(granted, Reservation{r, reservationState{e, state}.Lost(r.Name)})
		}
	})
	return granted, err
}

// Shrunk lists the granted reservations of which some replicas no longer fit. It asks the API server nothing.
func (e *Estimator) Shrunk(ctx context.Context) ([]Reservation, error) {
	if e.reservations == nil {
		return nil, nil
	}
	granted, err := e.granted(ctx)
	return slices.DeleteFunc(granted, func(r Reservation) bool { return r.Lost == 0 }), err
}

func (e *Estimator) checkReservations(ctx context.Context) error {
	switch {
	case e.reservations == nil:
		return fmt.Errorf("%w: this server's --holds does not include them", ErrNoReservations)
	case !e.Ready():
		return ErrNotSynced
	}
	err := e.reservations.Check(ctx)
	if errors.Is(err, reservation.ErrNotRead) {
		return fmt.Errorf("%w: %w", ErrNotSynced, err)
	}
	return err
}

// reservationState is the member's state as the reservation protocol sees it.
type reservationState struct {
	e     *Estimator
	state member.State
}

func (e *Estimator) readForReservations(ctx context.Context, read func(reservation.State)) error {
	return e.read(ctx, func(state member.State) { read(reservationState{e, state}) })
}

func (s reservationState) View() snapshot.View { return s.state.View }

func (s reservationState) Grants() *reservation.Grants { return s.state.Ledger.Grants }

func (s reservationState) Size(workload snapshot.Ref) int32 {
	return s.state.Ledger.Size(s.state.View, workload)
}

func (s reservationState) Lost(name string) int32 {
	return s.state.Placements.Lost(s.state.Ledger.ReservationKey(name))
}

func (s reservationState) Count(ctx context.Context, wish *reservationv1.Reservation, earlier []reservation.Outstanding) reservation.Count {
	setup := placement.Setup{Without: []holds.Key{s.state.Ledger.ReservationKey(wish.Name)}}
	for _, other := range earlier {
		setup.Extra = append(setup.Extra, holds.OfRoom(other.Name, &other.Spec.Room, other.Replicas))
	}
	borrowed := s.state.Placements.Simulate(s.state.View, setup)
	pods := s.e.intake.admitOne(s.state.View, template.OfRoom(&wish.Spec.Room), false)
	pods.survey(s.state, borrowed)
	pods.Margin = s.e.settings().margin
	c := newCount(ctx, borrowed, pods, nil, doubts{})
	return func() (fit.Result, error) {
		return s.e.finish(ctx, time.Now().Add(max(reservationBudget, s.e.options.WorkBudget)), c, false)
	}
}
