package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
)

const (
	pageSize        = 1000
	maxResponseSize = 64 << 20
)

// client is a connection to Headroom's own API.
type client struct {
	api    headroompb.HeadroomServiceClient
	fleet  headroompb.FleetServiceClient
	drills headroompb.DrillServiceClient
	// isFleet says that a server in this process has a fleet.
	isFleet bool
	timeout time.Duration // for each call; none if zero
	close   func()
	// address and transport are unset if the server is in this process.
	address   string
	transport *transport
}

func newClient(conn *grpc.ClientConn, timeout time.Duration, closeConn func()) *client {
	return &client{
		api:     headroompb.NewHeadroomServiceClient(conn),
		fleet:   headroompb.NewFleetServiceClient(conn),
		drills:  headroompb.NewDrillServiceClient(conn),
		timeout: timeout,
		close:   closeConn,
	}
}

// call makes one call. Its error is worded for people, and wraps the call's status.
func call[Request, Response any](
	ctx context.Context,
	c *client,
	method func(context.Context, Request, ...grpc.CallOption) (Response, error),
	request Request,
) (Response, error) {
	if c.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.timeout)
		defer cancel()
	}
	response, err := method(ctx, request, grpc.MaxCallRecvMsgSize(maxResponseSize))
	return response, c.worded(err)
}

// worded takes the error of a call, which may be nil.
func (c *client) worded(err error) error {
	if err == nil {
		return nil
	}
	return callError{message: c.explain(status.Convert(err)), status: status.Convert(err)}
}

type callError struct {
	message string
	status  *status.Status
}

func (e callError) Error() string { return e.message }

// statusOf returns the status behind an error of call. For any other error it returns nil, which
// has the code OK.
func statusOf(err error) *status.Status {
	failed, _ := errors.AsType[callError](err)
	return failed.status
}

func (c *client) explain(s *status.Status) string {
	message := s.Message()
	switch s.Code() {
	case codes.DeadlineExceeded:
		message = fmt.Sprintf("no answer in %v: raise --timeout to wait longer", c.timeout)
	case codes.Unimplemented:
		message = "it does not serve this part of Headroom's API, so it may be an older Headroom, or Karmada's stock estimator (" + message + ")"
	case codes.PermissionDenied:
		if c.transport != nil && c.transport.cert == "" {
			message += " (give a client certificate with --cert and --key)"
		}
	case codes.Unavailable:
		if c.transport != nil && c.transport.diagnose(message) != "" {
			message = c.transport.diagnose(message)
		}
	default:
		return message
	}
	if c.address == "" {
		return message
	}
	return "server " + c.address + ": " + message
}

// allPages calls fetch with each page's token, until it returns no next one.
func allPages(fetch func(token string) (next string, err error)) error {
	seen := map[string]bool{}
	for token := ""; !seen[token]; {
		seen[token] = true
		var err error
		token, err = fetch(token)
		if err != nil || token == "" {
			return err
		}
	}
	return errors.New("the server's list does not end: it gave the same page token twice")
}
