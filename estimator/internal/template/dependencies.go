package template

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	volumeutil "k8s.io/kubernetes/pkg/volume/util"
	"k8s.io/utils/ptr"

	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/controlplane"
)

// This file finds what may arrive with a workload, in case the member lacks it.

// Claims are those that may arrive.
type Claims struct {
	Volumes         []corev1.PersistentVolumeClaim
	Devices         []resourcev1.ResourceClaim
	DeviceTemplates []resourcev1.ResourceClaimTemplate
	// unsent has the fates of those that nothing is known to send.
	unsent map[Object]controlplane.Fate
}

// FateOf takes one of the claims.
func (c *Claims) FateOf(o Object) controlplane.Fate {
	if fate, unsent := c.unsent[o]; unsent {
		return fate
	}
	return controlplane.Sent
}

// Object names something that a pod needs. It has no namespace if its kind has none.
type Object struct{ Kind, Resource, Namespace, Name string }

// The kinds of claim, as an Object has them.
var (
	VolumeClaim         = Object{Kind: "PersistentVolumeClaim", Resource: "persistentvolumeclaims"}
	DeviceClaim         = Object{Kind: "ResourceClaim", Resource: "resourceclaims"}
	DeviceClaimTemplate = Object{Kind: "ResourceClaimTemplate", Resource: "resourceclaimtemplates"}
)

// Named returns an object of the same kind.
func (o Object) Named(namespace, name string) Object {
	return Object{o.Kind, o.Resource, namespace, name}
}

// Classes are those that a pod can name. With the zero Classes, there is no telling whether its own will come.
type Classes struct {
	Priority controlplane.Prospect[schedulingv1.PriorityClass]
	Runtime  controlplane.Prospect[nodev1.RuntimeClass]
	// storage has the caller's, and findStorage looks for any other. That may be nil.
	storage     []*storagev1.StorageClass
	findStorage func(name string) controlplane.Prospect[storagev1.StorageClass]
}

// Storage takes the name of a StorageClass, or none for the default.
func (c *Classes) Storage(name string) controlplane.Prospect[storagev1.StorageClass] {
	for _, class := range c.storage {
		if class.Name == name || name == "" && volumeutil.IsDefaultAnnotation(class.ObjectMeta) {
			return sent(class)
		}
	}
	if c.findStorage == nil {
		return controlplane.Prospect[storagev1.StorageClass]{Fate: controlplane.Absent}
	}
	return c.findStorage(name)
}

// Setting is what admission reads of the pod's namespace.
type Setting struct {
	// Namespace is set if it is the caller's, or if the member lacks it.
	Namespace controlplane.Prospect[corev1.Namespace]
	// LimitRanges and Quotas are the caller's.
	LimitRanges []*corev1.LimitRange
	Quotas      []*corev1.ResourceQuota
	// Account is the fate of the pod's service account.
	Account controlplane.Fate
}

func sent[T any](object *T) controlplane.Prospect[T] {
	return controlplane.Prospect[T]{Object: object, Fate: controlplane.Sent}
}

// findDependencies collects the control plane's objects that a pod needs.
func (r Resolver) findDependencies(t *Template, of *controlplane.Delivery) {
	plane := r.ControlPlane
	if plane == nil {
		t.Classes.Priority.Fate = controlplane.Absent
		t.Classes.Runtime.Fate = controlplane.Absent
		return
	}
	pod := &t.Pod.Spec
	namesMayChange := t.Overrides.Unknown != nil
	if name := pod.PriorityClassName; name != "" {
		t.Classes.Priority = unsureIf(namesMayChange, plane.PriorityClass(name))
	}
	if name := pod.RuntimeClassName; name != nil {
		t.Classes.Runtime = unsureIf(namesMayChange, plane.RuntimeClass(*name))
	}
	if len(pod.Volumes) > 0 {
		t.Classes.findStorage = func(name string) controlplane.Prospect[storagev1.StorageClass] {
			return unsureIf(namesMayChange, plane.StorageClass(name))
		}
	}
	if w := t.Workload; w != nil && w.ServiceAccount != "" {
		t.Setting.Account = plane.ServiceAccount(types.NamespacedName{Namespace: t.Namespace, Name: w.ServiceAccount}, of)
	}
	r.findClaims(t, of)
}

// findNamespace is for a pod whose namespace the member is known to lack.
func (r Resolver) findNamespace(view snapshot.View, t *Template) {
	if r.ControlPlane != nil && t.Namespace != "" && view.Policy(t.Namespace).Labels == nil && view.HasAll("namespaces") {
		t.Setting.Namespace = r.ControlPlane.Namespace(t.Namespace)
	}
}

// unsureIf allows for overrides that are not known, and may put another name in the place of one that would not come.
func unsureIf[T any](nameMayChange bool, p controlplane.Prospect[T]) controlplane.Prospect[T] {
	if nameMayChange && p.Fate != controlplane.Sent {
		p.Fate = controlplane.Unknown
	}
	return p
}

func (r Resolver) findClaims(t *Template, of *controlplane.Delivery) {
	plane, claims := r.ControlPlane, &t.Claims
	for _, volume := range t.Pod.Spec.Volumes {
		if source := volume.PersistentVolumeClaim; source != nil {
			standIn := corev1.PersistentVolumeClaim{Spec: corev1.PersistentVolumeClaimSpec{StorageClassName: new("")}}
			addClaim(t, &claims.Volumes, VolumeClaim.Named(t.Namespace, source.ClaimName), plane.VolumeClaim, of, standIn)
		}
	}
	for _, claim := range t.Pod.Spec.ResourceClaims {
		if name := claim.ResourceClaimName; name != nil {
			addClaim(t, &claims.Devices, DeviceClaim.Named(t.Namespace, *name), plane.DeviceClaim, of, resourcev1.ResourceClaim{})
		}
		if name := claim.ResourceClaimTemplateName; name != nil {
			standIn := resourcev1.ResourceClaimTemplate{}
			addClaim(t, &claims.DeviceTemplates, DeviceClaimTemplate.Named(t.Namespace, *name), plane.DeviceClaimTemplate, of, standIn)
		}
	}
}

// addClaim adds the stand-in, which limits nothing, where it cannot be known whether there is a claim.
func addClaim[T any, P interface {
	*T
	SetName(string)
}](
	t *Template, claims *[]T, o Object,
	find func(types.NamespacedName, *controlplane.Delivery) controlplane.Prospect[T], of *controlplane.Delivery, standIn T,
) {
	p := unsureIf(t.Overrides.Unknown != nil, find(types.NamespacedName{Namespace: o.Namespace, Name: o.Name}, of))
	if p.Fate == controlplane.Absent {
		return
	}
	P(&standIn).SetName(o.Name)
	*claims = append(*claims, ptr.Deref(p.Object, standIn))
	if p.Object != nil && p.Fate != controlplane.Sent {
		if t.Claims.unsent == nil {
			t.Claims.unsent = map[Object]controlplane.Fate{}
		}
		t.Claims.unsent[o] = p.Fate
	}
}

// Bring puts objects that are applied together with the workload ahead of those that were found.
func (t *Template) Bring(objects []runtime.Object) {
	for _, object := range objects {
		if meta := object.(metav1.Object); meta.GetNamespace() == "" || meta.GetNamespace() == t.Namespace {
			t.bring(object, meta.GetName())
		}
	}
}

func (t *Template) bring(object runtime.Object, name string) {
	claims := &t.Claims
	switch o := object.(type) {
	case *corev1.PersistentVolumeClaim:
		claims.Volumes = slices.Insert(claims.Volumes, 0, *o)
		delete(claims.unsent, VolumeClaim.Named(t.Namespace, name))
	case *resourcev1.ResourceClaim:
		claims.Devices = slices.Insert(claims.Devices, 0, *o)
		delete(claims.unsent, DeviceClaim.Named(t.Namespace, name))
	case *resourcev1.ResourceClaimTemplate:
		claims.DeviceTemplates = slices.Insert(claims.DeviceTemplates, 0, *o)
		delete(claims.unsent, DeviceClaimTemplate.Named(t.Namespace, name))
	case *storagev1.StorageClass:
		t.Classes.storage = append(t.Classes.storage, o)
	case *schedulingv1.PriorityClass:
		if name == t.Pod.Spec.PriorityClassName {
			t.Classes.Priority = sent(o)
		}
	case *nodev1.RuntimeClass:
		if name == ptr.Deref(t.Pod.Spec.RuntimeClassName, "") {
			t.Classes.Runtime = sent(o)
		}
	case *corev1.Namespace:
		if name == t.Namespace {
			t.Setting.Namespace = sent(o)
		}
	case *corev1.LimitRange:
		t.Setting.LimitRanges = append(t.Setting.LimitRanges, o)
	case *corev1.ResourceQuota:
		t.Setting.Quotas = append(t.Setting.Quotas, o)
	case *corev1.ServiceAccount:
		if t.Workload != nil && name == t.Workload.ServiceAccount {
			t.Setting.Account = controlplane.Sent
		}
	}
}
