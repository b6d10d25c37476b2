package server

import (
	"context"
	"math"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	"github.com/headroom-k8s/headroom/server/fleet"
	"github.com/headroom-k8s/headroom/server/forecast"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
	"github.com/headroom-k8s/headroom/snapshot/limits"
)

// fleetService is the part of our API that concerns all clusters.
type fleetService struct {
	headroompb.UnimplementedFleetServiceServer
	headroom *headroomService
	karmada  *karmadaService
	config   Config
}

func (s *fleetService) ListClusters(
	ctx context.Context,
	request *headroompb.ListClustersRequest,
) (*headroompb.ListClustersResponse, error) {
	listed, next, err := page(s.headroom.members.Members(), request)
	if err != nil {
		return nil, statusOf(err)
	}
	response := &headroompb.ListClustersResponse{
		Clusters:      make([]*headroompb.Cluster, len(listed)),
		NextPageToken: next,
		Fleet:         s.headroom.members.FollowsClusters(),
		Failure:       encodeError(s.headroom.members.Failure()),
	}
	for i, status := range fleet.Statuses(ctx, listed) {
		response.Clusters[i] = encodeCluster(listed[i].Name, status)
	}
	return response, nil
}

func (s *fleetService) ExplainBinding(
	ctx context.Context,
	request *headroompb.ExplainBindingRequest,
) (*headroompb.ExplainBindingResponse, error) {
	if !takeTurn(ctx, s.headroom.turns) {
		return nil, statusOf(ctx.Err())
	}
	defer func() { <-s.headroom.turns }()
	workload := decodeRef(request.GetWorkload(), metav1.NamespaceDefault)
	options := s.config.forecastOptions(request.ResourceModels)
	b, err := forecast.Explain(ctx, s.headroom.members.Fleet, workload, s.karmada.teller(options), options)
	if err != nil {
		return nil, statusOf(err)
	}
	response := &headroompb.ExplainBindingResponse{
		Workload: encodeRef(b.Workload), Strategy: string(b.Strategy()), Replicas: b.Replicas, Group: limits.Printable(b.Group),
		NotShown: limits.Printable(b.Unmodelled()), Clusters: encodeEach(b.Prospects, encodeVerdict), Requests: encodeCost(b.Request()),
		NeededReplicas: int32(min(b.Unassigned(), math.MaxInt32)), MissingReplicas: int32(min(b.Missing, math.MaxInt32)),
		WaitsForRoom: b.WaitsForRoom(), PreferredGroup: limits.Printable(b.Preferred), Checked: b.Checked, Spills: b.Spills,
	}
	if b.Refusal != nil {
		response.Refusal = limits.Printable(b.Refusal.Message)
	}
	if s.config.Feedback.Karmada != nil {
		wakes := func(v forecast.Prospect) bool { return s.karmada.feedback.Wakes(ctx, v.Cluster) }
		response.WillBeWoken = new(slices.ContainsFunc(b.Prospects, wakes))
	}
	answers := s.headroom.recent.lastAbout(b.Workload)
	for _, c := range response.GetClusters() {
		if change := b.Change; change != nil {
			c.Check = encodeReview(&review{change.Outcome, change.Asked.Of(c.GetName()), change.Written.Of(c.GetName())})
		}
		if call, asked := answers[c.GetName()]; asked {
			c.LastAnswer = encodeRecord(call)
		}
	}
	return response, nil
}

func encodeVerdict(v forecast.Prospect) *headroompb.ClusterVerdict {
	message := &headroompb.ClusterVerdict{
		Name: v.Cluster, AssignedReplicas: v.Assigned, KarmadaReplicas: v.BySummary, KarmadaReplicasByModels: v.ByModels,
		Failure: encodeError(v.Failure), DecidedBy: string(v.DecidedBy), FilteredBy: encodeExclusion(v.Exclusion),
	}
	if v.Ours != nil {
		message.HeadroomReplicas = &v.Ours.Replicas
		message.Made = encodeMade(v.Ours.Made)
		message.Limit = encodeLimit(v.Ours.Limit)
		message.Caveats = encodeEach(v.Ours.Caveats, encodeCaveat)
	}
	return message
}

// encodeExclusion is nil for a candidate.
func encodeExclusion(e karmada.Exclusion) *headroompb.Limit {
	if e == (karmada.Exclusion{}) {
		return nil
	}
	return &headroompb.Limit{Rule: e.Rule, Detail: limits.Printable(e.Detail)}
}
