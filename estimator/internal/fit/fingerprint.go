package fit

import (
	"crypto/sha256"
	"fmt"
	"hash"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	storagehelpers "k8s.io/component-helpers/storage/volume"

	"github.com/headroom-k8s/headroom/estimator/internal/storage"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/index"
)

// Fingerprint is a digest of part of a replica.
type Fingerprint [sha256.Size]byte

type digest struct{ hash.Hash }

func newDigest() digest { return digest{sha256.New()} }

func (d digest) text(parts ...string) {
	for _, part := range parts {
		fmt.Fprint(d, len(part), ":", part)
	}
}

// message takes a Kubernetes value, which is encoded the same way every time.
func (d digest) message(value interface{ Marshal() ([]byte, error) }) {
	data, err := value.Marshal()
	utilruntime.Must(err)
	d.text(string(data))
}

func (d digest) sum() Fingerprint { return Fingerprint(d.Sum(nil)) }

// ReachFingerprint is the same for replicas whose tolerations and node affinity are the same.
func (r *Replica) ReachFingerprint() Fingerprint {
	spec := &corev1.PodSpec{
		NodeName:     r.Pod.Spec.NodeName,
		NodeSelector: r.Pod.Spec.NodeSelector,
		Tolerations:  slices.Clone(r.Pod.Spec.Tolerations),
	}
	for i := range spec.Tolerations {
		spec.Tolerations[i].TolerationSeconds = nil // kube-scheduler does not read it
	}
	if affinity := r.Pod.Spec.Affinity; affinity != nil && affinity.NodeAffinity != nil {
		spec.Affinity = &corev1.Affinity{NodeAffinity: affinity.NodeAffinity}
	}
	d := newDigest()
	d.message(spec)
	return d.sum()
}

// Fingerprint is the same for replicas that fit in just the same places, as far as their own rules
// go. It leaves out labels, and the names of claims. So two such replicas still differ if another
// pod repels only one of them, or uses the claim of one.
func (r *Replica) Fingerprint() Fingerprint {
	d := newDigest()
	reach := r.ReachFingerprint()
	d.text(r.Pod.Namespace, string(reach[:]))
	for _, a := range slices.Concat(r.Cost, snapshot.UnrequestedOf(r.Pod)) {
		fmt.Fprintf(d, "cost %q %d;", a.Name, a.Value)
	}
	for _, port := range r.Ports {
		fmt.Fprintf(d, "port %q %q %d;", port.HostIP, port.Protocol, port.HostPort)
	}
	fmt.Fprintf(d, "terms %d %d %t;", len(r.Attracts), len(r.Repels), r.PartnerMayCome)
	for _, term := range r.Terms(false) {
		fmt.Fprintf(d, "%q %t;", index.TermID(&term), r.SelectedBy(&term))
	}
	for _, c := range r.spreads {
		fmt.Fprintf(d, "spread %d %d %t %t;", c.maxSkew, c.minDomains, c.honorAffinity, c.honorTaints)
	}
	r.digestVolumes(d)
	for _, claim := range r.Devices {
		fmt.Fprintf(d, "devices %d %q;", claim.Origin, claim.StandsFor)
		d.message(&claim.Object.Spec)
		d.message(&claim.Object.Status)
	}
	return d.sum()
}

func (r *Replica) digestVolumes(d digest) {
	for _, volume := range r.Pod.Spec.Volumes {
		if storage.IsDisk(volume) {
			d.message(&volume.VolumeSource)
		}
	}
	catalog := r.cluster.Storage
	for _, claim := range r.Volumes {
		object := claim.Object
		fmt.Fprintf(
			d,
			"claim %d %t %t %t;",
			claim.Origin,
			claim.Unchecked,
			object.DeletionTimestamp == nil,
			metav1.HasAnnotation(object.ObjectMeta, storagehelpers.AnnBindCompleted),
		)
		d.text(storagehelpers.GetPersistentVolumeClaimClass(object), string(object.Status.Phase), catalog.AttachmentOf(object).Driver,
			object.Annotations[storagehelpers.AnnSelectedNode], object.Annotations[storagehelpers.AnnStorageProvisioner])
		spec := object.Spec
		if volume := catalog.VolumeOf(object); volume != nil {
			// Of a bound volume, only its place counts.
			spec.VolumeName = "<bound>"
			d.message(&corev1.PersistentVolume{
				ObjectMeta: metav1.ObjectMeta{Labels: volume.Labels},
				Spec:       corev1.PersistentVolumeSpec{NodeAffinity: volume.Spec.NodeAffinity},
			})
		} else if claim.Origin != Generated && len(catalog.SetAsideFor(object)) > 0 {
			d.text(object.Name)
		}
		d.message(&spec)
	}
}

// Interchangeable reports that the replica can be placed for any other with the same Fingerprint:
// it names no claim, and has no siblings of its own to keep away from.
func (r *Replica) Interchangeable() bool {
	namesVolume := slices.ContainsFunc(r.Volumes, func(c Claim[*corev1.PersistentVolumeClaim]) bool { return c.Origin != Generated })
	return !namesVolume && !r.NamesDeviceClaim() && len(r.preferredSpreads) == 0
}
