package template

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Claims are those that will arrive with a workload, if the member does not have them yet.
type Claims struct {
	Volumes         []corev1.PersistentVolumeClaim
	Devices         []resourcev1.ResourceClaim
	DeviceTemplates []resourcev1.ResourceClaimTemplate
}

// Class says whether the class that a pod names will come, if the member lacks it. With the zero
// Class, it may.
type Class[T any] struct {
	// Arriving is the control plane's class of that name, or nil.
	Arriving *T
	// Absent says that none is coming.
	Absent bool
}

// Classes is a Class for each that a pod can name.
type Classes struct {
	Priority Class[schedulingv1.PriorityClass]
	Runtime  Class[nodev1.RuntimeClass]
	// StorageMayCome takes the name of a StorageClass, or none for the default. If it is nil, none may.
	StorageMayCome func(name string) bool
}

// findDependencies collects the control plane's objects that a pod names. While overrides are not
// known, any name may yet change.
func (r Resolver) findDependencies(t *Template) {
	if r.ControlPlane == nil {
		t.Classes.Priority.Absent = true
		t.Classes.Runtime.Absent = true
		return
	}
	namesFinal := t.Overrides.Unknown == nil
	pod := &t.Pod.Spec
	if name := pod.PriorityClassName; name != "" {
		t.Classes.Priority = findClass(r.ControlPlane.PriorityClass, name, namesFinal)
	}
	if name := pod.RuntimeClassName; name != nil {
		t.Classes.Runtime = findClass(r.ControlPlane.RuntimeClass, *name, namesFinal)
	}
	if len(pod.Volumes) > 0 {
		t.Classes.StorageMayCome = func(name string) bool { return !namesFinal || r.ControlPlane.MayHaveStorageClass(name) }
	}
	for _, volume := range pod.Volumes {
		if source := volume.PersistentVolumeClaim; source != nil {
			standIn := corev1.PersistentVolumeClaim{Spec: corev1.PersistentVolumeClaimSpec{StorageClassName: new("")}}
			t.Claims.Volumes = appendClaim(t, t.Claims.Volumes, r.ControlPlane.VolumeClaim, source.ClaimName, standIn)
		}
	}
	for _, claim := range pod.ResourceClaims {
		if name := claim.ResourceClaimName; name != nil {
			t.Claims.Devices = appendClaim(t, t.Claims.Devices, r.ControlPlane.DeviceClaim, *name, resourcev1.ResourceClaim{})
		}
		if name := claim.ResourceClaimTemplateName; name != nil {
			standIn := resourcev1.ResourceClaimTemplate{}
			t.Claims.DeviceTemplates = appendClaim(t, t.Claims.DeviceTemplates, r.ControlPlane.DeviceClaimTemplate, *name, standIn)
		}
	}
}

func findClass[T any](find func(string) (*T, bool), name string, nameFinal bool) Class[T] {
	class, known := find(name)
	return Class[T]{Arriving: class, Absent: class == nil && known && nameFinal}
}

// appendClaim adds the stand-in, which limits nothing, where it cannot be known whether there is a claim.
func appendClaim[T any, P interface {
	*T
	SetName(string)
}](t *Template, claims []T, find func(types.NamespacedName) (*T, bool), name string, standIn T) []T {
	claim, known := find(types.NamespacedName{Namespace: t.Namespace, Name: name})
	switch {
	case claim != nil:
		return append(claims, *claim)
	case !known || t.Overrides.Unknown != nil:
		P(&standIn).SetName(name)
		return append(claims, standIn)
	}
	return claims
}

// Bring puts claims that the caller supplied ahead of those that were found.
func (t *Template) Bring(claims Claims) {
	t.Claims = Claims{
		slices.Concat(claims.Volumes, t.Claims.Volumes),
		slices.Concat(claims.Devices, t.Claims.Devices),
		slices.Concat(claims.DeviceTemplates, t.Claims.DeviceTemplates),
	}
}
