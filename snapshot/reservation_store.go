package snapshot

import (
	"context"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"

	reservationv1 "github.com/headroom-k8s/headroom/api/reservation/v1alpha1"
	"github.com/headroom-k8s/headroom/snapshot/internal/mirror"
)

const reservationResource = "reservations"

// reservationStore has the Reservation objects, and tells how far their watch has come.
type reservationStore struct {
	journal *journal
	byName  map[string]*reservationv1.Reservation
	version string
	moved   chan struct{} // closed and replaced when the version moves
}

// Trim leaves out a reservation that has been deleted, and stays only for somebody's finalizer. So it does one
// whose status cannot be read, which is then left alone.
func (*reservationStore) Trim(object runtime.Object) *reservationv1.Reservation {
	if object.(metav1.Object).GetDeletionTimestamp() != nil {
		return nil
	}
	raw, watched := object.(*rawReservation)
	if !watched {
		return object.(*reservationv1.Reservation)
	}
	r, err := raw.decode()
	if err != nil {
		klog.InfoS("A reservation's status cannot be read; it holds nothing", "name", raw.Name, "cause", strconv.Quote(err.Error()))
		return nil
	}
	return r
}

func (s *reservationStore) Put(item *mirror.Item[*reservationv1.Reservation]) {
	s.set(item.Name, item.Value)
	s.reach(item.Version)
}

func (s *reservationStore) Delete(item *mirror.Item[*reservationv1.Reservation]) {
	s.set(item.Name, nil)
	s.reach(item.Version)
}

func (s *reservationStore) Replace(items []*mirror.Item[*reservationv1.Reservation], version string) {
	gone := sets.KeySet(s.byName)
	for _, item := range items {
		gone.Delete(item.Name)
		if stored := s.byName[item.Name]; stored == nil || stored.ResourceVersion != item.Version {
			s.set(item.Name, item.Value)
		}
	}
	for name := range gone {
		s.set(name, nil)
	}
	s.reach(version)
}

func (s *reservationStore) set(name string, r *reservationv1.Reservation) {
	if r == nil {
		delete(s.byName, name)
	} else {
		s.byName[name] = r
	}
	s.journal.record(change{kind: ReservationChanged, ref: Ref{Name: name}})
}

func (s *reservationStore) reach(version string) {
	s.version = version
	close(s.moved)
	s.moved = make(chan struct{})
}

// AwaitReservation returns once the snapshot has seen a write of r or, if deleted is set, the
// deletion that followed it.
func (s *Snapshot) AwaitReservation(ctx context.Context, r *reservationv1.Reservation, deleted bool) error {
	for {
		s.mu.RLock()
		current := s.reservations.byName[r.Name]
		moved := s.reservations.moved
		seen := mirror.Reached(s.reservations.version, r.ResourceVersion) && (!deleted || current == nil || current.UID != r.UID)
		s.mu.RUnlock()
		if seen {
			return nil
		}
		select {
		case <-moved:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
