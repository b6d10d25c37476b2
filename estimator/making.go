package estimator

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/estimator/internal/member"
	"github.com/headroom-k8s/headroom/estimator/internal/placement"
	"github.com/headroom-k8s/headroom/estimator/simulate"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/autoscaling"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

// This file counts the room that can be made: by preempting expendable pods, and by an autoscaler's new nodes.

// An autoscaler that shows its nodes on their way has reactionTime to ask for one, and any has arrivalTime to bring it.
const reactionTime, arrivalTime = 3 * time.Minute, 15 * time.Minute

// Made is the room that can be made for a replica, beyond what is free.
type Made = simulate.Made

// settings is the Options, as the member's Cluster changes them.
type settings struct {
	karmada.Settings
	// threshold is the priority below which pods are expendable.
	threshold int32
	margin    float64
}

func (e *Estimator) settings() settings {
	var own karmada.Settings
	if plane := e.options.ControlPlane; plane != nil {
		own = plane.Settings()
	}
	s := settings{own, e.options.ExpendableBelow, ptr.Deref(own.Margin, e.options.Margin)}
	if own.NoExpendable || e.options.NoExpendable {
		s.threshold = math.MinInt32
	}
	return s
}

// marginFor is 0 for a workload that is being evicted from another cluster, since that is what a margin is kept for.
func (e *Estimator) marginFor(workload snapshot.Ref) float64 {
	margin := e.settings().margin
	if plane := e.options.ControlPlane; margin > 0 && plane != nil && plane.IsEvicted(workload) {
		return 0
	}
	return margin
}

// CanMakeRoom reports that the member has expendable pods or an autoscaler, and that those are not turned off.
func (e *Estimator) CanMakeRoom(ctx context.Context) (can bool, err error) {
	err = e.read(ctx, func(state member.State) { can = e.canMakeRoom(state.View) })
	return can, err
}

func (e *Estimator) canMakeRoom(view snapshot.View) bool {
	if !e.growth.exists(view) && !view.RunsBelow(e.options.ExpendableBelow) {
		return false
	}
	s := e.settings()
	return !s.NoGrowth && e.growth.exists(view) || view.RunsBelow(s.threshold)
}

// making is a simulation that has the means to make room, and the replicas that come first for that. It needs no lock.
type making struct {
	*simulate.Simulation
	e       *Estimator
	backlog []placement.Unplaced
	// roots has the topmost workload of each.
	roots []snapshot.Ref
	// problems says why some means are missing.
	problems []string
}

// makingOn gives a simulation of its own the member's means. Nodes, if not nil, picks those that no pool may add.
func (e *Estimator) makingOn(state member.State, s *simulate.Simulation, nodes labels.Selector) *making {
	m := &making{Simulation: s, e: e}
	if !e.canMakeRoom(state.View) {
		return m
	}
	settings := e.settings()
	s.Threshold = settings.threshold
	if state.View.RunsBelow(s.Threshold) {
		s.Victims = state.Placements.Victims(state.View, s, s.Threshold)
	}
	if !settings.NoGrowth {
		var all []*simulate.Supply
		all, s.Autoscaler = e.growth.current(state, true)
		s.Autoscaler = s.Autoscaler.Without(nodes)
		for _, pool := range all {
			if pool.Problem != "" {
				m.problems = append(m.problems, fmt.Sprintf("The pool %s offers no nodes, since %s.", pool.Name, pool.Problem))
			}
		}
	}
	var complete bool
	if m.backlog, complete = state.Placements.Backlog(state.View, s, s.MayMakeRoomFor); !complete {
		s.Means = simulate.Means{}
		m.problems = []string{"So many kinds of pod are waiting that no room is taken to be left to make."}
	}
	for _, waiting := range m.backlog {
		m.roots = append(m.roots, state.View.Top(waiting.Root()))
	}
	return m
}

// served is what has become of the backlog.
type served struct {
	// awaiting has, for each workload, the pods without a node for which one is on its way.
	awaiting map[snapshot.Ref]int32
	// letDown has the workloads whose pods have waited for one in vain.
	letDown sets.Set[snapshot.Ref]
}

// serve adds the nodes that are on their way, and makes room for the backlog. If ctx ends first, no means are left.
func (m *making) serve(ctx context.Context) served {
	result := served{map[snapshot.Ref]int32{}, sets.Set[snapshot.Ref]{}}
	if !m.Any() {
		return result
	}
	for i, waiting := range m.backlog {
		if m.isOverdue(ctx, waiting) {
			result.letDown.Insert(m.roots[i])
		}
	}
	m.AddComing()
	// The backlog has all holds that wait in the simulation, but for those of its own setup.
	m.Waiting = slices.DeleteFunc(m.Waiting, func(r simulate.Request) bool { return r.Hold == nil || r.Class != 0 })
	m.PlaceWaitingByAnyMeans(ctx)
	for to := 0; to < len(m.backlog); {
		from, missing := to, int32(0)
		for ; to < len(m.backlog) && m.backlog[to].Pod == m.backlog[from].Pod; to++ {
			missing = min(fit.Max, missing+m.backlog[to].Missing)
		}
		place := m.PlaceByAnyMeans
		if m.backlog[from].Hopeless {
			place = m.MakeRoomFor
		}
		placed := place(ctx, m.backlog[from].Pod, missing)
		for i, waiting := range m.backlog[from:to] {
			if root := m.roots[from+i]; !result.letDown.Has(root) {
				result.awaiting[root] += min(placed, waiting.Unschedulable)
			}
			placed = max(0, placed-waiting.Missing)
		}
	}
	if ctx.Err() != nil {
		m.Means = simulate.Means{}
	}
	return result
}

// isOverdue reports that some pool should have brought a node for pods by now. If nothing of theirs is beyond our
// rules, the pool is at fault, and offers nothing to anybody.
func (m *making) isOverdue(ctx context.Context, waiting placement.Unplaced) (overdue bool) {
	waited := time.Since(waiting.Since)
	if waiting.Unschedulable == 0 || waited < reactionTime || !m.e.snapshot.Live() {
		return false
	}
	pod := waiting.Pod
	for _, pool := range m.Serving(ctx, pod.Replica) {
		if waited < arrivalTime && (pool.Source == autoscaling.Declared || len(pool.Coming) > 0) {
			return false
		}
		overdue = true
	}
	if overdue && pod.Independent() && len(pod.Around.Neighbours) == 0 && pod.Priority.Value >= 0 && pod.OtherScheduler() == "" {
		for _, pool := range m.Serving(ctx, pod.Replica) {
			m.RuleOut(pool)
			m.e.growth.distrust(pool.Pool)
		}
	}
	return overdue
}

// count takes the pods' free room. What the nodes on their way have left counts as growth.
func (m *making) count(ctx context.Context, workload snapshot.Ref, pods *admitted, free int32) Made {
	if len(pods.first.runs) > 0 {
		return Made{} // those replicas have volumes that no new node is known to reach
	}
	if m.serve(ctx).letDown.Has(workload) {
		m.Autoscaler = nil
		m.problems = append(m.problems, "No new nodes are offered, since this workload's pods have waited for some in vain.")
	}
	return m.CountMade(ctx, &pods.Replica, free)
}

// awaitingNodes returns how many of each workload's unschedulable pods have a node on its way.
func (e *Estimator) awaitingNodes(ctx context.Context) map[snapshot.Ref]int32 {
	var m *making
	_ = e.read(ctx, func(state member.State) { // a member that cannot be read has none
		if e.growth.exists(state.View) {
			m = e.makingOn(state, state.Placements.Simulate(state.View, placement.Setup{}).Fork(), nil)
		}
	})
	if m == nil {
		return nil
	}
	ctx, cancel := context.WithDeadline(ctx, e.deadline(ctx))
	defer cancel()
	return m.serve(ctx).awaiting
}
