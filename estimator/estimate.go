package estimator

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/headroom-k8s/headroom/estimator/caveat"
	"github.com/headroom-k8s/headroom/estimator/internal/dryrun"
	"github.com/headroom-k8s/headroom/estimator/internal/member"
	"github.com/headroom-k8s/headroom/estimator/internal/placement"
	"github.com/headroom-k8s/headroom/snapshot"
)

// Estimate answers a question. Beside an error, the Answer has what was known by then.
func (e *Estimator) Estimate(ctx context.Context, q Question) (Answer, error) {
	// 1. Refuse what cannot be answered.
	if !e.Ready() {
		return Answer{}, ErrNotSynced
	}
	answer := Answer{Freshness: e.freshness()}
	if answer.Stale && q.FromScheduler {
		return answer, answer.err()
	}
	if err := q.check(); err != nil {
		return answer, err
	}

	// 2. Read the workload from the control plane, and wait until the scheduler's last decision is held.
	deadline := e.deadline(ctx)
	s := e.lookUp(ctx, deadline, &q)
	answer.Behind = s.behind
	if q.FromScheduler {
		if err := e.member.AwaitDecisions(ctx, halfwayTo(deadline)); err != nil {
			return answer, fmt.Errorf("%w before the scheduler's last decision was held: %w", ErrOutOfTime, err)
		}
	}

	// 3. Admit the pods, and take a simulation of the member. Most pods are counted right here.
	var c *count
	err := e.admit(ctx, deadline, s, func(state member.State, pods *admitted) {
		c = e.countFor(ctx, state, &q, pods)
	})
	if err != nil {
		return answer, err
	}
	answer.TemplateSource = c.source

	// 4. Count the others on their own copy. However long the waits above took, that has half a budget.
	if least := halfwayTo(e.deadline(ctx)); deadline.Before(least) {
		deadline = least
	}
	result, err := e.finish(ctx, deadline, c, q.FromScheduler)

	// 5. Count the room that can be made, and say why the count may be wrong.
	answer.CanMakeRoom = c.canMakeRoom
	if err == nil {
		answer.Made = e.countMade(ctx, c, q.Workload, result.Replicas)
		answer.Caveats = e.caveatsOf(ctx, deadline, c, &result)
		if answer.Made.Expendable > 0 {
			answer.Caveats.Drop(caveat.Preemption)
		}
	}
	answer.Replicas = result.Replicas
	answer.Exact = result.Exact
	answer.Held = result.Held
	answer.Limit = result.Limit
	if c.explainer != nil {
		answer.Explanation = c.explainer.Explanation
	}
	return answer, err
}

// admit shows a subject's pods to a function, with the state that they were admitted to. If that starts dry runs,
// it waits for them with no lock held, and admits the pods again.
func (e *Estimator) admit(ctx context.Context, deadline time.Time, s subject, use func(member.State, *admitted)) error {
	for mayWait := true; ; mayWait = false {
		var trials []*dryrun.Trial
		var refusal error
		err := e.member.Read(ctx, halfwayTo(deadline), func(state member.State) {
			var pods *admitted
			switch pods, refusal = e.intake.admit(state, s); {
			case refusal != nil:
			case mayWait && len(pods.trials) > 0:
				trials = pods.trials
			default:
				use(state, pods)
			}
		})
		if len(trials) == 0 {
			return cmp.Or(err, refusal)
		}
		await(ctx, trials, max(dryRunPatience, e.options.WorkBudget))
	}
}

// dryRunPatience replaces a shorter work budget. Karmada asks only once, so the first answer must be the right one.
const dryRunPatience = time.Second

// await waits for each dry run no longer than patience, however many ask, and leaves the caller half of its time.
func await(ctx context.Context, trials []*dryrun.Trial, patience time.Duration) {
	if theirs, limited := ctx.Deadline(); limited {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, halfwayTo(theirs))
		defer cancel()
	}
	for _, trial := range trials {
		trial.Wait(ctx, patience)
	}
}

// countFor sets up the count of a question's pods.
func (e *Estimator) countFor(ctx context.Context, state member.State, q *Question, pods *admitted) *count {
	setup := e.setupFor(state, q)
	s := state.Placements.Simulate(state.View, setup)
	pods.survey(state, s)
	pods.Margin = e.marginFor(q.Workload)
	var x *explainer
	if !q.FromScheduler && q.Components == nil {
		x = e.newExplainer(state, s, q, pods)
	}
	doubts := doubtHolds(state, s, pods)
	if doubts.testable(pods) && (!q.FromScheduler || otherOrders.Allow()) {
		doubts.liftHolds(state, setup, pods)
	}
	c := newCount(ctx, s, pods, x, doubts)
	if c.canMakeRoom = !pods.refused() && e.canMakeRoom(state.View); c.canMakeRoom && (q.MakeRoom || !q.FromScheduler) {
		c.making = e.makingOn(state, s.Fork(), q.ExcludeNodes)
	}
	return c
}

// countMade has a work budget of its own.
func (e *Estimator) countMade(ctx context.Context, c *count, workload snapshot.Ref, free int32) (made Made) {
	var problems []string
	if c.making != nil {
		ctx, cancel := context.WithDeadline(ctx, e.deadline(ctx))
		defer cancel()
		made, problems = c.making.count(ctx, workload, c.admitted, free), c.making.problems
	}
	if c.explainer == nil {
		return made
	}
	for _, problem := range problems[:min(len(problems), maxPoolNotes)] {
		c.explainer.Notes.add("pool", "%s", problem)
	}
	if problem := e.settings().Problem; problem != "" {
		c.explainer.Notes.add("annotation", "The Cluster's annotation %s.", problem)
	}
	return made
}

// maxPoolNotes is how many pools an explanation names that offer nothing.
const maxPoolNotes = 5

// setupFor is how a question sees the holds.
func (e *Estimator) setupFor(state member.State, q *Question) (setup placement.Setup) {
	if !e.options.NoAssumedHolds {
		setup.Extra = state.Ledger.Assumed(state.View, q.Assumed)
	}
	if q.UseReservations {
		setup.Without = state.Ledger.ReservedFor(q.Workload)
	}
	// A DaemonSet's missing pods are the very ones that are asked about.
	setup.Without = append(setup.Without, state.Ledger.OwedByDaemon(q.Workload)...)
	setup.Cordoned = matching(state.View.Nodes(), q.ExcludeNodes)
	return setup
}

// matching marks the nodes that a selector picks. It is nil if the selector is.
func matching(nodes *snapshot.Nodes, selector labels.Selector) []bool {
	if selector == nil {
		return nil
	}
	marks := make([]bool, len(nodes.List))
	for i, node := range nodes.List {
		marks[i] = selector.Matches(node)
	}
	return marks
}
