package admission

import (
	"fmt"

	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"

	"github.com/headroom-k8s/headroom/estimator/caveat"
	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/estimator/internal/storage"
	"github.com/headroom-k8s/headroom/snapshot"
)

// claimFinder finds the volume and device claims that a pod names: in the member, or among those that come with the workload.
type claimFinder struct {
	*request
	objects informers.SharedInformerFactory
	catalog *storage.Catalog
	found   fit.Claims
}

// findClaims refuses the pod for a claim that exists nowhere, if the member's claims of that kind were read.
func findClaims(r *request, s *snapshot.Snapshot, catalog *storage.Catalog) (fit.Claims, fit.Limit) {
	f := claimFinder{request: r, objects: s.Objects(), catalog: catalog}
	if err := f.findVolumeClaims(); err != nil {
		return f.found, fit.Limit{Rule: fit.Volume, Detail: err.Error()}
	}
	if len(r.Pod.Spec.ResourceClaims) > 0 && !s.Reads("deviceclasses", "resourceslices", "resourceclaims", "resourceclaimtemplates") {
		r.note("unread", "The cluster's devices could not be read, so the pod's device claims limit nothing.")
		r.unread("devices")
	} else if err := f.findDeviceClaims(); err != nil {
		return f.found, fit.Limit{Rule: fit.Device, Detail: err.Error()}
	}
	return f.found, fit.Limit{}
}

// missing is for a claim that neither the member has nor comes with the workload.
func (f *claimFinder) missing(kind, resource, name string) error {
	switch {
	case !f.reads(resource):
		f.noteUnread(kind, name)
	case !f.Grace.ClaimMayCome(resource, f.Namespace, name) || !f.awaits(kind+" "+name):
		return fmt.Errorf("%s %s does not exist", kind, name)
	}
	return nil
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
			f.found.Devices = append(f.found.Devices, claim)
		case claim.Origin != fit.Existing:
			f.remarks.Caveats.Add(caveat.Arriving, "device claim "+claim.Object.Name) // it is a stand-in
		}
	}
	return nil
}

func (f *claimFinder) sharedDeviceClaim(name string) (deviceClaim, error) {
	object, missing := f.objects.Resource().V1().ResourceClaims().Lister().ResourceClaims(f.Namespace).Get(name)
	claim := deviceClaim{Object: object}
	if missing != nil {
		claim = deviceClaim{Object: named(f.Claims.Devices, name), Origin: fit.Arriving}
	}
	if claim.Object == nil || claim.Object.DeletionTimestamp != nil {
		return deviceClaim{}, f.missing("ResourceClaim", "resourceclaims", name)
	}
	if claim.Origin == fit.Arriving {
		claim.Object.Namespace = f.Namespace
	}
	return claim, nil
}

func (f *claimFinder) generatedDeviceClaim(name string) (deviceClaim, error) {
	generator, missing := f.objects.Resource().V1().ResourceClaimTemplates().Lister().ResourceClaimTemplates(f.Namespace).Get(name)
	if missing != nil {
		generator = named(f.Claims.DeviceTemplates, name)
	}
	if generator == nil {
		return deviceClaim{}, f.missing("ResourceClaimTemplate", "resourceclaimtemplates", name)
	}
	meta := metav1.ObjectMeta{Namespace: f.Namespace, Name: name}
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
