package controlplane

import (
	"reflect"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	volumeutil "k8s.io/kubernetes/pkg/volume/util"
)

// dependencies is the objects that pods name, and that may reach a member only with them.
// Its tables are nil unless Options.Templates is set.
type dependencies struct {
	volumeClaims         *table[*corev1.PersistentVolumeClaim]
	deviceClaims         *table[*resourcev1.ResourceClaim]
	deviceClaimTemplates *table[*resourcev1.ResourceClaimTemplate]
	priorityClasses      *table[*schedulingv1.PriorityClass]
	runtimeClasses       *table[*nodev1.RuntimeClass]
	storageClasses       *table[*storagev1.StorageClass]
}

type apiObject interface {
	runtime.Object
	metav1.Object
}

func watchDependencies(c *cache, changed func()) dependencies {
	devices := resourcev1.SchemeGroupVersion
	return dependencies{
		volumeClaims:         watchDependency[*corev1.PersistentVolumeClaim](c, corev1.SchemeGroupVersion, changed),
		deviceClaims:         watchDependency[*resourcev1.ResourceClaim](c, devices, changed),
		deviceClaimTemplates: watchDependency[*resourcev1.ResourceClaimTemplate](c, devices, changed),
		priorityClasses:      watchDependency[*schedulingv1.PriorityClass](c, schedulingv1.SchemeGroupVersion, changed),
		runtimeClasses:       watchDependency[*nodev1.RuntimeClass](c, nodev1.SchemeGroupVersion, changed),
		storageClasses:       watchDependency[*storagev1.StorageClass](c, storagev1.SchemeGroupVersion, changed),
	}
}

func watchDependency[T apiObject](c *cache, version schema.GroupVersion, changed func()) *table[T] {
	kind := version.WithKind(reflect.TypeFor[T]().Elem().Name())
	trim := func(object runtime.Object, _ bool) T {
		kept := object.(T)
		kept.GetObjectKind().SetGroupVersionKind(kind)
		kept.SetManagedFields(nil)
		delete(kept.GetAnnotations(), corev1.LastAppliedConfigAnnotation)
		return kept
	}
	k := keeper[T]{trim: trim, changed: func(_, _ T, _ bool) { changed() }}
	return watchBuiltIn(c, kind, "those that the member lacks are assumed to arrive", k)
}

// arriving finds an object as it will be delivered. If there is none, known says whether that is certain.
func arriving[T any, P interface {
	*T
	apiObject
}](c *ControlPlane, t *table[P], name types.NamespacedName) (object P, known bool) {
	object, known = t.find(name)
	if object == nil {
		return nil, known
	}
	o := c.overrides.bearingOn(c.cluster, object.GetObjectKind().GroupVersionKind().Kind, name.Namespace, name.Name)
	if overridden, ok := o.apply(object, func(*unstructured.Unstructured) {}).object.(P); ok {
		return overridden, known
	}
	return object, known
}

// VolumeClaim finds a claim, after overrides. If there is none, known says whether that is certain.
func (c *ControlPlane) VolumeClaim(name types.NamespacedName) (claim *corev1.PersistentVolumeClaim, known bool) {
	return arriving(c, c.dependencies.volumeClaims, name)
}

// DeviceClaim is like VolumeClaim.
func (c *ControlPlane) DeviceClaim(name types.NamespacedName) (claim *resourcev1.ResourceClaim, known bool) {
	return arriving(c, c.dependencies.deviceClaims, name)
}

// DeviceClaimTemplate is like VolumeClaim.
func (c *ControlPlane) DeviceClaimTemplate(name types.NamespacedName) (template *resourcev1.ResourceClaimTemplate, known bool) {
	return arriving(c, c.dependencies.deviceClaimTemplates, name)
}

// PriorityClass is like VolumeClaim.
func (c *ControlPlane) PriorityClass(name string) (class *schedulingv1.PriorityClass, known bool) {
	return arriving(c, c.dependencies.priorityClasses, types.NamespacedName{Name: name})
}

// RuntimeClass is like VolumeClaim.
func (c *ControlPlane) RuntimeClass(name string) (class *nodev1.RuntimeClass, known bool) {
	return arriving(c, c.dependencies.runtimeClasses, types.NamespacedName{Name: name})
}

// MayHaveStorageClass is false only if the control plane is known to have no class of a name or, for no
// name, no default class.
func (c *ControlPlane) MayHaveStorageClass(name string) bool {
	classes := c.dependencies.storageClasses
	class, known := classes.find(types.NamespacedName{Name: name})
	if class != nil || !known || name != "" || classes == nil {
		return class != nil || !known
	}
	c.mu.RLock()
	defer c.mu.RUnlock()
	for _, item := range classes.items {
		if volumeutil.IsDefaultAnnotation(item.Value.ObjectMeta) {
			return true
		}
	}
	return false
}
