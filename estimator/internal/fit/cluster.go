package fit

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/client-go/informers"
	corelisters "k8s.io/client-go/listers/core/v1"
	resourcelisters "k8s.io/client-go/listers/resource/v1"
	fwk "k8s.io/kube-scheduler/framework"
	corehelper "k8s.io/kubernetes/pkg/apis/core/v1/helper"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/feature"

	"github.com/headroom-k8s/headroom/estimator/internal/devices"
	"github.com/headroom-k8s/headroom/estimator/internal/storage"
	"github.com/headroom-k8s/headroom/snapshot"
)

// Cluster is the objects other than nodes and pods that rules read. It needs no open View.
type Cluster struct {
	Storage *storage.Catalog

	snapshot      *snapshot.Snapshot
	objects       informers.SharedInformerFactory
	namespaces    corelisters.NamespaceLister
	deviceClasses resourcelisters.DeviceClassLister
	features      feature.Features
	allocator     *devices.Allocator
	ignored       []string
}

// NewCluster is called once for a snapshot. Its kube-scheduler ignores some extended resources, each
// given by its name or by the part before the slash.
func NewCluster(s *snapshot.Snapshot, ignored ...string) *Cluster {
	features := feature.NewSchedulerFeaturesFromGates(utilfeature.DefaultFeatureGate)
	features.EnableInterPodAffinityHostnameFastPath = false
	features.EnableStorageCapacityScoring = false
	objects := s.Objects()
	deviceClasses := objects.Resource().V1().DeviceClasses().Lister()
	return &Cluster{
		Storage:       storage.NewCatalog(objects),
		snapshot:      s,
		objects:       objects,
		namespaces:    objects.Core().V1().Namespaces().Lister(),
		features:      features,
		ignored:       ignored,
		allocator:     devices.NewAllocator(features, deviceClasses),
		deviceClasses: deviceClasses,
	}
}

// WithStorage returns the cluster with another catalog, which has classes that are on their way.
func (c *Cluster) WithStorage(catalog *storage.Catalog) *Cluster {
	if catalog != c.Storage {
		c = new(*c)
		c.Storage = catalog
	}
	return c
}

// Ignores reports that kube-scheduler leaves a resource to an extender.
func (c *Cluster) Ignores(name corev1.ResourceName) bool {
	group, _, _ := strings.Cut(string(name), "/")
	listed := slices.Contains(c.ignored, string(name)) || slices.Contains(c.ignored, group)
	return listed && corehelper.IsExtendedResourceName(name)
}

// namespace stands in for one that the member lacks with what every namespace has.
func (c *Cluster) namespace(name string) *corev1.Namespace {
	if ns, err := c.namespaces.Get(name); err == nil {
		return ns
	}
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelMetadataName: name}}}
}

// Selects is AffinityTerm.Matches for a pod of which only the namespace and labels are kept.
func (c *Cluster) Selects(term *fwk.AffinityTerm, namespace string, podLabels labels.Set) bool {
	return term.Selector.Matches(podLabels) && c.Covers(term, namespace)
}

// Covers reports whether a term looks at the pods of a namespace.
func (c *Cluster) Covers(term *fwk.AffinityTerm, namespace string) bool {
	if term.Namespaces.Has(namespace) {
		return true
	}
	return !labels.MatchesNothing(term.NamespaceSelector) && term.NamespaceSelector.Matches(labels.Set(c.namespace(namespace).Labels))
}

// DeviceTaintRules lists the rules that taint devices. Listers fail only on a bad selector.
func (c *Cluster) DeviceTaintRules() []*resourcev1.DeviceTaintRule {
	rules, _ := c.objects.Resource().V1().DeviceTaintRules().Lister().List(labels.Everything())
	return rules
}

// DeviceClaims lists a namespace's.
func (c *Cluster) DeviceClaims(namespace string) []*resourcev1.ResourceClaim {
	claims, _ := c.objects.Resource().V1().ResourceClaims().Lister().ResourceClaims(namespace).List(labels.Everything())
	return claims
}

// ReadDevices returns the cluster's devices as they are now, with those that claims have taken.
func (c *Cluster) ReadDevices() *devices.Pools {
	pools := devices.NewPools()
	pools.SetTaintRules(c.DeviceTaintRules())
	all, _ := c.objects.Resource().V1().ResourceSlices().Lister().List(labels.Everything())
	for _, slice := range all {
		pools.SetSlice(slice, true)
	}
	claims, _ := c.objects.Resource().V1().ResourceClaims().Lister().List(labels.Everything())
	for _, claim := range claims {
		if allocation, allocated := devices.AllocationOf(claim); allocated {
			pools.Take(allocation)
		}
	}
	return pools
}
