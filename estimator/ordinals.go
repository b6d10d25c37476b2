package estimator

import (
	"context"

	"github.com/headroom-k8s/headroom/estimator/caveat"
	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/estimator/internal/member"
	"github.com/headroom-k8s/headroom/estimator/simulate"
	"github.com/headroom-k8s/headroom/snapshot"
)

// maxKept bounds the replicas with claims of their own that one count places. It stops at the next.
const maxKept = 1024

// firstReplicas is the next replicas of a StatefulSet, up to the last whose claims are there already. Each
// of those can run only where its volumes are, and a count ends at the first replica that cannot start.
type firstReplicas struct {
	// runs has a pod for each such replica, and one for each run of others between them.
	runs []*simulate.Pod
	// kept is how many of them are such replicas, and cut says that more come after maxKept.
	kept int
	cut  bool
}

// admitFirstReplicas takes the only pod that has been admitted, and marks it if an earlier pod of its set cannot start.
func (in intake) admitFirstReplicas(state member.State, a *admitted, p askedPod, local bool) (first firstReplicas) {
	set, usual := p.Ordinals, a.Pods[0]
	if set == nil || set.Set == "" || usual.Replica == nil {
		return first
	}
	ref := snapshot.Ref{Kind: snapshot.KindStatefulSet, Namespace: p.Namespace, Name: set.Set}
	if usual.Stuck = set.InOrder && state.Placements.Stuck(ref); usual.Stuck {
		return first
	}
	next := int64(set.Start) + int64(state.Ledger.Size(state.View, ref))
	for _, ordinal := range in.resolver.Kept(p.Namespace, set) {
		if int64(ordinal) < next {
			continue
		}
		if first.cut = first.kept == maxKept; first.cut {
			break
		}
		if int64(ordinal) > next {
			between := *usual
			between.Each = int32(min(int64(ordinal)-next, fit.Max))
			first.runs = append(first.runs, &between)
		}
		own := askedPod{Template: p.again(), replicas: 1}
		own.Number(set, ordinal)
		first.runs = append(first.runs, in.admitPod(state.View, a, own, local))
		first.kept++
		next = int64(ordinal) + 1
	}
	return first
}

// placeFirstReplicas returns how many found room, and whether all did. If not, the one that did not
// becomes the count's pod, so that counting it gives the reason.
func (c *count) placeFirstReplicas(ctx context.Context) (placed int32, complete bool) {
	for _, p := range c.first.runs {
		n := c.simulation.Place(ctx, p, p.Each).Len()
		placed = min(placed+n, fit.Max)
		if n < p.Each {
			if p.Replica != nil {
				p.Each = 1
				c.Pods[0] = p
			}
			return placed, false
		}
	}
	return placed, !c.first.cut
}

// addFirstReplicas completes the count of what they have left.
func (c *count) addFirstReplicas(result *fit.Result, placed int32, complete bool) {
	if len(c.first.runs) == 0 {
		return
	}
	if !complete && result.Replicas > 0 {
		result.Cap(fit.Bound{Limit: fit.Limit{Rule: fit.WorkBudget}}, false)
		result.Exact = false
	}
	if len(c.first.runs) > c.first.kept {
		result.Caveats.Add(caveat.OwnOrder) // the others may take the room that a later one needs
	}
	result.Replicas = min(result.Replicas+placed, fit.Max)
	result.Held = max(0, result.Held-placed)
	if c.explainer != nil {
		c.explainer.Notes.add("kept-claims", "Replicas whose claims exist already can run only where their volumes are. "+
			"The first %d were placed one by one, and the tables are about the next.", placed)
	}
}
