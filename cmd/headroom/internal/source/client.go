package source

import (
	"cmp"
	"context"
	"fmt"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
)

const maxResponseSize = 64 << 20

// Client is a connection to Headroom's own API. Its unary calls keep to --timeout, and their errors are Worded.
type Client struct {
	headroompb.HeadroomServiceClient
	headroompb.FleetServiceClient
	headroompb.DrillServiceClient

	conn      *grpc.ClientConn
	transport *transport
	// A server has an address or, in this process, a way to stop it.
	address    string
	stopServer func()
}

func newClient(address string, t *transport, options ...grpc.DialOption) (c *Client, err error) {
	c = &Client{address: address, transport: t}
	options = append(options, grpc.WithUnaryInterceptor(c.intercept), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxResponseSize)))
	c.conn, err = grpc.NewClient("passthrough:///"+cmp.Or(address, "in-process"), options...)
	if err != nil {
		return nil, fmt.Errorf("server %s: %w", address, err)
	}
	c.HeadroomServiceClient = headroompb.NewHeadroomServiceClient(c.conn)
	c.FleetServiceClient = headroompb.NewFleetServiceClient(c.conn)
	c.DrillServiceClient = headroompb.NewDrillServiceClient(c.conn)
	return c, nil
}

// Close also stops a server in this process.
func (c *Client) Close() {
	_ = c.conn.Close() // it fails only if it was closed before
	if c.stopServer != nil {
		c.stopServer()
	}
}

func (c *Client) intercept(
	ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption,
) error {
	ctx, cancel := c.WithTimeout(ctx)
	defer cancel()
	if err := invoke(ctx, method, request, reply, conn, options...); err != nil {
		return c.Worded(err)
	}
	return nil
}

// WithTimeout has a call keep to --timeout.
func (c *Client) WithTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	if c.transport.timeout > 0 {
		return context.WithTimeout(ctx, c.transport.timeout)
	}
	return context.WithCancel(ctx)
}

// Worded puts the error of a call into words for people, and keeps its status.
func (c *Client) Worded(err error) error {
	s := status.Convert(err)
	message := s.Message()
	switch s.Code() {
	case codes.DeadlineExceeded:
		message = fmt.Sprintf("no answer in %v: raise --timeout to wait longer", c.transport.timeout)
	case codes.Unimplemented:
		message = "it does not serve this part of Headroom's API, so it may be an older Headroom, or Karmada's stock estimator"
		message += " (" + s.Message() + ")"
	case codes.PermissionDenied, codes.Unauthenticated:
		if t := c.transport; t.cert == "" && t.token == "" && t.identity == nil {
			message += " (give a client certificate with --cert and --key, or Karmada's --kubeconfig)"
		}
	case codes.Unavailable:
		if c.address != "" {
			message = c.transport.diagnose(message)
		}
	default:
		return callError{message, s}
	}
	if c.address != "" {
		message = "server " + c.address + ": " + message
	}
	return callError{message, s}
}

type callError struct {
	message string
	status  *status.Status
}

func (e callError) Error() string              { return e.message }
func (e callError) GRPCStatus() *status.Status { return e.status }
