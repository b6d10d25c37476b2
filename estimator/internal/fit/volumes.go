package fit

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	storagehelpers "k8s.io/component-helpers/storage/volume"
	corehelper "k8s.io/kubernetes/pkg/apis/core/v1/helper"

	"github.com/headroom-k8s/headroom/estimator/caveat"
	"github.com/headroom-k8s/headroom/estimator/internal/storage"
	"github.com/headroom-k8s/headroom/snapshot"
)

// filteredClaims is the claims that the plugins are shown: those that the member has. For an unbound
// claim the plugins need more APIs. They refuse one whose volume is being made, but a hold must take
// the room that its pods are about to have.
func (r *Replica) filteredClaims(placing bool) (claims []*corev1.PersistentVolumeClaim) {
	for _, claim := range r.Volumes {
		annotations := claim.Object.Annotations
		bound := claim.Object.Spec.VolumeName != ""
		beingMade := annotations[storagehelpers.AnnStorageProvisioner] != "" && annotations[storagehelpers.AnnSelectedNode] == ""
		switch {
		case claim.Origin != Existing, claim.Unchecked:
		case bound:
			claims = append(claims, claim.Object)
		case placing && beingMade:
		case r.cluster.snapshot.Reads("storageclasses", "csistoragecapacities"):
			claims = append(claims, claim.Object)
		}
	}
	return claims
}

// volumesWith is the pod's disks, and its volumes of some claims.
func (r *Replica) volumesWith(claims []*corev1.PersistentVolumeClaim) (volumes []corev1.Volume) {
	for _, v := range r.Pod.Spec.Volumes {
		named := func(c *corev1.PersistentVolumeClaim) bool { return c.Name == v.PersistentVolumeClaim.ClaimName }
		if storage.IsDisk(v) || v.PersistentVolumeClaim != nil && slices.ContainsFunc(claims, named) {
			volumes = append(volumes, v)
		}
	}
	return volumes
}

// sharesClaim reports whether the replica and pods of a shape use one volume claim.
func (r *Replica) sharesClaim(shape *snapshot.Shape) bool {
	return slices.ContainsFunc(r.Pod.Spec.Volumes, func(v corev1.Volume) bool {
		return v.PersistentVolumeClaim != nil && usesClaim(shape, r.Pod.Namespace, v.PersistentVolumeClaim.ClaimName)
	})
}

func usesClaim(shape *snapshot.Shape, namespace, name string) bool {
	return shape.Namespace == namespace && slices.ContainsFunc(shape.Volumes, func(v corev1.Volume) bool {
		return v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ClaimName == name
	})
}

func isExclusiveDisk(v corev1.Volume) bool {
	return v.AWSElasticBlockStore != nil || v.GCEPersistentDisk != nil && !v.GCEPersistentDisk.ReadOnly ||
		v.ISCSI != nil && !v.ISCSI.ReadOnly || v.RBD != nil && !v.RBD.ReadOnly
}

// applyVolumes adds what the plugins cannot know: claims that do not exist yet, and what the
// replicas' volumes mean for each other.
func (p *problem) applyVolumes() {
	r := p.replica
	if slices.ContainsFunc(r.Pod.Spec.Volumes, isExclusiveDisk) {
		p.cap(Limit{Volume, "one replica a node can mount the disk"}, func(int32) int32 { return 1 })
	}
	for _, claim := range r.Volumes {
		name := claim.Object.Name
		user := slices.IndexFunc(
			p.Neighbours,
			func(n Neighbours) bool { return len(n.Nodes) > 0 && usesClaim(n.Shape, r.Pod.Namespace, name) },
		)
		if claim.Origin != Generated && slices.Contains(claim.Object.Spec.AccessModes, corev1.ReadWriteOncePod) {
			most := int32(1)
			if user >= 0 {
				most = 0
			}
			p.capAll(most, Limit{Volume, fmt.Sprintf("claim %s is ReadWriteOncePod", name)})
		}
		if claim.Origin == Existing && claim.Object.Spec.VolumeName != "" {
			continue
		}
		var users []int32
		if user >= 0 {
			users = p.Neighbours[user].Nodes
		}
		p.applyUnboundClaim(claim, users)
	}
}

// applyUnboundClaim takes the nodes of held replicas that use the claim, if there are some.
func (p *problem) applyUnboundClaim(claim Claim[*corev1.PersistentVolumeClaim], users []int32) {
	catalog := p.replica.cluster.Storage
	nodes := p.resources.Nodes
	name := claim.Object.Name
	var objects snapshot.NodeObjects
	if volume := catalog.PromisedTo(claim.Object); volume != nil && claim.Origin != Generated {
		p.keep(Limit{Volume, "the volume of claim " + name + " is elsewhere"}, func(node int32) bool {
			return storagehelpers.CheckNodeAffinity(volume, objects.Of(nodes.List[node]).Labels) == nil
		})
		return
	}
	class := catalog.ClassOf(claim.Object)
	keys, byName := p.topologyOf(claim.Object, class)
	hasTopology := byName || len(keys) > 0
	if hasTopology && !storage.WaitsForPod(class) && len(nodes.List) > 1 {
		p.Caveats.Add(caveat.ImmediateVolume, name)
	}
	if hasTopology && claim.Origin != Generated {
		p.gather(nodes, keys, byName, Limit{Volume, "all replicas must be with the volume of claim " + name})
		p.followFirstConsumer(users)
	}
	if class != nil && len(class.AllowedTopologies) > 0 {
		p.keep(Limit{Volume, "outside the allowed topologies of storage class " + class.Name}, func(node int32) bool {
			return corehelper.MatchTopologySelectorTerms(class.AllowedTopologies, objects.Of(nodes.List[node]).Labels)
		})
	}
}

// followFirstConsumer is for a shared claim that a held replica may bind. Where that lies is a guess, so a
// count follows it only if that leaves no room.
func (p *problem) followFirstConsumer(users []int32) {
	if len(users) == 0 {
		return
	}
	beside := func(node int32) bool { return p.together.classOf(node) == p.together.classOf(users[0]) }
	if p.placing || !slices.ContainsFunc(p.slots, func(s slot) bool { return beside(s.node) }) {
		p.keep(p.together.limit(), beside)
	}
}

// topologyOf is what ties a claim's volume to some nodes, as far as the driver, the class and the class's
// other volumes show. The class may be nil.
func (p *problem) topologyOf(claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass) (keys []string, byName bool) {
	c := p.replica.cluster
	if class == nil && len(claim.Spec.Resources.Requests) == 0 {
		return nil, false // only its name is known
	}
	keys, byName = c.Storage.TopologyKeys(storagehelpers.GetPersistentVolumeClaimClass(claim))
	if class == nil {
		return keys, byName
	}
	keys = append(keys, p.driverTopology(storage.DriverName(class.Provisioner))...)
	for _, term := range class.AllowedTopologies {
		for _, requirement := range term.MatchLabelExpressions {
			keys = append(keys, requirement.Key)
		}
	}
	return keys, byName || class.Provisioner == storagehelpers.NotSupportedProvisioner && !c.snapshot.Reads("persistentvolumes")
}

// driverTopology is the topology keys of a CSI driver, on the first node that has it.
func (p *problem) driverTopology(driver string) []string {
	for _, s := range p.slots {
		if installed := p.replica.cluster.Storage.DriverOn(p.resources.Nodes.List[s.node].Name, driver); installed != nil {
			return installed.TopologyKeys
		}
	}
	return nil
}
