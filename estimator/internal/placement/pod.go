package placement

import (
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"github.com/headroom-k8s/headroom/estimator/internal/admission"
	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/estimator/internal/holds"
	"github.com/headroom-k8s/headroom/snapshot"
)

// pod is a hold's pod after admission. It is never modified.
type pod struct {
	// Pod has no Replica if admission refused it. Only namespace and objects are set then.
	admission.Pod
	namespace string
	// objects has the claims that the pod names, whether or not they exist, and their volumes.
	objects []objectName
	// claims has those of the objects that other pods could use as well.
	claims []objectName

	shape *snapshot.Shape
	// These are worked out on first use, which the pods of a WhatIf seldom come to.
	fingerprint, reach func() fit.Fingerprint
}

type objectName struct {
	kind            objectKind
	namespace, name string
}

type objectKind uint8

const (
	volumeClaim objectKind = iota
	volume
	deviceClaim
	deviceClaimTemplate
)

func admit(view snapshot.View, admitter *admission.Admitter, h *holds.Hold) (admitted *pod) {
	defer func() {
		if logPanic(h, recover()) {
			admitted = &pod{}
		}
	}()
	t := h.Template(view)
	admitted = newPod(admitter.Admit(view, t), t.Namespace)
	admitted.nameObjects(&t.Pod.Spec)
	if admitted.Replica != nil {
		admitted.shape.Nominated = h.Nominated
	}
	return admitted
}

func newPod(admitted admission.Pod, namespace string) *pod {
	p := &pod{Pod: admitted, namespace: namespace}
	if p.Replica != nil {
		p.shape = p.Shape()
		p.fingerprint = sync.OnceValue(p.Fingerprint)
		p.reach = sync.OnceValue(p.ReachFingerprint)
	}
	return p
}

// logPanic reports whether there was one. Anybody's pod comes through this package, and must not be
// able to stop the server for everybody.
func logPanic(h *holds.Hold, cause any) bool {
	if cause != nil {
		klog.ErrorS(nil, "A hold cannot be placed, and takes no room", "workload", h.Workload.String(), "panic", fmt.Sprintf("%q", cause))
	}
	return cause != nil
}

func (p *pod) nameObjects(spec *corev1.PodSpec) {
	p.claims = volumeClaimsOf(p.namespace, spec.Volumes)
	for _, claim := range spec.ResourceClaims {
		if name := claim.ResourceClaimName; name != nil {
			p.claims = append(p.claims, objectName{deviceClaim, p.namespace, *name})
		}
		if name := claim.ResourceClaimTemplateName; name != nil {
			p.objects = append(p.objects, objectName{deviceClaimTemplate, p.namespace, *name})
		}
	}
	p.objects = append(p.objects, p.claims...)
	if p.Replica == nil {
		return
	}
	for _, claim := range p.Volumes {
		if name := claim.Object.Spec.VolumeName; name != "" {
			p.objects = append(p.objects, objectName{kind: volume, name: name})
		}
	}
}

func volumeClaimsOf(namespace string, volumes []corev1.Volume) (claims []objectName) {
	for _, v := range volumes {
		if v.PersistentVolumeClaim != nil {
			claims = append(claims, objectName{volumeClaim, namespace, v.PersistentVolumeClaim.ClaimName})
		}
	}
	return claims
}

// fitsLike reports whether a replica of one pod can have the place of a replica of the other, as far
// as their own rules go.
func (p *pod) fitsLike(other *pod) bool {
	if p.Replica == nil || other.Replica == nil || p.NamesDeviceClaim() {
		return false
	}
	return p.fingerprint() == other.fingerprint() && slices.Equal(p.claims, other.claims)
}

func (p *pod) usesVolumes() bool { return p.Replica != nil && len(p.Replica.Pod.Spec.Volumes) > 0 }

func (p *pod) usesDevices() bool { return p.Replica != nil && len(p.Devices) > 0 }
