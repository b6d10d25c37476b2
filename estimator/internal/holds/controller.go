package holds

import (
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

// controllerHold is the pods that a workload still owes.
func (l *Ledger) controllerHold(view snapshot.View, w *snapshot.Workload, progress replicaProgress) *Hold {
	revision := w.Revision + w.RevisionLabel + string(w.Template)
	if set := view.CurrentReplicaSet(w); set != nil {
		revision += set.RevisionLabel
	}
	return &Hold{
		Key: Key{Source: Controller, Workload: w.Ref}, Wanted: progress.owed, Since: progress.touched, Revision: revision,
		HasPods:  progress.bound+progress.pending > 0,
		Template: func(view snapshot.View) template.Template { return l.resolver.Of(view, w, template.Member) },
	}
}
