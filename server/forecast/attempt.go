package forecast

import (
	"cmp"
	"context"
	"math/rand/v2"
	"reflect"
	"slices"

	"github.com/headroom-k8s/headroom/estimator"
	"github.com/headroom-k8s/headroom/estimator/caveat"
	"github.com/headroom-k8s/headroom/estimator/simulate"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

// fewToInterleave is the most pods that are shuffled one by one, and not workload by workload.
const fewToInterleave = 200

// variant is how an attempt differs from the first.
type variant struct {
	// number, unless it is 0, draws the order, and how kube-scheduler picks nodes.
	number int
	habit
	// noModels has Karmada leave out its resource models.
	noModels bool
	// atWorst has all go wrong that cannot be known: members that cannot be read have no room and run nothing, and
	// a workload that may stay on a lost cluster does.
	atWorst bool
	growth  map[*site][]simulate.Growth
}

// habit is how a fleet goes about placing many workloads at once.
type habit struct {
	// oneByOne has the pods of different workloads come in any order, and not workload by workload.
	oneByOne bool
	// summariesLag says that Karmada's summaries do not show what is placed, as in the first seconds they do not.
	summariesLag bool
}

// habits are taken in turn by the attempts after the first, whose habit is the zero value.
var habits = [...]habit{
	{},
	{oneByOne: true, summariesLag: true},
	{oneByOne: true},
	{summariesLag: true},
	{oneByOne: true, summariesLag: true},
}

// attempt is one run through a scenario.
type attempt struct {
	*scenario
	variant
	members  map[*site]*simulate.Simulation
	added    map[string]karmada.Added
	outcomes map[*demand]*outcome
	// work is in the unit of workBudget, and steps counts all that has been placed, freed or assigned.
	work, steps int
}

// outcome is what has become of a demand.
type outcome struct {
	batches []*batch
	// Decision is Karmada's on a move.
	karmada.Decision
	// unknown is the pods that were sent to members which cannot say whether they fit.
	unknown int64
	// undelivered is the pods that cannot reach the cluster undeliveredTo, because of obstacle.
	undelivered   int64
	undeliveredTo string
	obstacle      estimator.Limit
	// old has the pods that a rollout has left in each cluster.
	old map[string]int32
}

// batch is some like pods that a member is to run.
type batch struct {
	*demand
	at              *site
	pod             *simulate.Pod
	wanted, missing int32
}

func (o *outcome) missing() (pods int64) {
	for _, b := range o.batches {
		pods += int64(b.missing)
	}
	return pods + o.undelivered
}

func (s *scenario) newAttempt(v variant) *attempt {
	return &attempt{
		scenario: s, variant: v,
		members: map[*site]*simulate.Simulation{}, added: map[string]karmada.Added{}, outcomes: map[*demand]*outcome{},
	}
}

// try plays the scenario through. Whatever does not fit is tried again for as long as anything else does, since
// a pod may wait for its partner, and a move may free room.
func (s *scenario) try(ctx context.Context, v variant) *attempt {
	a := s.newAttempt(v)
	for at, growth := range v.growth {
		for _, g := range growth {
			a.add(at.member.Name, g.Allocatable, -g.Nodes)
			a.add(at.member.Name, g.Daemons, g.Nodes)
		}
	}
	waiting, moves := a.queue(ctx)
	for before := -1; before < a.steps; {
		before = a.steps
		waiting = slices.DeleteFunc(waiting, func(b *batch) bool {
			a.place(ctx, b, b.missing)
			return b.missing == 0
		})
		moves = slices.DeleteFunc(moves, func(d *demand) bool {
			over := a.schedule(ctx, d)
			waiting = append(waiting, a.outcomes[d].batches...)
			return over
		})
	}
	return a
}

// queue lists, in the attempt's order, the pods that stay in their member, and the moves.
func (a *attempt) queue(ctx context.Context) (batches []*batch, moves []*demand) {
	var daemons []*batch
	var pods int64
	for _, d := range a.demands {
		a.outcomes[d] = &outcome{}
		if d.move != nil {
			moves = append(moves, d)
			continue
		}
		for _, pod := range d.replica.Pods {
			if owed, isDaemon := a.member(d.site).Owed(ctx, pod); isDaemon {
				daemons = append(daemons, a.newBatch(d, d.site, pod, int64(owed)))
				continue
			}
			batches = append(batches, a.newBatch(d, d.site, pod, int64(d.replicas)*int64(pod.Each)))
			pods += int64(d.replicas) * int64(pod.Each)
		}
	}
	if a.number == 0 {
		return append(daemons, batches...), moves
	}
	if pods <= fewToInterleave && a.oneByOne {
		batches = a.split(batches)
	}
	a.reorder(len(batches), reflect.Swapper(batches))
	a.reorder(len(moves), reflect.Swapper(moves))
	// A pod of a higher priority would preempt those that came before it.
	slices.SortStableFunc(batches, func(x, y *batch) int { return cmp.Compare(y.pod.Priority.Value, x.pod.Priority.Value) })
	return append(daemons, batches...), moves
}

// reorder reverses the order for the first other attempt, and shuffles it for the rest.
func (v variant) reorder(n int, swap func(i, j int)) {
	if v.number > 1 {
		rand.New(rand.NewPCG(uint64(v.number), 1)).Shuffle(n, swap)
		return
	}
	for i := range n / 2 {
		swap(i, n-1-i)
	}
}

func (a *attempt) newBatch(d *demand, at *site, pod *simulate.Pod, pods int64) *batch {
	b := &batch{demand: d, at: at, pod: pod, wanted: saturated(pods), missing: saturated(pods)}
	a.outcomes[d].batches = append(a.outcomes[d].batches, b)
	return b
}

// split gives each pod a batch of its own, and leaves the old ones empty.
func (a *attempt) split(batches []*batch) (single []*batch) {
	for _, b := range batches {
		for range b.wanted {
			single = append(single, a.newBatch(b.demand, b.at, b.pod, 1))
		}
		b.wanted = 0
		b.missing = 0
	}
	return single
}

// member returns the attempt's own simulation of a site.
func (a *attempt) member(at *site) *simulate.Simulation {
	s := a.members[at]
	if s == nil {
		if a.number == 0 {
			s = at.Fork()
		} else {
			s = at.Vary(a.number)
		}
		s.AddNodes(a.growth[at]...)
		a.members[at] = s
	}
	a.work += stepWork + len(s.Nodes.List)
	return s
}

func (a *attempt) count(ctx context.Context, at *site, r *simulate.Replica) simulate.Result {
	result := a.member(at).Count(ctx, r)
	if result.Provisional {
		result.Caveats.Add(caveat.HeldOrder)
	}
	return result
}

// place looks for room for some of a batch's missing pods.
func (a *attempt) place(ctx context.Context, b *batch, pods int32) {
	if pods <= 0 || a.waitsInOrder(b.demand) || !a.proceed(ctx) {
		return
	}
	placed := a.member(b.at).PlaceByAnyMeans(ctx, b.pod, pods)
	b.missing -= placed
	a.steps += int(placed)
}

func (a *attempt) waitsInOrder(d *demand) bool {
	return d.after != nil && a.outcomes[d.after].missing() > 0
}

// shortfall is the pods of a demand that are assigned now, and would not run.
func (a *attempt) shortfall(d *demand) int64 {
	o := a.outcomes[d]
	switch {
	case d.move == nil:
		return o.missing()
	case d.binding.Strategy() == karmada.Duplicated:
		return a.lostWithCopies(d) + o.missing()
	}
	unassigned := min(d.binding.Shares.Total(), int64(d.binding.Replicas)) - o.Shares.Total()
	return max(0, unassigned*int64(d.podsEach)+o.missing())
}

// lostWithCopies is the pods that the best copies of a Duplicated workload lack, of as many copies as it needs.
func (a *attempt) lostWithCopies(d *demand) int64 {
	needed := d.copiesNeeded()
	best := func(shares karmada.Shares, unread int64) (pods int64) {
		var sizes []int64
		for _, share := range shares {
			switch size, incomplete := d.incomplete[share.Cluster]; {
			case !incomplete:
				sizes = append(sizes, d.wholeCopy())
			case size == unknownSize:
				sizes = append(sizes, unread)
			default:
				sizes = append(sizes, size)
			}
		}
		slices.Sort(sizes)
		for _, size := range sizes[max(0, len(sizes)-needed):] {
			pods += size
		}
		return pods
	}
	unread := d.wholeCopy()
	if a.atWorst {
		unread = 0
	}
	return max(0, best(d.binding.Shares, d.wholeCopy())-best(a.outcomes[d].Shares, unread))
}

func (a *attempt) totalShortfall() (total int64) {
	for _, d := range a.demands {
		total += a.shortfall(d)
	}
	return total
}
