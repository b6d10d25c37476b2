package estimator

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/headroom-k8s/headroom/estimator/internal/holds"
	"github.com/headroom-k8s/headroom/snapshot"
)

// Hold is capacity promised to replicas that have no node yet.
type Hold struct {
	// Workload is the zero Ref for a reservation that names none, and has no name for pods that
	// have no controller.
	Workload snapshot.Ref
	// Source is "pending", "controller", "reservation", "binding" or "assumed".
	Source string
	// Name is the reservation's or the component's.
	Name string
	// Replicas take room. Wanted also counts those that fit nowhere.
	Replicas, Wanted int32
	// Cost is one replica's. It is nil if admission refuses the pod.
	Cost snapshot.Amounts
	// Age is the time since the hold last made progress, and 0 in a dump.
	Age time.Duration
}

// HoldEnding is a source of holds, and why one ended: "landed", "withdrawn" or "expired".
type HoldEnding struct {
	Source, Reason string
}

// Holds lists the live holds by workload.
func (e *Estimator) Holds(ctx context.Context) ([]Hold, Freshness, error) {
	v, err := e.enter(ctx, e.deadline(ctx))
	if err != nil {
		return nil, Freshness{}, err
	}
	defer v.leave()
	var list []Hold
	now := time.Now()
	for p := range e.board.Placements() {
		list = append(list, e.describe(v.View, p, now))
	}
	v.leave()
	slices.SortFunc(list, compareHolds)
	return list, e.freshness(), nil
}

// HoldsEnded counts the holds that have ended since the start.
func (e *Estimator) HoldsEnded() map[HoldEnding]int64 {
	e.mu.RLock()
	defer e.mu.RUnlock()
	return maps.Clone(e.ended)
}

func (e *Estimator) describe(view snapshot.View, p *holds.Placement, now time.Time) Hold {
	h := Hold{Workload: holds.Root(view, p.Workload), Source: p.Source.String(), Name: p.Name, Replicas: p.Placed(), Wanted: p.Wanted}
	if p.Pod.Replica != nil {
		h.Cost = p.Pod.Cost
	}
	if e.snapshot.Live() || p.Source == holds.Reservation {
		h.Age = e.board.Age(p.Hold, now)
	}
	return h
}

func compareHolds(a, b Hold) int {
	return cmp.Or(a.Workload.Compare(b.Workload), cmp.Compare(a.Source, b.Source), cmp.Compare(a.Name, b.Name),
		cmp.Compare(b.Wanted, a.Wanted), cmp.Compare(b.Replicas, a.Replicas), slices.CompareFunc(a.Cost, b.Cost, snapshot.Amount.Compare))
}
