package template

import (
	"cmp"
	"maps"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"

	"github.com/headroom-k8s/headroom/snapshot"
)

// addControllerLabels matters to selectors and to matchLabelKeys: replicas of a revision that the
// member runs get its hash, and those of any other revision get one that no pod has.
func (t *Template) addControllerLabels(view snapshot.View, w *snapshot.Workload) {
	if t.Pod.Labels == nil {
		t.Pod.Labels = map[string]string{}
	}
	labels := t.Pod.Labels
	member := view.Workload(w.Ref)
	switch w.Kind {
	case snapshot.KindDeployment:
		labels[appsv1.DefaultDeploymentUniqueLabelKey] = cmp.Or(deploymentHash(view, w), w.Revision)
		t.Siblings = labels
	case snapshot.KindReplicaSet:
		t.Siblings = labels
	case snapshot.KindStatefulSet:
		labels[appsv1.StatefulSetRevisionLabel] = w.Revision
		next := "0"
		if member != nil {
			next = strconv.Itoa(int(member.Replicas))
			if member.Revision == w.Revision && member.RevisionLabel != "" {
				labels[appsv1.StatefulSetRevisionLabel] = member.RevisionLabel
			}
		}
		t.Siblings = maps.Clone(labels)
		labels[appsv1.PodIndexLabel] = next
		labels[appsv1.StatefulSetPodNameLabel] = w.Name + "-" + next
	case snapshot.KindJob, snapshot.KindCronJob:
		name := w.Name
		uid := w.Revision
		if w.Kind == snapshot.KindCronJob {
			name += "-0"
		} else if member != nil && member.UID != "" {
			uid = string(member.UID)
		}
		labels[batchv1.JobNameLabel] = name
		labels["job-name"] = name
		labels[batchv1.ControllerUidLabel] = uid
		labels["controller-uid"] = uid
	}
}

// deploymentHash is the pod-template-hash of a revision in the member, or empty.
func deploymentHash(view snapshot.View, w *snapshot.Workload) string {
	if set := view.CurrentReplicaSet(w); set != nil {
		return set.RevisionLabel
	}
	if member := view.Workload(w.Ref); member != nil && member.Revision == w.Revision {
		for g := range view.CurrentPods(member) {
			return g.Labels[appsv1.DefaultDeploymentUniqueLabelKey]
		}
	}
	return ""
}
