package fit

import (
	"context"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/client-go/informers"
	corelisters "k8s.io/client-go/listers/core/v1"
	storagelisters "k8s.io/client-go/listers/storage/v1"
	"k8s.io/dynamic-resource-allocation/cel"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/feature"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/volumebinding"

	"github.com/headroom-k8s/headroom/snapshot"
)

// Cluster is the objects other than nodes and pods that rules read. It needs no open View.
type Cluster struct {
	snapshot      *snapshot.Snapshot
	objects       informers.SharedInformerFactory
	namespaces    corelisters.NamespaceLister
	volumes       corelisters.PersistentVolumeLister
	claims        corelisters.PersistentVolumeClaimLister
	classes       storagelisters.StorageClassLister
	csiNodes      storagelisters.CSINodeLister
	features      feature.Features
	volumeBinding fwk.Plugin
	selectors     func() *cel.Cache // of devices
}

// NewCluster is called once for a snapshot.
func NewCluster(s *snapshot.Snapshot) *Cluster {
	c := &Cluster{snapshot: s, objects: s.Objects(), features: feature.NewSchedulerFeaturesFromGates(utilfeature.DefaultFeatureGate)}
	c.namespaces = c.objects.Core().V1().Namespaces().Lister()
	c.volumes = c.objects.Core().V1().PersistentVolumes().Lister()
	c.claims = c.objects.Core().V1().PersistentVolumeClaims().Lister()
	c.classes = c.objects.Storage().V1().StorageClasses().Lister()
	c.csiNodes = c.objects.Storage().V1().CSINodes().Lister()
	c.features.EnableInterPodAffinityHostnameFastPath = false
	c.features.EnableStorageCapacityScoring = false
	var err error
	c.volumeBinding, err = volumebinding.New(context.Background(), &config.VolumeBindingArgs{}, &handle{objects: c.objects}, c.features)
	utilruntime.Must(err)
	c.selectors = sync.OnceValue(func() *cel.Cache {
		return cel.NewCache(64, cel.Features{
			EnableConsumableCapacity: c.features.EnableDRAConsumableCapacity,
			EnableListTypeAttributes: c.features.EnableDRAListTypeAttributes,
		})
	})
	return c
}

// namespace stands in for one that the member lacks with what every namespace has.
func (c *Cluster) namespace(name string) *corev1.Namespace {
	if ns, err := c.namespaces.Get(name); err == nil {
		return ns
	}
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelMetadataName: name}}}
}

// Room is the nodes and what is left on them.
type Room struct {
	Nodes *snapshot.Nodes
	// Free is what bound pods leave, and Held what holds take of that. Held may lack any column.
	Free, Held snapshot.Columns
	// Excluded, if not nil, marks nodes to treat as cordoned.
	Excluded []bool
}

// Left is what a node has of a resource for a new replica. It is negative on an over-full node.
func (r Room) Left(name corev1.ResourceName, node int32) (left int64) {
	if free := r.Free[name]; free != nil {
		left = free[node]
	}
	if held := r.Held[name]; held != nil {
		left -= held[node]
	}
	return left
}
