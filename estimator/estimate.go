package estimator

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/headroom-k8s/headroom/estimator/internal/dryrun"
	"github.com/headroom-k8s/headroom/estimator/internal/holds"
	"github.com/headroom-k8s/headroom/estimator/internal/member"
	"github.com/headroom-k8s/headroom/estimator/internal/placement"
	"github.com/headroom-k8s/headroom/snapshot"
)

// Estimate answers a question. Beside an error, the Answer has what was known by then.
func (e *Estimator) Estimate(ctx context.Context, q Question) (Answer, error) {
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
	c := count{e: e, deadline: e.deadline(ctx), forScheduler: q.FromScheduler}
	s := e.lookUp(ctx, c.deadline, &q)
	answer.Behind = s.behind

	state, err := e.stateFor(ctx, &q, halfwayTo(c.deadline))
	if err != nil {
		return answer, err
	}
	defer func() { state.Close() }()
	answer.TemplateSource, err = c.admitAfterDryRuns(ctx, &state, s)
	if err != nil {
		return answer, err
	}
	// However long the waits above took, the count has half a budget.
	if least := halfwayTo(e.deadline(ctx)); c.deadline.Before(least) {
		c.deadline = least
	}
	result, err := c.run(ctx, state, e.variation(state, &q))
	state.Close()
	if err == nil {
		answer.Caveats = c.doubts.settle(ctx, &c, &result)
	}
	answer.Replicas = result.Replicas
	answer.Exact = result.Exact
	answer.Held = result.Held
	answer.Limit = limitOf(result.Limit)
	if c.explainer != nil {
		answer.Explanation = c.explainer.Explanation
	}
	return answer, err
}

// admitAfterDryRuns is admit. If it has to wait, it closes the state meanwhile, and replaces it.
func (c *count) admitAfterDryRuns(ctx context.Context, state **member.State, s subject) (source string, err error) {
	source, err = c.admit(*state, s)
	if err != nil || len(c.trials) == 0 {
		return source, err
	}
	(*state).Close()
	await(ctx, c.trials, mostOfTheWayTo(c.deadline), c.e.options.WorkBudget)
	*state = c.e.member.Read(ctx, c.deadline)
	return c.admit(*state, s)
}

// await waits for dry runs until a deadline, and for each no longer than patience, however many ask.
func await(ctx context.Context, trials []*dryrun.Trial, deadline time.Time, patience time.Duration) {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	for _, trial := range trials {
		trial.Wait(ctx, patience)
	}
}

// stateFor waits only for the scheduler, and only for its own decisions.
func (e *Estimator) stateFor(ctx context.Context, q *Question, deadline time.Time) (*member.State, error) {
	if !q.FromScheduler {
		return e.member.Read(ctx, deadline), nil
	}
	state, err := e.member.ReadAfterDecisions(ctx, deadline)
	if err != nil {
		return nil, fmt.Errorf("%w before the scheduler's last decision was held: %w", ErrOutOfTime, err)
	}
	return state, nil
}

// variation is how a question sees the holds.
func (e *Estimator) variation(state *member.State, q *Question) (v placement.Variation) {
	if !e.options.NoAssumedHolds {
		assumed := make([]holds.AssumedWorkload, len(q.Assumed))
		for i, w := range q.Assumed {
			assumed[i] = holds.AssumedWorkload(w)
		}
		v.Extra = state.Ledger.Assumed(state.View, assumed)
	}
	if q.UseReservations {
		v.Without = state.Ledger.ReservedFor(q.Workload)
	}
	// A DaemonSet's missing pods are the very ones that are asked about.
	v.Without = append(v.Without, state.Ledger.OwedByDaemon(q.Workload)...)
	v.Excluded = matching(state.View.Nodes(), q.ExcludeNodes)
	return v
}

// matching marks the nodes that a selector picks. It is nil if the selector is.
func matching(nodes *snapshot.Nodes, selector labels.Selector) []bool {
	if selector == nil {
		return nil
	}
	marks := make([]bool, len(nodes.List))
	for i, node := range nodes.List {
		marks[i] = selector.Matches(labels.Set(node.Labels))
	}
	return marks
}
