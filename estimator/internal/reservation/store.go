package reservation

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/rest"

	reservationv1 "github.com/headroom-k8s/headroom/api/reservation/v1alpha1"
	"github.com/headroom-k8s/headroom/snapshot"
)

// store keeps Reservation objects: in the member's API server, or in memory for a cluster that is
// only a file. Either way, a write comes back through the snapshot.
//
// It fails with the API server's errors. Every write but the creation of an object, which has
// no resource version, is conditional on its UID and resource version.
type store interface {
	// Wish creates the object or updates its spec.
	Wish(context.Context, *reservationv1.Reservation) (*reservationv1.Reservation, error)
	// Decide updates its status.
	Decide(context.Context, *reservationv1.Reservation) (*reservationv1.Reservation, error)
	Delete(context.Context, *reservationv1.Reservation) error
	// Get reads the object as it is now, which the snapshot may not have seen yet.
	Get(ctx context.Context, name string) (*reservationv1.Reservation, error)
}

// storeOf returns the store behind a snapshot, or nil if it does not watch reservations.
func storeOf(s *snapshot.Snapshot) store {
	if !s.Live() {
		return &memory{snapshot: s, version: 1}
	}
	if !s.WatchesReservations() {
		return nil
	}
	types := runtime.NewScheme()
	utilruntime.Must(reservationv1.AddToScheme(types))
	return apiServer{s.Client(reservationv1.GroupVersion, runtime.ContentTypeJSON, serializer.NewCodecFactory(types))}
}

type apiServer struct{ client rest.Interface }

const resource = "reservations"

func (a apiServer) Wish(ctx context.Context, r *reservationv1.Reservation) (*reservationv1.Reservation, error) {
	if r.ResourceVersion == "" {
		return send(ctx, a.client.Post().Resource(resource).Body(r))
	}
	return send(ctx, a.client.Put().Resource(resource).Name(r.Name).Body(r))
}

func (a apiServer) Decide(ctx context.Context, r *reservationv1.Reservation) (*reservationv1.Reservation, error) {
	return send(ctx, a.client.Put().Resource(resource).Name(r.Name).SubResource("status").Body(r))
}

func (a apiServer) Delete(ctx context.Context, r *reservationv1.Reservation) error {
	options := &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &r.UID, ResourceVersion: &r.ResourceVersion}}
	return a.client.Delete().Resource(resource).Name(r.Name).Body(options).Do(ctx).Error()
}

func (a apiServer) Get(ctx context.Context, name string) (*reservationv1.Reservation, error) {
	return send(ctx, a.client.Get().Resource(resource).Name(name))
}

func send(ctx context.Context, request *rest.Request) (*reservationv1.Reservation, error) {
	result := request.Do(ctx)
	data, err := result.Raw()
	if err != nil {
		return nil, result.Error() // which has the API server's own words
	}
	return snapshot.DecodeReservation(data)
}
