package forecast

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom-k8s/headroom/estimator"
)

// maxPartitions bounds those of one cluster. The last stands for all the rest.
const maxPartitions = 20

// Usage is one cluster's, before and after. It has no partitions if the cluster cannot be read.
type Usage struct {
	Cluster    string
	Lost       bool
	Partitions []PartitionUsage
}

// PartitionUsage counts what the drill has placed as held.
type PartitionUsage struct {
	Taints []corev1.Taint
	// Others says that it sums up many partitions.
	Others        bool
	Before, After estimator.Model
}

// usage covers the clusters that the scenario touches or, if it is the only one, all.
func (a *attempt) usage(ctx context.Context) (all []Usage) {
	for _, name := range a.names {
		u := Usage{Cluster: name, Lost: !a.survives(name)}
		if a.sites[name] == nil && !u.Lost && len(a.Losses) > 1 && a.unread[name] == nil {
			continue
		}
		if at := a.site(ctx, name); at != nil {
			u.Partitions = partitionsOf(at.Before, at.estimator.CapacityIn(a.member(at)), u.Lost)
		}
		all = append(all, u)
	}
	return all
}

func partitionsOf(before, after *estimator.Capacity, lost bool) (all []PartitionUsage) {
	for rest := before.Partitions(); len(rest) > 0; {
		p := PartitionUsage{Taints: rest[0].Taints}
		covered := rest[:1]
		if len(all) == maxPartitions-1 && len(rest) > 1 {
			p = PartitionUsage{Others: true}
			covered = rest
		}
		p.Before = before.Of(nil, covered...)
		if !lost {
			p.After = after.Of(nil, covered...)
		}
		all = append(all, p)
		rest = rest[len(covered):]
	}
	return all
}
