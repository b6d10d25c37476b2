package estimator

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/headroom-k8s/headroom/estimator/internal/member"
	"github.com/headroom-k8s/headroom/snapshot"
)

var kindsWithPods = []string{snapshot.KindDeployment, snapshot.KindStatefulSet, snapshot.KindReplicaSet, snapshot.KindJob}

// Unschedulable counts the pods of a workload's current revision that kube-scheduler has found no
// node for, for longer than a threshold. So it does those that admission or quota has refused for as long,
// unless an older revision has pods. A workload that the member lacks has none.
func (e *Estimator) Unschedulable(ctx context.Context, ref snapshot.Ref, threshold time.Duration) (Answer, error) {
	if !e.Ready() {
		return Answer{}, ErrNotSynced
	}
	answer := Answer{Exact: true, Freshness: e.freshness()}
	switch {
	case !slices.Contains(kindsWithPods, ref.FullKind()):
		return answer, fmt.Errorf("%w %.63q", ErrUnsupportedKind, ref.Kind)
	case answer.Stale:
		return answer, ErrStale
	}
	err := e.read(ctx, func(state member.State) {
		w := state.View.Workload(ref)
		if w == nil {
			return
		}
		since := time.Now().Add(-max(0, threshold))
		answer.Replicas = refusedBefore(state, w, since)
		for g := range state.View.CurrentPods(w) {
			answer.Replicas += g.UnschedulableSince(since)
		}
	})
	return answer, err
}

// refusedBefore takes the controller's word if it gives one, since that covers every cause.
func refusedBefore(state member.State, w *snapshot.Workload, t time.Time) (refused int32) {
	owed, keys := state.Ledger.Owing(state.View, w)
	if !w.RefusedSince.IsZero() {
		if w.RefusedSince.Before(t) {
			return owed
		}
		return 0
	}
	for _, key := range keys {
		refused += state.Placements.RefusedBefore(key, t)
	}
	return refused
}
