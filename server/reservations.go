package server

import (
	"context"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/peer"
	"k8s.io/klog/v2"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
)

func (s *headroomService) Reserve(ctx context.Context, request *headroompb.ReserveRequest) (*headroompb.ReserveResponse, error) {
	if !s.mayWrite(ctx) {
		return nil, statusOf(errNeedsCertificate)
	}
	wish, err := decodeWish(request, s.estimator.Snapshot().Kinds())
	if err != nil {
		return nil, statusOf(err)
	}
	granted, err := s.estimator.Reserve(ctx, wish)
	if err != nil {
		return nil, statusOf(err)
	}
	klog.InfoS(
		"Granted a reservation",
		"name",
		granted.Name,
		"replicas",
		wish.Replicas,
		"workload",
		wish.Consumer.String(),
		"expires",
		granted.Status.Grant.ExpiresAt,
	)
	return &headroompb.ReserveResponse{Reservation: encodeReservation(granted)}, nil
}

func (s *headroomService) Release(ctx context.Context, request *headroompb.ReleaseRequest) (*headroompb.ReleaseResponse, error) {
	if !s.mayWrite(ctx) {
		return nil, statusOf(errNeedsCertificate)
	}
	released, err := s.estimator.Release(ctx, request.GetName())
	if err != nil {
		return nil, statusOf(err)
	}
	if released {
		klog.InfoS("Released a reservation", "name", request.GetName())
	}
	return &headroompb.ReleaseResponse{Released: released}, nil
}

func (s *headroomService) ListReservations(
	ctx context.Context,
	request *headroompb.ListReservationsRequest,
) (*headroompb.ListReservationsResponse, error) {
	granted, err := s.estimator.Reservations(ctx)
	if err != nil {
		return nil, statusOf(err)
	}
	granted, next, err := page(granted, request)
	if err != nil {
		return nil, statusOf(err)
	}
	return &headroompb.ListReservationsResponse{Reservations: encodeEach(granted, encodeReservation), NextPageToken: next}, nil
}

func (s *headroomService) mayWrite(ctx context.Context) bool {
	if caller, ok := peer.FromContext(ctx); ok && !s.open {
		info, secured := caller.AuthInfo.(credentials.TLSInfo)
		return secured && len(info.State.VerifiedChains) > 0
	}
	return s.open
}
