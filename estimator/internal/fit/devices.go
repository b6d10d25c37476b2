package fit

import (
	"context"
	"errors"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/dynamic-resource-allocation/structured"
)

// devices gives the replicas of a simulation their devices.
type devices struct {
	*inventory
	// each is claimed by every replica. shared is allocated once, for the first.
	each   []Claim[*resourcev1.ResourceClaim]
	shared []*resourcev1.ResourceClaim
	// supply, if not nil, is what has been learnt of each node. It is kept where no node's devices
	// depend on another's, so that simulations need not ask the allocator twice.
	supply []supply
	// jam is the fewest replicas after which the allocator can end in an error, such as a selector's.
	// kube-scheduler then places no more, not even on other nodes.
	jam     Bound
	refusal error // the latest that concerns only its node
}

// supply is the replicas that a node has devices for, as far as is known.
type supply struct {
	served int32
	spent  bool
}

// applyDevices keeps replicas with the devices that their shared claims have, and prepares to
// allocate the rest.
func (t *Tally) applyDevices(ctx context.Context, p *problem, neighbours []Neighbours) {
	d := &devices{jam: Bound{Count: Max}}
	for _, claim := range t.replica.Devices {
		if claim.Origin == Generated {
			d.each = append(d.each, claim)
		} else if !t.followAllocation(p, claim, neighbours) {
			d.shared = append(d.shared, claim.Object)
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
	d.inventory = newInventory(t.replica.cluster, t.room.Nodes, neighbours)
	if len(d.shared)+len(d.remote) == 0 {
		d.supply = make([]supply, len(d.nodes.List))
	}
	p.devices, t.inventory = d, d.inventory
	t.keep(d.limit(), func(node int32) bool { return d.reachedBy(node) || len(d.eachOn(node)) == 0 })

	// Where a shared claim's devices turn out to be, every replica must follow.
	for i := 0; i < len(t.slots) && len(d.shared) > 0 && ctx.Err() == nil; i++ {
		if results, _ := d.find(ctx, t.slots[i].node, d.shared); results != nil {
			for j, result := range results {
				if keys, byName := keysOf(result.NodeSelector); result.NodeSelector != nil {
					p.gather(t.room.Nodes, keys, byName, Limit{Device, "all replicas must be with the devices of claim " + d.shared[j].Name})
				}
			}
			return
		}
	}
}

// followAllocation keeps replicas with the devices that a shared claim has, in the cluster or through
// a hold. It reports false if the claim has none.
func (t *Tally) followAllocation(p *problem, claim Claim[*resourcev1.ResourceClaim], neighbours []Neighbours) bool {
	name, status := types.NamespacedName{Namespace: claim.Object.Namespace, Name: claim.Object.Name}, &claim.Object.Status
	p.capAll(int32(resourcev1.ResourceClaimReservedForMaxSize-len(status.ReservedFor)), Limit{Device, "claim " + name.Name + " can serve no more pods"})
	allocation := status.Allocation
	if allocation == nil || claim.Origin == Arriving {
		held := heldAllocation(name, neighbours)
		if held == nil {
			return false
		}
		allocation, p.joined = &held.AllocationResult, append(p.joined, *held)
	}
	if allocation.NodeSelector != nil {
		selector := nodeaffinity.NewLazyErrorNodeSelector(allocation.NodeSelector)
		t.keep(Limit{Device, "the devices of claim " + name.Name + " are elsewhere"}, func(node int32) bool {
			ok, _ := selector.Match(t.room.Nodes.List[node])
			return ok
		})
	}
	return true
}

func heldAllocation(claim types.NamespacedName, neighbours []Neighbours) *Allocation {
	for _, n := range neighbours {
		if i := slices.IndexFunc(n.Devices, func(a Allocation) bool { return a.Shared == claim }); i >= 0 {
			return &n.Devices[i]
		}
	}
	return nil
}

// eachOn is the claims that every replica on a node has for itself. Stand-ins make one together.
func (d *devices) eachOn(node int32) (claims []*resourcev1.ResourceClaim) {
	var standIns resourcev1.ResourceClaim
	for _, claim := range d.each {
		if claim.StandsFor == "" {
			claims = append(claims, claim.Object)
		} else if claim.neededOn(d.nodes, node) {
			standIns.ObjectMeta = claim.Object.ObjectMeta
			standIns.Spec.Devices.Requests = append(standIns.Spec.Devices.Requests, claim.Object.Spec.Devices.Requests...)
		}
	}
	if standIns.Name != "" {
		claims = append(claims, &standIns)
	}
	return claims
}

// take gives one more replica its devices on a node that has some placed already. Once that fails,
// it fails there for good.
func (d *devices) take(ctx context.Context, node, placed int32) bool {
	if d.supply == nil {
		return d.allocate(ctx, node, placed)
	}
	known := &d.supply[node]
	if placed == known.served && !known.spent {
		if known.spent = !d.allocate(ctx, node, placed); !known.spent {
			known.served++
		}
	}
	return placed < known.served
}

func (d *devices) allocate(ctx context.Context, node, placed int32) bool {
	shared, own := d.shared, d.eachOn(node)
	if len(d.given) > 0 {
		shared = nil
	}
	if len(shared)+len(own) == 0 {
		return true
	}
	given, err := d.give(ctx, node, shared, own)
	switch {
	case err == nil || ctx.Err() != nil:
	case errors.Is(err, structured.ErrFailedAllocationOnNode):
		d.refusal = err
	case placed < d.jam.Count:
		d.jam = Bound{Limit{Device, err.Error()}, placed}
	}
	return given
}

// reset begins a simulation.
func (d *devices) reset() {
	if d.supply == nil {
		d.takeBack()
	}
}

func (d *devices) limit() Limit {
	switch {
	case d.jam.Count < Max:
		return d.jam.Limit
	case d.refusal != nil:
		return Limit{Device, d.refusal.Error()}
	case len(d.each) == 0:
		return Limit{Device, "no more free devices for claim " + d.shared[0].Name}
	case d.each[0].StandsFor != "":
		return Limit{Device, "no more free devices for " + string(d.each[0].StandsFor)}
	}
	return Limit{Device, "no more free devices for claim " + d.each[0].Object.Name}
}
