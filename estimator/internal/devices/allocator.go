package devices

import (
	"context"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	resourcelisters "k8s.io/client-go/listers/resource/v1"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/dynamic-resource-allocation/structured"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/dynamicresources"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/feature"
)

// Allocator is kube-scheduler's, shown only the pools that a node can reach. It is safe for
// concurrent use.
type Allocator struct {
	features  structured.Features
	classes   classLister
	selectors func() *cel.Cache
}

// NewAllocator compiles nothing until a claim needs it.
func NewAllocator(features feature.Features, classes resourcelisters.DeviceClassLister) *Allocator {
	return &Allocator{
		features: dynamicresources.AllocatorFeatures(features),
		classes:  classLister{classes},
		selectors: sync.OnceValue(func() *cel.Cache {
			return cel.NewCache(64, cel.Features{
				EnableConsumableCapacity: features.EnableDRAConsumableCapacity,
				EnableListTypeAttributes: features.EnableDRAListTypeAttributes,
			})
		}),
	}
}

// Find has one result for each claim, or none if they cannot all be met on the node. It takes nothing.
func (a *Allocator) Find(
	ctx context.Context,
	pools *Pools,
	node *corev1.Node,
	claims []*resourcev1.ResourceClaim,
) ([]resourcev1.AllocationResult, error) {
	state := structured.AllocatedState{
		AllocatedDevices:         sets.Set[structured.DeviceID]{},
		AllocatedSharedDeviceIDs: sets.Set[structured.SharedDeviceID]{},
		AggregatedCapacity:       structured.NewConsumedCapacityCollection(),
	}
	var reachable []*resourcev1.ResourceSlice
	for _, owner := range []string{node.Name, ""} {
		first := len(reachable)
		for _, id := range pools.byNode[owner] {
			p := pools.pool(id)
			reachable = append(reachable, p.tainted...)
			markTaken(state, p.taken)
		}
		slices.SortFunc(reachable[first:], func(a, b *resourcev1.ResourceSlice) int { return strings.Compare(a.Name, b.Name) })
	}
	allocator, err := structured.NewAllocator(ctx, a.features, state, a.classes, reachable, a.selectors())
	if err != nil {
		return nil, err
	}
	results, err := allocator.Allocate(ctx, node, claims)
	if err != nil || len(results) < len(claims) {
		return nil, err
	}
	return results, nil
}

func markTaken(state structured.AllocatedState, taken []*resourcev1.DeviceRequestAllocationResult) {
	for _, result := range taken {
		device := structured.MakeDeviceID(result.Driver, result.Pool, result.Device)
		if result.ShareID == nil {
			state.AllocatedDevices.Insert(device)
			continue
		}
		if share := structured.MakeSharedDeviceID(device, result.ShareID); !state.AllocatedSharedDeviceIDs.Has(share) {
			state.AllocatedSharedDeviceIDs.Insert(share)
			state.AggregatedCapacity.Insert(structured.NewDeviceConsumedCapacity(device, result.ConsumedCapacity))
		}
	}
}

type classLister struct {
	resourcelisters.DeviceClassLister
}

func (l classLister) List() ([]*resourcev1.DeviceClass, error) {
	return l.DeviceClassLister.List(labels.Everything())
}
