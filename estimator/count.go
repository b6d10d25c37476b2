package estimator

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/headroom-k8s/headroom/estimator/internal/admission"
	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/estimator/internal/holds"
	"github.com/headroom-k8s/headroom/estimator/internal/template"
	"github.com/headroom-k8s/headroom/snapshot"
)

// count is one question's admitted pods on their way to a number.
type count struct {
	e            *Estimator
	deadline     time.Time
	forScheduler bool
	sets         bool
	parts        []part
	explanation  *Explanation // filled in as the count goes, if not nil
}

// part is one pod of a count.
type part struct {
	admission.Pod
	replicas   int32 // in each set
	neighbours []fit.Neighbours
}

// admit resolves and admits the question's pods, and says where the template came from.
func (c *count) admit(view snapshot.View, q *Question) (source string, err error) {
	if q.Components == nil {
		t, err := c.e.resolve(view, &q.Subject, q.FromScheduler)
		if err == nil {
			c.add(view, t, 1)
		}
		return string(t.Source), err
	}
	c.sets = true
	for _, component := range q.Components {
		if component.Replicas > 0 {
			c.add(view, template.OfRequirements(cmp.Or(q.Namespace, q.Workload.Namespace), component.Requirements), component.Replicas)
		}
	}
	return string(template.Request), nil
}

func (c *count) add(view snapshot.View, t template.Template, replicas int32) {
	if c.explanation != nil {
		c.explanation.noteTemplate(t.Pod)
	}
	p := part{Pod: c.e.admitter.Admit(view, t), replicas: replicas}
	if p.Replica != nil {
		p.neighbours = p.Neighbours(view, false)
	}
	c.parts = append(c.parts, p)
}

// run counts on the board itself if that is quick, and otherwise on a fork after leaving the visit.
func (c *count) run(ctx context.Context, v *visit, variation holds.Variation) (fit.Result, error) {
	quick := c.explanation == nil && !c.sets
	for _, p := range c.parts {
		if p.Replica == nil {
			return fit.Result{Exact: true, Limit: p.Refusal}, nil
		}
		quick = quick && p.Quick() && len(c.e.board.Neighbours(p.Replica, false, p.neighbours)) == 0
	}
	fork := c.e.board.Fork(v.View, variation, !quick)
	if fork == nil {
		return c.on(context.WithoutCancel(ctx), &c.e.board.Layout), nil
	}
	v.leave()
	if announce := c.e.options.BeforeLongCount; announce != nil {
		announce()
	}

	ctx, cancel := context.WithDeadline(ctx, c.deadline)
	defer cancel()
	if c.forScheduler {
		release, err := occupy(ctx, c.e.schedulerLane)
		if err != nil {
			return fit.Result{}, err
		}
		defer release()
	}
	if !fork.Lay(ctx) {
		return fit.Result{}, fmt.Errorf("%w while laying out holds", ErrOutOfTime)
	}
	for i := range c.parts {
		c.parts[i].neighbours = fork.Neighbours(c.parts[i].Replica, false, c.parts[i].neighbours)
	}
	result := c.on(ctx, fork.Layout)
	if c.forScheduler && result.Replicas == 0 && result.Limit.Rule == fit.WorkBudget {
		return result, ErrOutOfTime
	}
	return result, nil
}

// on counts the nodes of a layout, and caps the count by quota.
func (c *count) on(ctx context.Context, layout *holds.Layout) (result fit.Result) {
	var charges []admission.Charge
	components := make([]fit.Component, 0, 1)
	for _, p := range c.parts {
		tally := p.Tally(ctx, layout.Room)
		defer tally.Close()
		tally.Count(ctx, p.neighbours)
		components, result = append(components, fit.Component{Tally: tally, Replicas: p.replicas}), tally.Result
		for _, charge := range p.Charges {
			charge.Each = fit.Sum(0, charge.Each, p.replicas)
			charges = append(charges, charge)
		}
	}
	if c.sets {
		result = fit.Pack(ctx, layout.Room, components)
	}
	for _, charge := range admission.Merge(charges) {
		allowed := layout.Allows(charge)
		result.Ceilings = append(result.Ceilings, allowed)
		if allowed.Count <= result.Replicas && allowed.Count < fit.Max {
			result.Replicas, result.Limit, result.Exact = allowed.Count, allowed.Limit, true
		}
	}
	if c.explanation != nil {
		c.explanation.fill(c.parts[0].Pod, components[0].Tally, result, layout)
	}
	return result
}

func limitOf(l fit.Limit) Limit { return Limit{string(l.Rule), l.Detail} }
