package fit

import (
	"context"
	"slices"
	"sync"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	csitranslation "k8s.io/csi-translation-lib"
	"k8s.io/utils/ptr"
)

// attachment is a volume as a node's attach limit counts it.
type attachment struct {
	driver, handle string
}

// attachmentOf has no driver for a claim that no attach limit counts.
func (c *Cluster) attachmentOf(claim *corev1.PersistentVolumeClaim) attachment {
	if volume, err := c.volumes.Get(claim.Spec.VolumeName); err == nil {
		return attachmentOfVolume(volume)
	}
	if class := c.classOf(claim); class != nil {
		return attachment{csiName(class.Provisioner), "claim " + claim.Namespace + "/" + claim.Name}
	}
	return attachment{}
}

// attachmentOfPod is for one of an existing pod's volumes.
func (c *Cluster) attachmentOfPod(namespace string, v corev1.Volume) attachment {
	if v.PersistentVolumeClaim == nil {
		return attachmentOfDisk(v)
	}
	claim, err := c.claims.PersistentVolumeClaims(namespace).Get(v.PersistentVolumeClaim.ClaimName)
	if err != nil {
		return attachment{}
	}
	return c.attachmentOf(claim)
}

func attachmentOfVolume(volume *corev1.PersistentVolume) attachment {
	if csi := volume.Spec.CSI; csi != nil {
		return attachment{csi.Driver, csi.VolumeHandle}
	}
	if plugin, err := csitranslation.New().GetInTreePluginNameFromSpec(volume, nil); err == nil {
		return attachment{csiName(plugin), "volume " + volume.Name}
	}
	return attachment{}
}

// attachmentOfDisk has no driver unless one has taken over from the disk's in-tree plugin.
func attachmentOfDisk(disk corev1.Volume) attachment {
	if volume, err := csitranslation.New().TranslateInTreeInlineVolumeToCSI(logr.Discard(), &disk, ""); err == nil {
		return attachmentOfVolume(volume)
	}
	return attachment{}
}

// csiName is the driver that has taken over from an in-tree plugin.
func csiName(provisioner string) string {
	if driver, err := csitranslation.New().GetCSINameFromInTreeName(provisioner); err == nil {
		return driver
	}
	return provisioner
}

// driverOn is nil if a node does not have a CSI driver.
func (c *Cluster) driverOn(node *corev1.Node, driver string) *storagev1.CSINodeDriver {
	if csiNode, err := c.csiNodes.Get(node.Name); err == nil {
		if i := slices.IndexFunc(csiNode.Spec.Drivers, func(d storagev1.CSINodeDriver) bool { return d.Name == driver }); i >= 0 {
			return &csiNode.Spec.Drivers[i]
		}
	}
	return nil
}

// demand is what replicas on one node attach through one driver.
type demand struct {
	each   int32
	shared sets.Set[string] // handles
}

func (r *Replica) demands() map[string]*demand {
	demands := map[string]*demand{}
	add := func(a attachment, generated bool) {
		if a.driver == "" {
			return
		}
		if demands[a.driver] == nil {
			demands[a.driver] = &demand{shared: sets.Set[string]{}}
		}
		if generated {
			demands[a.driver].each++
		} else {
			demands[a.driver].shared.Insert(a.handle)
		}
	}
	for _, claim := range r.Volumes {
		add(r.cluster.attachmentOf(claim.Object), claim.Origin == Generated)
	}
	for _, volume := range r.Pod.Spec.Volumes {
		if isDisk(volume) {
			add(attachmentOfDisk(volume), false)
		}
	}
	return demands
}

// applyAttachLimits turns each CSI driver's limit into a cap for each node. kube-scheduler's plugin
// cannot, since it looks up claims that do not exist yet; the tests hold this to its verdicts.
func (t *Tally) applyAttachLimits(ctx context.Context, neighbours []Neighbours) {
	c, demands := t.replica.cluster, t.replica.demands()
	for _, driver := range sets.List(sets.KeySet(demands)) {
		want := demands[driver]
		registered, err := c.objects.Storage().V1().CSIDrivers().Lister().Get(driver)
		required := err == nil && ptr.Deref(registered.Spec.PreventPodSchedulingIfMissing, false) && c.snapshot.Reads("csinodes")
		attached := sync.OnceValue(func() []demand { return t.attached(ctx, driver, neighbours) })
		t.cap(Limit{Volume, "the attach limit of driver " + driver}, func(node int32) int32 {
			installed := c.driverOn(t.room.Nodes.List[node], driver)
			switch {
			case installed == nil && required:
				return 0
			case installed == nil || installed.Allocatable == nil || installed.Allocatable.Count == nil:
				return Max
			case attached() == nil:
				t.Exact = false
				return 0
			}
			has := attached()[node]
			more := int32(want.shared.Difference(has.shared).Len())
			left := *installed.Allocatable.Count - has.each - int32(has.shared.Len()) - more
			switch {
			case want.each > 0:
				return left / want.each
			case more > 0 && left < 0:
				return 0
			}
			return Max
		})
	}
}

// attached finds what each node has attached through a driver, or is about to. It returns nil if
// time runs out.
func (t *Tally) attached(ctx context.Context, driver string, neighbours []Neighbours) []demand {
	c, nodes := t.replica.cluster, t.room.Nodes
	attached := make([]demand, len(nodes.List))
	add := func(node int32, handle string) {
		if attached[node].shared == nil {
			attached[node].shared = sets.Set[string]{}
		}
		attached[node].shared.Insert(handle)
	}
	for _, n := range neighbours {
		if ctx.Err() != nil {
			return nil
		}
		var theirs demand
		if n.Held != nil {
			theirs = ptr.Deref(n.Held.demands()[driver], demand{})
		} else {
			theirs.shared = sets.Set[string]{}
			for _, v := range n.Shape.Volumes {
				if a := c.attachmentOfPod(n.Shape.Namespace, v); a.driver == driver {
					theirs.shared.Insert(a.handle)
				}
			}
		}
		for _, node := range n.Nodes {
			attached[node].each += theirs.each
			for handle := range theirs.shared {
				add(node, handle)
			}
		}
	}
	// A volume stays attached for a while after its pod has gone. kube-scheduler counts it even
	// against a pod that would use that very volume.
	lingering, _ := c.objects.Storage().V1().VolumeAttachments().Lister().List(labels.Everything())
	for _, a := range lingering {
		node, exists := nodes.Index(a.Spec.NodeName)
		if volume, err := c.volumes.Get(ptr.Deref(a.Spec.Source.PersistentVolumeName, "")); exists && err == nil &&
			a.Spec.Attacher == driver && !attached[node].shared.Has(attachmentOfVolume(volume).handle) {
			attached[node].each++
		}
	}
	return attached
}
