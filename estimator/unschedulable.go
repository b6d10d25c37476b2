package estimator

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/estimator/internal/member"
	"github.com/headroom-k8s/headroom/snapshot"
)

var kindsWithPods = []string{snapshot.KindDeployment, snapshot.KindStatefulSet, snapshot.KindReplicaSet, snapshot.KindJob}

// Unschedulable counts the pods of a workload's current revision that kube-scheduler has found no
// node for, for longer than a threshold. So it does those that have been refused or gated for as long, unless an
// older revision has pods, and the replicas that Karmada has failed to deliver. It leaves out pods whose node is on its way.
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
	awaiting := e.awaitingNodes(ctx)
	err := e.read(ctx, func(state member.State) {
		answer.Replicas = max(0, stuckSince(state, ref, time.Now().Add(-max(0, threshold)))-awaiting[state.View.Top(ref)])
		if answer.Replicas > 0 {
			state.Evidence.Confirm(ref)
		}
	})
	return answer, err
}

func stuckSince(state member.State, ref snapshot.Ref, t time.Time) (stuck int32) {
	if state.Evidence.StandsSince(ref, t) == fit.Undelivered {
		stuck = state.Ledger.Undelivered(ref)
	}
	w := state.View.Workload(ref)
	if w == nil {
		return stuck
	}
	for g := range state.View.CurrentPods(w) {
		stuck += g.UnschedulableSince(t)
	}
	return stuck + refusedSince(state, w, t)
}

// refusedSince takes the member's word if it gives one, since that covers every cause.
func refusedSince(state member.State, w *snapshot.Workload, t time.Time) (refused int32) {
	owed, keys := state.Ledger.Owing(state.View, w)
	switch found := state.Evidence.StandsSince(w.Ref, t); {
	case found == fit.Refused || found == fit.Gated:
		return owed
	case w.Refusal != nil:
		return 0
	}
	for _, key := range keys {
		refused += state.Placements.RefusedBefore(key, t)
	}
	return refused
}
