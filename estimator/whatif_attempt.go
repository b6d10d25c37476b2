package estimator

import (
	"context"

	"github.com/headroom-k8s/headroom/estimator/caveat"
	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/estimator/internal/placement"
	"github.com/headroom-k8s/headroom/snapshot"
)

// Attempt is one run of placements on a WhatIf, each of which takes room from the next. It never looks at the
// cluster.
type Attempt struct {
	e    *Estimator
	fork *placement.WhatIf
}

// Attempt starts afresh, with so many more nodes of some pools. With any guess but 0, nodes are picked as another
// release or run of kube-scheduler might.
func (w *WhatIf) Attempt(guess int, growth []Growth) *Attempt {
	return &Attempt{w.e, w.start.Fork(guess, newNodes(growth))}
}

// Nodes is how many the cluster has, lost or not.
func (a *Attempt) Nodes() int { return len(a.fork.Nodes.List) }

// Count is how many more of a replica fit now. The Answer has only the number, its limit, and its own caveats.
func (a *Attempt) Count(ctx context.Context, r *Replica) Answer {
	return a.count(ctx, r.sets, r.stuck, r.Pods...)
}

// CountPod is Count for one pod alone.
func (a *Attempt) CountPod(ctx context.Context, pod *Pod) Answer {
	return a.count(ctx, false, pod.stuck, pod)
}

func (a *Attempt) count(ctx context.Context, sets, stuck bool, pods ...*Pod) Answer {
	c := count{e: a.e, sets: sets, first: firstReplicas{stuck: stuck}}
	for _, pod := range pods {
		c.parts = append(c.parts, pod.part)
	}
	result, refused := c.refusal()
	switch {
	case len(pods) == 0:
		result = fit.Result{Replicas: fit.Max, Exact: true, Limit: fit.Limit{Rule: fit.Maximum}}
	case !refused:
		for i := range c.parts {
			p := &c.parts[i]
			p.around = a.fork.WithAdded(a.fork.Adopt(p.around), p.Replica, c.placesSets())
		}
		result = c.on(ctx, a.fork)
	}
	if result.Provisional {
		result.Caveats.Add(caveat.HeldOrder)
	}
	if result.Limit.Rule == fit.TopologySpread && a.fork.Lost {
		result.Caveats.Add(caveat.LostDomain)
	}
	return Answer{Replicas: result.Replicas, Exact: result.Exact, Limit: limitOf(result.Limit), Caveats: &result.Caveats}
}

// Place returns how many of n pods have found room.
func (a *Attempt) Place(ctx context.Context, pod *Pod, n int32) int32 {
	if pod.part.Replica == nil || pod.stuck {
		return 0
	}
	return a.fork.Take(ctx, pod.part.Pod, a.fork.Adopt(pod.part.around), min(n, fit.Max))
}

// Daemons is how many nodes are owed a pod that runs once on each. It is false for any other pod.
func (a *Attempt) Daemons(ctx context.Context, pod *Pod) (owed int32, isDaemon bool) {
	r := pod.part.Replica
	if r == nil || r.Daemon == nil {
		return 0, false
	}
	tally := r.Tally(ctx, a.fork.Resources)
	defer tally.Close()
	for i, node := range a.fork.Nodes.List {
		if tally.Reaches(int32(i)) && !r.Daemon.Has(node.Name) {
			owed++
		}
	}
	return owed, true
}

// Remove frees the room of a workload's running pods, all but so many. It returns what they took, and is called
// once for a workload.
func (a *Attempt) Remove(r *Replica, keep int32) (freed []snapshot.Amounts) {
	for _, pods := range r.running {
		for _, node := range pods.Nodes {
			if keep > 0 {
				keep--
				continue
			}
			a.fork.Hold(pods.Shape, node, -1)
			freed = append(freed, pods.Shape.Cost)
		}
	}
	return freed
}

// Capacity is that of the nodes which are left. What has been placed counts as held.
func (a *Attempt) Capacity() *Capacity { return a.e.capacityOf(a.fork.Resources) }
