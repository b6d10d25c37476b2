package template

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/headroom-k8s/headroom/snapshot"
)

// Running is what the member has made of a template before.
type Running struct {
	// Outline is that of the newest pod that may be of the template's revision. It is zero for none.
	Outline snapshot.Outline
	// Proven says that its hash, or the member's workload, shows it to be.
	Proven bool
	// Includes recognises the workload's pods that may be of the revision. It needs the View, and is
	// nil if none is.
	Includes func(*snapshot.Shape) bool
}

// runningPods takes a pod that has its controller's labels.
func runningPods(view snapshot.View, w *snapshot.Workload, pod *corev1.Pod) (running Running) {
	if view.Owned(w.Ref).Len()+view.Children(w.Ref).Len() == 0 {
		return running
	}
	member := view.Workload(w.Ref)
	hashKey := revisionLabelOf(w)
	hashKnown := hashKey != "" && pod.Labels[hashKey] != w.Revision
	// A Job's template cannot change, though the member gives it labels of its own.
	isJob := w.FullKind() == snapshot.KindJob
	if !hashKnown && member != nil && !isJob && !hasRevision(member, w.Revision) {
		return running
	}
	running.Proven = hashKnown || hashKey == "" && member != nil
	wanted := labels.Set{}
	if !isJob {
		wanted = labelsOfSet(w)
	}
	if hashKnown {
		wanted[hashKey] = pod.Labels[hashKey]
	}
	selector := labels.SelectorFromValidatedSet(wanted)
	running.Includes = func(s *snapshot.Shape) bool {
		// Without a hash, a ReplicaSet that is known has shown its pods to be of another revision.
		otherRevision := !hashKnown && s.Owner.FullKind() == snapshot.KindReplicaSet && s.Owner.Ref != w.Ref &&
			view.Workload(s.Owner.Ref) != nil
		return !otherRevision && selector.Matches(labels.Set(s.Labels))
	}
	g := newestPods(view, w.Ref, func(g *snapshot.Group) bool { return running.Includes(g.Shape) })
	if g != nil {
		running.Outline = g.Outline
	}
	return running
}

// revisionLabelOf is empty for a kind whose pods do not show their revision.
func revisionLabelOf(w *snapshot.Workload) string {
	switch {
	case w.Custom != nil:
		return w.Custom.Kind.RevisionLabel
	case w.Kind == snapshot.KindDeployment:
		return appsv1.DefaultDeploymentUniqueLabelKey
	case w.Kind == snapshot.KindStatefulSet:
		return appsv1.StatefulSetRevisionLabel
	}
	return ""
}

// labelsOfSet tells a pod set from the workload's others. The workload's name is left out, since a
// controller in between may use its own.
func labelsOfSet(w *snapshot.Workload) labels.Set {
	set := labels.Merge(w.Template.Decode().Labels, nil)
	if w.Custom != nil {
		for key, value := range w.Custom.Labels {
			if value != w.Name {
				set[key] = value
			}
		}
	}
	return set
}

func hasRevision(w *snapshot.Workload, revision string) bool {
	return w != nil && slices.ContainsFunc(w.PodSets(), func(set *snapshot.Workload) bool { return set.Revision == revision })
}

// newestPods picks among the live pods at any depth below a workload. It is nil if none is wanted.
func newestPods(view snapshot.View, ref snapshot.Ref, wanted func(*snapshot.Group) bool) (newest *snapshot.Group) {
	compare := func(a, b *snapshot.Group) int {
		return cmp.Or(a.Newest().Compare(b.Newest()), slices.CompareFunc(a.Cost, b.Cost, snapshot.Amount.Compare))
	}
	for _, owner := range view.Family(ref) {
		for g := range view.Owned(owner).All() {
			if g.Stage < snapshot.Terminating && (newest == nil || compare(g, newest) > 0) && wanted(g) {
				newest = g
			}
		}
	}
	return newest
}
