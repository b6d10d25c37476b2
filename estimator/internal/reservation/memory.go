package reservation

import (
	"context"
	"errors"
	"strconv"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/uuid"

	reservationv1 "github.com/headroom-k8s/headroom/api/reservation/v1alpha1"
	"github.com/headroom-k8s/headroom/snapshot"
)

// memory keeps reservations in the snapshot alone.
type memory struct {
	mu       sync.Mutex // orders writes
	snapshot *snapshot.Snapshot
	version  int
}

var groupResource = reservationv1.GroupVersion.WithResource(resource).GroupResource()

func (m *memory) Wish(_ context.Context, r *reservationv1.Reservation) (*reservationv1.Reservation, error) {
	return m.write(r, m.snapshot.Put, func(next *reservationv1.Reservation) {
		next.Generation++
		if next.ResourceVersion == "" {
			next.UID = uuid.NewUUID()
			next.CreationTimestamp = metav1.Now()
		}
	})
}

func (m *memory) Decide(_ context.Context, r *reservationv1.Reservation) (*reservationv1.Reservation, error) {
	return m.write(r, m.snapshot.Put, func(*reservationv1.Reservation) {})
}

func (m *memory) Delete(_ context.Context, r *reservationv1.Reservation) error {
	_, err := m.write(r, m.snapshot.Delete, func(*reservationv1.Reservation) {})
	return err
}

func (m *memory) Get(_ context.Context, name string) (*reservationv1.Reservation, error) {
	view := m.snapshot.View()
	defer view.Close()
	if r := view.Reservations()[name]; r != nil {
		return r, nil
	}
	return nil, apierrors.NewNotFound(groupResource, name)
}

func (m *memory) write(
	r *reservationv1.Reservation,
	apply func(runtime.Object),
	edit func(*reservationv1.Reservation),
) (*reservationv1.Reservation, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var version string
	if current, missing := m.Get(context.Background(), r.Name); missing == nil {
		version = current.ResourceVersion
	}
	if version != r.ResourceVersion {
		return nil, apierrors.NewConflict(groupResource, r.Name, errors.New("it has changed"))
	}
	next := r.DeepCopy()
	edit(next)
	m.version++
	next.ResourceVersion = strconv.Itoa(m.version)
	apply(next)
	return next, nil
}
