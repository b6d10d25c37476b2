package server

import (
	"context"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/peer"
	"k8s.io/klog/v2"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	"github.com/headroom-k8s/headroom/estimator"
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
	released, err := e.Release(ctx, request.GetName())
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

func (s *headroomService) mayWrite(ctx context.Context) bool {
	if caller, ok := peer.FromContext(ctx); ok && !s.open {
		info, secured := caller.AuthInfo.(credentials.TLSInfo)
		return secured && len(info.State.VerifiedChains) > 0
	}
	return s.open
}
