package estimator

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/estimator/internal/member"
	"github.com/headroom-k8s/headroom/estimator/internal/placement"
	"github.com/headroom-k8s/headroom/estimator/simulate"
	"github.com/headroom-k8s/headroom/snapshot"
)

// This file serves those who tell Karmada of the cluster's room.

type (
	// Gain is what may have made room.
	Gain = placement.Gain
	// Need is what would have to change for a count to rise.
	Need = placement.Need
)

// TakeGain returns what may have made room since the last call. It serves one caller.
func (e *Estimator) TakeGain() Gain { return e.member.TakeGain() }

// Consumers lists the workloads that room is reserved for.
func (e *Estimator) Consumers() []snapshot.Ref { return e.member.Consumers() }

// NeedOf takes the limit that a count of the replica has met. Where room can be made, more may come of any change.
func (r *Replica) NeedOf(namespace string, limit Limit, canMakeRoom bool) Need {
	if len(r.Pods) != 1 || canMakeRoom {
		return placement.NeedOf(namespace, nil, limit)
	}
	return placement.NeedOf(namespace, r.Pods[0].Replica, limit)
}

// Totals sums up the cluster. No count is above what their difference allows.
type Totals struct {
	Nodes, ReadyNodes int32
	// Allocatable has the nodes that may be added too. Taken is what bound pods take. It leaves out holds, expendable
	// pods, and what a node has too much of.
	Allocatable, Taken map[corev1.ResourceName]int64
}

// Totals covers every resource that a count can be about.
func (e *Estimator) Totals(ctx context.Context) (t Totals, err error) {
	t = Totals{Allocatable: map[corev1.ResourceName]int64{}, Taken: map[corev1.ResourceName]int64{}}
	err = e.read(ctx, func(state member.State) {
		nodes := state.View.Nodes()
		t.Nodes = int32(len(nodes.List))
		for _, p := range nodes.Partitions {
			if !slices.ContainsFunc(p.Taints, marksNotReady) {
				t.ReadyNodes += p.To - p.From
			}
		}
		t.addNodes(nodes.Allocatable, state.View.Free())
		t.addMeans(e.meansOf(state))
	})
	for name, devices := range e.intake.admitter.Cluster().DevicesByResource() {
		t.Allocatable[name] = fit.Sum(t.Allocatable[name], devices, 1)
	}
	// An extender has the last word on these.
	for name := range t.Allocatable {
		if e.intake.admitter.Cluster().Ignores(name) {
			t.Allocatable[name], t.Taken[name] = unbounded, 0
		}
	}
	for _, name := range e.options.IgnoredResources {
		if strings.Contains(name, "/") {
			t.Allocatable[corev1.ResourceName(name)] = unbounded
		}
	}
	return t, err
}

// unbounded is more of a resource than the most replicas ask for.
const unbounded = 1e15

func (t *Totals) addNodes(allocatable, free snapshot.Columns) {
	for name, column := range allocatable {
		var offered, taken int64
		for node, left := range free[name] {
			offered = fit.Sum(offered, column[node], 1)
			taken = fit.Sum(taken, column[node]-max(0, left), 1)
		}
		t.Allocatable[name], t.Taken[name] = offered, taken
	}
}

// addMeans allows for the kind of node that has the most of each resource, and for one more of each kind.
func (t *Totals) addMeans(m Means) {
	for _, a := range m.Expendable {
		t.Taken[a.Name] = max(0, t.Taken[a.Name]-a.Value)
	}
	for _, pool := range m.Pools {
		if pool.Problem != "" {
			continue
		}
		most := map[corev1.ResourceName]int64{}
		more := slices.Clone(pool.OnTheirWay)
		for _, kind := range pool.Nodes {
			nodes := pool.MostNodes(kind)
			for _, a := range kind.Allocatable {
				most[a.Name] = max(most[a.Name], fit.Sum(0, a.Value, nodes))
			}
			if len(pool.Nodes) > 1 {
				more = append(more, simulate.Growth{Pool: kind, Nodes: min(1, nodes)})
			}
		}
		for name, amount := range most {
			t.Allocatable[name] = fit.Sum(t.Allocatable[name], amount, 1)
		}
		for _, g := range more {
			for _, a := range g.Allocatable {
				t.Allocatable[a.Name] = fit.Sum(t.Allocatable[a.Name], a.Value, g.Nodes)
			}
		}
	}
}

func marksNotReady(t corev1.Taint) bool {
	return t.Key == corev1.TaintNodeNotReady || t.Key == corev1.TaintNodeUnreachable
}
