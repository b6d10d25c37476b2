package simulate

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom-k8s/headroom/estimator/caveat"
	"github.com/headroom-k8s/headroom/estimator/internal/admission"
	"github.com/headroom-k8s/headroom/estimator/internal/fit"
)

// waitingTimeout bounds finding out which waiting holds can reach a count's nodes. It is apart from the work
// budget, since without that knowledge every one of them would lower every count.
const waitingTimeout = 100 * time.Millisecond

// Result is a count with its reasons.
type Result = fit.Result

// AfterStuck is the limit of a pod that is Stuck.
var AfterStuck = fit.Limit{Rule: fit.Ordered, Detail: "an earlier pod of the StatefulSet cannot start"}

// Count returns how many more replicas fit.
func (s *Simulation) Count(ctx context.Context, r *Replica) Result {
	return s.Inspect(ctx, r, nil)
}

// Inspector sees the pods that have decided a count, with the tally of each.
type Inspector func(*Replica, Result, []fit.Component)

// Inspect is Count with an Inspector, which may be nil. That sees nothing if admission refuses a pod.
func (s *Simulation) Inspect(ctx context.Context, r *Replica, inspect Inspector) Result {
	if limit, refused := r.Refusal(); refused {
		return Result{Exact: true, Limit: limit}
	} else if r.ByPods != nil {
		return s.countByPods(ctx, r, inspect)
	}
	return s.countAtOnce(ctx, s.tightestStage(ctx, r), inspect)
}

func (s *Simulation) countAtOnce(ctx context.Context, r *Replica, inspect Inspector) Result {
	components := make([]fit.Component, len(r.Pods))
	for i, p := range r.Pods {
		components[i] = fit.Component{Tally: p.Tally(ctx, s.Resources), Replicas: p.Each}
		defer components[i].Tally.Close()
	}
	result := s.countNodes(ctx, r, components)
	s.subtractWaiting(ctx, &result, components)
	s.capByQuota(&result, r)
	if r.Margin > 0 {
		s.capByMargin(&result, r, components)
	}
	if slices.ContainsFunc(r.Pods, func(p *Pod) bool { return p.Stuck }) {
		result.Lower(0, AfterStuck)
	}
	if result.Limit.Rule == fit.TopologySpread && s.lost != nil {
		result.Caveats.Add(caveat.LostDomain)
	}
	if inspect != nil {
		inspect(r, result, components)
	}
	return result
}

func (s *Simulation) countNodes(ctx context.Context, r *Replica, components []fit.Component) Result {
	if r.Entangled() {
		s.own() // sets borrow devices while they are placed
		members := make([]fit.SetMember, len(r.Pods))
		for i, p := range r.Pods {
			members[i] = fit.SetMember{Component: components[i], Shape: p.Shape(), Around: s.surroundings(p.Replica, p.Around, true)}
		}
		return fit.PlaceSets(ctx, s.Resources, members)
	}
	for i, p := range r.Pods {
		components[i].Tally.Count(ctx, s.surroundings(p.Replica, p.Around, false))
	}
	if r.Sets || len(r.Pods) != 1 {
		return fit.Pack(ctx, s.Resources, components)
	}
	return components[0].Tally.Result
}

func (s *Simulation) subtractWaiting(ctx context.Context, result *Result, components []fit.Component) {
	if len(s.Waiting) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), waitingTimeout)
	defer cancel()
	unplaced := make([]fit.Unplaced, len(s.Waiting))
	for i, r := range s.Waiting {
		unplaced[i] = fit.Unplaced{Replica: r.Pod.Replica, Shape: r.Shape, Reach: r.Reach(), Count: r.Wanted, Only: r.Only}
	}
	result.SubtractUnplaced(fit.LossTo(ctx, components, unplaced))
}

func (s *Simulation) capByQuota(result *Result, r *Replica) {
	var charges []admission.Charge
	for _, p := range r.Pods {
		for _, charge := range p.Charges {
			charge.Each = fit.Sum(0, charge.Each, p.Each)
			charges = append(charges, charge)
		}
	}
	for _, charge := range admission.Merge(charges) {
		allowed := charge.Allows(s.Quotas[charge.Account])
		result.Ceilings = append(result.Ceilings, allowed)
		if allowed.Count <= result.Replicas && allowed.Count < fit.Max {
			result.Cap(allowed, false)
		}
		if atWorst := s.allowedAfterWaiting(charge); atWorst.Count < result.Replicas {
			result.Cap(atWorst, true)
		}
	}
}

func (s *Simulation) capByMargin(result *Result, r *Replica, components []fit.Component) {
	cost := map[corev1.ResourceName]float64{}
	for _, p := range r.Pods {
		for _, a := range p.Cost {
			cost[a.Name] += float64(a.Value) * float64(p.Each)
		}
	}
	var nodes []int32
	for node := range int32(len(s.Nodes.List)) {
		if slices.ContainsFunc(components, func(c fit.Component) bool { return c.Tally.Reaches(node) }) {
			nodes = append(nodes, node)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(cost)) {
		offered := s.Nodes.Allocatable[name]
		if offered == nil || cost[name] == 0 {
			continue
		}
		var all, left float64
		for _, node := range nodes {
			all, left = all+float64(offered[node]), left+float64(max(0, s.Left(name, node)))
		}
		for _, waiting := range s.Waiting {
			left -= float64(waiting.Shape.Cost.Of(name)) * float64(waiting.Wanted)
		}
		spare := max(0, left-math.Round(r.Margin*all))
		result.Lower(
			int64(spare/cost[name]),
			fit.Limit{Rule: fit.Margin, Detail: fmt.Sprintf("%.4g%% of %s stays free", 100*r.Margin, name)},
		)
	}
}

// allowedAfterWaiting is how many replicas a quota has room for if all the waiting holds get theirs.
func (s *Simulation) allowedAfterWaiting(charge admission.Charge) fit.Bound {
	taken := s.Quotas[charge.Account]
	var replicas int64
	for _, r := range s.Waiting {
		for _, c := range r.Pod.Charges {
			if c.Account == charge.Account {
				taken = fit.Sum(taken, c.Of(r.Wanted), 1)
				replicas += int64(r.Wanted)
			}
		}
	}
	if replicas == 0 {
		return fit.Bound{Count: fit.Max}
	}
	return fit.Bound{Limit: fit.UnplacedLimit(replicas), Count: charge.Replicas(taken)}
}

// Owed returns how many nodes lack a pod that runs once on each. It is false for any other pod.
func (s *Simulation) Owed(ctx context.Context, p *Pod) (owed int32, isDaemon bool) {
	if p.Replica == nil || p.Daemon == nil {
		return 0, false
	}
	tally := p.Tally(ctx, s.Resources)
	defer tally.Close()
	for i, node := range s.Nodes.List {
		if tally.Reaches(int32(i)) && !p.Daemon.Has(node.Name) {
			owed++
		}
	}
	return owed, true
}
