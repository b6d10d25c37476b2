package template

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	daemonutil "k8s.io/kubernetes/pkg/controller/daemon/util"

	"github.com/headroom-k8s/headroom/snapshot"
)

// addControllerFields matters to selectors and to matchLabelKeys: replicas of a revision that the
// member runs get its hash, and those of any other revision get one that no pod has.
func (t *Template) addControllerFields(view snapshot.View, w *snapshot.Workload) {
	if t.Pod.Labels == nil {
		t.Pod.Labels = map[string]string{}
	}
	if w.Custom != nil {
		t.addCustomFields(view, w)
		return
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
		t.Ordinals = w.Ordinals
		next := w.Ordinals.Start
		if member != nil {
			next += member.Replicas
			if member.Revision == w.Revision && member.RevisionLabel != "" {
				labels[appsv1.StatefulSetRevisionLabel] = member.RevisionLabel
			}
		}
		t.Siblings = maps.Clone(labels)
		t.labelWith(cmp.Or(w.Name, "set"), next)
	case snapshot.KindJob, snapshot.KindCronJob:
		name := cmp.Or(w.Name, "job")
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

func (t *Template) labelWith(set string, ordinal int32) {
	t.Pod.Labels[appsv1.PodIndexLabel] = strconv.Itoa(int(ordinal))
	t.Pod.Labels[appsv1.StatefulSetPodNameLabel] = set + "-" + t.Pod.Labels[appsv1.PodIndexLabel]
}

// Number makes the template that of one replica of a StatefulSet, which may have its claims already.
func (t *Template) Number(set *snapshot.Ordinals, ordinal int32) {
	if t.Ordinals != nil {
		t.PodName = set.PodName(ordinal)
		t.labelWith(set.Set, ordinal)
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

func (t *Template) addCustomFields(view snapshot.View, w *snapshot.Workload) {
	kind := w.Custom.Kind
	maps.Copy(t.Pod.Labels, w.Custom.Labels)
	if kind.RevisionLabel != "" {
		t.Pod.Labels[kind.RevisionLabel] = cmp.Or(customHash(view, w), w.Revision)
	}
	if kind.SpreadByDefault {
		t.Siblings = t.Pod.Labels
	}
	if kind.PerNode {
		daemonutil.AddOrUpdateDaemonPodTolerations(&t.Pod.Spec)
		t.Daemon = sets.Set[string]{}
	}
}

// FindDaemonNodes fills in the Daemon of a workload's template, if it has one.
func (t *Template) FindDaemonNodes(view snapshot.View, workload snapshot.Ref) {
	if t.Daemon == nil {
		return
	}
	for g := range view.Owned(workload).All() {
		if g.Stage == snapshot.Bound {
			t.Daemon.Insert(slices.Collect(g.NodeNames())...)
		}
	}
}

// customHash is deploymentHash for other kinds. It takes the word of a ReplicaSet with the same
// template, or else of the newest pod if the member's object has that template.
func customHash(view snapshot.View, w *snapshot.Workload) string {
	pods := newestPods(view, w.Ref, func(g *snapshot.Group) bool { return hasRevision(view.Workload(g.Owner.Ref), w.Revision) })
	if pods == nil && hasRevision(view.Workload(w.Ref), w.Revision) {
		pods = newestPods(view, w.Ref, func(*snapshot.Group) bool { return true })
	}
	if pods == nil {
		return ""
	}
	return pods.Labels[w.Custom.Kind.RevisionLabel]
}

// Created is the pod that a workload's controller would send to the API server. The workload must
// have its whole template. Labels are those of a Template.
func Created(w *snapshot.Workload, namespace string, podLabels map[string]string, owner Owner) *corev1.Pod {
	whole := w.Whole.Decode()
	pod := &corev1.Pod{Spec: whole.Spec, ObjectMeta: metav1.ObjectMeta{
		Namespace:    namespace,
		GenerateName: cmp.Or(owner.Name, w.Name, "replica") + "-",
		Labels:       podLabels,
		Annotations:  whole.Annotations,
		Finalizers:   whole.Finalizers,
	}}
	if owner.Name != "" {
		pod.OwnerReferences = []metav1.OwnerReference{owner}
	}
	if w.Custom != nil && w.Custom.Kind.PerNode {
		daemonutil.AddOrUpdateDaemonPodTolerations(&pod.Spec)
	}
	return pod
}

// Owner is the controller of a template's pods. It has no name for a pod that stands alone.
type Owner = metav1.OwnerReference

// absentUID is for an owner that the member does not have yet.
const absentUID = "00000000-0000-0000-0000-000000000000"

// Owner needs the Template to have a Workload.
func (t *Template) Owner(view snapshot.View) Owner {
	w := t.Workload
	ref := w.Ref
	version := appsv1.SchemeGroupVersion.String()
	switch {
	case w.Name == "" || w.Kind == "" || w.FullKind() == snapshot.KindPod:
		return Owner{}
	case w.Custom != nil:
		version = w.Custom.APIVersion
	case w.Kind == snapshot.KindDeployment:
		ref.Kind = snapshot.KindReplicaSet
		ref.Name += "-" + t.Pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]
	case w.Kind == snapshot.KindJob, w.Kind == snapshot.KindCronJob:
		version = batchv1.SchemeGroupVersion.String()
		ref.Kind = snapshot.KindJob
		ref.Name = t.Pod.Labels[batchv1.JobNameLabel]
	}
	owner := Owner{APIVersion: version, Kind: ref.Kind, Name: ref.Name, UID: absentUID, Controller: new(true)}
	if existing := view.Workload(ref); existing != nil && existing.UID != "" {
		owner.UID = existing.UID
	}
	return owner
}
