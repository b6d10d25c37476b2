package fit

import (
	"cmp"
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/headroom-k8s/headroom/estimator/internal/devices"
)

// deviceColumn is the devices that each node has for one extended resource of a set.
type deviceColumn struct {
	// standIn is for one device.
	standIn Claim[*resourcev1.ResourceClaim]
	perSet  int64
	// most is what each node's replicas could use at all, and found what they have been given.
	most, found []int64
}

// deviceColumnsOf has one entry for each resource of the components' stand-ins, in order.
func deviceColumnsOf(resources Resources, components []Component) []*deviceColumn {
	columns := map[corev1.ResourceName]*deviceColumn{}
	for _, c := range components {
		for _, claim := range c.Tally.replica.Devices {
			s := columns[claim.StandsFor]
			each := c.Tally.replica.Cost.Of(claim.StandsFor)
			if s == nil {
				claim.Object = claim.Object.DeepCopy()
				claim.Object.Spec.Devices.Requests[0].Exactly.Count = 1
				s = &deviceColumn{
					standIn: claim,
					most:    make([]int64, len(resources.Nodes.List)),
					found:   make([]int64, len(resources.Nodes.List)),
				}
				columns[claim.StandsFor] = s
			}
			s.perSet = Sum(s.perSet, each, c.Replicas)
			for node := range c.Tally.Nodes() {
				if claim.neededOn(resources.Nodes, node) {
					s.most[node] = Sum(s.most[node], each, int32(min(resources.Left(corev1.ResourcePods, node), Max)))
				}
			}
		}
	}
	return slices.SortedFunc(
		maps.Values(columns),
		func(a, b *deviceColumn) int { return cmp.Compare(a.standIn.StandsFor, b.standIn.StandsFor) },
	)
}

// allocate takes one set's worth of devices on a node, or what there is, and reports whether it got any.
func (s *deviceColumn) allocate(ctx context.Context, t *Tally, pools *devices.Pools, node int32) bool {
	before := s.found[node]
	for s.found[node] < s.most[node] && s.found[node]-before < s.perSet {
		results, _ := t.replica.cluster.allocator.Find(
			ctx,
			pools,
			t.resources.Nodes.List[node].Object(),
			[]*resourcev1.ResourceClaim{s.standIn.Object},
		)
		if results == nil || ctx.Err() != nil {
			s.most[node] = s.found[node]
			break
		}
		pools.Take(devices.Allocation{AllocationResult: results[0]})
		s.found[node]++
	}
	return s.found[node] > before
}

// countingDevices returns resources whose columns count the devices for the components' stand-ins,
// and whether there are any of those. Each device is given to one node and one resource. So what
// fits the columns really fits, but where several could have had it, more might.
func countingDevices(ctx context.Context, resources Resources, components []Component) (Resources, bool) {
	i := slices.IndexFunc(components, func(c Component) bool { return c.Tally.pools != nil })
	if i < 0 {
		return resources, false
	}
	tally := components[i].Tally
	pools := tally.pools.Overlay()
	columns := deviceColumnsOf(resources, components)
	for node := int32(0); int(node) < len(resources.Nodes.List) && ctx.Err() == nil; node++ {
		for more := true; more; {
			more = false
			for _, s := range columns {
				more = s.allocate(ctx, tally, pools, node) || more
			}
		}
	}
	for _, s := range columns {
		resources = resources.withStandIn(s.standIn, func(node int32) int64 { return s.found[node] })
	}
	return resources, true
}
