// Package oracle finds out how many replicas really fit: it creates them one at a time, through
// the API server's admission chain, until one is refused or kube-scheduler finds it no node.
package oracle

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/headroom-k8s/headroom/test/internal/harness"
)

// probeLabel marks the pods that a trial creates.
const probeLabel = "oracle.test/probe"

// Trial is one attempt to fill a cluster. The caller runs kube-scheduler.
type Trial struct {
	Plane    *harness.Plane
	Workload harness.Workload
	// Grace is how long a replica may stay without a node before it counts as failed. It is for
	// pods that wait for controllers. If zero, the scheduler's first verdict is final.
	Grace time.Duration
	// FirstNode, if set, is where the first replica goes, provided that it fits there.
	FirstNode string
}

// Count returns how many replicas got a node. They stay in the cluster.
func (trial Trial) Count(t testing.TB) int {
	t.Helper()
	for placed := 0; ; placed++ {
		pod := trial.create(t, placed)
		if pod == nil {
			return placed
		}
		if !trial.getsNode(t, pod) {
			// Left waiting, it would take the first room that comes free.
			harness.Check(t, trial.Plane.Kube.CoreV1().Pods(pod.Namespace).Delete(t.Context(), pod.Name, *metav1.NewDeleteOptions(0)))
			return placed
		}
	}
}

// CountAndUndo is Count for a workload that generates no claims, and leaves the cluster's pods
// and quotas as they were.
func (trial Trial) CountAndUndo(t testing.TB) int {
	t.Helper()
	core := trial.Plane.Kube.CoreV1()
	namespace := trial.Workload.GetNamespace()
	quotas, err := core.ResourceQuotas(namespace).List(t.Context(), metav1.ListOptions{})
	harness.Check(t, err)
	placed := trial.Count(t)
	harness.Check(t, core.Pods(namespace).DeleteCollection(t.Context(),
		metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}, metav1.ListOptions{LabelSelector: probeLabel}))
	for _, quota := range quotas.Items {
		quota.ResourceVersion = ""
		_, err := core.ResourceQuotas(namespace).UpdateStatus(t.Context(), &quota, metav1.UpdateOptions{})
		harness.Check(t, err)
	}
	return placed
}

// create makes the replica as its controller would. It returns nil if the API server refuses.
func (trial Trial) create(t testing.TB, ordinal int) *corev1.Pod {
	t.Helper()
	w := trial.Workload
	core := trial.Plane.Kube.CoreV1()
	pod := &corev1.Pod{Spec: *w.Template.Spec.DeepCopy(), ObjectMeta: metav1.ObjectMeta{
		GenerateName: "probe-",
		Labels:       labels.Merge(w.Template.Labels, labels.Set{probeLabel: ""}),
		// No controller adopts a pod that has one.
		OwnerReferences: []metav1.OwnerReference{
			{APIVersion: "oracle.test/v1", Kind: "Trial", Name: "trial", UID: "trial", Controller: new(true)},
		},
	}}
	switch w.GetKind() {
	case "Deployment":
		pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = "probe"
	case "Job":
		pod.Labels[batchv1.JobNameLabel] = w.GetName()
	case "StatefulSet":
		for _, claim := range harness.FromObject[appsv1.StatefulSet](t, w.Object).Spec.VolumeClaimTemplates {
			volume := corev1.Volume{Name: claim.Name}
			claim.Name = fmt.Sprintf("%s-%s-%d", claim.Name, w.GetName(), ordinal)
			volume.PersistentVolumeClaim = &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name}
			pod.Spec.Volumes = append(pod.Spec.Volumes, volume)
			claims := core.PersistentVolumeClaims(w.GetNamespace())
			_, err := claims.Get(t.Context(), claim.Name, metav1.GetOptions{})
			if apierrors.IsNotFound(err) {
				_, err = claims.Create(t.Context(), &claim, metav1.CreateOptions{})
			}
			if refused(t, err) {
				return nil
			}
		}
	}
	steered := ordinal == 0 && trial.FirstNode != ""
	if steered {
		pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: probeLabel}}
	}

	pods := core.Pods(w.GetNamespace())
	created, err := pods.Create(t.Context(), pod, metav1.CreateOptions{})
	// Admission may still see the quota that an earlier trial used up.
	for try := 0; ordinal == 0 && try < 40 && err != nil && strings.Contains(err.Error(), "exceeded quota"); try++ {
		time.Sleep(25 * time.Millisecond)
		created, err = pods.Create(t.Context(), pod, metav1.CreateOptions{})
	}
	if refused(t, err) {
		return nil
	}
	if steered {
		// The scheduler tries a pod's nominated node before any other.
		_, err = pods.Patch(t.Context(), created.Name, types.MergePatchType,
			fmt.Appendf(nil, `{"status": {"nominatedNodeName": %q}}`, trial.FirstNode), metav1.PatchOptions{}, "status")
		harness.Check(t, err)
		created, err = pods.Patch(
			t.Context(),
			created.Name,
			types.MergePatchType,
			[]byte(`{"spec": {"schedulingGates": null}}`),
			metav1.PatchOptions{},
		)
		harness.Check(t, err)
	}
	return created
}

func refused(t testing.TB, err error) bool {
	t.Helper()
	if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) {
		return true
	}
	harness.Check(t, err)
	return false
}

func (trial Trial) getsNode(t testing.TB, pod *corev1.Pod) bool {
	t.Helper()
	limit := harness.Patience
	if trial.Grace > 0 {
		limit = trial.Grace
	}
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	defer cancel()
	watch, err := trial.Plane.Kube.CoreV1().Pods(pod.Namespace).Watch(ctx, metav1.SingleObject(pod.ObjectMeta))
	harness.Check(t, err)
	defer watch.Stop()
	for event := range watch.ResultChan() {
		pod, ok := event.Object.(*corev1.Pod)
		switch {
		case ok && pod.Spec.NodeName != "":
			return true
		case ok && trial.Grace == 0 && Unschedulable(pod) && !trial.preempts(pod):
			return false
		}
	}
	if trial.Grace == 0 || ctx.Err() == nil {
		t.Fatalf("kube-scheduler gave no verdict on %s", pod.Name)
	}
	return false
}

// Unschedulable says whether kube-scheduler has tried the pod and found no node.
func Unschedulable(pod *corev1.Pod) bool {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled {
			return c.Reason == corev1.PodReasonUnschedulable
		}
	}
	return false
}

// preempts reports that a pod waits for its victims to go. One that has been steered has its node named from the start.
func (trial Trial) preempts(pod *corev1.Pod) bool {
	return pod.Status.NominatedNodeName != "" && trial.FirstNode == ""
}
