package admission

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	storagehelpers "k8s.io/component-helpers/storage/volume"
	"k8s.io/kubernetes/pkg/apis/core"
	coreconversion "k8s.io/kubernetes/pkg/apis/core/v1"
	volumeutil "k8s.io/kubernetes/pkg/volume/util"
	"k8s.io/kubernetes/plugin/pkg/admission/limitranger"

	"github.com/headroom-k8s/headroom/estimator/caveat"
	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/estimator/internal/storage"
	"github.com/headroom-k8s/headroom/estimator/internal/template"
	"github.com/headroom-k8s/headroom/snapshot/controlplane"
)

type volumeClaim = fit.Claim[*corev1.PersistentVolumeClaim]

// findVolumeClaims fills in the Volumes and the Needs.
func (f *claimFinder) findVolumeClaims() error {
	claims := &f.claims
	for i := range f.Pod.Spec.Volumes {
		claim, err := f.claimOf(&f.Pod.Spec.Volumes[i])
		if err != nil {
			return err
		}
		same := func(other volumeClaim) bool {
			return other.Origin != fit.Generated && other.Object.Name == claim.Object.Name
		}
		if claim.Object == nil || claim.Origin != fit.Generated && slices.ContainsFunc(claims.Volumes, same) {
			continue
		}
		if claim.Origin != fit.Existing {
			claim.Object.Namespace = f.Namespace
			if err := f.admitVolumeClaim(claim.Object); err != nil {
				return err
			}
		}
		if f.canRunOut(&claim) {
			claims.Needs = append(claims.Needs, storage.Need{Claim: claim.Object, Shared: claim.Origin != fit.Generated})
		}
		claims.Volumes = append(claims.Volumes, claim)
	}
	slices.SortStableFunc(claims.Needs, func(a, b storage.Need) int { return cmp.Compare(a.Size(), b.Size()) })
	return nil
}

// claimOf has no Object for a volume that is no claim, or whose claim is not known.
func (f *claimFinder) claimOf(volume *corev1.Volume) (volumeClaim, error) {
	switch {
	case volume.Ephemeral != nil && volume.Ephemeral.VolumeClaimTemplate != nil:
		return f.generatedClaim(volume), nil
	case volume.PersistentVolumeClaim == nil:
		return volumeClaim{}, nil
	}
	name := volume.PersistentVolumeClaim.ClaimName
	if existing := f.catalog.Claim(f.Namespace, name); existing != nil {
		return volumeClaim{Object: existing, Origin: fit.Existing}, nil
	}
	claim, err := arriving(f, template.VolumeClaim, name, f.Claims.Volumes)
	return volumeClaim{Object: claim, Origin: fit.Arriving}, err
}

// generatedClaim turns the volume into one that names its claim, if the pod is one replica of a
// StatefulSet, and that claim or its volume is there already.
func (f *claimFinder) generatedClaim(volume *corev1.Volume) volumeClaim {
	generator := volume.Ephemeral.VolumeClaimTemplate
	meta := metav1.ObjectMeta{Namespace: f.Namespace, Name: volume.Name, Annotations: generator.Annotations}
	generated := volumeClaim{Object: &corev1.PersistentVolumeClaim{ObjectMeta: meta, Spec: generator.Spec}, Origin: fit.Generated}
	if f.PodName == "" || !slices.Contains(f.Ordinals.Claims, volume.Name) {
		return generated
	}
	own := volumeClaim{Object: new(*generated.Object), Origin: fit.Arriving}
	own.Object.Name += "-" + f.PodName
	if existing := f.catalog.Claim(f.Namespace, own.Object.Name); existing != nil && existing.DeletionTimestamp == nil {
		own = volumeClaim{Object: existing, Origin: fit.Existing}
	} else if f.catalog.PromisedTo(own.Object) == nil {
		return generated
	}
	volume.VolumeSource = corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: own.Object.Name}}
	return own
}

// admitVolumeClaim gives a claim that is still to be created the default class, and checks its size.
func (f *claimFinder) admitVolumeClaim(claim *corev1.PersistentVolumeClaim) error {
	if !storagehelpers.PersistentVolumeClaimHasClass(claim) {
		if class, _ := volumeutil.GetDefaultClass(f.objects.Storage().V1().StorageClasses().Lister()); class != nil {
			claim.Spec.StorageClassName = &class.Name
		}
	}
	if f.catalog.ClassOf(claim) == nil && claim.Spec.VolumeName == "" {
		if class := f.classOnItsWay(claim).Object; class != nil {
			claim.Spec.StorageClassName = &class.Name
			f.catalog = f.catalog.With(class)
		}
	}
	if isStandIn(claim) {
		return nil
	}
	internal := &core.PersistentVolumeClaim{}
	if err := coreconversion.Convert_v1_PersistentVolumeClaim_To_core_PersistentVolumeClaim(claim, internal, nil); err != nil {
		return err
	}
	for _, r := range f.policy.LimitRanges {
		if err := limitranger.PersistentVolumeClaimValidateLimitFunc(r, internal); err != nil {
			return fmt.Errorf("LimitRange %s refuses claim %s: %w", r.Name, claim.Name, err)
		}
	}
	return nil
}

// isStandIn recognises a claim of which only the name is known. Every real one has a size.
func isStandIn(claim *corev1.PersistentVolumeClaim) bool {
	return len(claim.Spec.Resources.Requests) == 0
}

// canRunOut reports whether a claim must get its volume from a limited stock. It marks a claim that
// cannot be judged as Unchecked.
func (f *claimFinder) canRunOut(claim *volumeClaim) bool {
	object := claim.Object
	class := f.catalog.ClassOf(object)
	supply := f.catalog.SupplyOf(class)
	existing := claim.Origin == fit.Existing
	switch {
	case object.Spec.VolumeName != "":
		claim.Unchecked = !f.reads("persistentvolumes")
		if !existing && !claim.Unchecked && f.catalog.VolumeOf(object) == nil {
			f.remarks.Caveats.Add(caveat.Arriving, "PersistentVolume "+object.Spec.VolumeName)
		}
		return false
	case !existing && isStandIn(object):
		if storagehelpers.GetPersistentVolumeClaimClass(object) == "" {
			f.remarks.Caveats.Add(caveat.Arriving, "PersistentVolumeClaim "+object.Name)
		}
		return false
	case claim.Origin != fit.Generated && f.catalog.PromisedTo(object) != nil && (!existing || storage.WaitsForPod(class)):
		return false
	case class == nil && f.classOnItsWay(object).Fate != controlplane.Absent,
		supply == storage.Static && !f.reads("persistentvolumes"),
		supply == storage.Metered && !f.reads("csistoragecapacities"),
		existing && !storage.WaitsForPod(class) && f.awaits("volume for claim "+object.Name):
		claim.Unchecked = true
		return false
	case existing:
		// kube-scheduler's plugin judges it for the first replica. Only holds can take its volume away.
		return supply != storage.Unlimited && storage.WaitsForPod(class) && object.Annotations[storagehelpers.AnnSelectedNode] == ""
	}
	return supply != storage.Unlimited
}

// classOnItsWay is for a claim whose class the snapshot lacks. It is Absent if none may come.
func (f *claimFinder) classOnItsWay(claim *corev1.PersistentVolumeClaim) controlplane.Prospect[storagev1.StorageClass] {
	name := storagehelpers.GetPersistentVolumeClaimClass(claim)
	class := f.Classes.Storage(name)
	asksForNone := name == "" && storagehelpers.PersistentVolumeClaimHasClass(claim)
	if asksForNone || f.awaitArrival(template.Object{Kind: "StorageClass", Resource: "storageclasses", Name: name}, class.Fate) != nil {
		class.Object, class.Fate = nil, controlplane.Absent
	} else if class.Object == nil {
		class.Fate = controlplane.Unknown
	}
	return class
}
