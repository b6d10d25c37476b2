package server

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	"github.com/headroom-k8s/headroom/server/forecast"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/limits"
)

func encodeReport(r *forecast.Report) *headroompb.Scenario {
	scenario := &headroompb.Scenario{
		Lost: slices.Clone(r.Clusters), Verdict: string(r.Verdict),
		Shortfall: r.Shortfall, Unknown: r.Unknown, Displaced: r.Displaced, Dropped: r.Dropped, Spilled: r.Spilled,
		Workloads:        encodeEach(r.Workloads, encodeShortfall),
		TolerantBindings: encodeEach(r.Tolerant, encodeTolerant),
		Clusters:         encodeEach(r.Usage, encodeUsage),
		NewNodes:         encodeEach(r.NewNodes, encodeGrowth),
		Caveats:          encodeEach(r.Caveats, encodeCaveat),
	}
	if r.Nodes != nil {
		scenario.Lost = append(scenario.Lost, r.Nodes.String())
	}
	if r.Afresh != nil {
		scenario.Afresh = encodeReport(r.Afresh)
	}
	if r.Remedy != nil {
		scenario.Remedy = &headroompb.Remedy{Nodes: encodeEach(r.Remedy.Growth, encodeGrowth), Shortfall: r.Remedy.Left}
		scenario.Remedy.OutOfBudget = r.Remedy.OutOfBudget
	}
	return scenario
}

func encodeUnread(u forecast.Unread) *headroompb.UnreadCluster {
	return &headroompb.UnreadCluster{Name: u.Cluster, Cause: encodeError(u.Cause)}
}

func encodeShortfall(w forecast.Workload) *headroompb.WorkloadShortfall {
	message := &headroompb.WorkloadShortfall{
		Workload:  encodeRef(w.Ref),
		Strategy:  string(w.Strategy),
		Replicas:  w.Displaced,
		Shortfall: w.Shortfall,
		Unknown:   w.Unknown,
		Refusal: limits.Printable(
			w.Refusal,
		),
		Doubt:   limits.Printable(w.Doubt),
		Cluster: w.Cluster,
		Caveats: encodeEach(w.Caveats, encodeCaveat),
	}
	if w.Limit.Rule != "" {
		message.Limit = encodeLimit(w.Limit)
	}
	return message
}

func encodeTolerant(t forecast.Tolerant) *headroompb.TolerantBinding {
	return &headroompb.TolerantBinding{Workload: encodeRef(t.Ref), Tolerations: encodeEach(t.Tolerations, encodeToleration)}
}

func encodeToleration(t corev1.Toleration) *headroompb.Toleration {
	return &headroompb.Toleration{
		Key: t.Key, Operator: string(t.Operator), Value: t.Value, Effect: string(t.Effect), TolerationSeconds: t.TolerationSeconds,
	}
}

func encodeUsage(u forecast.Usage) *headroompb.ClusterUsage {
	return &headroompb.ClusterUsage{Name: u.Cluster, Lost: u.Lost, Partitions: encodeEach(u.Partitions, encodePartitionUsage)}
}

func encodePartitionUsage(p forecast.PartitionUsage) *headroompb.PartitionUsage {
	return &headroompb.PartitionUsage{
		Taints: encodeEach(p.Taints, encodeTaint), Others: p.Others, Before: encodeModel(p.Before), After: encodeModel(p.After),
	}
}

func encodeGrowth(g forecast.Growth) *headroompb.MoreNodes {
	hard := slices.DeleteFunc(
		slices.Clone(g.Like.Spec.Taints),
		func(t corev1.Taint) bool { return t.Effect == corev1.TaintEffectPreferNoSchedule },
	)
	return &headroompb.MoreNodes{
		Cluster: g.Cluster, Count: g.Nodes, Like: g.Like.Name, Labels: snapshot.PoolLabels(g.Like), Taints: encodeEach(hard, encodeTaint),
		Allocatable: encodeAmounts(g.Allocatable), Pool: limits.Printable(g.Name),
	}
}
