package admission

import (
	"fmt"

	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headroom-k8s/headroom/estimator/caveat"
	"github.com/headroom-k8s/headroom/estimator/internal/fit"
)

// claims finds the claims that the pod names. One that exists nowhere refuses the pod, if the member's
// claims of that kind were read.
func (c *creation) claims() (claims fit.Claims, refusal fit.Limit) {
	var err error
	if len(c.Pod.Spec.Volumes) > 0 {
		err = c.findVolumeClaims(&claims)
		if err != nil {
			return claims, fit.Limit{Rule: fit.Volume, Detail: err.Error()}
		}
	}
	if len(c.Pod.Spec.ResourceClaims) == 0 {
		return claims, fit.Limit{}
	}
	if !c.snapshot.Reads("deviceclasses", "resourceslices", "resourceclaims", "resourceclaimtemplates") {
		c.note("unread", "The cluster's devices could not be read, so the pod's device claims limit nothing.")
		c.unread("devices")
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
	switch {
	case !c.reads(resource):
		c.noteUnread(kind, name)
	case !c.Grace.ClaimMayCome(resource, c.Namespace, name) || !c.awaits(kind+" "+name):
		return fmt.Errorf("%s %s does not exist", kind, name)
	}
	return nil
}

// awaits reports whether something that the pod lacks is taken to be on its way.
func (c *creation) awaits(what string) bool {
	if c.Grace != nil {
		c.onGrace = true
		c.caveats.Add(caveat.Arriving, what)
	}
	return c.Grace != nil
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
		switch {
		case claim.Object == nil:
		case len(claim.Object.Spec.Devices.Requests) > 0:
			claims = append(claims, claim)
		case claim.Origin != fit.Existing:
			c.caveats.Add(caveat.Arriving, "device claim "+claim.Object.Name) // it is a stand-in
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
	generator, missing := c.snapshot.Objects().
		Resource().
		V1().
		ResourceClaimTemplates().
		Lister().
		ResourceClaimTemplates(c.Namespace).
		Get(name)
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
