package server

import (
	"context"
	"strconv"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	"github.com/headroom-k8s/headroom/estimator"
)

// headroomService is Headroom's own API. Its requests have been validated.
type headroomService struct {
	headroompb.UnimplementedHeadroomServiceServer
	estimator *estimator.Estimator
	recent    *recent
	// turns has a place for each call that may be at work, so that a flood of them leaves cores for Karmada.
	turns chan struct{}
	// open lets any client write reservations.
	open bool
}

// inTurn runs a handler when its turn comes.
func inTurn[R any](ctx context.Context, turns chan struct{}, handle func() (*R, error)) (*R, error) {
	select {
	case turns <- struct{}{}:
		defer func() { <-turns }()
	case <-ctx.Done():
		return nil, statusOf(ctx.Err())
	}
	response, err := handle()
	if err != nil {
		return nil, statusOf(err)
	}
	return response, nil
}

func (s *headroomService) Estimate(ctx context.Context, request *headroompb.EstimateRequest) (*headroompb.EstimateResponse, error) {
	return inTurn(ctx, s.turns, func() (*headroompb.EstimateResponse, error) {
		question, err := decodeEstimate(request, s.estimator.Snapshot().Kinds())
		if err != nil {
			return nil, err
		}
		answer, err := s.estimator.Estimate(ctx, question)
		if err != nil {
			return nil, err
		}
		return encodeAnswer(question.Workload, answer), nil
	})
}

func (s *headroomService) GetResourceModel(
	ctx context.Context,
	request *headroompb.GetResourceModelRequest,
) (*headroompb.GetResourceModelResponse, error) {
	return inTurn(ctx, s.turns, func() (*headroompb.GetResourceModelResponse, error) {
		grades, err := decodeGrades(request.GetGrades())
		if err != nil {
			return nil, err
		}
		selector, err := decodeSelector("node_selector", request.GetNodeSelector())
		if err != nil {
			return nil, err
		}
		capacity, err := s.estimator.Capacity(ctx)
		if err != nil {
			return nil, err
		}
		partitions, next, err := page(capacity.Partitions(), request)
		response := &headroompb.GetResourceModelResponse{
			NextPageToken:   next,
			TotalPartitions: int32(len(capacity.Partitions())),
			Merged:          encodeModel(capacity.UsableBy(grades, decodeTolerations(request.GetTolerations()), selector)),
			Grades:          encodeEach(grades, encodeGrade),
			Freshness:       encodeFreshness(capacity.Freshness),
		}
		for _, p := range partitions {
			response.Partitions = append(
				response.Partitions,
				&headroompb.Partition{Taints: encodeEach(p.Taints, encodeTaint), Model: encodeModel(capacity.Of(grades, p))},
			)
		}
		return response, err
	})
}

func (s *headroomService) ListHolds(ctx context.Context, request *headroompb.ListHoldsRequest) (*headroompb.ListHoldsResponse, error) {
	return inTurn(ctx, s.turns, func() (*headroompb.ListHoldsResponse, error) {
		holds, freshness, err := s.estimator.Holds(ctx)
		if err != nil {
			return nil, err
		}
		holds, next, err := page(holds, request)
		return &headroompb.ListHoldsResponse{
			Holds:         encodeEach(holds, encodeHold),
			NextPageToken: next,
			Freshness:     encodeFreshness(freshness),
		}, err
	})
}

func (s *headroomService) ListRecentEstimates(
	_ context.Context,
	request *headroompb.ListRecentEstimatesRequest,
) (*headroompb.ListRecentEstimatesResponse, error) {
	size, serial, err := position(request)
	if err != nil {
		return nil, statusOf(err)
	}
	name := request.GetWorkload()
	records := s.recent.before(uint64(serial), size+1, func(call *record) bool {
		return name == "" || name == call.workload.Name || name == call.workload.Namespace+"/"+call.workload.Name
	})
	response := &headroompb.ListRecentEstimatesResponse{}
	if len(records) > size {
		records = records[:size]
		response.NextPageToken = strconv.FormatUint(records[size-1].serial, 10)
	}
	response.Estimates = encodeEach(records, encodeRecord)
	return response, nil
}
