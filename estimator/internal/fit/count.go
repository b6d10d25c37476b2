package fit

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"

	"github.com/headroom-k8s/headroom/estimator/caveat"
)

const (
	// scoredWork bounds the node scorings spent on trying kube-scheduler's own orders.
	scoredWork = 500_000
	scoredRuns = 48
	// allocatingRuns replaces scoredRuns where each run must allocate devices anew.
	allocatingRuns = 8
	// blindRuns is the number of orders tried where kube-scheduler's choice cannot be foreseen.
	blindRuns = 3
)

// outcome is how some nodes end up when replicas are placed until one fails.
type outcome struct {
	slots []slot
	total int64
	limit Limit
	exact bool
}

// Count applies every other rule, and leaves the Result final. Where kube-scheduler's total depends
// on how it breaks ties, that is the lowest total found. If ctx ends, it is what was placed so far.
func (t *Tally) Count(ctx context.Context, around Surroundings) {
	if t.total == 0 {
		t.blameTaint()
	}
	p := t.applyRules(ctx, around, false)
	t.gathered = p.together != nil
	if t.total > 0 && (len(p.rules) > 0 || p.devices != nil || p.together != nil) {
		var o outcome
		if p.together == nil {
			o = p.solve(ctx, t.slots)
		} else {
			o = p.solveSmallest(ctx)
		}
		t.slots = append(t.slots[:0], o.slots...)
		t.Exact = t.Exact && o.exact
		if o.limit.Rule == "" && o.total == Max {
			o.limit.Rule = Maximum
		}
		t.lowerTotal(o.total, o.limit)
	}
	if d := p.devices; d != nil && d.firstError.Count < t.Replicas {
		// How many get in before the error depends on the order.
		t.setTotal(int64(d.firstError.Count), d.firstError.Limit)
		t.Exact = t.Exact && d.firstError.Count == 0
	}
	t.Lower(int64(p.most.Count), p.most.Limit)
	if !t.Exact && ctx.Err() != nil {
		t.Limit = Limit{Rule: WorkBudget}
	}
}

// solveSmallest is for replicas that all follow the first, which could go to any class of nodes.
func (p *problem) solveSmallest(ctx context.Context) outcome {
	g := p.together
	rest := slices.Clone(p.slots)
	slices.SortStableFunc(rest, func(a, b slot) int { return cmp.Compare(g.classOf(a.node), g.classOf(b.node)) })
	smallest := outcome{limit: g.limit()}
	exact := true
	for len(rest) > 0 {
		size := 1
		for size < len(rest) && g.classOf(rest[size].node) == g.classOf(rest[0].node) {
			size++
		}
		o := p.solve(ctx, rest[:size])
		rest = rest[size:]
		if ctx.Err() != nil {
			// A class not yet looked at may take just one.
			return outcome{total: min(1, max(smallest.total, o.total)), limit: Limit{Rule: WorkBudget}}
		}
		differs := o.total > 0 && smallest.total > 0 && o.total != smallest.total
		if differs {
			p.Caveats.Add(caveat.WorstOrder)
		}
		exact = exact && o.exact && !differs
		if smallest.total == 0 || o.total > 0 && o.total < smallest.total {
			smallest = o
		}
	}
	smallest.exact = exact
	smallest.limit = cmp.Or(smallest.limit, g.limit())
	return smallest
}

// solve counts the replicas that some slots take. The outcome has no limit if they take all they can.
func (p *problem) solve(ctx context.Context, slots []slot) outcome {
	o := outcome{slots: slices.Clone(slots), exact: true}
	for _, s := range slots {
		o.total += int64(s.fit)
	}
	if len(p.rules) == 0 && p.devices == nil {
		return o
	}
	if s, ok := onlySpread(p); ok {
		s.reset()
		if total := s.fill(o.slots); total < min(o.total, Max) {
			o.total = total
			o.limit = s.limit()
		}
		return o
	}

	f := &filler{slots: slots, rules: p.rules, devices: p.devices}
	orders, probes := p.orders(f, o.total)
	for i, next := range orders {
		f.run(ctx, Max, next)
		if i > 0 && (!f.finished || int64(f.total) != o.total) {
			o.exact = false
			p.Caveats.Add(caveat.OwnOrder)
		}
		if i == 0 || f.finished && int64(f.total) < o.total {
			o.total = int64(f.total)
			o.limit = f.limit()
			for j, n := range f.placed {
				o.slots[j].fit = n
			}
		}
		if !f.finished {
			o.exact = false
			break
		}
	}
	for i := 0; i < len(probes) && o.exact && !p.Caveats.Has(caveat.OwnOrder); i++ {
		f.run(ctx, Max, probes[i])
		if !f.finished || int64(f.total) != o.total {
			p.Caveats.Add(caveat.OwnOrder)
		}
	}
	return o
}

func onlySpread(p *problem) (*spread, bool) {
	if len(p.rules) != 1 || p.devices != nil {
		return nil, false
	}
	s, ok := p.rules[0].(*spread)
	return s, ok
}

// orders lists the ways of choosing nodes to try. They are the same for the same cluster. The probes are
// how other releases and settings of kube-scheduler might choose: they only show whether that matters.
func (p *problem) orders(f *filler, room int64) (orders, probes []order) {
	random := rand.New(rand.NewPCG(1, 2))
	blind := slices.Repeat([]order{inTurns(random)}, blindRuns)
	if len(f.rules) <= 1 && (f.devices == nil || !f.devices.before.HasRemote()) {
		return blind[:1], nil // one rule alone gives the same total in any order
	}
	runs := int64(scoredRuns)
	if f.devices != nil && f.devices.supply == nil {
		runs = allocatingRuns
	}
	// kube-scheduler scores every node of a small cluster, and a changing sample of a large one.
	work := room * int64(len(f.slots))
	if len(f.slots) > fullyScored || work > scoredWork {
		return blind, nil
	}
	current := p.newScorer(f)
	current.random = random
	older := new(*current)
	older.absoluteBalance = true
	orders = slices.Repeat([]order{current.best}, int(min(runs, scoredWork/max(work, 1))))
	probes = slices.Repeat([]order{older.best}, (len(orders)+1)/2)
	if prefersPods(p.replica.Pod) || len(orders) < blindRuns {
		return append(orders, blind...), probes
	}
	return orders, append(blind, probes...)
}
