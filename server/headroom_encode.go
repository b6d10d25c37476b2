package server

import (
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	"github.com/headroom-k8s/headroom/estimator"
	"github.com/headroom-k8s/headroom/estimator/caveat"
	"github.com/headroom-k8s/headroom/server/fleet"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/limits"
)

// maxListed bounds the partitions and holds in an estimate.
const maxListed = 100

func encodeEach[T, M any](values []T, encode func(T) *M) []*M {
	messages := make([]*M, len(values))
	for i, value := range values {
		messages[i] = encode(value)
	}
	return messages
}

func encodeAnswer(workload snapshot.Ref, answer estimator.Answer) *headroompb.EstimateResponse {
	x := answer.Explanation
	return &headroompb.EstimateResponse{
		MaxReplicas:    answer.Replicas,
		Exact:          answer.Exact,
		Workload:       encodeRef(workload),
		TemplateSource: answer.TemplateSource,
		Requests:       encodeCost(x.Cost),
		Limit:          encodeLimit(answer.Limit),
		Ceilings: encodeEach(x.Ceilings, func(b estimator.Bound) *headroompb.Ceiling {
			return &headroompb.Ceiling{Limit: encodeLimit(b.Limit), Replicas: b.Count}
		}),
		Nodes:          x.Nodes,
		ReachableNodes: x.Reachable,
		Exclusions: encodeEach(x.Exclusions, func(b estimator.Bound) *headroompb.Exclusion {
			return &headroompb.Exclusion{Limit: encodeLimit(b.Limit), Nodes: b.Count}
		}),
		Partitions:      encodeEach(x.Partitions[:min(len(x.Partitions), maxListed)], encodeShare),
		TotalPartitions: int32(len(x.Partitions)),
		Holds:           encodeEach(x.Holds[:min(len(x.Holds), maxListed)], encodeHold),
		HeldReplicas:    answer.Held,
		Notes: encodeEach(x.Notes, func(n estimator.Note) *headroompb.Note {
			return &headroompb.Note{Code: n.Code, Message: limits.Printable(n.Message)}
		}),
		Freshness: encodeFreshness(answer.Freshness),
		Made:      encodeMade(answer.Made),
		Overrides: x.Overrides,
		Caveats:   encodeEach(answer.Caveats, encodeCaveat),
		PodSets: encodeEach(x.PodSets, func(s estimator.PodSet) *headroompb.PodSet {
			return &headroompb.PodSet{
				Name:           limits.Printable(s.Name),
				Pods:           s.Pods,
				Requests:       encodeCost(s.Cost),
				ReachableNodes: s.Reachable,
			}
		}),
	}
}

func encodeCaveat(c caveat.Caveat) *headroompb.Caveat {
	return &headroompb.Caveat{Code: c.Code, Direction: string(c.Direction), Message: limits.Printable(c.Message)}
}

func encodeShare(p estimator.PartitionShare) *headroompb.PartitionReplicas {
	return &headroompb.PartitionReplicas{
		Taints:              encodeEach(p.Taints, encodeTaint),
		Nodes:               p.Nodes,
		Tolerated:           p.Tolerated,
		Replicas:            p.Replicas,
		EvictedAfterSeconds: p.EvictedAfter,
	}
}

func encodeHold(h estimator.Hold) *headroompb.Hold {
	return &headroompb.Hold{
		Workload: encodeRef(h.Workload), Source: h.Source, Name: h.Name, Replicas: h.Replicas, WantedReplicas: h.Wanted,
		Requests: encodeCost(h.Cost), Age: durationpb.New(h.Age),
	}
}

func encodeRecord(call record) *headroompb.RecentEstimate {
	return &headroompb.RecentEstimate{
		Time: timestamppb.New(call.time), Method: call.method, Workload: encodeRef(call.workload), Answer: call.Replicas, Exact: call.Exact,
		TemplateSource: call.TemplateSource, Limit: encodeLimit(call.Limit), HeldReplicas: call.Held,
		Freshness: encodeFreshness(call.Freshness), Degraded: call.problem, Caveats: encodeEach(call.Caveats, encodeCaveat),
		Cluster: call.cluster, Decision: encodeDecision(call.decision), MadeReplicas: call.offered, Check: encodeReview(call.review),
	}
}

func encodeCluster(name string, s fleet.Status) *headroompb.Cluster {
	return &headroompb.Cluster{
		Name: name, State: string(s.State), Freshness: encodeFreshness(s.Freshness), Nodes: int32(s.Nodes), Pods: int32(s.Pods),
		Failure: encodeError(s.Failure), ServiceProblem: limits.Printable(s.ServiceProblem),
	}
}

func encodeError(err error) string {
	if err == nil {
		return ""
	}
	return limits.Printable(err.Error())
}

func encodeDecision(d *decision) *headroompb.Decision {
	if d == nil {
		return nil
	}
	return &headroompb.Decision{AssignedReplicas: d.assigned, AddedReplicas: d.added, IgnoredAnswer: d.ignoredAnswer}
}

func encodeModel(m estimator.Model) *headroompb.ResourceModel {
	return &headroompb.ResourceModel{
		Nodes: m.Nodes, NodesByGrade: m.NodesByGrade,
		Resources: encodeEach(m.Resources, func(r estimator.ResourceTotals) *headroompb.ResourceAmounts {
			text := func(value int64) string { return snapshot.Amount{Name: r.Name, Value: value}.String() }
			return &headroompb.ResourceAmounts{
				Name:        string(r.Name),
				Allocatable: text(r.Allocatable),
				Requested:   text(r.Requested),
				Held:        text(r.Held),
				Free:        text(r.Free),
			}
		}),
	}
}

func encodeTenant(t *estimator.Tenant) *headroompb.NamespaceUsage {
	return &headroompb.NamespaceUsage{
		Name: t.Namespace, Running: encodeAmounts(t.Running), Held: encodeAmounts(t.Held), Reserved: encodeAmounts(t.Reserved),
	}
}

func encodeReservation(r estimator.Reservation) *headroompb.Reservation {
	grant := r.Status.Grant
	message := &headroompb.Reservation{
		Name: r.Name, Namespace: grant.Namespace, Replicas: grant.Replicas, ConsumedReplicas: grant.Consumed,
		FittingReplicas: new(max(0, grant.Replicas-grant.Consumed-r.Lost)),
		Requests:        encodeCost(snapshot.CostOf(&corev1.Pod{Spec: grant.Template.Spec})),
		CreateTime:      timestamppb.New(r.CreationTimestamp.Time), ExpireTime: timestamppb.New(grant.ExpiresAt.Time),
	}
	if w := grant.Workload; w != nil {
		message.Workload = encodeRef(snapshot.NewRef(schema.ParseGroupKind(w.Kind), grant.Namespace, w.Name))
	}
	return message
}

func encodeRef(ref snapshot.Ref) *headroompb.WorkloadReference {
	if ref.Kind == "" {
		return nil
	}
	return &headroompb.WorkloadReference{Kind: ref.Kind, Group: ref.Group, Namespace: ref.Namespace, Name: ref.Name}
}

func encodeLimit(l estimator.Limit) *headroompb.Limit {
	return &headroompb.Limit{Rule: string(l.Rule), Detail: limits.Printable(l.Detail)}
}

func encodeTaint(t corev1.Taint) *headroompb.Taint {
	return &headroompb.Taint{Key: t.Key, Value: t.Value, Effect: string(t.Effect)}
}

func encodeFreshness(f estimator.Freshness) *headroompb.Freshness {
	return &headroompb.Freshness{Age: durationpb.New(f.Age), Stale: f.Stale}
}

func encodeGrade(g estimator.Grade) *headroompb.Grade {
	return &headroompb.Grade{Min: encodeAmounts(g)}
}

// encodeCost leaves out the pod slot, which nobody requests.
func encodeCost(cost snapshot.Amounts) map[string]string {
	requests := encodeAmounts(cost)
	delete(requests, string(corev1.ResourcePods))
	return requests
}

func encodeAmounts(amounts snapshot.Amounts) map[string]string {
	quantities := make(map[string]string, len(amounts))
	for _, a := range amounts {
		quantities[string(a.Name)] = a.String()
	}
	return quantities
}
