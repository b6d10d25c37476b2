package server

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/klog/v2"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	"github.com/headroom-k8s/headroom/estimator"
	"github.com/headroom-k8s/headroom/server/internal/access"
)

func (s *headroomService) Reserve(ctx context.Context, request *headroompb.ReserveRequest) (*headroompb.ReserveResponse, error) {
	if !s.mayWrite(ctx) {
		return nil, statusOf(errNeedsCertificate)
	}
	e, cluster, err := s.estimatorOf(request.GetCluster())
	if err != nil {
		return nil, statusOf(err)
	}
	wish, err := decodeWish(request, e.Snapshot().Kinds())
	if err != nil {
		return nil, statusOf(err)
	}
	wish.Guard = guardOf(ctx)
	granted, err := e.Reserve(ctx, wish)
	if err != nil {
		return nil, statusOf(err)
	}
	klog.InfoS("Granted a reservation", "cluster", cluster, "name", granted.Name, "replicas", wish.Replicas,
		"workload", wish.Consumer.String(), "expires", granted.Status.Grant.ExpiresAt)
	return &headroompb.ReserveResponse{Cluster: cluster, Reservation: encodeReservation(estimator.Reservation{Reservation: granted})}, nil
}

func (s *headroomService) Release(ctx context.Context, request *headroompb.ReleaseRequest) (*headroompb.ReleaseResponse, error) {
	if !s.mayWrite(ctx) {
		return nil, statusOf(errNeedsCertificate)
	}
	e, cluster, err := s.estimatorOf(request.GetCluster())
	if err != nil {
		return nil, statusOf(err)
	}
	released, err := e.Release(ctx, request.GetName(), guardOf(ctx))
	if err != nil {
		return nil, statusOf(err)
	}
	if released {
		klog.InfoS("Released a reservation", "cluster", cluster, "name", request.GetName())
	}
	return &headroompb.ReleaseResponse{Cluster: cluster, Released: released}, nil
}

func (s *headroomService) ListReservations(
	ctx context.Context,
	request *headroompb.ListReservationsRequest,
) (*headroompb.ListReservationsResponse, error) {
	e, cluster, err := s.estimatorOf(request.GetCluster())
	if err != nil {
		return nil, statusOf(err)
	}
	granted, err := e.Reservations(ctx)
	if err != nil {
		return nil, statusOf(err)
	}
	granted, next, err := page(granted, request)
	if err != nil {
		return nil, statusOf(err)
	}
	return &headroompb.ListReservationsResponse{
		Cluster:       cluster,
		Reservations:  encodeEach(granted, encodeReservation),
		NextPageToken: next,
	}, nil
}

// estimatorOf is for the calls that take no turn, and so keep no other waiting.
func (s *headroomService) estimatorOf(cluster string) (e *estimator.Estimator, name string, err error) {
	m, err := s.members.named(cluster)
	if err != nil {
		return nil, "", err
	}
	e, err = m.Estimator()
	return e, m.Name, err
}

// mayWrite is true of a caller whom the control plane has authorized.
func (s *headroomService) mayWrite(ctx context.Context) bool {
	return s.open || callerOf(ctx) != nil || hasCertificate(ctx)
}

// guardOf keeps a call from the reservations of the namespaces in which its caller may not reserve.
func guardOf(ctx context.Context) estimator.Guard {
	return func(namespace string) error {
		err := callerOf(ctx).May(ctx, access.Reserve, namespace)
		if errors.Is(err, access.ErrDenied) {
			return fmt.Errorf("%w: a reservation of that name belongs to another namespace", access.ErrDenied)
		}
		return err
	}
}
