package fit

import (
	"slices"

	"github.com/headroom-k8s/headroom/estimator/caveat"
)

// Max is the largest count. Karmada sums answers in an int32.
const Max = 1_000_000

// Rule names a kind of limit. The names are part of the API.
type Rule string

// The rules, roughly in the order in which they apply.
const (
	Override        Rule = "override"
	Admission       Rule = "admission"
	NoNodes         Rule = "no-nodes"
	Taint           Rule = "taint"
	Excluded        Rule = "excluded"
	NodeAffinity    Rule = "node-affinity"
	Resource        Rule = "resource"
	OnePerNode      Rule = "one-per-node"
	HostPort        Rule = "host-port"
	PodAffinity     Rule = "pod-affinity"
	PodAntiAffinity Rule = "pod-anti-affinity"
	TopologySpread  Rule = "topology-spread"
	Volume          Rule = "volume"
	Device          Rule = "device"
	Quota           Rule = "quota"
	Margin          Rule = "margin"
	Ordered         Rule = "ordered"
	Undelivered     Rule = "undelivered"
	Refused         Rule = "refused"
	Gated           Rule = "gated"
	Unschedulable   Rule = "unschedulable"
	Terminating     Rule = "terminating"
	WorkBudget      Rule = "work-budget"
	Maximum         Rule = "maximum"
)

// IsAboutNodes reports that a count which the rule limits can rise only when a node changes, or has more left.
func (r Rule) IsAboutNodes() bool {
	return slices.Contains([]Rule{NoNodes, Taint, NodeAffinity, Resource}, r)
}

// MayReadLabels reports that the rule may treat pods differently that differ only by their labels or their workload's name.
func (r Rule) MayReadLabels() bool {
	return slices.Contains(
		[]Rule{Override, Admission, PodAffinity, PodAntiAffinity, TopologySpread, Undelivered, Refused, Gated, Unschedulable},
		r,
	)
}

// Limit is a rule and its particular cause.
type Limit struct {
	Rule   Rule
	Detail string
}

// Bound is a limit with a number: the nodes that it shuts out, or the replicas that it allows.
type Bound struct {
	Limit
	Count int32
}

// Result is a count with its reasons.
type Result struct {
	Replicas int32
	// Exact is false if Replicas is a lower bound.
	Exact bool
	// Provisional says that it is one only because some holds have not been placed yet.
	Provisional bool
	// Limit is what stops the next replica.
	Limit Limit
	// Reachable is the nodes that tolerations and node affinity allow, and Held the replicas held on them.
	Reachable, Held int32
	// Ceilings has the replicas that each resource and quota would allow alone.
	Ceilings []Bound
	Caveats  caveat.List

	exclusions []Bound
}

// Lower brings the count down to most, if it is above.
func (r *Result) Lower(most int64, why Limit) {
	if most < int64(r.Replicas) {
		r.Replicas = int32(most)
		r.Limit = why
	}
}

// Cap replaces the count with one that is no higher, and exact unless it is provisional.
func (r *Result) Cap(b Bound, provisional bool) {
	// No order of placement leaves half of the nodes' room unused.
	if b.Count <= r.Replicas/2 {
		r.Caveats.Drop(caveat.OwnOrder)
	}
	r.Caveats.Drop(caveat.WorstOrder)
	r.Replicas = b.Count
	r.Limit = b.Limit
	r.Exact = !provisional
	r.Provisional = provisional
}

func (r *Result) exclude(why Limit, nodes int) {
	if nodes == 0 {
		return
	}
	for i := range r.exclusions {
		if r.exclusions[i].Limit == why {
			r.exclusions[i].Count += int32(nodes)
			return
		}
	}
	r.exclusions = append(r.exclusions, Bound{why, int32(nodes)})
}

// Sum is base + each × n for numbers that are not negative. It stops at 2^62.
func Sum(base, each int64, n int32) int64 {
	const most = 1 << 62
	if n > 0 && each > (most-base)/int64(n) {
		return most
	}
	return base + each*int64(n)
}
