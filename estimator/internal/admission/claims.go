package admission

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	storagehelpers "k8s.io/component-helpers/storage/volume"
	"k8s.io/kubernetes/pkg/apis/core"
	coreconversion "k8s.io/kubernetes/pkg/apis/core/v1"
	volumeutil "k8s.io/kubernetes/pkg/volume/util"
	"k8s.io/kubernetes/plugin/pkg/admission/limitranger"

	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/estimator/internal/template"
)

// claimsOf finds the claims that a pod names. One that exists nowhere refuses the pod, unless the
// member's claims cannot be read.
func (a *Admitter) claimsOf(pod *corev1.Pod, t template.Template, ranges []*corev1.LimitRange) (claims fit.Claims, refusal fit.Limit) {
	var err error
	if len(pod.Spec.Volumes) > 0 {
		claims.Volumes, err = a.volumeClaims(pod, t.Claims.Volumes, ranges)
		if err != nil {
			return claims, fit.Limit{Rule: fit.Volume, Detail: err.Error()}
		}
	}
	if len(pod.Spec.ResourceClaims) > 0 && a.snapshot.Reads("deviceclasses", "resourceslices", "resourceclaims", "resourceclaimtemplates") {
		claims.Devices, err = a.deviceClaims(pod, t.Claims)
		if err != nil {
			return claims, fit.Limit{Rule: fit.Device, Detail: err.Error()}
		}
	}
	return claims, fit.Limit{}
}

type volumeClaim = fit.Claim[*corev1.PersistentVolumeClaim]

func (a *Admitter) volumeClaims(
	pod *corev1.Pod,
	arriving []corev1.PersistentVolumeClaim,
	ranges []*corev1.LimitRange,
) (claims []volumeClaim, err error) {
	existing := a.snapshot.Objects().Core().V1().PersistentVolumeClaims().Lister().PersistentVolumeClaims(pod.Namespace)
	for _, volume := range pod.Spec.Volumes {
		var claim volumeClaim
		switch {
		case volume.Ephemeral != nil && volume.Ephemeral.VolumeClaimTemplate != nil:
			generated := volume.Ephemeral.VolumeClaimTemplate
			meta := metav1.ObjectMeta{Name: volume.Name, Annotations: generated.Annotations}
			claim = volumeClaim{Object: &corev1.PersistentVolumeClaim{ObjectMeta: meta, Spec: generated.Spec}, Origin: fit.Generated}
		case volume.PersistentVolumeClaim == nil || !a.snapshot.Reads("persistentvolumeclaims"):
			continue
		default:
			name := volume.PersistentVolumeClaim.ClaimName
			if slices.ContainsFunc(claims, func(c volumeClaim) bool { return c.Origin != fit.Generated && c.Object.Name == name }) {
				continue
			}
			if object, missing := existing.Get(name); missing == nil {
				claims = append(claims, volumeClaim{Object: object, Origin: fit.Existing})
				continue
			}
			claim = (volumeClaim{Object: named(arriving, name), Origin: fit.Arriving})
			if claim.Object == nil {
				return nil, fmt.Errorf("PersistentVolumeClaim %s does not exist", name)
			}
		}
		claim.Object.Namespace = pod.Namespace
		if err := a.admitVolumeClaim(claim.Object, ranges); err != nil {
			return nil, err
		}
		claims = append(claims, claim)
	}
	return claims, nil
}

// admitVolumeClaim gives a claim that is still to be created the default class, and checks its size.
func (a *Admitter) admitVolumeClaim(claim *corev1.PersistentVolumeClaim, ranges []*corev1.LimitRange) error {
	if !storagehelpers.PersistentVolumeClaimHasClass(claim) {
		if class, _ := volumeutil.GetDefaultClass(a.snapshot.Objects().Storage().V1().StorageClasses().Lister()); class != nil {
			claim.Spec.StorageClassName = &class.Name
		}
	}
	if len(claim.Spec.Resources.Requests) == 0 {
		return nil // a stand-in
	}
	internal := &core.PersistentVolumeClaim{}
	if err := coreconversion.Convert_v1_PersistentVolumeClaim_To_core_PersistentVolumeClaim(claim, internal, nil); err != nil {
		return err
	}
	for _, r := range ranges {
		if err := limitranger.PersistentVolumeClaimValidateLimitFunc(r, internal); err != nil {
			return fmt.Errorf("LimitRange %s refuses claim %s: %w", r.Name, claim.Name, err)
		}
	}
	return nil
}

type deviceClaim = fit.Claim[*resourcev1.ResourceClaim]

func (a *Admitter) deviceClaims(pod *corev1.Pod, arriving template.Claims) (claims []deviceClaim, err error) {
	api := a.snapshot.Objects().Resource().V1()
	for _, source := range pod.Spec.ResourceClaims {
		var claim deviceClaim
		if name := source.ResourceClaimName; name != nil {
			claim.Object, err = api.ResourceClaims().Lister().ResourceClaims(pod.Namespace).Get(*name)
			if err != nil {
				claim = deviceClaim{Object: named(arriving.Devices, *name), Origin: fit.Arriving}
			}
			if claim.Object == nil || claim.Object.DeletionTimestamp != nil {
				return nil, fmt.Errorf("ResourceClaim %s does not exist", *name)
			}
			if claim.Origin == fit.Arriving {
				claim.Object.Namespace = pod.Namespace
			}
		} else if name := source.ResourceClaimTemplateName; name != nil {
			generator, missing := api.ResourceClaimTemplates().Lister().ResourceClaimTemplates(pod.Namespace).Get(*name)
			if missing != nil {
				generator = named(arriving.DeviceTemplates, *name)
			}
			if generator == nil {
				return nil, fmt.Errorf("ResourceClaimTemplate %s does not exist", *name)
			}
			meta := metav1.ObjectMeta{Namespace: pod.Namespace, Name: *name}
			claim = deviceClaim{Object: &resourcev1.ResourceClaim{ObjectMeta: meta, Spec: generator.Spec.Spec}, Origin: fit.Generated}
		}
		if claim.Object != nil && len(claim.Object.Spec.Devices.Requests) > 0 {
			claims = append(claims, claim)
		}
	}
	return claims, nil
}

// named returns a shallow copy of the object with a name, or nil.
func named[T any, P interface {
	*T
	GetName() string
}](objects []T, name string) *T {
	for i := range objects {
		if P(&objects[i]).GetName() == name {
			return new(objects[i])
		}
	}
	return nil
}
