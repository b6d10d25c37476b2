// Package storage knows the member's volumes: which ones a claim could get on a node, and how many
// each node has attached.
package storage

import (
	"slices"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/labels"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/informers"
	corelisters "k8s.io/client-go/listers/core/v1"
	storagelisters "k8s.io/client-go/listers/storage/v1"
	"k8s.io/client-go/tools/cache"
	storagehelpers "k8s.io/component-helpers/storage/volume"
	csitranslation "k8s.io/csi-translation-lib"
)

// Catalog looks up storage objects. It is safe for concurrent use, and needs no open View.
type Catalog struct {
	objects  informers.SharedInformerFactory
	volumes  corelisters.PersistentVolumeLister
	claims   corelisters.PersistentVolumeClaimLister
	classes  storagelisters.StorageClassLister
	csiNodes storagelisters.CSINodeLister

	volumeIndex, claimIndex, capacityIndex cache.Indexer
}

// NewCatalog takes a snapshot's objects.
func NewCatalog(objects informers.SharedInformerFactory) *Catalog {
	c := &Catalog{
		objects:       objects,
		volumes:       objects.Core().V1().PersistentVolumes().Lister(),
		claims:        objects.Core().V1().PersistentVolumeClaims().Lister(),
		classes:       objects.Storage().V1().StorageClasses().Lister(),
		csiNodes:      objects.Storage().V1().CSINodes().Lister(),
		volumeIndex:   objects.Core().V1().PersistentVolumes().Informer().GetIndexer(),
		claimIndex:    objects.Core().V1().PersistentVolumeClaims().Informer().GetIndexer(),
		capacityIndex: objects.Storage().V1().CSIStorageCapacities().Informer().GetIndexer(),
	}
	c.addIndexes()
	return c
}

// With returns the catalog as it will be once the member has one more class.
func (c *Catalog) With(class *storagev1.StorageClass) *Catalog {
	classes := cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil)
	present, _ := c.classes.List(labels.Everything()) // a lister never fails
	for _, each := range append(present, class) {
		utilruntime.Must(classes.Add(each))
	}
	c = new(*c)
	c.classes = storagelisters.NewStorageClassLister(classes)
	return c
}

// Claim is nil if the member has no such claim.
func (c *Catalog) Claim(namespace, name string) *corev1.PersistentVolumeClaim {
	claim, _ := c.claims.PersistentVolumeClaims(namespace).Get(name)
	return claim
}

// PromisedTo is the volume that a claim names, or that is set aside for it, or nil.
func (c *Catalog) PromisedTo(claim *corev1.PersistentVolumeClaim) *corev1.PersistentVolume {
	if claim.Spec.VolumeName != "" {
		return c.VolumeOf(claim)
	}
	for _, volume := range c.SetAsideFor(claim) {
		largeEnough := bytesIn(volume.Spec.Capacity) >= bytesIn(claim.Spec.Resources.Requests)
		if largeEnough && storagehelpers.IsVolumeBoundToClaim(volume, claim) {
			return volume
		}
	}
	return nil
}

// ClassOf is nil if the claim names no class that the member has.
func (c *Catalog) ClassOf(claim *corev1.PersistentVolumeClaim) *storagev1.StorageClass {
	class, _ := c.classes.Get(storagehelpers.GetPersistentVolumeClaimClass(claim))
	return class
}

// VolumeOf is nil unless the claim is bound to a volume that the member has.
func (c *Catalog) VolumeOf(claim *corev1.PersistentVolumeClaim) *corev1.PersistentVolume {
	volume, _ := c.volumes.Get(claim.Spec.VolumeName)
	return volume
}

// DriverOn is nil if a node does not have a CSI driver.
func (c *Catalog) DriverOn(node, driver string) *storagev1.CSINodeDriver {
	csiNode, err := c.csiNodes.Get(node)
	if err != nil {
		return nil
	}
	i := slices.IndexFunc(csiNode.Spec.Drivers, func(d storagev1.CSINodeDriver) bool { return d.Name == driver })
	if i < 0 {
		return nil
	}
	return &csiNode.Spec.Drivers[i]
}

// AttachLimit is how many volumes a node can attach through a driver. It is false if there is no limit.
func AttachLimit(driver *storagev1.CSINodeDriver) (int32, bool) {
	if driver == nil || driver.Allocatable == nil || driver.Allocatable.Count == nil {
		return 0, false
	}
	return *driver.Allocatable.Count, true
}

// Attachment is a volume as a node's attach limit counts it. It has no driver if no limit does.
type Attachment struct {
	Driver, Handle string
}

// AttachmentOf makes up a handle for a claim that has no volume yet.
func (c *Catalog) AttachmentOf(claim *corev1.PersistentVolumeClaim) Attachment {
	if volume := c.VolumeOf(claim); volume != nil {
		return attachmentOfVolume(volume)
	}
	if class := c.ClassOf(claim); class != nil {
		return Attachment{DriverName(class.Provisioner), "claim " + claim.Namespace + "/" + claim.Name}
	}
	return Attachment{}
}

func attachmentOfVolume(volume *corev1.PersistentVolume) Attachment {
	if csi := volume.Spec.CSI; csi != nil {
		return Attachment{csi.Driver, csi.VolumeHandle}
	}
	if plugin, err := csitranslation.New().GetInTreePluginNameFromSpec(volume, nil); err == nil {
		return Attachment{DriverName(plugin), "volume " + volume.Name}
	}
	return Attachment{}
}

// AttachmentOfDisk has no driver unless one has taken over from the disk's in-tree plugin.
func AttachmentOfDisk(disk corev1.Volume) Attachment {
	if volume, err := csitranslation.New().TranslateInTreeInlineVolumeToCSI(logr.Discard(), &disk, ""); err == nil {
		return attachmentOfVolume(volume)
	}
	return Attachment{}
}

// DriverName is the CSI driver behind a provisioner, which may be an in-tree plugin.
func DriverName(provisioner string) string {
	if driver, err := csitranslation.New().GetCSINameFromInTreeName(provisioner); err == nil {
		return driver
	}
	return provisioner
}

// IsDisk reports whether one of the volumes that a snapshot keeps names a disk, and not a claim.
func IsDisk(v corev1.Volume) bool { return v.PersistentVolumeClaim == nil && v.Ephemeral == nil }
