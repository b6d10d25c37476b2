package template

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/controlplane"
)

// Resolver looks templates up. It reads only caches.
type Resolver struct {
	// ControlPlane may be nil.
	ControlPlane *controlplane.ControlPlane
	// RequestsOnly leaves Karmada's requirements as they are.
	RequestsOnly bool
}

// Find returns a workload from the control plane or else from the member, or nil.
func (r Resolver) Find(view snapshot.View, ref snapshot.Ref) (*snapshot.Workload, Source) {
	if r.ControlPlane != nil {
		if w := r.ControlPlane.Workload(ref); w != nil {
			return w, ControlPlane
		}
	}
	if ref.Kind == snapshot.KindPod {
		if shape := view.Pod(ref.Namespace, ref.Name); shape != nil && shape.Template != "" {
			return &snapshot.Workload{Ref: ref, Template: shape.Template}, Member
		}
	}
	return view.Workload(ref), Member
}

// Resolve returns the template of the workload that Karmada means. Where the requirements differ
// from what Karmada would make of that template, the template is stale, and they win.
// Nil requirements say nothing.
func (r Resolver) Resolve(view snapshot.View, ref snapshot.Ref, namespace string, requirements *controlplane.Requirements) Template {
	namespace = cmp.Or(namespace, ref.Namespace)
	w, source := r.Find(view, ref)
	if w == nil || r.RequestsOnly {
		return OfRequirements(namespace, requirements)
	}
	t := r.Of(view, w, source)
	t.Namespace = namespace
	if requirements != nil && t.overrule(requirements) {
		t.Source += "+" + Request
	}
	return t
}

// Of returns a workload's template, with the labels that its controller would add.
func (r Resolver) Of(view snapshot.View, w *snapshot.Workload, source Source) Template {
	t := Template{Namespace: w.Namespace, Pod: podOf(w.Template.Decode()), Source: source}
	t.addControllerLabels(view, w)
	if r.ControlPlane != nil {
		t.Claims = r.claimsOf(w.Namespace, &t.Pod.Spec)
	}
	return t
}

// claimsOf collects the control plane's claims that a pod names. Where it cannot be known whether
// there is one, an empty claim stands in, which limits nothing.
func (r Resolver) claimsOf(namespace string, pod *corev1.PodSpec) (claims Claims) {
	for _, volume := range pod.Volumes {
		if source := volume.PersistentVolumeClaim; source != nil {
			standIn := corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: source.ClaimName}}
			standIn.Spec.StorageClassName = new("")
			claims.Volumes = appendFound(claims.Volumes, r.ControlPlane.VolumeClaim, namespace, source.ClaimName, standIn)
		}
	}
	for _, claim := range pod.ResourceClaims {
		if name := claim.ResourceClaimName; name != nil {
			standIn := resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Name: *name}}
			claims.Devices = appendFound(claims.Devices, r.ControlPlane.DeviceClaim, namespace, *name, standIn)
		} else if name := claim.ResourceClaimTemplateName; name != nil {
			standIn := resourcev1.ResourceClaimTemplate{ObjectMeta: metav1.ObjectMeta{Name: *name}}
			claims.DeviceTemplates = appendFound(claims.DeviceTemplates, r.ControlPlane.DeviceClaimTemplate, namespace, *name, standIn)
		}
	}
	return claims
}

func appendFound[T any](found []T, find func(types.NamespacedName) (*T, bool), namespace, name string, standIn T) []T {
	switch claim, known := find(types.NamespacedName{Namespace: namespace, Name: name}); {
	case claim != nil:
		return append(found, *claim)
	case !known:
		return append(found, standIn)
	}
	return found
}

// Bring puts claims that the caller supplied ahead of those that were found.
func (t *Template) Bring(claims Claims) {
	t.Claims = Claims{
		slices.Concat(claims.Volumes, t.Claims.Volumes),
		slices.Concat(claims.Devices, t.Claims.Devices),
		slices.Concat(claims.DeviceTemplates, t.Claims.DeviceTemplates),
	}
}
