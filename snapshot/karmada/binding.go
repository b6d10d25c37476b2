package karmada

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// Binding is what the scheduler reads of one.
type Binding struct {
	// Kind and UID are the workload's.
	Kind schema.GroupVersionKind
	UID  types.UID
	// Replicas is 1 for a workload that is Whole.
	Replicas int32
	// Whole says that each cluster gets all of the workload, since Karmada knows no one count of its pods.
	Whole bool
	// Estimated is false for a workload that Karmada takes to need no room.
	Estimated bool
	Placement Placement
	// Group is the one in use.
	Group  string
	Shares Shares
	// Evicting names the clusters that it is being moved from.
	Evicting []string
	// Scheduler is empty for Karmada's own.
	Scheduler string
	// Suspended says that it is not scheduled for now.
	Suspended bool
	// Withheld picks the clusters that it is not sent to for now. It is nil for none.
	Withheld *Affinity
	// PurgedFirst says that, after an eviction, new replicas wait until the old ones have been deleted.
	PurgedFirst bool
}

// Share is one cluster's replicas.
type Share struct {
	Cluster  string `json:"cluster"`
	Replicas int32  `json:"replicas"`
}

// Shares has no cluster twice.
type Shares []Share

// Of is 0 for a cluster that is not listed.
func (s Shares) Of(cluster string) int32 {
	if i := s.index(cluster); i >= 0 {
		return s[i].Replicas
	}
	return 0
}

func (s Shares) index(cluster string) int {
	return slices.IndexFunc(s, func(share Share) bool { return share.Cluster == cluster })
}

func (s Shares) withoutEmpty() Shares {
	return slices.DeleteFunc(s, func(share Share) bool { return share.Replicas == 0 })
}

// Total sums the replicas.
func (s Shares) Total() (total int64) {
	for _, share := range s {
		total += int64(share.Replicas)
	}
	return total
}

// Strategy is that of the placement, unless there is no count to divide.
func (b *Binding) Strategy() Strategy {
	if b.Whole {
		return Duplicated
	}
	return b.Placement.Strategy()
}

// GoesByRoom reports that estimates bear on the clusters that are picked, or on their shares.
func (b *Binding) GoesByRoom() bool {
	spreads := b.Placement.spreadBy("cluster") != nil || b.Placement.spreadBy("region") != nil
	return b.Estimated && (spreads || b.Strategy().ObeysEstimates())
}

// Wanted is the replicas that have no cluster.
func (b *Binding) Wanted() int64 { return int64(b.Replicas) - b.Shares.Total() }

// Unassigned is Wanted for any strategy. A Duplicated workload lacks the copies that its placement needs.
func (b *Binding) Unassigned() int64 {
	if b.Strategy() == Duplicated {
		return max(0, int64(max(len(b.Shares), b.Placement.LeastClusters()))*int64(b.Replicas)-b.Shares.Total())
	}
	return max(0, b.Wanted())
}

// NeedsScheduling reports that the scheduler acts on the binding although its placement has not changed.
func (b *Binding) NeedsScheduling() bool { return b.Strategy() == Duplicated || b.Wanted() != 0 }

// Afresh is the binding as it is when its workload has just been created.
func (b Binding) Afresh() *Binding {
	b.Shares, b.Evicting, b.Group = nil, nil, ""
	return &b
}

// InFirstGroup is Afresh with no group to fall back to.
func (b *Binding) InFirstGroup() *Binding {
	first := b.Afresh()
	first.Placement.ClusterAffinities = b.Placement.Groups()[:1]
	return first
}

// Within returns the part of the binding that concerns some clusters. What it has in others is taken to stay there.
func (b Binding) Within(clusters []*Cluster) *Binding {
	wanted := b.Wanted()
	b.Shares = slices.DeleteFunc(slices.Clone(b.Shares), func(s Share) bool {
		return !slices.ContainsFunc(clusters, func(c *Cluster) bool { return c.Name == s.Cluster })
	})
	b.Replicas = int32(b.Shares.Total() + wanted)
	return &b
}

// Evicted is the binding once it has been taken off some clusters.
func (b Binding) Evicted(clusters []string) *Binding {
	b.Shares = slices.DeleteFunc(slices.Clone(b.Shares), func(s Share) bool { return slices.Contains(clusters, s.Cluster) })
	b.Evicting = slices.Concat(b.Evicting, clusters)
	return &b
}

// Unmodelled names something that bears on the binding and that Schedule leaves out or approximates, or is empty.
func (b *Binding) Unmodelled() string {
	switch {
	case b.Scheduler != "":
		return "the scheduler " + b.Scheduler
	case b.Placement.WorkloadAffinity != nil:
		return "workloadAffinity"
	case b.Placement.spreadBy("region") != nil:
		return "the choice among regions"
	}
	return ""
}

// IsForeign reports that Schedule cannot tell where the binding goes at all.
func (b *Binding) IsForeign() bool { return b.Scheduler != "" || b.Placement.WorkloadAffinity != nil }

// Exclusion is a filter that keeps a binding off a cluster. The rules' names are part of the API.
type Exclusion struct {
	Rule, Detail string
}

// filter applies the scheduler's filters for one group.
type filter struct {
	*Binding
	group Group
	tiers []func(*Traits) bool
}

func (b *Binding) filterFor(group Group) filter {
	f := filter{Binding: b, group: group, tiers: []func(*Traits) bool{group.matcher()}}
	for i := 0; i < len(group.Overflow) && b.Estimated; i++ {
		f.tiers = append(f.tiers, group.Overflow[i].matcher())
	}
	return f
}

// Exclusion is the zero value if a cluster is a candidate in the group that is in use.
func (b *Binding) Exclusion(c *Cluster) Exclusion {
	_, exclusion := b.filterFor(b.Placement.GroupsFrom(b.Group)[0]).apply(c)
	return exclusion
}

// apply returns a candidate's overflow tier.
func (f filter) apply(c *Cluster) (tier int, exclusion Exclusion) {
	tier = slices.IndexFunc(f.tiers, func(matches func(*Traits) bool) bool { return matches(&c.Traits) })
	switch {
	case tier < 0:
		return 0, Exclusion{"affinity", f.group.Name}
	case c.Deleting:
		return 0, Exclusion{Rule: "deleting"}
	case slices.Contains(f.Evicting, c.Name):
		return 0, Exclusion{Rule: "eviction"}
	}
	for _, s := range f.Placement.SpreadConstraints {
		if field := cmp.Or(s.Field, "cluster"); field != "cluster" && len(c.field(field)) == 0 {
			return 0, Exclusion{"spread", "it has no " + field}
		}
	}
	if f.Shares.index(c.Name) >= 0 {
		return tier, Exclusion{}
	}
	if taint, repelled := f.Placement.RepelledBy(c.Taints...); repelled {
		return 0, Exclusion{"taint", taint.ToString()}
	}
	if !c.serves(f.Kind) {
		return 0, Exclusion{"api", f.Kind.GroupVersion().String() + " " + f.Kind.Kind}
	}
	return tier, Exclusion{}
}

// MeantFor lists the clusters that would pass the filters for a group, were it not for their taints and APIs.
func (p *Placement) MeantFor(group Group, clusters []*Cluster) []*Cluster {
	f := (&Binding{Placement: *p}).filterFor(group)
	return slices.DeleteFunc(slices.Clone(clusters), func(c *Cluster) bool {
		_, exclusion := f.apply(&Cluster{Traits: c.Traits, Deleting: c.Deleting})
		return exclusion != Exclusion{}
	})
}

// Candidates lists the clusters that pass the filters of any group that is left to try, in their order.
func (b *Binding) Candidates(clusters []*Cluster) []*Cluster {
	var filters []filter
	for _, group := range b.Placement.GroupsFrom(b.Group) {
		filters = append(filters, b.filterFor(group))
	}
	var candidates []*Cluster
	for _, c := range clusters {
		passes := func(f filter) bool {
			_, exclusion := f.apply(c)
			return exclusion == Exclusion{}
		}
		if slices.ContainsFunc(filters, passes) {
			candidates = append(candidates, c)
		}
	}
	return candidates
}
