package fit

import (
	"cmp"
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
)

// stock is the devices that each node has for one extended resource of a set.
type stock struct {
	// standIn is for one device.
	standIn Claim[*resourcev1.ResourceClaim]
	perSet  int64
	// most is what each node's replicas could use at all, and found what they have been given.
	most, found []int64
}

// stocksOf has one entry for each resource of the components' stand-ins, in order.
func stocksOf(room Room, components []Component) []*stock {
	stocks := map[corev1.ResourceName]*stock{}
	for _, c := range components {
		for _, claim := range c.Tally.replica.Devices {
			s, each := stocks[claim.StandsFor], c.Tally.replica.Cost.Of(claim.StandsFor)
			if s == nil {
				claim.Object = claim.Object.DeepCopy()
				claim.Object.Spec.Devices.Requests[0].Exactly.Count = 1
				s = &stock{standIn: claim, most: make([]int64, len(room.Nodes.List)), found: make([]int64, len(room.Nodes.List))}
				stocks[claim.StandsFor] = s
			}
			s.perSet = Sum(s.perSet, each, c.Replicas)
			for node := range c.Tally.Nodes() {
				if claim.neededOn(room.Nodes, node) {
					s.most[node] = Sum(s.most[node], each, int32(min(room.Left(corev1.ResourcePods, node), Max)))
				}
			}
		}
	}
	return slices.SortedFunc(maps.Values(stocks), func(a, b *stock) int { return cmp.Compare(a.standIn.StandsFor, b.standIn.StandsFor) })
}

// draw takes one set's worth of devices on a node, or what there is, and reports whether it got any.
func (s *stock) draw(ctx context.Context, pool *inventory, node int32) bool {
	before := s.found[node]
	for s.found[node] < s.most[node] && s.found[node]-before < s.perSet {
		if given, _ := pool.give(ctx, node, nil, []*resourcev1.ResourceClaim{s.standIn.Object}); given && ctx.Err() == nil {
			s.found[node]++
		} else {
			s.most[node] = s.found[node]
		}
	}
	return s.found[node] > before
}

// countingDevices returns a room whose columns count the devices for the components' stand-ins,
// and whether there are any of those. Each device is given to one node and one resource. So what
// fits the columns really fits, but where several could have had it, more might.
func countingDevices(ctx context.Context, room Room, components []Component) (Room, bool) {
	i := slices.IndexFunc(components, func(c Component) bool { return c.Tally.inventory != nil })
	if i < 0 {
		return room, false
	}
	pool, stocks := components[i].Tally.inventory, stocksOf(room, components)
	pool.takeBack()
	for node := int32(0); int(node) < len(room.Nodes.List) && ctx.Err() == nil; node++ {
		for more := true; more; {
			more = false
			for _, s := range stocks {
				more = s.draw(ctx, pool, node) || more
			}
		}
	}
	for _, s := range stocks {
		room = room.stocked(s.standIn, func(node int32) int64 { return s.found[node] })
	}
	return room, true
}
