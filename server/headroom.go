package server

import (
	"cmp"
	"context"
	"strconv"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	"github.com/headroom-k8s/headroom/estimator"
	"github.com/headroom-k8s/headroom/server/fleet"
)

// headroomService is Headroom's own API. Its requests have been validated.
type headroomService struct {
	headroompb.UnimplementedHeadroomServiceServer
	members *members
	recent  *recent
	// turns has a place for each call that may be at work, so that a flood of them leaves cores for Karmada.
	turns chan struct{}
	// open lets any client write reservations.
	open bool
}

// takeTurn reports false if ctx ends first.
func takeTurn(ctx context.Context, turns chan<- struct{}) bool {
	select {
	case turns <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

// inTurn runs a handler on a cluster when its turn comes. The handler gets the cluster's own name.
func inTurn[R any](
	ctx context.Context,
	s *headroomService,
	cluster string,
	handle func(*estimator.Estimator, string) (*R, error),
) (*R, error) {
	m, err := s.members.named(cluster)
	if err != nil {
		return nil, statusOf(err)
	}
	if !takeTurn(ctx, s.turns) {
		return nil, statusOf(ctx.Err())
	}
	defer func() { <-s.turns }()
	response, err := fleet.Ask(ctx, m.Member, func(e *estimator.Estimator) (*R, error) { return handle(e, m.Name) })
	if err != nil {
		return nil, statusOf(err)
	}
	return response, nil
}

func (s *headroomService) Estimate(ctx context.Context, request *headroompb.EstimateRequest) (*headroompb.EstimateResponse, error) {
	return inTurn(ctx, s, request.GetCluster(), func(e *estimator.Estimator, cluster string) (*headroompb.EstimateResponse, error) {
		question, err := decodeEstimate(request, e.Snapshot().Kinds())
		if err != nil {
			return nil, err
		}
		answer, err := e.Estimate(ctx, question)
		if err != nil {
			return nil, err
		}
		response := encodeAnswer(question.Workload, answer)
		response.Cluster = cluster
		return response, nil
	})
}

func (s *headroomService) GetResourceModel(
	ctx context.Context,
	request *headroompb.GetResourceModelRequest,
) (*headroompb.GetResourceModelResponse, error) {
	return inTurn(ctx, s, request.GetCluster(), func(e *estimator.Estimator, cluster string) (*headroompb.GetResourceModelResponse, error) {
		grades, err := decodeGrades(request.GetGrades())
		if err != nil {
			return nil, err
		}
		selector, err := decodeSelector("node_selector", request.GetNodeSelector())
		if err != nil {
			return nil, err
		}
		capacity, err := e.Capacity(ctx)
		if err != nil {
			return nil, err
		}
		means, err := e.Means(ctx)
		if err != nil {
			return nil, err
		}
		var tenants *estimator.Tenants
		if request.GetByNamespace() {
			if tenants, err = e.Tenants(ctx); err != nil {
				return nil, err
			}
		}
		partitions, next, err := page(capacity.Partitions(), request)
		response := &headroompb.GetResourceModelResponse{
			Cluster:         cluster,
			NextPageToken:   next,
			TotalPartitions: int32(len(capacity.Partitions())),
			Merged:          encodeModel(capacity.UsableBy(grades, decodeTolerations(request.GetTolerations()), selector)),
			Grades:          encodeEach(grades, encodeGrade),
			Freshness:       encodeFreshness(capacity.Freshness),
			Pools:           encodeEach(means.Pools, encodePool),
			Expendable:      encodeAmounts(means.Expendable),
			Margin:          means.Margin,
		}
		for _, p := range partitions {
			response.Partitions = append(response.Partitions, &headroompb.Partition{
				Taints: encodeEach(
					p.Taints,
					encodeTaint,
				),
				Model:      encodeModel(capacity.Of(grades, p)),
				Namespaces: encodeEach(tenants.Of(p), encodeTenant),
			})
		}
		return response, err
	})
}

func (s *headroomService) ListHolds(ctx context.Context, request *headroompb.ListHoldsRequest) (*headroompb.ListHoldsResponse, error) {
	return inTurn(ctx, s, request.GetCluster(), func(e *estimator.Estimator, cluster string) (*headroompb.ListHoldsResponse, error) {
		holds, freshness, err := e.Holds(ctx)
		if err != nil {
			return nil, err
		}
		holds, next, err := page(holds, request)
		return &headroompb.ListHoldsResponse{
			Cluster:       cluster,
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
		isWorkload := name == "" || name == call.workload.Name || name == call.workload.Namespace+"/"+call.workload.Name
		return isWorkload && cmp.Or(request.GetCluster(), call.cluster) == call.cluster
	})
	response := &headroompb.ListRecentEstimatesResponse{}
	if len(records) > size {
		records = records[:size]
		response.NextPageToken = strconv.FormatUint(records[size-1].serial, 10)
	}
	response.Estimates = encodeEach(records, encodeRecord)
	return response, nil
}
