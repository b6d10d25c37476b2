package estimator

import (
	"fmt"
	"slices"
	"time"

	"github.com/headroom-k8s/headroom/snapshot"
)

var kindsWithPods = []string{snapshot.KindDeployment, snapshot.KindStatefulSet, snapshot.KindReplicaSet, snapshot.KindJob}

// Unschedulable counts the pods of a workload's current revision that kube-scheduler has found no
// node for, for longer than a threshold. A workload that the member lacks has none.
func (e *Estimator) Unschedulable(ref snapshot.Ref, threshold time.Duration) (Answer, error) {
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
	view := e.snapshot.View()
	defer view.Close()
	if w := view.Workload(ref); w != nil {
		since := time.Now().Add(-max(0, threshold))
		for g := range view.CurrentPods(w) {
			answer.Replicas += g.UnschedulableSince(since)
		}
	}
	return answer, nil
}
