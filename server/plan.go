package server

import (
	"context"
	"fmt"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"

	"github.com/headroom-k8s/headroom/server/forecast"
	"github.com/headroom-k8s/headroom/snapshot/controlplane"
	"github.com/headroom-k8s/headroom/snapshot/kinds"
	"github.com/headroom-k8s/headroom/snapshot/limits"
)

func (s *drillService) Plan(ctx context.Context, request *headroompb.PlanRequest) (*headroompb.PlanResponse, error) {
	f := s.headroom.members.Fleet
	plan, err := enqueue(ctx, s.queue, func() (*forecast.Plan, error) {
		proposal, err := decodePlan(request, f.Kinds())
		if err != nil {
			return nil, err
		}
		return forecast.NewPlan(ctx, f, proposal, s.options(request.ResourceModels))
	})
	switch {
	case err != nil:
		return nil, statusOf(err)
	case plan == nil:
		return &headroompb.PlanResponse{}, nil
	}
	return encodePlan(plan), nil
}

func decodePlan(request *headroompb.PlanRequest, table *kinds.Table) (p forecast.Proposal, err error) {
	p = forecast.Proposal{Replicas: request.Replicas, Without: request.GetWithout()}
	if p.Subject, err = decodeSubject(request.GetWorkload(), table); err != nil {
		return p, within("workload", err)
	}
	for i, text := range request.GetPolicies() {
		policy, err := controlplane.ParsePolicy(text, p.Namespace)
		if err != nil {
			return p, invalidf(fmt.Sprintf("policies[%d]", i), "%v", err)
		}
		p.Policies = append(p.Policies, policy)
	}
	return p, nil
}

func encodePlan(p *forecast.Plan) *headroompb.PlanResponse {
	response := &headroompb.PlanResponse{
		Claimed: true, Policy: limits.Printable(p.Policy), Strategy: string(p.Strategy()), Group: limits.Printable(p.Decision.Group),
		Exists: p.Before != nil, RollsOut: p.NewRevision, Replicas: p.Replicas, Wanted: p.Wanted, Running: p.Running,
		Clusters: encodeEach(p.Clusters, encodeClusterPlan), Caveats: encodeEach(p.Caveats, encodeCaveat),
	}
	if refusal := p.Decision.Refusal; refusal != nil {
		response.Refusal = limits.Printable(refusal.Detail)
	}
	return response
}

func encodeClusterPlan(c forecast.ClusterPlan) *headroompb.ClusterPlan {
	message := &headroompb.ClusterPlan{
		Name: c.Name, FilteredBy: encodeExclusion(c.Exclusion), LeftOut: c.LeftOut,
		Before: c.Before, After: c.After, Asked: c.Asked, Running: c.Running, Outdated: c.Outdated, Made: encodeMade(c.Made),
		MaxReplicas: c.Room.Replicas, Exact: c.Room.Exact || c.Room.Limit.Rule == "", Caveats: encodeEach(c.Room.Caveats, encodeCaveat),
	}
	if c.Room.Limit.Rule != "" {
		message.Limit, message.Freshness = encodeLimit(c.Room.Limit), encodeFreshness(c.Freshness)
	}
	return message
}
