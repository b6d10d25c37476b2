package fit

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/headroom-k8s/headroom/estimator/internal/devices"
	"github.com/headroom-k8s/headroom/snapshot"
)

// batchShare is how many sets are placed at once, as a part of those placed so far. That keeps
// near the order of one set after another, in a number of steps that grows with the logarithm.
const batchShare = 8

// SetMember is a Component whose Tally has not been counted yet, with what it takes to place it.
type SetMember struct {
	Component
	Shape *snapshot.Shape
	// Around has what the member needs for placing.
	Around Surroundings
}

// PlaceSets counts the sets that can be placed under every rule, between the members too. The members
// are in the order in which their pods are created.
func PlaceSets(ctx context.Context, resources Resources, members []SetMember) Result {
	result := packAlone(ctx, resources, members)
	if result.Replicas == 0 {
		return result
	}
	hardestFirst := slices.Clone(members)
	slices.SortStableFunc(hardestFirst, func(a, b SetMember) int {
		return cmp.Compare(a.Tally.total/int64(a.Replicas), b.Tally.total/int64(b.Replicas))
	})
	// Most rules cost nothing that the members' own counts have not shown. The rest of the time is
	// for when they do.
	hopeful, cancel := halfOf(ctx)
	defer cancel()
	allAtOnce := newSetPlacer(resources, hardestFirst)
	if allAtOnce.add(hopeful, result.Replicas) {
		allAtOnce.releaseDevices(0)
		return result
	}

	p := newSetPlacer(resources, members)
	defer p.releaseDevices(0)
	var sets int32
	for most := result.Replicas; most > 0 && sets < result.Replicas && ctx.Err() == nil; {
		batch := min(max(1, sets/batchShare), most, result.Replicas-sets)
		if p.add(ctx, batch) {
			sets += batch
		} else {
			most = batch / 2
		}
	}
	if sets < result.Replicas {
		result.Replicas = sets
		result.Exact = false
		result.Limit = cmp.Or(p.limit, result.Limit)
	}
	if !result.Exact && ctx.Err() != nil {
		result.Limit = Limit{Rule: WorkBudget}
	}
	return result
}

// packAlone is the most sets that there can be, since it leaves out the rules between members. A member
// to which another could open nodes is limited by its resources alone.
func packAlone(ctx context.Context, resources Resources, members []SetMember) Result {
	var components []Component
	for _, m := range members {
		helps := func(other SetMember) bool { return other.Tally != m.Tally && m.Tally.replica.MayGainBy(other.Shape) }
		if !slices.ContainsFunc(members, helps) {
			m.Tally.Count(ctx, m.Around)
		}
		components = append(components, m.Component)
	}
	return Pack(ctx, resources, components)
}

func halfOf(ctx context.Context) (context.Context, context.CancelFunc) {
	deadline, limited := ctx.Deadline()
	if !limited {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, time.Until(deadline)/2)
}

// setPlacer places sets on its own copy of the resources. It borrows the members' device pools.
type setPlacer struct {
	resources Resources
	members   []SetMember
	nodes     [][]int32 // for each member, the node of each replica
	pools     *devices.Pools
	taken     []devices.Allocation
	// limit is what stopped the last member that did not fit.
	limit Limit
}

func newSetPlacer(resources Resources, members []SetMember) *setPlacer {
	resources.Held = resources.Held.Clone()
	p := &setPlacer{resources: resources, members: members, nodes: make([][]int32, len(members))}
	for _, m := range members {
		p.pools = cmp.Or(p.pools, m.Around.Devices)
	}
	return p
}

// add places more sets, or none. As in kube-scheduler, a pod that finds no node is tried again after
// others have found theirs.
func (p *setPlacer) add(ctx context.Context, sets int32) bool {
	before := make([]int, len(p.members))
	missing := make([]int32, len(p.members))
	for i, m := range p.members {
		before[i] = len(p.nodes[i])
		missing[i] = int32(min(int64(sets)*int64(m.Replicas), Max+1))
	}
	devicesBefore := len(p.taken)
	for progress := true; progress && ctx.Err() == nil; {
		progress = false
		for i := range p.members {
			placed := p.place(ctx, i, missing[i])
			missing[i] -= placed
			progress = progress || placed > 0
		}
		if slices.Max(missing) == 0 {
			return true
		}
	}
	for i, m := range p.members {
		for _, node := range p.nodes[i][before[i]:] {
			p.resources.Hold(m.Shape, node, -1)
		}
		p.nodes[i] = p.nodes[i][:before[i]]
	}
	p.releaseDevices(devicesBefore)
	return false
}

// place returns how many of one member's replicas found a node.
func (p *setPlacer) place(ctx context.Context, i int, wanted int32) int32 {
	if wanted == 0 {
		return 0
	}
	m := p.members[i]
	tally := m.Tally.replica.Tally(ctx, p.resources)
	placement := tally.Place(ctx, p.surroundings(m), nil, wanted)
	if len(placement.Replicas) == 0 {
		p.limit = tally.Limit
	}
	tally.Close()
	allocations := placement.SharedDevices
	for _, r := range placement.Replicas {
		p.resources.Hold(m.Shape, r.Node, 1)
		p.nodes[i] = append(p.nodes[i], r.Node)
		allocations = append(allocations, r.Devices...)
	}
	for _, a := range allocations {
		p.pools.Take(a)
		p.taken = append(p.taken, a)
	}
	return int32(len(placement.Replicas))
}

func (p *setPlacer) surroundings(m SetMember) Surroundings {
	around := m.Around.Clone()
	for j, other := range p.members {
		around.Add(m.Tally.replica, true, other.Tally.replica, Neighbours{Shape: other.Shape, Nodes: p.nodes[j]})
	}
	return around
}

// releaseDevices gives back all but the first so many allocations.
func (p *setPlacer) releaseDevices(kept int) {
	for _, a := range p.taken[kept:] {
		p.pools.Release(a)
	}
	p.taken = p.taken[:kept]
}
