package fit

import (
	"context"
	"slices"
	"strings"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	resourcelisters "k8s.io/client-go/listers/resource/v1"
	"k8s.io/dynamic-resource-allocation/structured"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/dynamicresources"
	"k8s.io/utils/ptr"

	"github.com/headroom-k8s/headroom/snapshot"
)

// Allocation is the devices that one claim was given here, and does not have in the cluster yet.
type Allocation struct {
	resourcev1.AllocationResult
	// Shared names the claim, unless it is one replica's own. Every hold that uses it has a copy.
	Shared types.NamespacedName
}

// inventory is the cluster's devices for one question, given out by kube-scheduler's own allocator.
type inventory struct {
	cluster *Cluster
	nodes   *snapshot.Nodes
	// local has the slices of each node's own pools, and remote those of all other pools. The
	// allocator must see a pool whole.
	local  map[string][]*resourcev1.ResourceSlice
	remote []*resourcev1.ResourceSlice
	state  structured.AllocatedState
	given  []Allocation // since the last takeBack
}

func newInventory(c *Cluster, nodes *snapshot.Nodes, neighbours []Neighbours) *inventory {
	v := &inventory{cluster: c, nodes: nodes, local: map[string][]*resourcev1.ResourceSlice{}, state: structured.AllocatedState{
		AllocatedDevices:         sets.Set[structured.DeviceID]{},
		AllocatedSharedDeviceIDs: sets.Set[structured.SharedDeviceID]{},
		AggregatedCapacity:       structured.NewConsumedCapacityCollection(),
	}}
	v.sortSlices()
	claims, _ := c.objects.Resource().V1().ResourceClaims().Lister().List(labels.Everything())
	for _, claim := range claims {
		if claim.Status.Allocation != nil {
			v.mark(*claim.Status.Allocation, true)
		}
	}
	marked := sets.Set[types.NamespacedName]{}
	for _, n := range neighbours {
		for _, a := range n.Devices {
			if a.Shared.Name == "" || !marked.Has(a.Shared) {
				marked.Insert(a.Shared)
				v.mark(a.AllocationResult, true)
			}
		}
	}
	return v
}

func (v *inventory) sortSlices() {
	api := v.cluster.objects.Resource().V1()
	all, _ := api.ResourceSlices().Lister().List(labels.Everything())
	rules, _ := api.DeviceTaintRules().Lister().List(labels.Everything())
	slices.SortFunc(all, func(a, b *resourcev1.ResourceSlice) int { return strings.Compare(a.Name, b.Name) })
	poolOf := func(slice *resourcev1.ResourceSlice) [2]string {
		return [2]string{slice.Spec.Driver, slice.Spec.Pool.Name}
	}
	owners := map[[2]string]string{} // empty for a pool that is not one node's
	for _, slice := range all {
		node := ptr.Deref(slice.Spec.NodeName, "")
		if other, seen := owners[poolOf(slice)]; seen && other != node {
			node = ""
		}
		owners[poolOf(slice)] = node
	}
	for _, slice := range all {
		if node := owners[poolOf(slice)]; node != "" {
			v.local[node] = append(v.local[node], tainted(slice, rules))
		} else {
			v.remote = append(v.remote, tainted(slice, rules))
		}
	}
}

// reachedBy reports whether a node may have any device at all.
func (v *inventory) reachedBy(node int32) bool {
	return len(v.remote)+len(v.local[v.nodes.List[node].Name]) > 0
}

// mark records an allocation's devices as taken, or as free again.
func (v *inventory) mark(allocation resourcev1.AllocationResult, taken bool) {
	for _, result := range allocation.Devices.Results {
		id := structured.MakeDeviceID(result.Driver, result.Pool, result.Device)
		switch {
		case ptr.Deref(result.AdminAccess, false):
		case result.ShareID == nil && taken:
			v.state.AllocatedDevices.Insert(id)
		case result.ShareID == nil:
			v.state.AllocatedDevices.Delete(id)
		case taken:
			v.state.AllocatedSharedDeviceIDs.Insert(structured.MakeSharedDeviceID(id, result.ShareID))
			v.state.AggregatedCapacity.Insert(structured.NewDeviceConsumedCapacity(id, result.ConsumedCapacity))
		default:
			v.state.AllocatedSharedDeviceIDs.Delete(structured.MakeSharedDeviceID(id, result.ShareID))
			v.state.AggregatedCapacity.Remove(structured.NewDeviceConsumedCapacity(id, result.ConsumedCapacity))
		}
	}
}

// find has one result for each claim, or none if they cannot all be met on the node.
func (v *inventory) find(ctx context.Context, node int32, claims []*resourcev1.ResourceClaim) ([]resourcev1.AllocationResult, error) {
	c, object := v.cluster, v.nodes.List[node]
	allocator, err := structured.NewAllocator(ctx, dynamicresources.AllocatorFeatures(c.features), v.state,
		classLister{c.objects.Resource().V1().DeviceClasses().Lister()}, slices.Concat(v.local[object.Name], v.remote), c.selectors())
	if err != nil {
		return nil, err
	}
	results, err := allocator.Allocate(ctx, object, claims)
	if err != nil || len(results) < len(claims) {
		return nil, err
	}
	return results, nil
}

// give allocates shared claims and a replica's own on a node, all or none.
func (v *inventory) give(ctx context.Context, node int32, shared, own []*resourcev1.ResourceClaim) (bool, error) {
	results, err := v.find(ctx, node, slices.Concat(shared, own))
	for i, result := range results {
		a := Allocation{AllocationResult: result}
		if i < len(shared) {
			a.Shared = types.NamespacedName{Namespace: shared[i].Namespace, Name: shared[i].Name}
		}
		v.mark(result, true)
		v.given = append(v.given, a)
	}
	return results != nil, err
}

func (v *inventory) takeBack() {
	for _, a := range v.given {
		v.mark(a.AllocationResult, false)
	}
	v.given = nil
}

type classLister struct {
	resourcelisters.DeviceClassLister
}

func (l classLister) List() ([]*resourcev1.DeviceClass, error) {
	return l.DeviceClassLister.List(labels.Everything())
}
