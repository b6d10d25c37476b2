package cli

import (
	"context"
	"net"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
)

// fakeServer records requests. It is stale, its lists have three pages of one entry, and every
// text that it sends has text in it.
type fakeServer struct {
	headroompb.UnimplementedHeadroomServiceServer
	text       string
	reserveErr error

	mu       sync.Mutex
	requests []proto.Message
}

func (s *fakeServer) record(request proto.Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, request)
}

func (s *fakeServer) received() []proto.Message {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests
}

// page returns the name of a page's entry, and the next token.
func (s *fakeServer) page(token string) (name, next string) {
	if len(token) < 2 {
		next = token + "."
	}
	return "entry" + strconv.Itoa(len(token)) + s.text, next
}

var stale = &headroompb.Freshness{Age: durationpb.New(5 * time.Minute), Stale: true}

func (s *fakeServer) Estimate(_ context.Context, r *headroompb.EstimateRequest) (*headroompb.EstimateResponse, error) {
	s.record(r)
	limit := &headroompb.Limit{Rule: "resource", Detail: "cpu" + s.text}
	return &headroompb.EstimateResponse{
		MaxReplicas: 7, Limit: limit, Freshness: stale,
		Requests:   map[string]string{"cpu" + s.text: "1"},
		Exclusions: []*headroompb.Exclusion{{Limit: limit, Nodes: 1}},
		Partitions: []*headroompb.PartitionReplicas{{Taints: []*headroompb.Taint{{Key: "key" + s.text}}}},
		Notes:      []*headroompb.Note{{Message: "note" + s.text}},
	}, nil
}

func (s *fakeServer) GetResourceModel(_ context.Context, r *headroompb.GetResourceModelRequest) (*headroompb.GetResourceModelResponse, error) {
	name, next := s.page(r.GetPageToken())
	partitions := []*headroompb.Partition{{Taints: []*headroompb.Taint{{Key: name}}}}
	return &headroompb.GetResourceModelResponse{Partitions: partitions, NextPageToken: next, Freshness: stale}, nil
}

func (s *fakeServer) ListHolds(_ context.Context, r *headroompb.ListHoldsRequest) (*headroompb.ListHoldsResponse, error) {
	name, next := s.page(r.GetPageToken())
	return &headroompb.ListHoldsResponse{Holds: []*headroompb.Hold{{Name: name}}, NextPageToken: next, Freshness: stale}, nil
}

func (s *fakeServer) ListRecentEstimates(_ context.Context, r *headroompb.ListRecentEstimatesRequest) (*headroompb.ListRecentEstimatesResponse, error) {
	name, next := s.page(r.GetPageToken())
	estimates := []*headroompb.RecentEstimate{{Degraded: name, Freshness: stale}}
	return &headroompb.ListRecentEstimatesResponse{Estimates: estimates, NextPageToken: next}, nil
}

func (s *fakeServer) ListReservations(_ context.Context, r *headroompb.ListReservationsRequest) (*headroompb.ListReservationsResponse, error) {
	name, next := s.page(r.GetPageToken())
	return &headroompb.ListReservationsResponse{Reservations: []*headroompb.Reservation{{Name: name}}, NextPageToken: next}, nil
}

func (s *fakeServer) Reserve(_ context.Context, r *headroompb.ReserveRequest) (*headroompb.ReserveResponse, error) {
	s.record(r)
	return &headroompb.ReserveResponse{}, s.reserveErr
}

// run runs a command line, in which SERVER is the fake's address.
func (s *fakeServer) run(t *testing.T, stdin, line string) (stdout string, err error) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := grpc.NewServer()
	headroompb.RegisterHeadroomServiceServer(server, s)
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()

	return execute(t, stdin, strings.ReplaceAll(line, "SERVER", listener.Addr().String()))
}

func execute(t *testing.T, stdin, line string) (stdout string, err error) {
	var out, diagnostics strings.Builder
	root := &cobra.Command{Use: "headroom", SilenceErrors: true}
	root.AddCommand(Commands()...)
	root.SetIn(strings.NewReader(stdin))
	root.SetOut(&out)
	root.SetErr(&diagnostics)
	root.SetArgs(strings.Fields(line))
	err = root.ExecuteContext(t.Context())
	return out.String(), err
}
