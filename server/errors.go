package server

import (
	"context"
	"errors"
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	"github.com/headroom-k8s/headroom/estimator"
	"github.com/headroom-k8s/headroom/server/fleet"
	"github.com/headroom-k8s/headroom/server/forecast"
	"github.com/headroom-k8s/headroom/server/internal/access"
	"github.com/headroom-k8s/headroom/snapshot/controlplane"
	"github.com/headroom-k8s/headroom/snapshot/limits"
)

// invalid is a request that is wrong. Its text starts with the field.
type invalid struct {
	field, problem string
}

func (e *invalid) Error() string { return e.field + ": " + e.problem }

func invalidf(field, format string, args ...any) error {
	return &invalid{field, fmt.Sprintf(format, args...)}
}

// within puts the path of its message before an invalid field.
func within(path string, err error) error {
	if e := new(invalid); errors.As(err, &e) {
		return &invalid{path + "." + e.field, e.problem}
	}
	return err
}

var errNeedsCertificate = errors.New("writing reservations needs a verified client certificate: " +
	"start the server with --grpc-client-ca-file, or with --allow-unauthenticated-reservations")

// failure is how one kind of error shows: as a status code, and in the metric of degraded answers.
type failure struct {
	code   codes.Code
	reason string
}

const (
	reasonInvalid      = "invalid-request"
	reasonInternal     = "internal"
	reasonWorkBudget   = "work-budget"
	reasonControlPlane = "control-plane"
	reasonLost         = "lost"
	reasonReading      = "reading"
)

var failures = []struct {
	error
	failure
}{
	{estimator.ErrNotSynced, failure{codes.Unavailable, "not-synced"}},
	{estimator.ErrStale, failure{codes.Unavailable, "stale"}},
	{estimator.ErrTooLarge, failure{codes.InvalidArgument, "too-large"}},
	{estimator.ErrUnsupportedKind, failure{codes.InvalidArgument, "unsupported-kind"}},
	{estimator.ErrOutOfTime, failure{codes.DeadlineExceeded, reasonWorkBudget}},
	{estimator.ErrNotFound, failure{codes.NotFound, reasonInvalid}},
	{estimator.ErrNoReservations, failure{codes.FailedPrecondition, reasonInternal}},
	{estimator.ErrContention, failure{codes.Aborted, reasonInternal}},
	{estimator.ErrStorage, failure{codes.Unavailable, reasonInternal}},
	{fleet.ErrUnknownCluster, failure{codes.NotFound, "unknown-cluster"}},
	{fleet.ErrNoFleet, failure{codes.FailedPrecondition, reasonInvalid}},
	{forecast.ErrNoSuchNodes, failure{codes.NotFound, reasonInvalid}},
	{forecast.ErrNeedsCluster, failure{codes.Unavailable, reasonInvalid}},
	{controlplane.ErrUnread, failure{codes.Unavailable, reasonControlPlane}},
	{fleet.ErrStuck, failure{codes.Unavailable, "stuck"}},
	{errQueueFull, failure{codes.ResourceExhausted, reasonWorkBudget}},
	{errNeedsCertificate, failure{codes.PermissionDenied, reasonInvalid}},
	{access.ErrUnauthenticated, failure{codes.Unauthenticated, reasonInvalid}},
	{access.ErrDenied, failure{codes.PermissionDenied, reasonInvalid}},
	{access.ErrUndecided, failure{codes.Unavailable, reasonControlPlane}},
	{context.Canceled, failure{codes.Canceled, reasonWorkBudget}},
	{context.DeadlineExceeded, failure{codes.DeadlineExceeded, reasonWorkBudget}},
}

func failureOf(err error) failure {
	for _, known := range failures {
		if errors.Is(err, known.error) {
			return known.failure
		}
	}
	if e := new(invalid); errors.As(err, &e) {
		return failure{codes.InvalidArgument, reasonInvalid}
	}
	return failure{codes.Internal, reasonInternal}
}

// statusOf is the one place where errors become gRPC statuses. It is nil for nil.
func statusOf(err error) error {
	if err == nil {
		return nil
	}
	refusal := new(estimator.Refusal)
	if !errors.As(err, &refusal) {
		return status.Error(failureOf(err).code, limits.Printable(err.Error()))
	}
	refused, err := status.New(codes.ResourceExhausted, limits.Printable(err.Error())).
		WithDetails(&headroompb.ReservationRefusal{MaxReplicas: refusal.Fits, Limit: encodeLimit(refusal.Limit)})
	if err != nil {
		return err
	}
	return refused.Err()
}
