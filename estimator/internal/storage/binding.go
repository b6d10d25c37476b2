package storage

import (
	"context"
	"slices"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/labels"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	coreinformers "k8s.io/client-go/informers/core/v1"
	storageinformers "k8s.io/client-go/informers/storage/v1"
	storagelisters "k8s.io/client-go/listers/storage/v1"
	"k8s.io/client-go/tools/cache"
	storagehelpers "k8s.io/component-helpers/storage/volume"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/feature"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/volumebinding"
)

// BindingFilter is kube-scheduler's volume binding plugin, for one pod. Left alone, the plugin goes
// through every volume and every published capacity for every node. Here it is shown only those
// that could serve the node in question.
type BindingFilter struct {
	*volumebinding.VolumeBinding
	catalog  *Catalog
	features feature.Features
	unbound  []*corev1.PersistentVolumeClaim
	// node is the one being filtered, and nil before the first.
	node *corev1.Node
	// free remembers the volumes that were picked from each location.
	free map[string][]*corev1.PersistentVolume
}

// NewBindingFilter takes those of the pod's claims that have no volume yet.
func (c *Catalog) NewBindingFilter(features feature.Features, unbound []*corev1.PersistentVolumeClaim) *BindingFilter {
	f := &BindingFilter{catalog: c, features: features, unbound: unbound, free: map[string][]*corev1.PersistentVolume{}}
	core := c.objects.Core().V1()
	storage := c.objects.Storage().V1()
	capacities := volumebinding.CapacityCheck{
		CSIDriverInformer:          storage.CSIDrivers(),
		CSIStorageCapacityInformer: capacityInformer{storage.CSIStorageCapacities(), f},
	}
	binder, err := volumebinding.NewVolumeBinder(logr.Discard(), nil, features, core.Pods(), core.Nodes(), storage.CSINodes(),
		claimInformer{core.PersistentVolumeClaims()}, volumeInformer{core.PersistentVolumes(), f}, storage.StorageClasses(), capacities, 0)
	utilruntime.Must(err)
	f.VolumeBinding = &volumebinding.VolumeBinding{Binder: binder, PVCLister: c.claims}
	return f
}

// Filter repeats PreFilter for each node, since that is where the plugin lists the volumes.
func (f *BindingFilter) Filter(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, node fwk.NodeInfo) *fwk.Status {
	f.node = node.Node()
	if len(f.unbound) > 0 {
		if _, status := f.PreFilter(ctx, state, pod, nil); !status.IsSuccess() {
			return status
		}
	}
	return f.VolumeBinding.Filter(ctx, state, pod, node)
}

// locations lists where the index has what the node can use of a class.
func (f *BindingFilter) locations(class string) []string {
	locations := []string{location(class, "", "")}
	for key, value := range f.node.Labels {
		locations = append(locations, location(class, key, value))
	}
	return locations
}

// volumes lists the volumes of a class that could meet the pod's claims on the node.
func (f *BindingFilter) volumes(class string) (volumes []*corev1.PersistentVolume) {
	if f.node == nil {
		return nil
	}
	for _, claim := range f.unbound {
		volumes = append(volumes, f.catalog.SetAsideFor(claim)...)
	}
	volumes = slices.DeleteFunc(
		volumes,
		func(v *corev1.PersistentVolume) bool { return storagehelpers.GetPersistentVolumeClass(v) != class },
	)
	for _, location := range f.locations(class) {
		if _, known := f.free[location]; !known {
			f.free[location] = f.pick(class, lookUp[corev1.PersistentVolume](f.catalog.volumeIndex, byLocation, location))
		}
		volumes = append(volumes, f.free[location]...)
	}
	return volumes
}

// pick thins out the volumes of one location. Once each claim has as many to choose from as there
// are claims, more of them change no verdict.
func (f *BindingFilter) pick(class string, volumes []*corev1.PersistentVolume) (picked []*corev1.PersistentVolume) {
	for _, claim := range f.unbound {
		if storagehelpers.GetPersistentVolumeClaimClass(claim) != class {
			continue
		}
		choices := 0
		for i := 0; i < len(volumes) && choices < len(f.unbound); i++ {
			if !servesWholeLocation(volumes[i]) {
				picked = append(picked, volumes[i])
				continue
			}
			match, _ := storagehelpers.FindMatchingVolume(claim, volumes[i:i+1], f.node, nil, true, f.features.EnableVolumeAttributesClass)
			if match != nil {
				picked = append(picked, match)
				choices++
			}
		}
	}
	return picked
}

// servesWholeLocation reports that every node in a volume's locations can use it.
func servesWholeLocation(volume *corev1.PersistentVolume) bool {
	return !slices.ContainsFunc(termsOf(volume), func(term corev1.NodeSelectorTerm) bool {
		return len(term.MatchFields) > 0 || len(term.MatchExpressions) != 1 || term.MatchExpressions[0].Operator != corev1.NodeSelectorOpIn
	})
}

// capacities lists the published capacity that could serve the pod's claims on the node.
func (f *BindingFilter) capacities() (capacities []*storagev1.CSIStorageCapacity) {
	for _, claim := range f.unbound {
		for _, location := range f.locations(storagehelpers.GetPersistentVolumeClaimClass(claim)) {
			capacities = append(capacities, lookUp[storagev1.CSIStorageCapacity](f.catalog.capacityIndex, byLocation, location)...)
		}
	}
	return capacities
}

// The types below put those lists where the plugin looks for them.

type claimInformer struct {
	coreinformers.PersistentVolumeClaimInformer
}

func (i claimInformer) Informer() cache.SharedIndexInformer {
	return idleInformer{indexer: i.PersistentVolumeClaimInformer.Informer().GetIndexer()}
}

type volumeInformer struct {
	coreinformers.PersistentVolumeInformer
	filter *BindingFilter
}

func (i volumeInformer) Informer() cache.SharedIndexInformer {
	return idleInformer{indexer: volumeIndexer{i.filter.catalog.volumeIndex, i.filter}}
}

// idleInformer drops event handlers, which would otherwise pile up on the snapshot's informers.
type idleInformer struct {
	cache.SharedIndexInformer
	indexer cache.Indexer
}

func (i idleInformer) GetIndexer() cache.Indexer { return i.indexer }

func (idleInformer) AddEventHandler(cache.ResourceEventHandler) (cache.ResourceEventHandlerRegistration, error) {
	return nil, nil
}

// volumeIndexer answers the plugin's one lookup, which is by class.
type volumeIndexer struct {
	cache.Indexer
	filter *BindingFilter
}

func (volumeIndexer) AddIndexers(cache.Indexers) error { return nil }

func (i volumeIndexer) ByIndex(_, class string) (objects []any, _ error) {
	for _, volume := range i.filter.volumes(class) {
		objects = append(objects, volume)
	}
	return objects, nil
}

type capacityInformer struct {
	storageinformers.CSIStorageCapacityInformer
	filter *BindingFilter
}

func (i capacityInformer) Lister() storagelisters.CSIStorageCapacityLister {
	return capacityLister{filter: i.filter}
}

type capacityLister struct {
	storagelisters.CSIStorageCapacityLister
	filter *BindingFilter
}

func (l capacityLister) List(labels.Selector) ([]*storagev1.CSIStorageCapacity, error) {
	return l.filter.capacities(), nil
}
