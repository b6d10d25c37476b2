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
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

// fewToInterleave is the most pods that are shuffled one by one, and not workload by workload.
const fewToInterleave = 200

// variant is how an attempt differs from the first.
type variant struct {
	// number, unless it is 0, draws the order, and how kube-scheduler picks nodes.
	number int
	habit
	// byModels has Karmada go by its resource models.
	byModels bool
	// unreadAreFull gives no room to members that cannot be read. Otherwise they have what Karmada thinks.
	unreadAreFull bool
	growth        map[*site][]simulate.Growth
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
	work     int
}

// outcome is what has become of a demand.
type outcome struct {
	batches []*batch
	// Decision is Karmada's on a move.
	karmada.Decision
	// unknown is the pods that were sent to members which cannot say whether they fit.
	unknown int64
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
	return pods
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
	for progress := true; progress; {
		progress = false
		waiting = slices.DeleteFunc(waiting, func(b *batch) bool {
			progress = a.place(ctx, b) || progress
			return b.missing == 0
		})
		moves = slices.DeleteFunc(moves, func(d *demand) bool {
			scheduled := a.schedule(ctx, d)
			waiting = append(waiting, a.outcomes[d].batches...)
			progress = progress || scheduled
			return scheduled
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
	a.work += len(s.Nodes.List)
	return s
}

func (a *attempt) count(ctx context.Context, at *site, r *simulate.Replica) simulate.Result {
	result := a.member(at).Count(ctx, r)
	if result.Provisional {
		result.Caveats.Add(caveat.HeldOrder)
	}
	return result
}

// place reports whether any pod has found room.
func (a *attempt) place(ctx context.Context, b *batch) bool {
	if b.missing == 0 || a.waitsInOrder(b.demand) || !a.proceed(ctx) {
		return false
	}
	placed := a.member(b.at).Place(ctx, b.pod, b.missing).Len()
	b.missing -= placed
	return placed > 0
}

func (a *attempt) waitsInOrder(d *demand) bool {
	return d.after != nil && a.outcomes[d.after].missing() > 0
}

// schedule has Karmada decide on a move, and the members place what they get. It reports false for a refusal.
func (a *attempt) schedule(ctx context.Context, d *demand) bool {
	if !a.proceed(ctx) {
		return false
	}
	o := a.outcomes[d]
	o.Decision = d.evicted.Schedule(d.candidates, func(c *karmada.Cluster) int32 { return a.room(ctx, d, c).Replicas })
	if o.Refusal != nil {
		return false
	}
	for _, before := range d.evicted.Shares {
		if after := o.Shares.Of(before.Cluster); after < before.Replicas {
			a.shrink(ctx, d, before.Cluster, after)
		}
	}
	for _, after := range o.Shares {
		if before := d.evicted.Shares.Of(after.Cluster); after.Replicas > before {
			a.deliver(ctx, d, after.Cluster, before, after.Replicas)
		}
	}
	return true
}

// karmadasLimit is for room that Karmada's own estimate caps.
var karmadasLimit = estimator.Limit{Rule: "karmada-estimate", Detail: "the Cluster's resource summary"}

// room is what Karmada would take a cluster to have for a move now.
func (a *attempt) room(ctx context.Context, d *demand, c *karmada.Cluster) simulate.Result {
	coarse := simulate.Result{Replicas: c.BySummary(d.cost, a.added[c.Name]), Limit: karmadasLimit}
	if a.byModels {
		coarse.Replicas = c.ByModels(d.cost, a.added[c.Name])
	}
	replica := a.replicaIn(ctx, d, c.Name)
	switch {
	case replica == nil && a.unreadAreFull:
		return simulate.Result{}
	case replica == nil:
		return coarse
	}
	ours := a.count(ctx, a.sites[c.Name], &replica.Replica)
	if coarse.Replicas < ours.Replicas {
		return coarse
	}
	return ours
}

// delivered is how many replicas a member runs of those that it is assigned.
func delivered(r *estimator.Replica, assigned int32) int64 {
	if r.Count >= 0 && assigned > 0 {
		return int64(r.Count)
	}
	return int64(assigned)
}

func (a *attempt) deliver(ctx context.Context, d *demand, cluster string, before, after int32) {
	replica := a.replicaIn(ctx, d, cluster)
	if replica == nil {
		a.outcomes[d].unknown += int64(after-before) * int64(d.podsEach)
		a.charge(cluster, d.cost, after-before)
		return
	}
	for i, pod := range replica.Pods {
		b := a.newBatch(d, a.sites[cluster], pod, replica.PodsIn(i, delivered(replica, after)-delivered(replica, before)))
		a.place(ctx, b)
		a.charge(cluster, pod.Cost, b.wanted) // a summary counts the pods that find no node as well
	}
}

func (a *attempt) shrink(ctx context.Context, d *demand, cluster string, after int32) {
	replica := a.replicaIn(ctx, d, cluster)
	if replica == nil {
		return
	}
	keep := saturated(delivered(replica, after) * int64(d.podsEach))
	for _, g := range replica.Running {
		a.charge(cluster, g.Shape.Cost, -a.member(a.sites[cluster]).Remove(g, keep))
		keep = max(0, keep-g.Len())
	}
}

// charge has some pods show in a cluster's summary.
func (a *attempt) charge(cluster string, cost snapshot.Amounts, pods int32) {
	if !a.summariesLag {
		a.add(cluster, cost, pods)
	}
}

func (a *attempt) add(cluster string, amounts snapshot.Amounts, times int32) {
	const most = 1 << 61
	if a.added[cluster] == nil {
		a.added[cluster] = karmada.Added{}
	}
	for _, amount := range amounts {
		sum := float64(a.added[cluster][amount.Name]) + float64(amount.Value)*float64(times)
		a.added[cluster][amount.Name] = int64(max(-most, min(sum, most)))
	}
}

// shortfall is the pods of a demand that ran before the loss, and would not now.
func (a *attempt) shortfall(d *demand) int64 {
	o := a.outcomes[d]
	if d.move == nil {
		return o.missing()
	}
	b := d.binding
	unassigned := min(b.Shares.Total(), int64(b.Replicas)) - o.Shares.Total()
	if b.Strategy() == karmada.Duplicated {
		copies := min(len(b.Shares), b.Placement.LeastClusters())
		unassigned = int64(max(0, copies-len(o.Shares))) * int64(b.Replicas)
	}
	return max(0, unassigned*int64(d.podsEach)+o.missing())
}

func (a *attempt) totalShortfall() (total int64) {
	for _, d := range a.demands {
		total += a.shortfall(d)
	}
	return total
}
