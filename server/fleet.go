package server

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	"github.com/headroom-k8s/headroom/server/fleet"
	"github.com/headroom-k8s/headroom/server/forecast"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

// fleetService is the part of our API that concerns all clusters.
type fleetService struct {
	headroompb.UnimplementedFleetServiceServer
	headroom *headroomService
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
	b, verdicts, err := forecast.Explain(ctx, s.headroom.members.Fleet, decodeRef(request.GetWorkload(), metav1.NamespaceDefault))
	if err != nil {
		return nil, statusOf(err)
	}
	response := &headroompb.ExplainBindingResponse{
		Workload: encodeRef(b.Workload), Strategy: string(b.Strategy()), Replicas: b.Replicas, Group: printable(b.Group),
		Refusal: printable(b.Refusal), NotShown: printable(b.Unmodelled()), Clusters: encodeEach(verdicts, encodeVerdict),
	}
	answers := s.headroom.recent.lastAbout(b.Workload)
	for _, c := range response.GetClusters() {
		if call, asked := answers[c.GetName()]; asked {
			c.LastAnswer = encodeRecord(call)
		}
	}
	return response, nil
}

func encodeVerdict(v forecast.Prospect) *headroompb.ClusterVerdict {
	message := &headroompb.ClusterVerdict{
		Name: v.Cluster, AssignedReplicas: v.Assigned, KarmadaReplicas: v.BySummary, KarmadaReplicasByModels: v.ByModels,
		Failure: encodeError(v.Failure), DecidedBy: string(v.DecidedBy),
	}
	if v.Exclusion != (karmada.Exclusion{}) {
		message.FilteredBy = &headroompb.Limit{Rule: v.Exclusion.Rule, Detail: printable(v.Exclusion.Detail)}
	}
	if v.Ours != nil {
		message.HeadroomReplicas = &v.Ours.Replicas
		message.Limit = encodeLimit(v.Ours.Limit)
		message.Caveats = encodeEach(v.Ours.Caveats, encodeCaveat)
	}
	return message
}
