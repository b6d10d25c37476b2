package fit

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	storagehelpers "k8s.io/component-helpers/storage/volume"
	corehelper "k8s.io/kubernetes/pkg/apis/core/v1/helper"

	"github.com/headroom-k8s/headroom/snapshot"
)

// presentVolumes is what the plugins can judge: disks, and the claims that the member has. For an
// unbound claim they need more APIs. They refuse one whose volume is being made, but a hold must take
// the room that its pods are about to have.
func (r *Replica) presentVolumes(placing bool) []corev1.Volume {
	unboundToo := r.cluster.snapshot.Reads("storageclasses", "csistoragecapacities")
	judged := func(claim *corev1.PersistentVolumeClaim) bool {
		imminent := placing && claim.Annotations[storagehelpers.AnnStorageProvisioner] != "" && claim.Annotations[storagehelpers.AnnSelectedNode] == ""
		return claim.Spec.VolumeName != "" || unboundToo && !imminent
	}
	return slices.DeleteFunc(slices.Clone(r.Pod.Spec.Volumes), func(v corev1.Volume) bool {
		return v.Ephemeral != nil || v.PersistentVolumeClaim != nil && !slices.ContainsFunc(r.Volumes, func(c Claim[*corev1.PersistentVolumeClaim]) bool {
			return c.Origin == Existing && c.Object.Name == v.PersistentVolumeClaim.ClaimName && judged(c.Object)
		})
	})
}

// sharesVolume reports whether the replica and pods of a shape use one claim, or both use disks.
func (r *Replica) sharesVolume(shape *snapshot.Shape) bool {
	for i := range r.Pod.Spec.Volumes {
		ours := &r.Pod.Spec.Volumes[i]
		if isDisk(*ours) && slices.ContainsFunc(shape.Volumes, isDisk) ||
			ours.PersistentVolumeClaim != nil && usesClaim(shape, r.Pod.Namespace, ours.PersistentVolumeClaim.ClaimName) {
			return true
		}
	}
	return false
}

func usesClaim(shape *snapshot.Shape, namespace, name string) bool {
	return shape.Namespace == namespace && slices.ContainsFunc(shape.Volumes, func(v corev1.Volume) bool {
		return v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ClaimName == name
	})
}

// isDisk is for the volumes that a snapshot keeps.
func isDisk(v corev1.Volume) bool { return v.PersistentVolumeClaim == nil && v.Ephemeral == nil }

func isExclusiveDisk(v corev1.Volume) bool {
	return v.AWSElasticBlockStore != nil || v.GCEPersistentDisk != nil && !v.GCEPersistentDisk.ReadOnly ||
		v.ISCSI != nil && !v.ISCSI.ReadOnly || v.RBD != nil && !v.RBD.ReadOnly
}

// applyVolumes adds what the plugins cannot judge: claims that do not exist yet, and what the
// replicas' volumes mean for each other.
func (t *Tally) applyVolumes(ctx context.Context, p *problem, neighbours []Neighbours) {
	r := t.replica
	if slices.ContainsFunc(r.Pod.Spec.Volumes, isExclusiveDisk) {
		t.cap(Limit{Volume, "one replica a node can mount the disk"}, func(int32) int32 { return 1 })
	}
	for _, claim := range r.Volumes {
		if claim.Origin != Generated && slices.Contains(claim.Object.Spec.AccessModes, corev1.ReadWriteOncePod) {
			most := int32(1)
			if slices.ContainsFunc(neighbours, func(n Neighbours) bool {
				return len(n.Nodes) > 0 && usesClaim(n.Shape, r.Pod.Namespace, claim.Object.Name)
			}) {
				most = 0
			}
			p.capAll(most, Limit{Volume, fmt.Sprintf("claim %s is ReadWriteOncePod", claim.Object.Name)})
		}
		class := r.cluster.classOf(claim.Object)
		if class == nil || claim.Origin == Existing && claim.Object.Spec.VolumeName != "" {
			continue
		}
		if claim.Origin == Existing {
			t.followFirstConsumer(p, claim.Object.Name, class)
		}
		if len(class.AllowedTopologies) > 0 {
			t.keep(Limit{Volume, "outside the allowed topologies of storage class " + class.Name}, func(node int32) bool {
				return corehelper.MatchTopologySelectorTerms(class.AllowedTopologies, t.room.Nodes.List[node].Labels)
			})
		}
	}
	if len(r.Pod.Spec.Volumes) > 0 {
		t.applyAttachLimits(ctx, neighbours)
	}
}

// followFirstConsumer is for a shared claim that the first replica will bind. Its volume is then in
// that node's part of the class's topology, which the driver and the class's other volumes show.
func (t *Tally) followFirstConsumer(p *problem, claim string, class *storagev1.StorageClass) {
	c := t.replica.cluster
	keys := sets.New(t.driverTopology(csiName(class.Provisioner))...)
	byName := class.Provisioner == storagehelpers.NotSupportedProvisioner && !c.snapshot.Reads("persistentvolumes")
	volumes, _ := c.volumes.List(labels.Everything())
	for _, volume := range volumes {
		if affinity := volume.Spec.NodeAffinity; affinity != nil && storagehelpers.GetPersistentVolumeClass(volume) == class.Name {
			theirs, named := keysOf(affinity.Required)
			keys, byName = keys.Insert(theirs...), byName || named
		}
	}
	if byName || len(keys) > 0 {
		p.gather(t.room.Nodes, sets.List(keys), byName, Limit{Volume, "all replicas must be with the volume of claim " + claim})
	}
}

// driverTopology is the topology keys of a CSI driver, on the first node that has it.
func (t *Tally) driverTopology(driver string) []string {
	for _, s := range t.slots {
		if installed := t.replica.cluster.driverOn(t.room.Nodes.List[s.node], driver); installed != nil {
			return installed.TopologyKeys
		}
	}
	return nil
}

// classOf is nil if the claim names no class that the member has.
func (c *Cluster) classOf(claim *corev1.PersistentVolumeClaim) *storagev1.StorageClass {
	class, _ := c.classes.Get(storagehelpers.GetPersistentVolumeClaimClass(claim))
	return class
}
