package holds

import (
	appsv1 "k8s.io/api/apps/v1"

	"github.com/headroom-k8s/headroom/estimator/internal/template"
	"github.com/headroom-k8s/headroom/snapshot"
)

// createsOwnPods reports whether missing pods are charged to a workload, which may be nil. Those of
// a Deployment's ReplicaSet are charged to the Deployment.
func createsOwnPods(view snapshot.View, w *snapshot.Workload) bool {
	if w == nil || !isModelled(w.Ref) {
		return false
	}
	owner := view.Workload(w.Owner.Ref)
	underDeployment := w.Kind == snapshot.KindReplicaSet && owner != nil && owner.FullKind() == snapshot.KindDeployment && w.Owner.Is(owner)
	return !underDeployment
}

// controllerHolds is the pods that a workload still owes.
func (l *Ledger) controllerHolds(view snapshot.View, w *snapshot.Workload, progress replicaProgress) []*Hold {
	if progress.owed == 0 {
		return nil
	}
	revision := w.Revision + w.RevisionLabel + string(w.Template)
	if set := view.CurrentReplicaSet(w); set != nil {
		revision += set.RevisionLabel
	}
	h := &Hold{
		Key: Key{Source: Controller, Workload: w.Ref}, Wanted: progress.owed, Since: progress.touched, Revision: revision,
		HasPods: progress.bound+progress.pending > 0,
		Template: func(view snapshot.View) template.Template {
			return l.withGrace(view, w.Ref, l.resolver.Of(view, w, template.Member))
		},
	}
	return l.byOrdinal(view, h, w.Ordinals, 0, w.Replicas)
}

// MayOwe is false if a workload is known to have created all its pods.
func (l *Ledger) MayOwe(view snapshot.View, w *snapshot.Workload) bool {
	switch {
	case isModelled(w.Ref):
		return l.workloadProgress(view, w).owed > 0
	case w.Custom != nil && w.Custom.Kind.PerNode:
		return len(l.OwedByDaemon(w.Ref)) > 0
	}
	return w.Template == "" || l.progressOf(view, w.Ref, 0).live() < w.Replicas
}

// Undelivered is how many of the replicas that are assigned to the member it does not show.
func (l *Ledger) Undelivered(workload snapshot.Ref) int32 {
	if a := l.accounts[workload]; a != nil {
		return a.assigned
	}
	return 0
}

// Uncreated is how many pods a workload's controller has yet to create. The workload may be nil.
func (l *Ledger) Uncreated(view snapshot.View, w *snapshot.Workload) int32 {
	switch {
	case w == nil:
		return 0
	case isModelled(w.Ref):
		return l.workloadProgress(view, w).owed
	}
	return w.Replicas - l.progressOf(view, w.Ref, 0).live()
}

// Owing is how many pods a workload's controller has yet to create, and the holds for them. It is none while
// an older revision has pods, since those stand in for them.
func (l *Ledger) Owing(view snapshot.View, w *snapshot.Workload) (owed int32, keys []Key) {
	for g, current := range view.Pods(w) {
		if w.Ordinals != nil && w.RevisionLabel != "" {
			current = g.Labels[appsv1.StatefulSetRevisionLabel] == w.RevisionLabel
		}
		if !current && g.Stage < snapshot.Terminating {
			return 0, nil
		}
	}
	if a := l.accounts[w.Ref]; a != nil {
		for key, h := range a.holds {
			if key.Source == Controller && !h.Growth {
				keys = append(keys, key)
			}
		}
	}
	return l.workloadProgress(view, w).owed, keys
}
