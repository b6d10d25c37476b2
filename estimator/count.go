package estimator

import (
	"context"
	"fmt"
	"time"

	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/estimator/simulate"
)

// count is one question's pods on their way to a number. It needs no lock.
type count struct {
	*admitted
	explainer *explainer // nil unless the count is to be explained
	doubts    doubts
	// making is nil unless the room that can be made is to be counted.
	making      *making
	canMakeRoom bool
	// Either the result is known already, or there is a simulation to find it on.
	result     fit.Result
	simulation *simulate.Simulation
}

// newCount counts on a borrowed simulation if that is quick. Otherwise it takes a fork, so that a slow question
// holds up neither events nor other questions.
func newCount(ctx context.Context, borrowed *simulate.Simulation, pods *admitted, x *explainer, d doubts) *count {
	if pods.refused() || x == nil && pods.quick() && borrowed.Unchanged() {
		return &count{admitted: pods, explainer: x, doubts: d, result: borrowed.Count(context.WithoutCancel(ctx), &pods.Replica)}
	}
	return &count{admitted: pods, explainer: x, doubts: d, simulation: borrowed.Fork()}
}

// finish counts within a deadline. The scheduler's long counts take turns, and it gets an error for one that
// finds nothing in time.
func (e *Estimator) finish(ctx context.Context, deadline time.Time, c *count, forScheduler bool) (fit.Result, error) {
	switch {
	case c.simulation == nil:
		return c.result, nil
	case c.explainer == nil && c.quick() && !c.simulation.CanPlaceWaiting():
		return c.simulation.Count(context.WithoutCancel(ctx), &c.Replica), nil
	}
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	if forScheduler {
		if err := e.longCounts.Acquire(ctx, 1); err != nil {
			return fit.Result{}, fmt.Errorf("%w before the count began", ErrOutOfTime)
		}
		defer e.longCounts.Release(1)
	}
	result := c.countReplicas(ctx, halfwayTo(deadline))
	if forScheduler && result.Replicas == 0 && result.Limit.Rule == fit.WorkBudget && !result.Provisional {
		return result, ErrOutOfTime
	}
	return result, nil
}

// countReplicas places the waiting holds until a deadline, then a StatefulSet's first replicas, and counts the rest.
func (c *count) countReplicas(ctx context.Context, placeUntil time.Time) fit.Result {
	placing, stop := context.WithDeadline(ctx, placeUntil)
	defer stop()
	c.simulation.PlaceWaiting(placing)
	first, complete := c.placeFirstReplicas(ctx)
	result := c.simulation.Inspect(ctx, &c.Replica, func(r *simulate.Replica, result fit.Result, components []fit.Component) {
		if c.explainer != nil {
			c.explainer.fill(c.simulation, r, components, result)
		}
	})
	c.addFirstReplicas(&result, first, complete)
	return result
}

// halfwayTo leaves as much time for what follows.
func halfwayTo(deadline time.Time) time.Time { return deadline.Add(-time.Until(deadline) / 2) }
