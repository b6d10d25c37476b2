package fit

import (
	"context"
	"errors"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/dynamic-resource-allocation/structured"

	"github.com/headroom-k8s/headroom/estimator/internal/devices"
	"github.com/headroom-k8s/headroom/snapshot"
)

// deviceClaims gives a filler's replicas their devices.
type deviceClaims struct {
	allocator *devices.Allocator
	nodes     *snapshot.Nodes
	// before is the devices before any replica was given some, and pools an overlay of it.
	before, pools *devices.Pools

	// each is claimed by every replica. shared is allocated once, for the first, into sharedGiven.
	each        []Claim[*resourcev1.ResourceClaim]
	shared      []*resourcev1.ResourceClaim
	sharedGiven []devices.Allocation
	// supply, if not nil, is what has been learnt of each node. It is kept where no node's devices
	// depend on another's, so that later runs need not ask the allocator twice.
	supply []supply
	// firstError is the fewest replicas after which the allocator can end in an error, such as a
	// selector's. kube-scheduler then places no more, not even on other nodes.
	firstError Bound
	refusal    error // the latest that concerns only its node
	// skipExhausted spares the allocator the nodes that have no device left. A count cannot, since
	// it must hear of every error.
	skipExhausted bool
}

// supply is the replicas that a node has devices for, as far as is known.
type supply struct {
	served    int32
	exhausted bool
}

// NamesDeviceClaim reports whether the replica uses a device claim that is not made for it alone.
func (r *Replica) NamesDeviceClaim() bool {
	return slices.ContainsFunc(r.Devices, func(c Claim[*resourcev1.ResourceClaim]) bool { return c.Origin != Generated })
}

// applyDevices keeps replicas with the devices that their shared claims have, and prepares to
// allocate the rest.
func (p *problem) applyDevices(ctx context.Context) {
	d := &deviceClaims{
		allocator:  p.replica.cluster.allocator,
		nodes:      p.resources.Nodes,
		before:     p.Devices,
		firstError: Bound{Count: Max},
	}
	for _, claim := range p.replica.Devices {
		if claim.Origin == Generated {
			d.each = append(d.each, claim)
		} else if !p.followAllocation(claim) {
			d.shared = append(d.shared, claim.Object)
		}
	}
	if len(d.each)+len(d.shared) == 0 {
		return
	}
	d.pools = d.before.Overlay()
	d.skipExhausted = p.placing && needsFreeDevice(p.replica.Devices)
	if !p.placing && len(d.shared) == 0 && !d.pools.HasRemote() {
		d.supply = make([]supply, len(d.nodes.List))
	}
	p.devices = d
	p.pools = d.before
	p.keep(d.limit(), func(node int32) bool { return d.pools.Reach(d.nodes.List[node].Name) || len(d.eachOn(node)) == 0 })
	p.gatherAtSharedDevices(ctx, d)
}

// gatherAtSharedDevices makes every replica follow a shared claim to where its devices turn out to be.
func (p *problem) gatherAtSharedDevices(ctx context.Context, d *deviceClaims) {
	for i := 0; i < len(p.slots) && len(d.shared) > 0 && ctx.Err() == nil; i++ {
		results, _ := d.find(ctx, p.slots[i].node, d.shared)
		for j, result := range results {
			if result.NodeSelector != nil {
				keys, byName := keysOf(result.NodeSelector)
				p.gather(d.nodes, keys, byName, Limit{Device, "all replicas must be with the devices of claim " + d.shared[j].Name})
			}
		}
		if results != nil {
			return
		}
	}
}

// followAllocation keeps replicas with the devices that a shared claim has, in the cluster or through
// a hold. It reports false if the claim has none.
func (p *problem) followAllocation(claim Claim[*resourcev1.ResourceClaim]) bool {
	name := types.NamespacedName{Namespace: claim.Object.Namespace, Name: claim.Object.Name}
	status := &claim.Object.Status
	p.capAll(
		int32(resourcev1.ResourceClaimReservedForMaxSize-len(status.ReservedFor)),
		Limit{Device, "claim " + name.Name + " can serve no more pods"},
	)
	allocation := status.Allocation
	if allocation == nil || claim.Origin == Arriving {
		held, ok := p.Devices.Held(name)
		if !ok {
			return false
		}
		allocation = &held.AllocationResult
		p.joined = append(p.joined, held)
	}
	if allocation.NodeSelector != nil {
		selector := nodeaffinity.NewLazyErrorNodeSelector(allocation.NodeSelector)
		var objects snapshot.NodeObjects
		p.keep(Limit{Device, "the devices of claim " + name.Name + " are elsewhere"}, func(node int32) bool {
			ok, _ := selector.Match(objects.Of(p.resources.Nodes.List[node]))
			return ok
		})
	}
	return true
}

// eachOn is the claims that every replica on a node has for itself. Stand-ins make one together.
func (d *deviceClaims) eachOn(node int32) (claims []*resourcev1.ResourceClaim) {
	var standIns *resourcev1.ResourceClaim
	for _, claim := range d.each {
		switch {
		case claim.StandsFor == "":
			claims = append(claims, claim.Object)
		case claim.neededOn(d.nodes, node):
			if standIns == nil {
				standIns = &resourcev1.ResourceClaim{ObjectMeta: claim.Object.ObjectMeta}
			}
			standIns.Spec.Devices.Requests = append(standIns.Spec.Devices.Requests, claim.Object.Spec.Devices.Requests...)
		}
	}
	if standIns != nil {
		claims = append(claims, standIns)
	}
	return claims
}

// take gives one more replica its own devices on a node that has some placed already. Once that
// fails, it fails there for good. What supply already knows comes without the devices.
func (d *deviceClaims) take(ctx context.Context, node, placed int32) ([]devices.Allocation, bool) {
	if d.supply == nil {
		return d.allocate(ctx, node, placed)
	}
	known := &d.supply[node]
	if placed == known.served && !known.exhausted {
		if _, given := d.allocate(ctx, node, placed); given {
			known.served++
		} else {
			known.exhausted = true
		}
	}
	return nil, placed < known.served
}

func (d *deviceClaims) allocate(ctx context.Context, node, placed int32) (own []devices.Allocation, given bool) {
	shared := d.shared[len(d.sharedGiven):]
	claims := slices.Concat(shared, d.eachOn(node))
	if len(claims) == 0 {
		return nil, true
	}
	results, err := d.find(ctx, node, claims)
	switch {
	case err == nil || ctx.Err() != nil:
	case errors.Is(err, structured.ErrFailedAllocationOnNode):
		d.refusal = err
	case placed < d.firstError.Count:
		d.firstError = Bound{Limit{Device, err.Error()}, placed}
	}
	for i, result := range results {
		allocation := devices.Allocation{AllocationResult: result}
		if i < len(shared) {
			allocation.Shared = types.NamespacedName{Namespace: shared[i].Namespace, Name: shared[i].Name}
			d.sharedGiven = append(d.sharedGiven, allocation)
		} else {
			own = append(own, allocation)
		}
		d.pools.Take(allocation)
	}
	return own, results != nil
}

func (d *deviceClaims) find(ctx context.Context, node int32, claims []*resourcev1.ResourceClaim) ([]resourcev1.AllocationResult, error) {
	if d.skipExhausted && d.pools.Exhausted(d.nodes.List[node].Name) {
		return nil, nil
	}
	return d.allocator.Find(ctx, d.pools, d.nodes.List[node].Object(), claims)
}

// needsFreeDevice reports that the claims cannot be met by admin access alone.
func needsFreeDevice(claims []Claim[*resourcev1.ResourceClaim]) bool {
	return !slices.ContainsFunc(claims, func(c Claim[*resourcev1.ResourceClaim]) bool {
		return slices.ContainsFunc(c.Object.Spec.Devices.Requests, func(r resourcev1.DeviceRequest) bool {
			return r.Exactly != nil && r.Exactly.AdminAccess != nil
		})
	})
}

// reset begins a run.
func (d *deviceClaims) reset() {
	if d.supply == nil {
		d.pools = d.before.Overlay()
		d.sharedGiven = nil
	}
}

func (d *deviceClaims) limit() Limit {
	switch {
	case d.firstError.Count < Max:
		return d.firstError.Limit
	case d.refusal != nil:
		return Limit{Device, d.refusal.Error()}
	case len(d.each) == 0:
		return Limit{Device, "no more free devices for claim " + d.shared[0].Name}
	case d.each[0].StandsFor != "":
		return Limit{Device, "no more free devices for " + string(d.each[0].StandsFor)}
	}
	return Limit{Device, "no more free devices for claim " + d.each[0].Object.Name}
}
