package placement

import (
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom-k8s/headroom/estimator/internal/admission"
	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/estimator/internal/holds"
	"github.com/headroom-k8s/headroom/estimator/simulate"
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
	// These are worked out on first use, which the pods of a simulation seldom come to.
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

func (c *Config) admit(view snapshot.View, h *holds.Hold) (admitted *pod) {
	defer func() {
		if simulate.Panicked(h, recover()) {
			admitted = &pod{}
		}
	}()
	t := h.Template(view)
	// Pods that exist are past all that, and a reservation is the user's own affair.
	if c.Against != nil && h.Source != holds.Pending && h.Source != holds.Reservation {
		t.Evidence = c.Against(view, h.Workload, &t)
	}
	admitted = &pod{Pod: c.Admitter.Admit(view, t), namespace: t.Namespace}
	admitted.nameObjects(&t.Pod.Spec)
	if admitted.Replica != nil {
		admitted.shape = admitted.Shape()
		admitted.shape.Nominated = h.Nominated
		admitted.fingerprint = sync.OnceValue(admitted.Fingerprint)
		admitted.reach = sync.OnceValue(admitted.ReachFingerprint)
	}
	return admitted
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

// withQuotaLeft returns a pod whose charges say what their accounts have left now.
func withQuotaLeft(view snapshot.View, p *pod) *pod {
	if len(p.Charges) == 0 {
		return p
	}
	current := *p
	current.Charges = nil
	for _, c := range p.Charges {
		left, exists := c.Account.Left(view)
		if exists {
			c.Left = left
			current.Charges = append(current.Charges, c)
		}
	}
	return &current
}

// chargesAfter leaves out what the replicas share if some are placed, since that has been paid for.
func (p *pod) chargesAfter(placed int32) []admission.Charge {
	charges := slices.Clone(p.Charges)
	for i := 0; i < len(charges) && placed > 0; i++ {
		charges[i].Once = 0
	}
	return charges
}

// request takes nil for the replicas of several holds.
func (p *pod) request(h *holds.Hold, wanted int32) simulate.Request {
	return simulate.Request{Pod: p.Pod, Shape: p.shape, Reach: p.reach, Hold: h, Wanted: wanted}
}
