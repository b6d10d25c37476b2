package server

import (
	"context"
	"fmt"

	"google.golang.org/grpc"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	"github.com/headroom-k8s/headroom/estimator"
	"github.com/headroom-k8s/headroom/server/forecast"
	"github.com/headroom-k8s/headroom/snapshot/kinds"
)

// drillService is the part of our API that places many workloads.
type drillService struct {
	headroompb.UnimplementedDrillServiceServer
	headroom *headroomService
	config   Config
	giveWay  func(context.Context)
	queue    *drillQueue
}

func (s *drillService) Drill(request *headroompb.DrillRequest, stream grpc.ServerStreamingServer[headroompb.DrillResponse]) (err error) {
	ctx := stream.Context()
	loss := forecast.Loss{Clusters: request.GetLose()}
	if request.GetLoseNodes() != "" {
		loss.Nodes, err = decodeSelector("lose_nodes", request.GetLoseNodes())
		if err != nil {
			return statusOf(err)
		}
	}
	options := s.options(request.ResourceModels)
	options.NoEviction = request.GetNoEviction()
	d, err := enqueue(ctx, s.queue, func() (*forecast.Drill, error) {
		return forecast.NewDrill(ctx, s.headroom.members.Fleet, loss, options)
	})
	if err != nil {
		return statusOf(err)
	}
	send := func(scenario *headroompb.Scenario) error {
		unread := encodeEach(d.Unread(), encodeUnread)
		return stream.Send(&headroompb.DrillResponse{TotalScenarios: int32(len(d.Losses)), Unread: unread, Scenario: scenario})
	}
	err = send(nil)
	for i := 0; i < len(d.Losses) && err == nil; i++ {
		report, failure := carryOn(ctx, s.queue, func() (*forecast.Report, error) { return d.Run(ctx, d.Losses[i]) })
		if failure != nil {
			return statusOf(failure)
		}
		err = send(encodeReport(report))
	}
	return err
}

// options takes what a request says of resource models, or nil.
func (s *drillService) options(models *bool) forecast.Options {
	options := s.config.forecastOptions(models)
	options.Pause = s.giveWay
	return options
}

func (s *drillService) PlaceTogether(
	ctx context.Context,
	request *headroompb.PlaceTogetherRequest,
) (*headroompb.PlaceTogetherResponse, error) {
	members := s.headroom.members
	m, err := members.named(request.GetCluster())
	if err != nil {
		return nil, statusOf(err)
	}
	e, err := m.Estimator()
	if err != nil {
		return nil, statusOf(err)
	}
	report, err := enqueue(ctx, s.queue, func() (*forecast.Report, error) {
		all, change, err := decodeTogether(request, e.Snapshot().Kinds())
		if err != nil {
			return nil, err
		}
		return forecast.Together(ctx, members.Fleet, m.Member, all, change, s.options(nil))
	})
	if err != nil {
		return nil, statusOf(err)
	}
	return &headroompb.PlaceTogetherResponse{Result: encodeReport(report)}, nil
}

func decodeTogether(
	request *headroompb.PlaceTogetherRequest,
	table *kinds.Table,
) (all []forecast.Submission, change estimator.Change, err error) {
	values := 0
	for i, wire := range request.GetWorkloads() {
		values += countValues(wire.GetWorkload().GetManifest())
		if values > maxManifestValues {
			return nil, change, fmt.Errorf("%w: the manifests have more than %d values together", estimator.ErrTooLarge, maxManifestValues)
		}
		subject, err := decodeSubject(wire.GetWorkload(), table)
		if err != nil {
			return nil, change, within(fmt.Sprintf("workloads[%d].workload", i), err)
		}
		all = append(all, forecast.Submission{Subject: subject, Replicas: wire.GetReplicas()})
		if request.GetUseReservations() {
			change.Consumers = append(change.Consumers, subject.Workload)
		}
	}
	if request.GetExcludeNodes() != "" {
		change.Nodes, err = decodeSelector("exclude_nodes", request.GetExcludeNodes())
	}
	return all, change, err
}
