package holds

import (
	"strconv"
	"time"

	reservationv1 "github.com/headroom-k8s/headroom/api/reservation/v1alpha1"
	"github.com/headroom-k8s/headroom/estimator/internal/reservation"
	"github.com/headroom-k8s/headroom/estimator/internal/template"
	"github.com/headroom-k8s/headroom/snapshot"
)

// reservationHolds is what a workload's grants have beyond the replicas that later stages charge for.
func (l *Ledger) reservationHolds(
	view snapshot.View,
	ref snapshot.Ref,
	a *account,
	progress replicaProgress,
	now time.Time,
) (holds []*Hold) {
	replicas := reservation.Replicas{Bound: progress.bound, Charged: progress.bound + a.assigned}
	if l.member {
		replicas.Charged = progress.live() + a.assigned
	}
	for _, r := range l.Grants.Update(view, ref, replicas, now) {
		grant := r.Status.Grant
		h := OfRoom(r.Name, &grant.Room, r.Replicas)
		h.Since = r.Spec.RequestedAt.Time
		h.Revision = string(r.UID) + strconv.FormatInt(r.Status.ObservedGeneration, 10)
		h.expires = grant.ExpiresAt.Time
		holds = append(holds, h)
	}
	return holds
}

// OfRoom is a hold for some replicas of a reservation.
func OfRoom(name string, room *reservationv1.Room, replicas int32) *Hold {
	return &Hold{
		Key:      Key{Source: Reservation, Workload: reservation.ConsumerOf(room), Name: name},
		Wanted:   replicas,
		Template: func(snapshot.View) template.Template { return template.OfRoom(room) },
	}
}

// ReservationKey is the key that a granted reservation's hold has.
func (l *Ledger) ReservationKey(name string) Key {
	return Key{Source: Reservation, Workload: l.Grants.Consumer(name), Name: name}
}

// ReservedFor lists the holds of the reservations that name a workload.
func (l *Ledger) ReservedFor(workload snapshot.Ref) (keys []Key) {
	a := l.accounts[workload]
	if a == nil || workload.Name == "" {
		return nil
	}
	for key := range a.holds {
		if key.Source == Reservation && key.Workload == workload {
			keys = append(keys, key)
		}
	}
	return keys
}

// Size is the replicas that a workload has or is about to have.
func (l *Ledger) Size(view snapshot.View, workload snapshot.Ref) int32 {
	if workload.Name == "" {
		return 0
	}
	progress := l.progressOf(view, workload, 0)
	size := max(progress.desired, progress.live())
	if a := l.accounts[workload]; a != nil {
		size = addReplicas(size, a.assigned)
	}
	return size
}
