package server

import (
	"context"
	"slices"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	"github.com/headroom-k8s/headroom/snapshot/limits"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/timestamppb"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/headroom-k8s/headroom/server/fleet"
	"github.com/headroom-k8s/headroom/server/forecast"
	"github.com/headroom-k8s/headroom/snapshot"
)

// stuckPerResponse keeps a response well below the size that clients take by default.
const stuckPerResponse = 1000

func (s *fleetService) GetStatus(
	request *headroompb.GetStatusRequest,
	stream grpc.ServerStreamingServer[headroompb.GetStatusResponse],
) error {
	status, err := s.status(stream.Context(), request.GetNamespace())
	if err != nil {
		return statusOf(err)
	}
	err = stream.Send(&headroompb.GetStatusResponse{
		Unread: encodeEach(status.Unread, encodeUnread), Reservations: encodeEach(status.Shrunk, encodeShrunk),
		TotalClusters: int32(status.Clusters), TotalWorkloads: int32(status.Workloads),
	})
	for part := range slices.Chunk(status.Stuck, stuckPerResponse) {
		if err == nil {
			err = stream.Send(&headroompb.GetStatusResponse{Workloads: encodeEach(part, encodeStuck)})
		}
	}
	return err
}

func (s *fleetService) status(ctx context.Context, namespace string) (*forecast.Status, error) {
	if !takeTurn(ctx, s.headroom.turns) {
		return nil, ctx.Err()
	}
	defer func() { <-s.headroom.turns }()
	return forecast.NewStatus(ctx, s.headroom.members.Fleet, namespace)
}

func encodeStuck(s forecast.Stuck) *headroompb.StuckWorkload {
	message := &headroompb.StuckWorkload{
		Workload: encodeRef(s.Workload), Cause: string(s.Cause), Cluster: s.Cluster, Replicas: s.Replicas,
		Detail: limits.Printable(s.Detail), Help: s.Help,
	}
	if !s.Since.IsZero() {
		message.Since = timestamppb.New(s.Since)
	}
	return message
}

func encodeShrunk(s forecast.Shrunk) *headroompb.ShrunkReservation {
	return &headroompb.ShrunkReservation{Cluster: s.Cluster, Reservation: encodeReservation(s.Reservation)}
}

var (
	stuckWorkloadsDesc = describe("stuck_workloads", "Workloads of which some replicas do not run.", "cause")
	stuckReplicasDesc  = describe("stuck_replicas", "The replicas of those that do not.", "cause")
)

// statusCollector counts what is stuck when it is scraped. It has nothing while the control plane cannot be read.
type statusCollector struct{ fleet *fleet.Fleet }

func (statusCollector) Describe(descs chan<- *prometheus.Desc) {
	descs <- stuckWorkloadsDesc
	descs <- stuckReplicasDesc
}

func (c statusCollector) Collect(samples chan<- prometheus.Metric) {
	status, err := forecast.NewStatus(context.Background(), c.fleet, "")
	if err != nil {
		return
	}
	var all scrape
	defer all.send(samples)
	for _, cause := range forecast.Causes() {
		workloads := sets.Set[snapshot.Ref]{}
		var replicas float64
		for _, stuck := range status.Stuck {
			if stuck.Cause == cause {
				workloads.Insert(stuck.Workload)
				replicas += float64(stuck.Replicas)
			}
		}
		all.gauge(stuckWorkloadsDesc, float64(len(workloads)), string(cause))
		all.gauge(stuckReplicasDesc, replicas, string(cause))
	}
}
