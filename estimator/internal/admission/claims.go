package admission

import (
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"

	"github.com/headroom-k8s/headroom/estimator/caveat"
	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/estimator/internal/storage"
	"github.com/headroom-k8s/headroom/estimator/internal/template"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/controlplane"
)

// claimFinder finds the volume and device claims that a pod names: in the member, or among those that come with the workload.
type claimFinder struct {
	*request
	objects informers.SharedInformerFactory
	// catalog gains the classes that are on their way.
	catalog *storage.Catalog
	claims  fit.Claims
}

// find refuses the pod for a claim that will not be there, if the member's claims of that kind were read.
func (f *claimFinder) find(s *snapshot.Snapshot) fit.Limit {
	if err := f.findVolumeClaims(); err != nil {
		return fit.Limit{Rule: fit.Volume, Detail: err.Error()}
	}
	if len(f.Pod.Spec.ResourceClaims) > 0 && !s.Reads("deviceclasses", "resourceslices", "resourceclaims", "resourceclaimtemplates") {
		f.note("unread", "The cluster's devices could not be read, so the pod's device claims limit nothing.")
		f.unread("devices")
	} else if err := f.findDeviceClaims(); err != nil {
		return fit.Limit{Rule: fit.Device, Detail: err.Error()}
	}
	return fit.Limit{}
}

// arriving is for a claim that the member lacks. It returns the one that is on its way, or nil if that is not known.
func arriving[T any, P interface {
	*T
	GetName() string
}](f *claimFinder, kind template.Object, name string, known []T) (*T, error) {
	claim := kind.Named(f.Namespace, name)
	i := slices.IndexFunc(known, func(each T) bool { return P(&each).GetName() == name })
	if i < 0 {
		return nil, f.awaitArrival(claim, controlplane.Absent)
	}
	return new(known[i]), f.awaitArrival(claim, f.Claims.FateOf(claim))
}

type deviceClaim = fit.Claim[*resourcev1.ResourceClaim]

func (f *claimFinder) findDeviceClaims() (err error) {
	for _, source := range f.Pod.Spec.ResourceClaims {
		var claim deviceClaim
		switch {
		case source.ResourceClaimName != nil:
			claim, err = f.sharedDeviceClaim(*source.ResourceClaimName)
		case source.ResourceClaimTemplateName != nil:
			claim, err = f.generatedDeviceClaim(*source.ResourceClaimTemplateName)
		}
		if err != nil {
			return err
		}
		switch {
		case claim.Object == nil:
		case len(claim.Object.Spec.Devices.Requests) > 0:
			f.claims.Devices = append(f.claims.Devices, claim)
		case claim.Origin != fit.Existing:
			f.remarks.Caveats.Add(caveat.Arriving, "device claim "+claim.Object.Name) // it is a stand-in
		}
	}
	return nil
}

func (f *claimFinder) sharedDeviceClaim(name string) (deviceClaim, error) {
	object, missing := f.objects.Resource().V1().ResourceClaims().Lister().ResourceClaims(f.Namespace).Get(name)
	if missing == nil && object.DeletionTimestamp == nil {
		return deviceClaim{Object: object}, nil
	}
	object, err := arriving(f, template.DeviceClaim, name, f.Claims.Devices)
	if object != nil {
		object.Namespace = f.Namespace
	}
	return deviceClaim{Object: object, Origin: fit.Arriving}, err
}

func (f *claimFinder) generatedDeviceClaim(name string) (deviceClaim, error) {
	generator, err := f.objects.Resource().V1().ResourceClaimTemplates().Lister().ResourceClaimTemplates(f.Namespace).Get(name)
	if err != nil {
		generator, err = arriving(f, template.DeviceClaimTemplate, name, f.Claims.DeviceTemplates)
	}
	if generator == nil || err != nil {
		return deviceClaim{}, err
	}
	meta := metav1.ObjectMeta{Namespace: f.Namespace, Name: name}
	return deviceClaim{Object: &resourcev1.ResourceClaim{ObjectMeta: meta, Spec: generator.Spec.Spec}, Origin: fit.Generated}, nil
}
