package manifest

import (
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var (
	podTemplateKind = corev1.SchemeGroupVersion.WithKind("PodTemplate")
	// wantedKinds are the kinds of a Set's Items, and its claims, at the one version that is read.
	wantedKinds = []schema.GroupVersionKind{
		appsv1.SchemeGroupVersion.WithKind("Deployment"),
		appsv1.SchemeGroupVersion.WithKind("StatefulSet"),
		appsv1.SchemeGroupVersion.WithKind("ReplicaSet"),
		batchv1.SchemeGroupVersion.WithKind("Job"),
		batchv1.SchemeGroupVersion.WithKind("CronJob"),
		corev1.SchemeGroupVersion.WithKind("Pod"),
		podTemplateKind,
		corev1.SchemeGroupVersion.WithKind("PersistentVolumeClaim"),
		resourcev1.SchemeGroupVersion.WithKind("ResourceClaim"),
		resourcev1.SchemeGroupVersion.WithKind("ResourceClaimTemplate"),
	}
	// settingKinds are the rest of a Set's Companions. At any other version they are passed over.
	settingKinds = []schema.GroupVersionKind{
		corev1.SchemeGroupVersion.WithKind("Namespace"),
		corev1.SchemeGroupVersion.WithKind("LimitRange"),
		corev1.SchemeGroupVersion.WithKind("ResourceQuota"),
		corev1.SchemeGroupVersion.WithKind("ServiceAccount"),
		storagev1.SchemeGroupVersion.WithKind("StorageClass"),
		schedulingv1.SchemeGroupVersion.WithKind("PriorityClass"),
		nodev1.SchemeGroupVersion.WithKind("RuntimeClass"),
	}
)

// decodeWanted returns nil for an object that is neither a workload nor a companion.
func decodeWanted(e entry) (runtime.Object, error) {
	if e.Kind == "" && e.APIVersion == "" {
		template := &corev1.PodTemplate{}
		if err := decodeStrictly(e, &template.Template); err != nil {
			return nil, fmt.Errorf("with no kind, it must be a pod template: %w", err)
		}
		template.Name = template.Template.Name
		template.Namespace = template.Template.Namespace
		complete(template, podTemplateKind)
		return template, nil
	}
	gvk, err := e.groupVersionKind()
	if err != nil {
		return nil, err
	}
	if slices.Contains(settingKinds, gvk) {
		return decodeSetting(e, gvk)
	}
	if !slices.Contains(wantedKinds, gvk) {
		return nil, checkOtherKind(gvk)
	}
	obj, err := scheme().New(gvk)
	if err != nil {
		return nil, err
	}
	if err := decodeStrictly(e, obj); err != nil {
		return nil, err
	}
	complete(obj, gvk)
	return obj, nil
}

// decodeSetting lets unknown fields pass, as kubectl once did: many files have one in a namespace or an account.
func decodeSetting(e entry, gvk schema.GroupVersionKind) (runtime.Object, error) {
	obj, err := scheme().New(gvk)
	if err == nil {
		err = Unmarshal(e.data, obj, bounded(decodeAmount))
	}
	if err != nil {
		return nil, err
	}
	complete(obj, gvk)
	return obj, nil
}

// checkOtherKind refuses a kind that was surely meant to be one of wantedKinds.
func checkOtherKind(gvk schema.GroupVersionKind) error {
	for _, wanted := range wantedKinds {
		// The group of a custom resource has a dot, and may have a Job of its own.
		builtIn := gvk.Group == wanted.Group || !strings.Contains(gvk.Group, ".")
		switch {
		case !builtIn || !strings.EqualFold(gvk.Kind, wanted.Kind):
		case gvk.Kind != wanted.Kind:
			return fmt.Errorf("kind must be written %s", wanted.Kind)
		default:
			return fmt.Errorf("apiVersion %s does not serve this kind today: use %s", gvk.GroupVersion(), wanted.GroupVersion())
		}
	}
	return checkSpelling(gvk)
}

// Namespaced is false for the Companions that belong to the whole cluster.
func Namespaced(obj runtime.Object) bool {
	switch obj.(type) {
	case *corev1.Namespace, *storagev1.StorageClass, *schedulingv1.PriorityClass, *nodev1.RuntimeClass:
		return false
	}
	return true
}

// podTemplate returns a workload's pod and the path to its spec, and nil for any other object.
func podTemplate(obj runtime.Object) (*corev1.PodTemplateSpec, string) {
	const inTemplate = "spec.template.spec"
	switch obj := obj.(type) {
	case *appsv1.Deployment:
		return &obj.Spec.Template, inTemplate
	case *appsv1.StatefulSet:
		return &obj.Spec.Template, inTemplate
	case *appsv1.ReplicaSet:
		return &obj.Spec.Template, inTemplate
	case *batchv1.Job:
		return &obj.Spec.Template, inTemplate
	case *batchv1.CronJob:
		return &obj.Spec.JobTemplate.Spec.Template, "spec.jobTemplate." + inTemplate
	case *corev1.Pod:
		return &corev1.PodTemplateSpec{ObjectMeta: obj.ObjectMeta, Spec: obj.Spec}, "spec"
	case *corev1.PodTemplate:
		return &obj.Template, "the template's spec"
	}
	return nil, ""
}
