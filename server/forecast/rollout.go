package forecast

import (
	"context"

	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

func (m *move) rollsOut() bool { return m.change != nil && m.change.NewRevision }

// rollOut replaces a workload's pods in one cluster at its controller's pace, until it is done or stuck.
func (a *attempt) rollOut(ctx context.Context, d *demand, share karmada.Share) {
	replica := a.replicaIn(ctx, d, share.Cluster)
	if replica == nil {
		return
	}
	o := a.outcomes[d]
	if o.old == nil {
		o.old = map[string]int32{}
	}
	if len(replica.Pods) != 1 || d.podsEach != 1 {
		o.old[share.Cluster] = 0
		a.shrink(ctx, d, share.Cluster, 0)
		a.deliver(ctx, d, share.Cluster, 0, share.Replicas)
		return
	}
	desired := saturated(delivered(replica, share.Replicas))
	pace := d.change.manifest.Manifest.Pace(desired)
	old := min(replica.Present, desired)
	kept := min(pace.Kept, old)
	b := a.newBatch(d, a.sites[share.Cluster], replica.Pods[0], int64(desired-kept))
	for before := -1; before < a.steps; {
		before = a.steps
		created := min(int64(b.wanted), int64(desired)+int64(pace.Surge)-int64(old))
		a.place(ctx, b, int32(created)-(b.wanted-b.missing))
		old = max(kept, min(old, desired-pace.Unavailable-(b.wanted-b.missing)))
		a.keepOnly(share.Cluster, replica, old)
	}
	o.old[share.Cluster] = old
}

// asKarmadaIsTold returns the attempt by which the scheduler decides on a move. The room that a rollout will take is
// held by then.
func (a *attempt) asKarmadaIsTold(ctx context.Context, d *demand) *attempt {
	if !d.rollsOut() || !d.evicted.GoesByRoom() {
		return a
	}
	v := a.variant
	v.summariesLag = true
	told := a.newAttempt(v)
	told.outcomes[d] = &outcome{}
	for _, share := range d.evicted.Shares {
		told.rollOut(ctx, d, share)
	}
	return told
}
