package estimator

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom-k8s/headroom/estimator/internal/placement"
	"github.com/headroom-k8s/headroom/snapshot"
)

// Pool is nodes of one size that have the same taints, and the same labels but for their names.
type Pool struct {
	// Node names one of them.
	Node        string
	Labels      map[string]string
	Taints      []corev1.Taint
	Allocatable snapshot.Amounts
	// Daemons is what the pods that belong to a node take of each.
	Daemons snapshot.Amounts

	index int32
}

// Growth is some more nodes of a pool.
type Growth struct {
	*Pool
	Nodes int32
}

func newNodes(growth []Growth) (nodes []placement.NewNode) {
	for _, g := range growth {
		nodes = append(nodes, slices.Repeat([]placement.NewNode{{Like: g.index, Taken: g.Daemons}}, int(g.Nodes))...)
	}
	return nodes
}

// Pools lists those that have a node left.
func (w *WhatIf) Pools(ctx context.Context) ([]*Pool, error) {
	var pools []*Pool
	nodes := w.start.Nodes
	seen := map[string]bool{}
	byNode := map[string]*Pool{}
	for i, node := range nodes.List {
		if lost := w.start.Excluded; lost != nil && lost[i] {
			continue
		}
		partition := nodes.PartitionOf(int32(i))
		p := &Pool{Node: node.Name, Labels: nodes.PoolLabels(int32(i)), Taints: partition.Taints, index: int32(i)}
		for _, name := range w.Before.resources {
			if offered := nodes.Allocatable[name][i]; offered > 0 {
				p.Allocatable = append(p.Allocatable, snapshot.Amount{Name: name, Value: offered})
			}
		}
		if key := fmt.Sprint(partition.From, p.Labels, p.Allocatable); !seen[key] {
			seen[key] = true
			byNode[node.Name] = p
			pools = append(pools, p)
		}
	}
	state, err := w.e.read(ctx)
	if err != nil {
		return nil, err
	}
	defer state.Close()
	addDaemons(state.View, byNode)
	return pools, nil
}

func addDaemons(view snapshot.View, byNode map[string]*Pool) {
	for namespace := range view.Namespaces() {
		for g := range view.Groups(namespace) {
			for name := range g.NodeNames() {
				if p := byNode[name]; p != nil && g.Stage == snapshot.Bound && belongsToNode(view, g.Shape) {
					p.Daemons = plus(p.Daemons, g.Cost)
				}
			}
		}
	}
}

// plus may change sum.
func plus(sum, more snapshot.Amounts) snapshot.Amounts {
	for _, a := range more {
		if i := slices.IndexFunc(sum, func(b snapshot.Amount) bool { return b.Name == a.Name }); i >= 0 {
			sum[i].Value += a.Value
		} else {
			sum = append(sum, a)
		}
	}
	return sum
}

// FitOnNew is, for each of some pods, how many a new node of each pool has the labels, taints and resources for.
func (w *WhatIf) FitOnNew(ctx context.Context, pools []*Pool, pods []*Pod) [][]int32 {
	first := int32(len(w.start.Nodes.List))
	growth := make([]Growth, len(pools))
	added := make([]int32, len(pools))
	for i, p := range pools {
		growth[i] = Growth{p, 1}
		added[i] = first + int32(i)
	}
	grown := w.start.Fork(0, newNodes(growth))
	fits := make([][]int32, len(pods))
	for i, pod := range pods {
		fits[i] = make([]int32, len(pools))
		if pod.part.Replica == nil || len(pools) == 0 {
			continue
		}
		tally := pod.part.TallyOn(ctx, grown.Resources, added)
		for node, n := range tally.Nodes() {
			fits[i][node-first] = n
		}
		tally.Close()
	}
	return fits
}
