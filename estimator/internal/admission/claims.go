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
)

// claims finds the claims that the pod names. One that exists nowhere refuses the pod, if the member's
// claims of that kind were read.
func (c *creation) claims() (claims fit.Claims, refusal fit.Limit) {
	var err error
	if len(c.Pod.Spec.Volumes) > 0 {
		claims.Volumes, err = c.volumeClaims()
		if err != nil {
			return claims, fit.Limit{Rule: fit.Volume, Detail: err.Error()}
		}
	}
	if len(c.Pod.Spec.ResourceClaims) == 0 {
		return claims, fit.Limit{}
	}
	if !c.snapshot.Reads("deviceclasses", "resourceslices", "resourceclaims", "resourceclaimtemplates") {
		c.note("unread", "The cluster's devices could not be read, so the pod's device claims limit nothing.")
		return claims, fit.Limit{}
	}
	claims.Devices, err = c.deviceClaims()
	if err != nil {
		return claims, fit.Limit{Rule: fit.Device, Detail: err.Error()}
	}
	return claims, fit.Limit{}
}

// missing is for a claim that neither the member has nor comes with the workload.
func (c *creation) missing(kind, resource, name string) error {
	if c.view.HasAll(resource) {
		return fmt.Errorf("%s %s does not exist", kind, name)
	}
	c.noteUnread(kind, name)
	return nil
}

type volumeClaim = fit.Claim[*corev1.PersistentVolumeClaim]

func (c *creation) volumeClaims() (claims []volumeClaim, err error) {
	pod := c.Pod
	existing := c.snapshot.Objects().Core().V1().PersistentVolumeClaims().Lister().PersistentVolumeClaims(pod.Namespace)
	for _, volume := range pod.Spec.Volumes {
		var claim volumeClaim
		switch {
		case volume.Ephemeral != nil && volume.Ephemeral.VolumeClaimTemplate != nil:
			generated := volume.Ephemeral.VolumeClaimTemplate
			meta := metav1.ObjectMeta{Name: volume.Name, Annotations: generated.Annotations}
			claim = volumeClaim{Object: &corev1.PersistentVolumeClaim{ObjectMeta: meta, Spec: generated.Spec}, Origin: fit.Generated}
		case volume.PersistentVolumeClaim == nil:
			continue
		case !c.snapshot.Reads("persistentvolumeclaims"):
			c.noteUnread("PersistentVolumeClaim", volume.PersistentVolumeClaim.ClaimName)
			continue
		default:
			name := volume.PersistentVolumeClaim.ClaimName
			if slices.ContainsFunc(claims, func(v volumeClaim) bool { return v.Origin != fit.Generated && v.Object.Name == name }) {
				continue
			}
			if object, missing := existing.Get(name); missing == nil {
				claims = append(claims, volumeClaim{Object: object, Origin: fit.Existing})
				continue
			}
			claim = volumeClaim{Object: named(c.Claims.Volumes, name), Origin: fit.Arriving}
			if claim.Object == nil {
				if err := c.missing("PersistentVolumeClaim", "persistentvolumeclaims", name); err != nil {
					return nil, err
				}
				continue
			}
		}
		claim.Object.Namespace = pod.Namespace
		if err := c.admitVolumeClaim(claim.Object, c.policy.LimitRanges); err != nil {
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

func (c *creation) deviceClaims() (claims []deviceClaim, err error) {
	for _, source := range c.Pod.Spec.ResourceClaims {
		var claim deviceClaim
		switch {
		case source.ResourceClaimName != nil:
			claim, err = c.sharedDeviceClaim(*source.ResourceClaimName)
		case source.ResourceClaimTemplateName != nil:
			claim, err = c.generatedDeviceClaim(*source.ResourceClaimTemplateName)
		}
		if err != nil {
			return nil, err
		}
		if claim.Object != nil && len(claim.Object.Spec.Devices.Requests) > 0 {
			claims = append(claims, claim)
		}
	}
	return claims, nil
}

func (c *creation) sharedDeviceClaim(name string) (deviceClaim, error) {
	object, missing := c.snapshot.Objects().Resource().V1().ResourceClaims().Lister().ResourceClaims(c.Namespace).Get(name)
	claim := deviceClaim{Object: object}
	if missing != nil {
		claim = deviceClaim{Object: named(c.Claims.Devices, name), Origin: fit.Arriving}
	}
	if claim.Object == nil || claim.Object.DeletionTimestamp != nil {
		return deviceClaim{}, c.missing("ResourceClaim", "resourceclaims", name)
	}
	if claim.Origin == fit.Arriving {
		claim.Object.Namespace = c.Namespace
	}
	return claim, nil
}

func (c *creation) generatedDeviceClaim(name string) (deviceClaim, error) {
	generator, missing := c.snapshot.Objects().Resource().V1().ResourceClaimTemplates().Lister().ResourceClaimTemplates(c.Namespace).Get(name)
	if missing != nil {
		generator = named(c.Claims.DeviceTemplates, name)
	}
	if generator == nil {
		return deviceClaim{}, c.missing("ResourceClaimTemplate", "resourceclaimtemplates", name)
	}
	meta := metav1.ObjectMeta{Namespace: c.Namespace, Name: name}
	return deviceClaim{Object: &resourcev1.ResourceClaim{ObjectMeta: meta, Spec: generator.Spec.Spec}, Origin: fit.Generated}, nil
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
