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
	answer.TemplateSource, err = c.admit(state, s)
	if err == nil && len(c.trials) > 0 {
		state.Close()
		await(ctx, c.trials, mostOfTheWayTo(c.deadline), e.options.WorkBudget)
		state = e.member.Read(ctx, c.deadline)
		answer.TemplateSource, err = c.admit(state, s)
	}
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
	if q.ExcludeNodes != nil {
		nodes := state.View.Nodes().List
		v.Excluded = make([]bool, len(nodes))
		for i, node := range nodes {
			v.Excluded[i] = q.ExcludeNodes.Matches(labels.Set(node.Labels))
		}
	}
	return v
}
