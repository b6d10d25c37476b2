package snapshot

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/headroom-k8s/headroom/snapshot/limits"
)

const (
	// retainReplicasLabel tells Karmada to leave a Deployment's replica count to the member. It ignores it on other kinds.
	retainReplicasLabel = "resourcetemplate.karmada.io/retain-replicas"
	// generationAnnotation is the generation that an object had on the control plane.
	generationAnnotation = "resourcetemplate.karmada.io/generation"
)

// Workload is what is kept of an object that creates pods, or of a Pod. It is never modified.
type Workload struct {
	Ref
	UID     types.UID
	Version string // the resource version
	Owner   Owner
	// Template has a StatefulSet's claim templates as ephemeral volumes, which mean the same here.
	Template Template
	// Revision identifies the whole pod template. A ReplicaSet has that of its Deployment.
	Revision string
	// RevisionLabel is the hash that the controller puts on this revision's pods, if known.
	RevisionLabel string
	// Replicas is how many pods should run at once.
	Replicas int32
	// Surge is how far a Deployment's rollout may exceed Replicas.
	Surge int32
	// Completions is how many of a Job's pods must succeed, or -1 if one is enough.
	Completions, Succeeded int32
	// adopts matches the pods without a controller that a ReplicaSet would count as its own.
	adopts labels.Selector
	// Idle is a workload that creates no pods: deleted, suspended, or run by another controller.
	Idle, Deleting, Paused, Finished bool
	// OwnReplicas says that the member, not Karmada, sets Replicas.
	OwnReplicas bool
	// NoneUnavailable says that a Deployment's rollout stops an old pod only once a new one runs.
	NoneUnavailable bool
	// Elastic says that a Job's completions may change, and AwaitsEnd that it replaces a pod only once that has ended.
	Elastic, AwaitsEnd bool
	// Created and Touched are the first and the latest time that the object shows.
	Created, Touched time.Time

	// Whole is the pod template with nothing left out. The caches of watches do not keep it.
	Whole Template
	// Outline is enough for Pod Security where there is no Whole.
	Outline Outline
	// DeliveredAt is the control plane's generation of the object, if Karmada has delivered it.
	DeliveredAt int64
	// Custom is nil for the kinds that have a constant.
	Custom *Custom
	// Ordinals is set for a StatefulSet.
	Ordinals *Ordinals
	// rolling is set for a Deployment that replaces its pods a few at a time.
	rolling *appsv1.RollingUpdateDeployment
	// TooLarge is the limit that the pod is past, or nil. Its templates then have only its plain resources.
	TooLarge error
	// Refusal is set while the status of a Deployment or a ReplicaSet says that its pods cannot be created.
	Refusal *Refusal
	// ServiceAccount is empty for the namespace's default one.
	ServiceAccount string
}

// WorkloadOf trims a workload or a PodTemplate. It returns nil for any other object.
func WorkloadOf(object runtime.Object) *Workload {
	switch o := object.(type) {
	case *appsv1.Deployment:
		return deploymentOf(o)
	case *appsv1.ReplicaSet:
		return replicaSetOf(o)
	case *appsv1.StatefulSet:
		w := newWorkload(KindStatefulSet, o, &o.Spec.Template, o.Spec.Replicas, o.Spec.VolumeClaimTemplates...)
		w.RevisionLabel = o.Status.UpdateRevision
		w.Ordinals = ordinalsOf(o)
		return w
	case *batchv1.Job:
		return jobOf(o)
	case *batchv1.CronJob:
		return newWorkload(KindCronJob, o, &o.Spec.JobTemplate.Spec.Template, new(int32(0)))
	case *corev1.Pod:
		template := corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: o.Labels}, Spec: o.Spec}
		if o.Status.Phase != "" && o.Spec.NodeName != "" {
			template.Spec.NodeName = "" // where it was scheduled, not where it must run
		}
		w := newWorkload(KindPod, o, &template, nil)
		template.Annotations = o.Annotations // they change too often to be part of the revision
		w.Whole = Template(encode(&template))
		return w
	case *corev1.PodTemplate:
		return newWorkload("", o, &o.Template, nil)
	}
	return nil
}

func newWorkload(
	kind string,
	object metav1.Object,
	template *corev1.PodTemplateSpec,
	replicas *int32,
	claims ...corev1.PersistentVolumeClaim,
) *Workload {
	w := workloadWithoutPods(Ref{Kind: kind, Namespace: intern(object.GetNamespace()), Name: object.GetName()}, object)
	w.Replicas = max(0, ptr.Deref(replicas, 1))
	w.setTemplate(template, claims)
	return w
}

func workloadWithoutPods(ref Ref, object metav1.Object) *Workload {
	w := &Workload{
		Ref:         ref,
		UID:         object.GetUID(),
		Version:     object.GetResourceVersion(),
		Owner:       ownerOf(object),
		Deleting:    object.GetDeletionTimestamp() != nil,
		OwnReplicas: ref.FullKind() == KindDeployment && object.GetLabels()[retainReplicasLabel] == "true",
		Created:     object.GetCreationTimestamp().Time,
	}
	w.Idle = w.Deleting
	w.Touched = w.Created
	for _, entry := range object.GetManagedFields() {
		w.touch(entry.Time)
	}
	if generation, delivered := object.GetAnnotations()[generationAnnotation]; delivered {
		w.DeliveredAt, _ = strconv.ParseInt(generation, 10, 64) // 0 is unknown
	}
	return w
}

// setTemplate takes the claims that the controller makes for each pod.
func (w *Workload) setTemplate(template *corev1.PodTemplateSpec, claims []corev1.PersistentVolumeClaim) {
	scheduled := withClaims(template, claims, func(claim corev1.PersistentVolumeClaim) corev1.VolumeSource {
		generated := &corev1.PersistentVolumeClaimTemplate{ObjectMeta: metav1.ObjectMeta{Annotations: claim.Annotations}, Spec: claim.Spec}
		return corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{VolumeClaimTemplate: generated}}
	})
	created := withClaims(template, claims, func(claim corev1.PersistentVolumeClaim) corev1.VolumeSource {
		return corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name + "-" + w.Name + "-0"},
		}
	})
	w.Revision = revisionOf(scheduled)
	w.TooLarge = limits.CheckPod(scheduled.Labels, &scheduled.Spec)
	if w.TooLarge != nil {
		template = new(limits.Plain(*template))
		scheduled, created = template, template
	}
	w.Template = newTemplate(scheduled.Labels, &scheduled.Spec)
	w.Whole = Template(encode(created))
	if account := cmp.Or(template.Spec.ServiceAccountName, template.Spec.DeprecatedServiceAccount); account != "default" {
		w.ServiceAccount = intern(account)
	}
	w.Outline = outlineOf(&template.Spec)
	w.Idle = w.Idle || len(template.Spec.SchedulingGates) > 0
}

// Compact drops the whole templates of a workload that has just been made, and returns it.
func (w *Workload) Compact() *Workload {
	w.Whole = ""
	if w.Custom != nil {
		for _, set := range w.Custom.Sets {
			set.Whole = ""
		}
	}
	return w
}

func (w *Workload) touch(t *metav1.Time) {
	if t != nil && t.After(w.Touched) {
		w.Touched = t.Time
	}
}

// revisionOf leaves out the hash that a Deployment or an Argo Rollout adds to its ReplicaSets.
func revisionOf(template *corev1.PodTemplateSpec) string {
	plain := *template
	plain.Labels = maps.Clone(plain.Labels)
	maps.DeleteFunc(plain.Labels, func(key, _ string) bool { return strings.HasSuffix(key, appsv1.DefaultDeploymentUniqueLabelKey) })
	sum := sha256.Sum256(encode(&plain))
	return hex.EncodeToString(sum[:8])
}

func withClaims(
	template *corev1.PodTemplateSpec,
	claims []corev1.PersistentVolumeClaim,
	sourceOf func(corev1.PersistentVolumeClaim) corev1.VolumeSource,
) *corev1.PodTemplateSpec {
	if len(claims) == 0 {
		return template
	}
	volumes := slices.Clone(template.Spec.Volumes)
	for _, claim := range claims {
		volumes = slices.DeleteFunc(volumes, func(v corev1.Volume) bool { return v.Name == claim.Name })
		volumes = append(volumes, corev1.Volume{Name: claim.Name, VolumeSource: sourceOf(claim)})
	}
	template = new(*template)
	template.Spec.Volumes = volumes
	return template
}
