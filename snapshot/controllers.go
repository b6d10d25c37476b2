package snapshot

import (
	"math"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	deploymentutil "k8s.io/kubernetes/pkg/controller/deployment/util"
	"k8s.io/utils/ptr"

	"github.com/headroom-k8s/headroom/snapshot/limits"
)

// This file reads what decides how many pods each built-in controller creates.

func refusalSince(t metav1.Time, words string) *Refusal {
	return &Refusal{Words: limits.Shortened(words), Since: t.Time, Last: t.Time}
}

func deploymentOf(deployment *appsv1.Deployment) *Workload {
	spec := &deployment.Spec
	w := newWorkload(KindDeployment, deployment, &spec.Template, spec.Replicas)
	w.Paused = spec.Paused
	if spec.Strategy.RollingUpdate != nil && spec.Replicas != nil {
		w.rolling = spec.Strategy.RollingUpdate
		w.Surge = deploymentutil.MaxSurge(*deployment)
		w.NoneUnavailable = deploymentutil.IsRollingUpdate(deployment) && deploymentutil.MaxUnavailable(*deployment) == 0
	}
	for _, c := range deployment.Status.Conditions {
		w.touch(&c.LastUpdateTime)
		if c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue && c.Reason == failedCreate {
			w.Refusal = refusalSince(c.LastTransitionTime, c.Message)
		}
	}
	return w
}

func replicaSetOf(set *appsv1.ReplicaSet) *Workload {
	w := newWorkload(KindReplicaSet, set, &set.Spec.Template, set.Spec.Replicas)
	w.RevisionLabel = set.Spec.Template.Labels[appsv1.DefaultDeploymentUniqueLabelKey]
	if w.Owner.Kind == "" {
		w.adopts, _ = metav1.LabelSelectorAsSelector(set.Spec.Selector) // a bad selector adopts nothing
	}
	for _, c := range set.Status.Conditions {
		if c.Type == appsv1.ReplicaSetReplicaFailure && c.Status == corev1.ConditionTrue && c.Reason == failedCreate {
			w.Refusal = refusalSince(c.LastTransitionTime, c.Message)
		}
	}
	return w
}

func jobOf(job *batchv1.Job) *Workload {
	w := newWorkload(KindJob, job, &job.Spec.Template, job.Spec.Parallelism)
	w.Completions = ptr.Deref(job.Spec.Completions, -1)
	w.Elastic = ptr.Deref(job.Spec.CompletionMode, "") == batchv1.IndexedCompletion && w.Completions == w.Replicas
	w.AwaitsEnd = job.Spec.PodFailurePolicy != nil || ptr.Deref(job.Spec.PodReplacementPolicy, "") == batchv1.Failed
	w.Succeeded = job.Status.Succeeded
	if uncounted := job.Status.UncountedTerminatedPods; uncounted != nil {
		w.Succeeded = int32(min(int(w.Succeeded)+len(uncounted.Succeeded), math.MaxInt32))
	}
	w.touch(job.Status.StartTime)
	for _, c := range job.Status.Conditions {
		switch c.Type {
		case batchv1.JobComplete, batchv1.JobFailed, batchv1.JobSuccessCriteriaMet, batchv1.JobFailureTarget:
			w.Finished = w.Finished || c.Status == corev1.ConditionTrue
		}
	}
	managedElsewhere := ptr.Deref(job.Spec.ManagedBy, batchv1.JobControllerName) != batchv1.JobControllerName
	w.Idle = w.Idle || w.Finished || managedElsewhere || ptr.Deref(job.Spec.Suspend, false)
	return w
}

// Pace is how a controller replaces its pods when their template changes.
type Pace struct {
	// Surge is how many pods there may be beyond the replicas, and Unavailable how many fewer may run.
	Surge, Unavailable int32
	// Kept is how many are not replaced at all.
	Kept int32
}

// Pace is that of a workload with some number of replicas. Any but a Deployment or a StatefulSet replaces all at once.
func (w *Workload) Pace(replicas int32) Pace {
	switch set := w.Ordinals; {
	case w.Paused, set != nil && set.OnDelete, w.FullKind() == KindReplicaSet:
		return Pace{Kept: replicas}
	case set != nil:
		return Pace{Unavailable: 1, Kept: min(set.Partition, replicas)}
	case w.rolling != nil:
		if surge, unavailable, err := deploymentutil.ResolveFenceposts(w.rolling.MaxSurge, w.rolling.MaxUnavailable, replicas); err == nil {
			return Pace{Surge: surge, Unavailable: unavailable}
		}
	}
	return Pace{Unavailable: replicas}
}

// Dormant reports that a workload wants no pods now, not even ones that wait for a scheduling gate.
func (w *Workload) Dormant() bool {
	gated := w.Template != "" && w.Idle && len(w.Template.Decode().Spec.SchedulingGates) > 0
	return w.Finished || w.Deleting || w.Idle && !gated
}
