package server

import (
	"context"
	"time"

	"google.golang.org/protobuf/proto"

	karmadapb "github.com/headroom-k8s/headroom/api/karmada"
	"github.com/headroom-k8s/headroom/estimator"
	"github.com/headroom-k8s/headroom/snapshot"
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
	cluster   string
	estimator *estimator.Estimator
	metrics   *metrics
	recent    *recent
}

func (s *karmadaService) MaxAvailableReplicas(
	ctx context.Context,
	request *karmadapb.MaxAvailableReplicasRequest,
) (*karmadapb.MaxAvailableReplicasResponse, error) {
	n, err := s.answer(ctx, methodReplicas, request.GetCluster(), func(workload *snapshot.Ref) (estimator.Answer, error) {
		question, err := decodeReplicasQuestion(request, *workload)
		if err != nil {
			return estimator.Answer{}, err
		}
		return s.estimator.Estimate(ctx, question)
	})
	return &karmadapb.MaxAvailableReplicasResponse{MaxReplicas: &n}, err
}

func (s *karmadaService) MaxAvailableComponentSets(
	ctx context.Context,
	request *karmadapb.MaxAvailableComponentSetsRequest,
) (*karmadapb.MaxAvailableComponentSetsResponse, error) {
	n, err := s.answer(ctx, methodSets, request.GetCluster(), func(workload *snapshot.Ref) (estimator.Answer, error) {
		question, err := decodeSetsQuestion(request, *workload)
		if err != nil {
			return estimator.Answer{}, err
		}
		return s.estimator.Estimate(ctx, question)
	})
	return &karmadapb.MaxAvailableComponentSetsResponse{MaxSets: &n}, err
}

func (s *karmadaService) GetUnschedulableReplicas(
	ctx context.Context,
	request *karmadapb.UnschedulableReplicasRequest,
) (*karmadapb.UnschedulableReplicasResponse, error) {
	n, err := s.answer(ctx, methodUnschedulable, request.GetCluster(), func(workload *snapshot.Ref) (answer estimator.Answer, err error) {
		*workload, err = decodeReference(request.GetResource())
		if err != nil {
			return answer, err
		}
		return s.estimator.Unschedulable(*workload, time.Duration(request.GetUnschedulableThreshold()))
	})
	return &karmadapb.UnschedulableReplicasResponse{UnschedulableReplicas: &n}, err
}

// undecodable answers a call whose request could not be read at all.
func (s *karmadaService) undecodable(ctx context.Context, method string, cause error) (proto.Message, error) {
	n, err := s.answer(ctx, method, s.cluster, func(*snapshot.Ref) (estimator.Answer, error) { return estimator.Answer{}, cause })
	// All three responses are one number in field 1.
	return &karmadapb.MaxAvailableReplicasResponse{MaxReplicas: &n}, err
}

// answer runs a call and records it. Whatever goes wrong, Karmada gets noOpinion; only a caller
// that is not Karmada is told of a bad request.
func (s *karmadaService) answer(
	ctx context.Context,
	method, cluster string,
	ask func(*snapshot.Ref) (estimator.Answer, error),
) (int32, error) {
	call := record{time: time.Now(), method: method}
	var fromKarmada bool
	call.workload, fromKarmada = workloadOf(ctx)
	err := s.try(&call, cluster, ask)
	switch {
	case err != nil:
		call.Replicas = noOpinion
		call.problem = printable(err.Error())
		call.reason = failureOf(err).reason
	case call.Behind:
		call.problem = "the control plane could not be read in time"
		call.reason = reasonControlPlane
	case call.Limit.Rule == reasonWorkBudget:
		call.problem = estimator.ErrOutOfTime.Error()
		call.reason = reasonWorkBudget
	}
	s.metrics.observe(&call)
	if call.reason == reasonInvalid && !fromKarmada {
		return 0, statusOf(err)
	}
	s.recent.add(&call)
	return call.Replicas, nil
}

func (s *karmadaService) try(call *record, cluster string, ask func(*snapshot.Ref) (estimator.Answer, error)) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = recovered(p)
		}
	}()
	if s.cluster != "" && cluster != s.cluster {
		return invalidf("cluster", "%.253q is not served here: this estimator was started with --cluster-name=%s", cluster, s.cluster)
	}
	call.Answer, err = ask(&call.workload)
	return err
}
