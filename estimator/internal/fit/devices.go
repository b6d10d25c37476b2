package fit

import (
	"context"
	"slices"
	"strings"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	resourcelisters "k8s.io/client-go/listers/resource/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/dynamic-resource-allocation/structured"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/dynamicresources"
	"k8s.io/utils/ptr"

	"github.com/headroom-k8s/headroom/snapshot"
)

// devices allocates devices to replicas with kube-scheduler's own allocator.
type devices struct {
	cluster *Cluster
	nodes   *snapshot.Nodes
	// each is claimed by every replica. shared is allocated once, for the first.
	each   []Claim[*resourcev1.ResourceClaim]
	shared []*resourcev1.ResourceClaim
	// local has the slices of each node's pools, and remote those of pools that several nodes reach.
	local  map[string][]*resourcev1.ResourceSlice
	remote []*resourcev1.ResourceSlice
	state  structured.AllocatedState
	given  []resourcev1.AllocationResult // since the last reset
	err    error                         // the latest from the allocator
}

// applyDevices keeps replicas with the devices that their shared claims have, and prepares to
// allocate the rest.
func (t *Tally) applyDevices(ctx context.Context, p *problem, neighbours []Neighbours) {
	d := &devices{cluster: t.replica.cluster, nodes: t.room.Nodes}
	for _, claim := range t.replica.Devices {
		object := claim.Object
		if claim.Origin == Generated {
			d.each = append(d.each, claim)
			continue
		}
		p.capAll(int32(resourcev1.ResourceClaimReservedForMaxSize-len(object.Status.ReservedFor)), Limit{Device, "claim " + object.Name + " can serve no more pods"})
		switch allocation := object.Status.Allocation; {
		case allocation == nil || claim.Origin == Arriving:
			d.shared = append(d.shared, object)
		case allocation.NodeSelector != nil:
			selector := nodeaffinity.NewLazyErrorNodeSelector(allocation.NodeSelector)
			t.keep(Limit{Device, "the devices of claim " + object.Name + " are elsewhere"}, func(node int32) bool {
				ok, _ := selector.Match(d.nodes.List[node])
				return ok
			})
		}
	}
	if len(d.each)+len(d.shared) == 0 {
		return
	}
	if slices.ContainsFunc(neighbours, func(n Neighbours) bool { return n.Unallocated }) {
		t.Exact = false
		t.keep(Limit{Rule: WorkBudget}, func(int32) bool { return false })
		return
	}
	d.load(neighbours)
	p.devices, t.devices = d, d
	if len(d.remote) == 0 {
		t.keep(d.limit(), func(node int32) bool { return len(d.local[d.nodes.List[node].Name]) > 0 || len(d.eachOn(node)) == 0 })
	}

	// Where a shared claim's devices turn out to be, every replica must follow.
	for i := 0; i < len(t.slots) && len(d.shared) > 0 && ctx.Err() == nil; i++ {
		if results := d.allocate(ctx, t.slots[i].node, d.shared); results != nil {
			for j, result := range results {
				if keys, byName := keysOf(result.NodeSelector); result.NodeSelector != nil {
					p.gather(t.room.Nodes, keys, byName, Limit{Device, "all replicas must be with the devices of claim " + d.shared[j].Name})
				}
			}
			return
		}
	}
}

func (d *devices) load(neighbours []Neighbours) {
	api := d.cluster.objects.Resource().V1()
	all, _ := api.ResourceSlices().Lister().List(labels.Everything())
	slices.SortFunc(all, func(a, b *resourcev1.ResourceSlice) int { return strings.Compare(a.Name, b.Name) })
	d.local = map[string][]*resourcev1.ResourceSlice{}
	rules, _ := api.DeviceTaintRules().Lister().List(labels.Everything())
	for _, slice := range all {
		slice = tainted(slice, rules)
		if node := ptr.Deref(slice.Spec.NodeName, ""); node != "" {
			d.local[node] = append(d.local[node], slice)
		} else {
			d.remote = append(d.remote, slice)
		}
	}

	d.state = structured.AllocatedState{
		AllocatedDevices:         sets.Set[structured.DeviceID]{},
		AllocatedSharedDeviceIDs: sets.Set[structured.SharedDeviceID]{},
		AggregatedCapacity:       structured.NewConsumedCapacityCollection(),
	}
	claims, _ := api.ResourceClaims().Lister().List(labels.Everything())
	for _, claim := range claims {
		if claim.Status.Allocation != nil {
			d.mark(*claim.Status.Allocation, true)
		}
	}
	for _, n := range neighbours {
		for _, allocation := range n.Devices {
			d.mark(allocation, true)
		}
	}
}

// mark records an allocation's devices as taken, or as free again.
func (d *devices) mark(allocation resourcev1.AllocationResult, taken bool) {
	for _, result := range allocation.Devices.Results {
		id := structured.MakeDeviceID(result.Driver, result.Pool, result.Device)
		switch {
		case ptr.Deref(result.AdminAccess, false):
		case result.ShareID == nil && taken:
			d.state.AllocatedDevices.Insert(id)
		case result.ShareID == nil:
			d.state.AllocatedDevices.Delete(id)
		case taken:
			d.state.AllocatedSharedDeviceIDs.Insert(structured.MakeSharedDeviceID(id, result.ShareID))
			d.state.AggregatedCapacity.Insert(structured.NewDeviceConsumedCapacity(id, result.ConsumedCapacity))
		default:
			d.state.AllocatedSharedDeviceIDs.Delete(structured.MakeSharedDeviceID(id, result.ShareID))
			d.state.AggregatedCapacity.Remove(structured.NewDeviceConsumedCapacity(id, result.ConsumedCapacity))
		}
	}
}

// allocate returns nil if the claims cannot all be met on the node.
func (d *devices) allocate(ctx context.Context, node int32, claims []*resourcev1.ResourceClaim) []resourcev1.AllocationResult {
	c := d.cluster
	allocator, err := structured.NewAllocator(ctx, dynamicresources.AllocatorFeatures(c.features), d.state,
		classLister{c.objects.Resource().V1().DeviceClasses().Lister()}, slices.Concat(d.local[d.nodes.List[node].Name], d.remote), c.selectors())
	var results []resourcev1.AllocationResult
	if err == nil {
		results, err = allocator.Allocate(ctx, d.nodes.List[node], claims)
	}
	if err != nil {
		d.err = err
	}
	if len(results) < len(claims) {
		return nil
	}
	return results
}

// eachOn is the claims that every replica on a node has for itself.
func (d *devices) eachOn(node int32) (claims []*resourcev1.ResourceClaim) {
	for _, claim := range d.each {
		if claim.neededOn(d.nodes, node) {
			claims = append(claims, claim.Object)
		}
	}
	return claims
}

// take gives one more replica its devices on a node. Once that fails, it fails there for good.
func (d *devices) take(ctx context.Context, node int32) bool {
	claims := d.eachOn(node)
	if len(d.given) == 0 {
		claims = slices.Concat(d.shared, claims)
	}
	return len(claims) == 0 || d.give(ctx, node, claims)
}

// give allocates claims on a node, and records their devices as taken.
func (d *devices) give(ctx context.Context, node int32, claims []*resourcev1.ResourceClaim) bool {
	results := d.allocate(ctx, node, claims)
	for _, result := range results {
		d.mark(result, true)
	}
	d.given = append(d.given, results...)
	return results != nil
}

func (d *devices) reset() {
	for _, allocation := range d.given {
		d.mark(allocation, false)
	}
	d.given = nil
}

func (d *devices) limit() Limit {
	switch {
	case d.err != nil:
		return Limit{Device, d.err.Error()}
	case len(d.each) == 0:
		return Limit{Device, "no more free devices for claim " + d.shared[0].Name}
	case d.each[0].StandsFor != "":
		return Limit{Device, "no more free devices for " + string(d.each[0].StandsFor)}
	}
	return Limit{Device, "no more free devices for claim " + d.each[0].Object.Name}
}

type classLister struct {
	resourcelisters.DeviceClassLister
}

func (l classLister) List() ([]*resourcev1.DeviceClass, error) {
	return l.DeviceClassLister.List(labels.Everything())
}
