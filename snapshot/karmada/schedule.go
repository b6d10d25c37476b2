package karmada

import (
	"cmp"
	"fmt"
	"slices"
)

// Room is how many more replicas the scheduler is told that a cluster has room for.
type Room func(*Cluster) int32

// Decision is what the scheduler does with a binding.
type Decision struct {
	// Shares is what the binding has afterwards.
	Shares Shares
	// Group is the one that has taken it.
	Group string
	// Refusal is nil if it was scheduled.
	Refusal *Refusal
	// Asked is the scheduler's own division, if the commit check has changed it.
	Asked Shares
}

// Refusal is why the first group that was tried could not take a binding.
type Refusal struct {
	Rule   RefusalRule
	Detail string
	// Room and Wanted count replicas, for NoRoom.
	Room, Wanted int64
}

// RefusalRule names a kind of Refusal. The names are part of the API.
type RefusalRule string

// The rules.
const (
	Suspended     RefusalRule = "suspended"
	NoCluster     RefusalRule = "no-cluster"
	ClusterSpread RefusalRule = "cluster-spread"
	NoRoom        RefusalRule = "room"
	// The rest keep a binding from moving off a lost cluster.
	NotEvicted RefusalRule = "not-evicted"
	Toleration RefusalRule = "toleration"
	Purge      RefusalRule = "purge"
)

func noRoom(room, wanted int64) *Refusal {
	return &Refusal{NoRoom, fmt.Sprintf("%d of %d fit, so Karmada moves none", room, wanted), room, wanted}
}

// candidate is a cluster that has passed the filters.
type candidate struct {
	*Cluster
	tier           int
	inUse          bool
	assigned, room int32
}

// capacity is the replicas that the cluster could have in all.
func (c candidate) capacity() int64 { return int64(c.assigned) + int64(c.room) }

func capacityOf(candidates []candidate) (total int64) {
	for _, c := range candidates {
		total += c.capacity()
	}
	return total
}

// Schedule decides as the scheduler does when a binding's clusters or replicas have changed. It asks for a
// cluster's room only if that can matter.
func (b *Binding) Schedule(clusters []*Cluster, room Room) Decision {
	if b.Suspended {
		return Decision{Shares: b.Shares, Refusal: &Refusal{Rule: Suspended, Detail: "the binding's scheduling is suspended"}}
	}
	var first *Refusal
	for _, group := range b.Placement.GroupsFrom(b.Group) {
		shares, refusal := b.scheduleIn(group, clusters, room)
		if refusal == nil {
			return Decision{Shares: shares.withoutEmpty(), Group: group.Name}
		}
		first = cmp.Or(first, refusal)
	}
	if first.Rule == NoCluster {
		return Decision{Refusal: first}
	}
	return Decision{Shares: b.Shares, Refusal: first}
}

func (b *Binding) scheduleIn(group Group, clusters []*Cluster, room Room) (Shares, *Refusal) {
	candidates := b.rank(group, clusters, room)
	if len(candidates) == 0 {
		return nil, &Refusal{Rule: NoCluster, Detail: "its placement allows no other cluster"}
	}
	selected, refusal := b.selectBySpread(candidates)
	switch {
	case refusal != nil:
		return nil, refusal
	case len(group.Overflow) > 0 && b.Strategy().ObeysEstimates():
		return b.divideByTier(selected, len(group.Overflow))
	}
	return b.divide(selected, b.Replicas)
}

// rank lists a group's candidates, the most preferred first.
func (b *Binding) rank(group Group, clusters []*Cluster, room Room) (candidates []candidate) {
	f := b.filterFor(group)
	for _, c := range clusters {
		tier, exclusion := f.apply(c)
		if exclusion != (Exclusion{}) {
			continue
		}
		found := candidate{Cluster: c, tier: tier, inUse: b.Shares.index(c.Name) >= 0, assigned: b.Shares.Of(c.Name)}
		if b.GoesByRoom() {
			found.room = room(c)
		}
		candidates = append(candidates, found)
	}
	slices.SortFunc(candidates, func(x, y candidate) int {
		return cmp.Or(cmp.Compare(x.tier, y.tier), inUseFirst(x, y), cmp.Compare(y.capacity(), x.capacity()), cmp.Compare(x.Name, y.Name))
	})
	return candidates
}

func inUseFirst(x, y candidate) int {
	switch {
	case x.inUse == y.inUse:
		return 0
	case x.inUse:
		return -1
	}
	return 1
}
