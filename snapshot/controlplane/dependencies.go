package controlplane

import (
	"cmp"
	"reflect"
	"regexp"
	"strings"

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

	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

// dependencies is the objects that pods name, and that may reach a member only with them.
// Its tables are nil unless Options.Templates is set.
type dependencies struct {
	namespaces           *table[*dependency[corev1.Namespace]]
	volumeClaims         *table[*dependency[corev1.PersistentVolumeClaim]]
	deviceClaims         *table[*dependency[resourcev1.ResourceClaim]]
	deviceClaimTemplates *table[*dependency[resourcev1.ResourceClaimTemplate]]
	priorityClasses      *table[*dependency[schedulingv1.PriorityClass]]
	runtimeClasses       *table[*dependency[nodev1.RuntimeClass]]
	storageClasses       *table[*dependency[storagev1.StorageClass]]
}

// dependency is one version of such an object.
type dependency[T any] struct {
	object *T
	// overridden has nil where no policy applies.
	overridden patched[*T]
}

type pointerTo[T any] interface {
	*T
	runtime.Object
	metav1.Object
}

func watchDependencies(c *cache, changed func()) dependencies {
	devices := resourcev1.SchemeGroupVersion
	return dependencies{
		namespaces:           watchDependency[corev1.Namespace](c, corev1.SchemeGroupVersion, changed),
		volumeClaims:         watchDependency[corev1.PersistentVolumeClaim](c, corev1.SchemeGroupVersion, changed),
		deviceClaims:         watchDependency[resourcev1.ResourceClaim](c, devices, changed),
		deviceClaimTemplates: watchDependency[resourcev1.ResourceClaimTemplate](c, devices, changed),
		priorityClasses:      watchDependency[schedulingv1.PriorityClass](c, schedulingv1.SchemeGroupVersion, changed),
		runtimeClasses:       watchDependency[nodev1.RuntimeClass](c, nodev1.SchemeGroupVersion, changed),
		storageClasses:       watchDependency[storagev1.StorageClass](c, storagev1.SchemeGroupVersion, changed),
	}
}

func watchDependency[T any, P pointerTo[T]](c *cache, version schema.GroupVersion, changed func()) *table[*dependency[T]] {
	kind := version.WithKind(reflect.TypeFor[T]().Name())
	trim := func(object runtime.Object, _ bool) *dependency[T] {
		kept := object.(P)
		kept.GetObjectKind().SetGroupVersionKind(kind)
		kept.SetManagedFields(nil)
		delete(kept.GetAnnotations(), corev1.LastAppliedConfigAnnotation)
		return &dependency[T]{object: kept}
	}
	k := keeper[*dependency[T]]{trim: trim, changed: func(_, _ *dependency[T], _ bool) { changed() }}
	return watchBuiltIn(c, kind, "those that the member lacks are assumed to arrive", k)
}

// Prospect is what the control plane says of an object that a pod needs, in case the member lacks it.
type Prospect[T any] struct {
	// Object is as it would be delivered. It is nil if the control plane is not known to have it.
	Object *T
	Fate
}

// prospectOf takes whether the workload brings the object with it.
func prospectOf[T any, P pointerTo[T]](c *ControlPlane, t *table[*dependency[T]], name types.NamespacedName, brought bool) Prospect[T] {
	d, known := t.find(name)
	switch {
	case d == nil && known:
		return Prospect[T]{Fate: Absent}
	case d == nil:
		return Prospect[T]{}
	}
	object := P(d.object)
	r := resourceOf(object)
	overridden, _ := d.overridden.get(c, refOf(r), objectVersion{}, func(o overrider) *T {
		patched, _ := o.apply(object, func(*unstructured.Unstructured) {}).object.(P)
		return patched
	})
	p := Prospect[T]{cmp.Or(overridden, d.object), Sent}
	if !brought {
		p.Fate = c.fateOf(r)
	}
	return p
}

// VolumeClaim finds one of a workload's claims.
func (c *ControlPlane) VolumeClaim(name types.NamespacedName, of *Delivery) Prospect[corev1.PersistentVolumeClaim] {
	return prospectOf(c, c.dependencies.volumeClaims, name, c.bringsDependencies(of))
}

// DeviceClaim is like VolumeClaim.
func (c *ControlPlane) DeviceClaim(name types.NamespacedName, of *Delivery) Prospect[resourcev1.ResourceClaim] {
	return prospectOf(c, c.dependencies.deviceClaims, name, c.bringsDependencies(of))
}

// DeviceClaimTemplate is like VolumeClaim.
func (c *ControlPlane) DeviceClaimTemplate(name types.NamespacedName, of *Delivery) Prospect[resourcev1.ResourceClaimTemplate] {
	return prospectOf(c, c.dependencies.deviceClaimTemplates, name, c.bringsDependencies(of))
}

// ServiceAccount is the fate of a workload's. Those are not read, so it is never Absent.
func (c *ControlPlane) ServiceAccount(name types.NamespacedName, of *Delivery) Fate {
	if c.bringsDependencies(of) {
		return Sent
	}
	return c.fateOf(karmada.Resource{APIVersion: "v1", Kind: "ServiceAccount", Namespace: name.Namespace, Name: name.Name})
}

// Namespace finds one. Karmada sends them to all clusters, but for its own, Kubernetes' own, and those that opt out.
func (c *ControlPlane) Namespace(name string) Prospect[corev1.Namespace] {
	key := types.NamespacedName{Name: name}
	d, _ := c.dependencies.namespaces.find(key)
	if d == nil {
		return Prospect[corev1.Namespace]{} // its workloads are yet to be submitted, and it with them
	}
	skipped := strings.EqualFold(d.object.Labels["namespace.karmada.io/skip-auto-propagation"], "true") ||
		reservedNamespace.MatchString(name)
	return prospectOf(c, c.dependencies.namespaces, key, !skipped)
}

var reservedNamespace = regexp.MustCompile(`^(karmada-system|karmada-cluster|karmada-es-.*|kube-.*)$`)

// PriorityClass finds one.
func (c *ControlPlane) PriorityClass(name string) Prospect[schedulingv1.PriorityClass] {
	return prospectOf(c, c.dependencies.priorityClasses, types.NamespacedName{Name: name}, false)
}

// RuntimeClass finds one.
func (c *ControlPlane) RuntimeClass(name string) Prospect[nodev1.RuntimeClass] {
	return prospectOf(c, c.dependencies.runtimeClasses, types.NamespacedName{Name: name}, false)
}

// StorageClass finds one or, for no name, the default.
func (c *ControlPlane) StorageClass(name string) Prospect[storagev1.StorageClass] {
	classes := c.dependencies.storageClasses
	if name == "" && classes != nil {
		c.mu.RLock()
		for _, item := range classes.items {
			if volumeutil.IsDefaultAnnotation(item.Value.object.ObjectMeta) {
				name = max(name, item.Name)
			}
		}
		c.mu.RUnlock()
	}
	return prospectOf(c, classes, types.NamespacedName{Name: name}, false)
}
