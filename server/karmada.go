package server

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"
	"k8s.io/apimachinery/pkg/util/wait"

	karmadapb "github.com/headroom-k8s/headroom/api/karmada"
	"github.com/headroom-k8s/headroom/estimator"
	"github.com/headroom-k8s/headroom/server/feedback"
	"github.com/headroom-k8s/headroom/server/fleet"
	"github.com/headroom-k8s/headroom/server/forecast"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/limits"
)

const (
	methodReplicas      = "MaxAvailableReplicas"
	methodSets          = "MaxAvailableComponentSets"
	methodUnschedulable = "GetUnschedulableReplicas"

	// noOpinion makes Karmada ignore this cluster's estimator. An error would make it ignore all.
	noOpinion = -1
)

// karmadaService is what karmada-scheduler and karmada-descheduler call.
type karmadaService struct {
	karmadapb.UnimplementedEstimatorServer
	members  *members
	metrics  *metrics
	recent   *recent
	feedback *feedback.Feedback
	offerer  *forecast.Offerer
	// underWay counts the calls that are being answered.
	underWay atomic.Int32
}

// question is one call, still to be decoded and put to a cluster.
type question func(e *estimator.Estimator, workload snapshot.Ref, makeRoom bool) (estimator.Answer, error)

func (s *karmadaService) MaxAvailableReplicas(
	ctx context.Context,
	request *karmadapb.MaxAvailableReplicasRequest,
) (*karmadapb.MaxAvailableReplicasResponse, error) {
	call := newRecord(ctx, methodReplicas, request.GetCluster())
	needs := request.GetReplicaRequirements()
	call.requestsNothing = len(needs.GetResourceRequest())+len(needs.GetResourceRequestBytes()) == 0
	n, err := s.answer(ctx, &call, func(e *estimator.Estimator, workload snapshot.Ref, makeRoom bool) (estimator.Answer, error) {
		question, err := decodeReplicasQuestion(request, workload)
		if err != nil {
			return estimator.Answer{}, err
		}
		question.MakeRoom, question.Onlooker = makeRoom, makeRoom
		return e.Estimate(ctx, question)
	})
	return &karmadapb.MaxAvailableReplicasResponse{MaxReplicas: &n}, err
}

func (s *karmadaService) MaxAvailableComponentSets(
	ctx context.Context,
	request *karmadapb.MaxAvailableComponentSetsRequest,
) (*karmadapb.MaxAvailableComponentSetsResponse, error) {
	call := newRecord(ctx, methodSets, request.GetCluster())
	n, err := s.answer(ctx, &call, func(e *estimator.Estimator, workload snapshot.Ref, makeRoom bool) (estimator.Answer, error) {
		question, err := decodeSetsQuestion(request, workload)
		if err != nil {
			return estimator.Answer{}, err
		}
		question.MakeRoom, question.Onlooker = makeRoom, makeRoom
		return e.Estimate(ctx, question)
	})
	return &karmadapb.MaxAvailableComponentSetsResponse{MaxSets: &n}, err
}

func (s *karmadaService) GetUnschedulableReplicas(
	ctx context.Context,
	request *karmadapb.UnschedulableReplicasRequest,
) (*karmadapb.UnschedulableReplicasResponse, error) {
	call := newRecord(ctx, methodUnschedulable, request.GetCluster())
	var undecodable error
	call.workload, undecodable = decodeReference(request.GetResource())
	n, err := s.answer(ctx, &call, func(e *estimator.Estimator, workload snapshot.Ref, _ bool) (estimator.Answer, error) {
		if undecodable != nil {
			return estimator.Answer{}, undecodable
		}
		return e.Unschedulable(ctx, workload, time.Duration(request.GetUnschedulableThreshold()))
	})
	return &karmadapb.UnschedulableReplicasResponse{UnschedulableReplicas: &n}, err
}

// undecodable answers a call whose request could not be read at all, not even for its cluster.
func (s *karmadaService) undecodable(ctx context.Context, method string, cause error) (proto.Message, error) {
	call := newRecord(ctx, method, "")
	n, err := s.conclude(&call, cause)
	// All three responses are one number in field 1.
	return &karmadapb.MaxAvailableReplicasResponse{MaxReplicas: &n}, err
}

// answer puts a question to the call's cluster.
func (s *karmadaService) answer(ctx context.Context, call *record, ask question) (int32, error) {
	s.underWay.Add(1)
	defer s.underWay.Add(-1)
	return s.conclude(call, s.decide(ctx, call, ask, s.offerer))
}

// teller gives the answers to somebody who only wants to see them. Nothing is recorded.
func (s *karmadaService) teller(options forecast.Options) forecast.Teller {
	offerer := &forecast.Offerer{Fleet: s.members.Fleet, Options: options}
	return func(ctx context.Context, cluster string, q estimator.Question) (*estimator.Answer, error) {
		call := record{method: methodReplicas, cluster: cluster, workload: q.Workload}
		ask := func(e *estimator.Estimator, _ snapshot.Ref, _ bool) (estimator.Answer, error) {
			return e.Estimate(ctx, q)
		}
		switch err := s.decide(ctx, &call, ask, offerer); {
		case err != nil:
			return nil, err
		case call.problem != "":
			return &call.Answer, errors.New(call.problem)
		}
		return &call.Answer, nil
	}
}

// decide fills in a call's answer. An error means that there is none.
func (s *karmadaService) decide(ctx context.Context, call *record, ask question, offerer *forecast.Offerer) error {
	// With no opinion, Karmada would go by its summary, which knows nothing of holds, and may be from before a loss.
	estimates := call.method != methodUnschedulable
	beingRead := s.members.BeingListed()
	var freshness estimator.Freshness
	m, err := s.members.forKarmada(call.cluster)
	if err == nil {
		call.metrics = m.metrics
		freshness = m.Freshness()
		if estimates && m.Lost() {
			call.refuse(estimator.Answer{Freshness: freshness, Limit: fleet.LostLimit}, reasonLost, fleet.ErrLost)
			return nil
		}
		workload := call.workload
		beingRead = m.BeingRead()
		count := func(makeRoom bool) (estimator.Answer, error) {
			return fleet.Ask(ctx, m.Member, func(e *estimator.Estimator) (estimator.Answer, error) { return ask(e, workload, makeRoom) })
		}
		if call.Answer, err = count(false); err == nil && call.CanMakeRoom && workload.Name != "" {
			call.offered = offerer.Extra(ctx, m.Member, workload, call.Replicas, count)
			call.Replicas += call.offered
		}
		beingRead = beingRead && (errors.Is(err, estimator.ErrStale) || errors.Is(err, estimator.ErrNotSynced))
	}
	if estimates && beingRead && s.willBeWoken(ctx, call) {
		call.refuse(estimator.Answer{Freshness: freshness, Limit: fleet.ReadingLimit}, reasonReading, estimator.ErrNotSynced)
		return nil
	}
	return err
}

// willBeWoken reports that a refusal would last only until the cluster has room. A call that requests nothing, for a
// workload with no binding, is a probe that waits for the first count.
func (s *karmadaService) willBeWoken(ctx context.Context, call *record) bool {
	return s.feedback.Wakes(ctx, call.cluster) && (!call.requestsNothing || s.feedback.HasBinding(call.workload))
}

// refuse answers 0 for a cluster that cannot be counted.
func (call *record) refuse(none estimator.Answer, reason string, cause error) {
	call.Answer = none
	call.problem = limits.Printable(cause.Error())
	call.reason = reason
}

// conclude records a call. Whatever went wrong, Karmada gets noOpinion; only a caller that is not Karmada
// is told of a bad request.
func (s *karmadaService) conclude(call *record, err error) (int32, error) {
	switch {
	case err != nil:
		call.Replicas = noOpinion
		call.problem = limits.Printable(err.Error())
		call.reason = failureOf(err).reason
	case call.Behind:
		call.problem = "the control plane could not be read in time"
		call.reason = reasonControlPlane
	case call.Limit.Rule == reasonWorkBudget:
		call.problem = estimator.ErrOutOfTime.Error()
		call.reason = reasonWorkBudget
	}
	s.metrics.observe(call)
	if call.fromKarmada && call.metrics != nil {
		s.members.called.mark(call.cluster)
	}
	if call.reason == reasonInvalid && !call.fromKarmada {
		return 0, statusOf(err)
	}
	s.recent.add(call)
	return call.Replicas, nil
}

// giveWay holds other work up while Karmada is waiting for an answer, but not so long that it never ends.
func (s *karmadaService) giveWay(ctx context.Context) {
	const longest = 20 * time.Millisecond
	if s.underWay.Load() > 0 {
		_ = wait.PollUntilContextTimeout(ctx, time.Millisecond, longest, false, func(context.Context) (bool, error) {
			return s.underWay.Load() == 0, nil
		})
	}
}
