package karmada

import (
	"cmp"
	"fmt"
	"slices"
)

// This file has the rules of the commit check, which sees each division as it is written.

// Outcome is what the check does with a division. The names are part of the API.
type Outcome string

// A division that is too much for some cluster is Redivided, Spilled, Denied, or allowed as Overcommitted.
// One that is Unchecked adds replicas to a cluster that has no count.
const (
	Fits          Outcome = "fits"
	Redivided     Outcome = "redivided"
	Spilled       Outcome = "spilled"
	Denied        Outcome = "denied"
	Overcommitted Outcome = "overcommitted"
	Unchecked     Outcome = "unchecked"
)

// Outcomes lists them all.
func Outcomes() []Outcome {
	return []Outcome{Fits, Redivided, Spilled, Denied, Overcommitted, Unchecked}
}

// Review is the check's verdict on a division.
type Review struct {
	Outcome Outcome
	// Asked is the scheduler's division, and Shares what the binding has afterwards.
	Asked, Shares Shares
	// Excess is what was asked beyond each cluster's room.
	Excess Shares
	// Refusal is nil unless it is Denied.
	Refusal *Refusal
}

// Changes reports that another division is written than was asked.
func (r Review) Changes() bool { return r.Outcome == Redivided || r.Outcome == Spilled }

// Count is a Room that may be unknown.
type Count func(*Cluster) (room int32, known bool)

// Beyond returns what each cluster has more than in another division.
func (s Shares) Beyond(other Shares) (more Shares) {
	for _, share := range s {
		if n := share.Replicas - other.Of(share.Cluster); n > 0 {
			more = append(more, Share{share.Cluster, n})
		}
	}
	return more
}

// MayBeRedivided reports that the check can write another division than the scheduler's.
func (b *Binding) MayBeRedivided(spill bool) bool {
	if b.Strategy() == StaticWeight {
		return spill
	}
	return b.Placement.Strategy().ObeysEstimates() && b.GoesByRoom()
}

// Review judges a division that is about to replace the binding's own. It counts only the clusters that can matter.
func (b *Binding) Review(asked Shares, clusters []*Cluster, count Count, spill bool) Review {
	r := &reviewer{Binding: b, asked: asked, clusters: clusters, count: count}
	review := Review{Outcome: Fits, Asked: asked, Shares: asked, Excess: r.excessOf(asked)}
	if len(review.Excess) == 0 {
		if r.unsure {
			review.Outcome = Unchecked
		}
		return review
	}

	review.Outcome = Overcommitted
	group, explained := r.groupOfAsked()
	if !explained || !b.MayBeRedivided(spill) {
		return review
	}
	switch decision := r.divideAgain(group); {
	case decision.Refusal == nil && r.isSafe(decision.Shares):
		review.Outcome, review.Shares = Redivided, r.toWrite(decision.Shares)
		if b.Strategy() == StaticWeight {
			review.Outcome = Spilled
		}
	case decision.Refusal != nil && decision.Refusal.Rule == NoRoom && !r.unsure && asked.Total() >= b.Shares.Total():
		review.Outcome, review.Shares, review.Refusal = Denied, b.Shares, decision.Refusal
	}
	return review
}

// reviewer works on one Review. Its Binding has the shares from before.
type reviewer struct {
	*Binding
	asked    Shares
	clusters []*Cluster
	count    Count
	// unsure says that some cluster which was looked at has no count.
	unsure bool
}

// capacity is the replicas that a cluster can have in all. One without a count can keep what it has, or was asked to take.
func (r *reviewer) capacity(name string) int32 {
	before := r.Shares.Of(name)
	if i := slices.IndexFunc(r.clusters, func(c *Cluster) bool { return c.Name == name }); i >= 0 {
		if room, known := r.count(r.clusters[i]); known {
			return int32(min(int64(before)+int64(room), Unlimited))
		}
	}
	r.unsure = true
	return max(before, r.asked.Of(name))
}

func (r *reviewer) excessOf(division Shares) (excess Shares) {
	for _, gain := range division.Beyond(r.Shares) {
		if n := division.Of(gain.Cluster) - r.capacity(gain.Cluster); n > 0 {
			excess = append(excess, Share{gain.Cluster, n})
		}
	}
	return excess
}

// kept is the replicas that the scheduler has left where they are.
func (r *reviewer) kept() (kept Shares) {
	for _, share := range r.asked {
		if n := min(share.Replicas, r.Shares.Of(share.Cluster)); n > 0 {
			kept = append(kept, Share{share.Cluster, n})
		}
	}
	return kept
}

// groupOfAsked finds the group that the scheduler has used. It writes that down only after the division.
func (r *reviewer) groupOfAsked() (name string, found bool) {
	for _, group := range slices.Concat(r.Placement.GroupsFrom(r.Group), r.Placement.Groups()) {
		f := r.filterFor(group)
		passing := 0
		for _, c := range r.clusters {
			if _, exclusion := f.apply(c); exclusion == (Exclusion{}) && r.asked.index(c.Name) >= 0 {
				passing++
			}
		}
		if passing == len(r.asked) {
			return group.Name, true
		}
	}
	return "", false
}

// isSafe reports that a division fits, moves no replica that was kept, and uses no cluster that a rule unknown to us may forbid.
func (r *reviewer) isSafe(division Shares) bool {
	isNew := func(s Share) bool { return r.asked.index(s.Cluster) < 0 }
	return len(r.excessOf(division)) == 0 && len(r.kept().Beyond(division)) == 0 &&
		(r.Unmodelled() == "" || !slices.ContainsFunc(division, isNew))
}

// toWrite keeps the clusters without replicas of a scheduler that lists those, and has one order.
func (r *reviewer) toWrite(division Shares) Shares {
	listsEmpty := slices.ContainsFunc(r.asked, func(s Share) bool { return s.Replicas == 0 })
	for _, share := range r.asked {
		if listsEmpty && division.index(share.Cluster) < 0 {
			division = append(division, Share{Cluster: share.Cluster})
		}
	}
	slices.SortFunc(division, func(x, y Share) int { return cmp.Compare(x.Cluster, y.Cluster) })
	return division
}

// divideAgain decides as the scheduler would with the true room, from a group on.
func (r *reviewer) divideAgain(group string) Decision {
	rest := *r.Binding
	rest.Group, rest.Replicas = group, int32(min(r.asked.Total(), Unlimited))
	decide := func(clusters []*Cluster) Decision { return r.spill(&rest, clusters) }
	if r.Strategy() != StaticWeight {
		rest.Shares = r.kept()
		decide = func(clusters []*Cluster) Decision {
			return rest.Schedule(clusters, func(c *Cluster) int32 { return r.capacity(c.Name) - rest.Shares.Of(c.Name) })
		}
	}
	if r.Unmodelled() != "" {
		chosen := slices.DeleteFunc(slices.Clone(r.clusters), func(c *Cluster) bool { return r.asked.index(c.Name) < 0 })
		if decision := decide(chosen); decision.Refusal == nil {
			return decision
		}
	}
	return decide(r.clusters)
}

// DenialMark begins the message of a denial, which Karmada shows in the binding's status.
const DenialMark = "Headroom's commit check"

// Denial words a Refusal for lack of room.
func (r *Refusal) Denial() string {
	return fmt.Sprintf("%s: the binding needs room for %d more, and its clusters have room for %d", DenialMark, r.Wanted, r.Room)
}
