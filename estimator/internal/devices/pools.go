// Package devices keeps the member's devices by pool, with those that are taken, and gives out the
// rest through kube-scheduler's own allocator.
package devices

import (
	"iter"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
)

// Allocation is the devices that one claim has been given, in the cluster or here.
type Allocation struct {
	resourcev1.AllocationResult
	// Shared names the claim if it was allocated here, for all replicas that use it. Each hold of
	// those replicas has a copy of the Allocation.
	Shared types.NamespacedName
}

// AllocationOf is false for a claim that is nil, or has no devices.
func AllocationOf(claim *resourcev1.ResourceClaim) (Allocation, bool) {
	if claim == nil || claim.Status.Allocation == nil {
		return Allocation{}, false
	}
	return Allocation{AllocationResult: *claim.Status.Allocation}, true
}

// PoolID names a pool.
type PoolID struct {
	Driver, Name string
}

// PoolOf names a slice's pool.
func PoolOf(slice *resourcev1.ResourceSlice) PoolID {
	return PoolID{slice.Spec.Driver, slice.Spec.Pool.Name}
}

// pool is never modified, so copies of Pools can share it.
type pool struct {
	stored  []*resourcev1.ResourceSlice // by name
	tainted []*resourcev1.ResourceSlice // the same, with the taints of the rules
	// taken points into the allocations. A shared one is here once for each hold that has it.
	taken []*resourcev1.DeviceRequestAllocationResult
}

// Pools is the devices of a cluster. An overlay has the changes to its base, and leaves that alone.
type Pools struct {
	base   *Pools // nil unless this is an overlay
	pools  map[PoolID]pool
	shared map[types.NamespacedName]sharedClaim

	// byNode lists each node's own pools. Those that are not one node's are under the empty name.
	// The lists are never modified.
	byNode map[string][]PoolID
	rules  []*resourcev1.DeviceTaintRule
	frozen atomic.Pointer[Pools]
}

type sharedClaim struct {
	allocation Allocation
	holds      int
}

// NewPools has no devices yet.
func NewPools() *Pools {
	return &Pools{pools: map[PoolID]pool{}, shared: map[types.NamespacedName]sharedClaim{}, byNode: map[string][]PoolID{}}
}

// Fork returns an overlay that later changes to p, or to its base, leave alone.
func (p *Pools) Fork() *Pools {
	if p.base == nil {
		return p.freeze().Overlay()
	}
	base := p.base.freeze()
	return &Pools{base: base, pools: maps.Clone(p.pools), shared: maps.Clone(p.shared), byNode: base.byNode}
}

// freeze returns a copy that never changes. Questions share it until the pools change.
func (p *Pools) freeze() *Pools {
	frozen := p.frozen.Load()
	if frozen == nil {
		frozen = &Pools{base: p.base, pools: maps.Clone(p.pools), shared: maps.Clone(p.shared), byNode: maps.Clone(p.byNode)}
		frozen.frozen.Store(frozen)
		p.frozen.Store(frozen)
	}
	return frozen
}

// Overlay returns a cheap copy, on which devices can be taken and released while p stays as it is.
func (p *Pools) Overlay() *Pools {
	return &Pools{base: p, pools: map[PoolID]pool{}, shared: map[types.NamespacedName]sharedClaim{}, byNode: p.byNode}
}

func (p *Pools) pool(id PoolID) pool {
	found, own := p.pools[id]
	if own || p.base == nil {
		return found
	}
	return p.base.pool(id)
}

func (p *Pools) setPool(id PoolID, changed pool) {
	p.frozen.Store(nil)
	p.pools[id] = changed
	if p.base == nil && len(changed.stored)+len(changed.taken) == 0 {
		delete(p.pools, id)
	}
}

// SetSlice adds a slice or, if present is false, removes it.
func (p *Pools) SetSlice(slice *resourcev1.ResourceSlice, present bool) {
	id := PoolOf(slice)
	changed := p.pools[id]
	p.list(id, changed, false)
	changed.stored = slices.DeleteFunc(slices.Clone(changed.stored), func(s *resourcev1.ResourceSlice) bool { return s.Name == slice.Name })
	if present {
		changed.stored = append(changed.stored, slice)
		slices.SortFunc(changed.stored, func(a, b *resourcev1.ResourceSlice) int { return strings.Compare(a.Name, b.Name) })
	}
	p.list(id, changed, true)
	p.setPool(id, p.withTaints(changed))
}

// SetTaintRules replaces the rules that taint devices.
func (p *Pools) SetTaintRules(rules []*resourcev1.DeviceTaintRule) {
	p.rules = rules
	for id, unchanged := range p.pools {
		p.setPool(id, p.withTaints(unchanged))
	}
}

func (p *Pools) withTaints(changed pool) pool {
	changed.tainted = make([]*resourcev1.ResourceSlice, len(changed.stored))
	for i, slice := range changed.stored {
		changed.tainted[i] = tainted(slice, p.rules)
	}
	return changed
}

// list enters a pool under its node, or takes it out.
func (p *Pools) list(id PoolID, listed pool, present bool) {
	if len(listed.stored) == 0 {
		return
	}
	node := listed.node()
	ids := slices.DeleteFunc(slices.Clone(p.byNode[node]), func(other PoolID) bool { return other == id })
	if present {
		ids = append(ids, id)
	}
	p.byNode[node] = ids
	if len(ids) == 0 {
		delete(p.byNode, node)
	}
}

// node is empty unless all the pool's slices belong to one node. The allocator must see a pool whole.
func (p pool) node() (name string) {
	for i, slice := range p.stored {
		own := ptr.Deref(slice.Spec.NodeName, "")
		if i > 0 && own != name {
			return ""
		}
		name = own
	}
	return name
}

// NodeOf is empty for a pool that is not one node's own.
func (p *Pools) NodeOf(id PoolID) string { return p.pool(id).node() }

// HasRemote reports whether some pool is not one node's own.
func (p *Pools) HasRemote() bool { return len(p.byNode[""]) > 0 }

// Reach reports whether a node may have any device at all.
func (p *Pools) Reach(node string) bool { return p.HasRemote() || len(p.byNode[node]) > 0 }

// Exhausted reports that a node certainly has no device left.
func (p *Pools) Exhausted(node string) bool {
	return !p.HasRemote() && !slices.ContainsFunc(p.byNode[node], func(id PoolID) bool { return !p.pool(id).exhausted() })
}

func (p pool) exhausted() bool {
	devices := 0
	for _, slice := range p.stored {
		devices += len(slice.Spec.Devices)
	}
	if len(p.taken) < devices {
		return false
	}
	for _, slice := range p.stored {
		for i := range slice.Spec.Devices {
			takesIt := func(r *resourcev1.DeviceRequestAllocationResult) bool {
				return r.Device == slice.Spec.Devices[i].Name && r.ShareID == nil
			}
			if !slices.ContainsFunc(p.taken, takesIt) {
				return false
			}
		}
	}
	return true
}

// Take records an allocation's devices as taken.
func (p *Pools) Take(a Allocation) {
	p.countShared(a, 1)
	for id, result := range resultsOf(a) {
		changed := p.pool(id)
		changed.taken = append(slices.Clip(changed.taken), result)
		p.setPool(id, changed)
	}
}

// Release undoes one Take of the same allocation.
func (p *Pools) Release(a Allocation) {
	p.countShared(a, -1)
	for id, result := range resultsOf(a) {
		changed := p.pool(id)
		if i := slices.Index(changed.taken, result); i >= 0 {
			changed.taken = slices.Concat(changed.taken[:i], changed.taken[i+1:])
			p.setPool(id, changed)
		}
	}
}

// Held returns what holds have been given for a shared claim.
func (p *Pools) Held(claim types.NamespacedName) (Allocation, bool) {
	shared := p.sharedClaim(claim)
	return shared.allocation, shared.holds > 0
}

func (p *Pools) sharedClaim(claim types.NamespacedName) sharedClaim {
	found, own := p.shared[claim]
	if own || p.base == nil {
		return found
	}
	return p.base.sharedClaim(claim)
}

func (p *Pools) countShared(a Allocation, change int) {
	if a.Shared.Name == "" {
		return
	}
	p.frozen.Store(nil)
	holds := p.sharedClaim(a.Shared).holds + change
	p.shared[a.Shared] = sharedClaim{a, holds}
	if p.base == nil && holds == 0 {
		delete(p.shared, a.Shared)
	}
}

// PoolsOf lists the pools that an allocation takes from.
func PoolsOf(a Allocation) sets.Set[PoolID] {
	ids := sets.Set[PoolID]{}
	for id := range resultsOf(a) {
		ids.Insert(id)
	}
	return ids
}

// Conflict reports whether two allocations may be unable to stand side by side: they have the same
// device, or devices of a pool whose devices overlap.
func (p *Pools) Conflict(a, b Allocation) bool {
	hasCounters := func(s *resourcev1.ResourceSlice) bool { return len(s.Spec.SharedCounters) > 0 }
	for id, ours := range resultsOf(a) {
		for other, theirs := range resultsOf(b) {
			if id == other && (ours.Device == theirs.Device || slices.ContainsFunc(p.pool(id).stored, hasCounters)) {
				return true
			}
		}
	}
	return false
}

// resultsOf leaves out admin access, which takes nothing.
func resultsOf(a Allocation) iter.Seq2[PoolID, *resourcev1.DeviceRequestAllocationResult] {
	return func(yield func(PoolID, *resourcev1.DeviceRequestAllocationResult) bool) {
		for i := range a.Devices.Results {
			result := &a.Devices.Results[i]
			if !ptr.Deref(result.AdminAccess, false) && !yield(PoolID{result.Driver, result.Pool}, result) {
				return
			}
		}
	}
}
