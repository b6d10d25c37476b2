package holds

import (
	"github.com/headroom-k8s/headroom/estimator/internal/template"
	"github.com/headroom-k8s/headroom/snapshot"
)

// memberHolds is the pending pods that ref controls directly, and the pods that it still owes.
func (l *Ledger) memberHolds(view snapshot.View, ref snapshot.Ref, s standing) (holds []*Hold) {
	for g := range view.Owned(ref) {
		if shape := g.Shape; shape.Stage == snapshot.Pending && shape.Owner.Ref == ref {
			holds = append(holds, &Hold{
				Key: Key{Source: Pending, Workload: ref, shape: shape}, Wanted: g.Len(), Since: g.Newest(),
				template: func(snapshot.View) template.Template { return template.OfPods(shape) },
			})
		}
	}
	if w := view.Workload(ref); w != nil && w.Kind != snapshot.KindCronJob && s.owed > 0 && !hasDeployment(view, w) {
		revision := w.Revision + w.RevisionLabel + string(w.Template)
		if set := view.CurrentReplicaSet(w); set != nil {
			revision += set.RevisionLabel
		}
		holds = append(holds, &Hold{
			Key: Key{Source: Controller, Workload: ref}, Wanted: s.owed, Since: s.touched, revision: revision,
			template: func(view snapshot.View) template.Template { return l.Resolver.Of(view, w, template.Member) },
		})
	}
	return holds
}

// hasDeployment reports whether a ReplicaSet's missing pods are charged to a Deployment.
func hasDeployment(view snapshot.View, w *snapshot.Workload) bool {
	owner := view.Workload(w.Owner.Ref)
	return w.Kind == snapshot.KindReplicaSet && owner != nil && owner.Kind == snapshot.KindDeployment && w.Owner.Is(owner)
}

// Root is the workload that people know a hold's pods by.
func Root(view snapshot.View, ref snapshot.Ref) snapshot.Ref {
	if above := view.Controller(ref); ref.Kind == snapshot.KindReplicaSet && above.Name != "" {
		return above
	}
	return ref
}
