package estimator

import (
	"context"

	"github.com/headroom-k8s/headroom/estimator/caveat"
	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/estimator/internal/member"
	"github.com/headroom-k8s/headroom/estimator/internal/placement"
	"github.com/headroom-k8s/headroom/snapshot"
)

// maxKept bounds the replicas with claims of their own that one count places. It stops at the next.
const maxKept = 1024

// firstReplicas is the next replicas of a StatefulSet, up to the last whose claims are there already. Each
// of those can run only where its volumes are, and a count ends at the first replica that cannot start.
type firstReplicas struct {
	// runs has a part for each such replica, and one for each run of others between them.
	runs []part
	// kept is how many of them are such replicas, and cut says that more come after maxKept.
	kept int
	cut  bool
	// stuck says that the set is ordered, and that a pod before all these cannot start.
	stuck bool
}

// admitFirstReplicas takes the pod that is the count's only part.
func (c *count) admitFirstReplicas(state *member.State, p askedPod) {
	c.first = firstReplicas{}
	set := p.Ordinals
	if set == nil || set.Set == "" || c.parts[0].Replica == nil {
		return
	}
	ref := snapshot.Ref{Kind: snapshot.KindStatefulSet, Namespace: p.Namespace, Name: set.Set}
	c.first.stuck = set.InOrder && state.Placements.Stuck(ref)
	if c.first.stuck {
		return
	}
	next := int64(set.Start) + int64(state.Ledger.Size(state.View, ref))
	for _, ordinal := range c.e.resolver.Kept(p.Namespace, set) {
		if int64(ordinal) < next {
			continue
		}
		if c.first.cut = c.first.kept == maxKept; c.first.cut {
			return
		}
		if int64(ordinal) > next {
			between := c.parts[0]
			between.replicas = int32(min(int64(ordinal)-next, fit.Max))
			c.first.runs = append(c.first.runs, between)
		}
		own := askedPod{Template: p.again(), replicas: 1}
		own.Number(set, ordinal)
		c.first.runs = append(c.first.runs, c.admitPart(state.View, own))
		c.first.kept++
		next = int64(ordinal) + 1
	}
}

func (f *firstReplicas) surround(view snapshot.View, whatIf *placement.WhatIf) {
	for i := range f.runs {
		if p := &f.runs[i]; p.Replica != nil {
			p.around = whatIf.Surroundings(view, p.Replica, true)
		}
	}
}

// placeFirstReplicas returns how many found room, and whether all did. If not, the one that did not
// becomes the count's part, so that counting it gives the reason.
func (c *count) placeFirstReplicas(ctx context.Context, whatIf *placement.WhatIf) (placed int32, complete bool) {
	for _, p := range c.first.runs {
		var n int32
		if p.Replica != nil {
			n = whatIf.Take(ctx, p.Pod, p.around, p.replicas)
		}
		placed = min(placed+n, fit.Max)
		if n < p.replicas {
			if p.Replica != nil {
				c.parts[0] = p
				c.parts[0].replicas = 1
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
		c.explainer.note("kept-claims", "Replicas whose claims exist already can run only where their volumes are. "+
			"The first %d were placed one by one, and the tables are about the next.", placed)
	}
}
