package estimator

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/headroom-k8s/headroom/estimator/internal/holds"
	"github.com/headroom-k8s/headroom/estimator/internal/member"
	"github.com/headroom-k8s/headroom/estimator/internal/placement"
	"github.com/headroom-k8s/headroom/snapshot"
)

// Hold is capacity promised to replicas that have no node yet.
type Hold struct {
	// Workload is the zero Ref for a reservation that names none, and has no name for pods that
	// have no controller.
	Workload snapshot.Ref
	// Source is "pending", "controller", "reservation", "binding" or "assumed".
	Source string
	// Name is the reservation's or the component's. It is the pod's for a StatefulSet's replica that has
	// its claims, the node's for a DaemonSet's, and begins with "rollout" for what larger pods will add.
	Name string
	// Replicas take room. Wanted also counts those that fit nowhere.
	Replicas, Wanted int32
	// Lost is how many have been found to, and are not just waiting for their turn.
	Lost int32
	// Cost is one replica's. It is nil if admission refuses the pod.
	Cost snapshot.Amounts
	// Age is the time since the hold last made progress, and 0 in a dump.
	Age time.Duration
}

// HoldEnding is a source of holds, and why one ended: "landed", "withdrawn" or "expired".
type HoldEnding = member.Ending

// Holds lists the live holds by workload.
func (e *Estimator) Holds(ctx context.Context) (list []Hold, _ Freshness, err error) {
	now := time.Now()
	err = e.read(ctx, func(state member.State) {
		for held := range state.Placements.All() {
			list = append(list, e.describe(held, holds.KnownAs(state.View, held.Workload), now))
		}
	})
	slices.SortFunc(list, compareHolds)
	return list, e.freshness(), err
}

// HoldsEnded counts the holds that have ended since the start.
func (e *Estimator) HoldsEnded() map[HoldEnding]int64 { return e.member.Ended() }

func (e *Estimator) describe(held placement.Held, workload snapshot.Ref, now time.Time) Hold {
	h := Hold{Workload: workload, Source: held.Source.String(), Name: held.Name, Replicas: held.Placed, Wanted: held.Wanted}
	h.Lost = held.Lost
	if held.Pod.Replica != nil {
		h.Cost = held.Pod.Cost
	}
	ages := e.snapshot.Live() || held.Source == holds.Reservation
	if ages && !held.Progressed.IsZero() {
		h.Age = max(0, now.Sub(held.Progressed))
	}
	return h
}

func compareHolds(a, b Hold) int {
	if a.Workload != b.Workload {
		return a.Workload.Compare(b.Workload)
	}
	return cmp.Or(
		cmp.Compare(a.Source, b.Source),
		cmp.Compare(a.Name, b.Name),
		cmp.Compare(b.Wanted, a.Wanted),
		cmp.Compare(b.Replicas, a.Replicas),
		slices.CompareFunc(a.Cost, b.Cost, snapshot.Amount.Compare))
}
