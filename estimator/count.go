package estimator

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/headroom-k8s/headroom/estimator/internal/admission"
	"github.com/headroom-k8s/headroom/estimator/internal/dryrun"
	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/estimator/internal/member"
	"github.com/headroom-k8s/headroom/estimator/internal/placement"
	"github.com/headroom-k8s/headroom/estimator/internal/template"
	"github.com/headroom-k8s/headroom/snapshot"
)

// unplacedTimeout bounds finding out which unplaced holds can reach a count's nodes. It is apart
// from the work budget, since without that knowledge every one of them would lower every count.
const unplacedTimeout = 100 * time.Millisecond

// count is one question's admitted pods on their way to a number.
type count struct {
	e            *Estimator
	deadline     time.Time
	forScheduler bool
	// forWhatIf says that the parts are only admitted here, and local that no dry run is made for them.
	forWhatIf, local bool
	sets             bool
	parts            []part
	trials           []*dryrun.Trial // dry runs that will tell more of the parts
	explainer        *explainer      // nil unless the count is to be explained
	doubts           doubts
	// first has the replicas of a StatefulSet that are placed before the rest is counted.
	first firstReplicas
}

// part is one pod of a count.
type part struct {
	admission.Pod
	name     string
	replicas int32 // in each set
	bare     bool
	priority admission.Priority
	around   fit.Surroundings
}

// admit resolves and admits the question's pods afresh, and says where their templates came from.
func (c *count) admit(state *member.State, s subject) (source string, err error) {
	resolved, err := c.e.resolve(state.View, s)
	if err != nil {
		return "", err
	}
	c.sets = resolved.sets
	c.parts = nil
	c.trials = nil
	if !s.FromScheduler && s.Components == nil && !c.forWhatIf {
		c.explainer = c.e.newExplainer(state, s.Question)
	}
	c.doubts = doubts{wanted: true}
	for _, p := range resolved.list {
		c.doubts.noteTemplate(state, s, &p.Template)
		c.add(state.View, p)
	}
	if !c.sets {
		c.admitFirstReplicas(state, resolved.list[0])
	}
	return resolved.source(), nil
}

func (c *count) add(view snapshot.View, p askedPod) {
	if c.explainer != nil {
		c.explainer.noteTemplate(&p.Template)
	}
	c.parts = append(c.parts, c.admitPart(view, p))
}

func (c *count) admitPart(view snapshot.View, p askedPod) part {
	admitted, remarks := c.e.admitter.AdmitAsked(view, p.Template, c.local)
	c.doubts.caveats.Merge(remarks.Caveats)
	if remarks.Trial != nil {
		c.trials = append(c.trials, remarks.Trial)
	}
	if c.explainer != nil {
		c.explainer.noteAdmission(remarks.Notes)
	}
	return part{Pod: admitted, name: p.name, replicas: p.replicas, bare: p.Fidelity == template.Bare, priority: remarks.Priority}
}

// placesSets reports whether the parts have rules that packing them by their resources would miss.
func (c *count) placesSets() bool {
	return len(c.parts) > 1 && slices.ContainsFunc(c.parts, func(p part) bool { return !p.bare && !p.Independent() })
}

// run counts on the state itself if that is quick. Otherwise it takes a copy, and closes the state
// first, so that a slow question holds up neither events nor other questions.
func (c *count) run(ctx context.Context, state *member.State, variation placement.Variation) (fit.Result, error) {
	if result, refused := c.refusal(); refused {
		return result, nil
	}
	whatIf := state.Placements.WhatIf(state.View, variation)
	long := c.explainer != nil || c.sets || whatIf.HasTasks()
	for i := range c.parts {
		p := &c.parts[i]
		p.around = whatIf.Surroundings(state.View, p.Replica, c.placesSets())
		long = long || !p.Quick() || len(p.around.Neighbours) > 0
	}
	c.first.surround(state.View, whatIf)
	c.doubts.noteHolds(state, c, whatIf, variation)
	long = long || len(c.first.runs) > 0
	if !long && whatIf.Unchanged() {
		return c.on(context.WithoutCancel(ctx), whatIf), nil
	}
	if c.explainer != nil {
		c.explainer.noteHolds(state.View, whatIf)
	}
	whatIf.Detach()
	state.Close()
	if !long {
		return c.on(context.WithoutCancel(ctx), whatIf), nil
	}
	return c.runLong(ctx, whatIf)
}

// refusal is the result if admission refuses one of the parts.
func (c *count) refusal() (result fit.Result, refused bool) {
	for _, p := range c.parts {
		if p.Replica == nil {
			return fit.Result{Exact: true, Limit: c.blame(p, p.Refusal)}, true
		}
	}
	return result, false
}

// blame names the pod set that a limit is about, if there are several.
func (c *count) blame(p part, limit fit.Limit) fit.Limit {
	if len(c.parts) > 1 && !p.bare && limit.Rule != fit.Override {
		limit.Detail = p.name + ": " + limit.Detail
	}
	return limit
}

// runLong counts within the work budget.
func (c *count) runLong(ctx context.Context, whatIf *placement.WhatIf) (fit.Result, error) {
	if announce := c.e.options.BeforeLongCount; announce != nil {
		announce()
	}
	ctx, cancel := context.WithDeadline(ctx, c.deadline)
	defer cancel()
	if c.forScheduler {
		if !takePlace(ctx, c.e.longCounts) {
			return fit.Result{}, fmt.Errorf("%w before the count began", ErrOutOfTime)
		}
		defer func() { <-c.e.longCounts }()
	}

	placing, stopPlacing := context.WithDeadline(ctx, halfwayTo(c.deadline))
	defer stopPlacing()
	whatIf.Place(placing)
	first, complete := c.placeFirstReplicas(ctx, whatIf)
	for i := range c.parts {
		p := &c.parts[i]
		p.around = whatIf.WithAdded(p.around, p.Replica, c.placesSets())
	}
	result := c.on(ctx, whatIf)
	c.addFirstReplicas(&result, first, complete)
	foundNothingInTime := result.Replicas == 0 && result.Limit.Rule == fit.WorkBudget && !result.Provisional
	if c.forScheduler && foundNothingInTime {
		return result, ErrOutOfTime
	}
	return result, nil
}

// halfwayTo leaves as much time for what follows.
func halfwayTo(deadline time.Time) time.Time { return deadline.Add(-time.Until(deadline) / 2) }

// takePlace reports false if ctx ends first.
func takePlace(ctx context.Context, places chan<- struct{}) bool {
	if ctx.Err() != nil {
		return false
	}
	select {
	case places <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

// on counts the nodes, allows for the holds that have none yet, and caps the count by quota.
func (c *count) on(ctx context.Context, whatIf *placement.WhatIf) (result fit.Result) {
	components := make([]fit.Component, 0, 1)
	for _, p := range c.parts {
		tally := p.Tally(ctx, whatIf.Resources)
		defer tally.Close()
		components = append(components, fit.Component{Tally: tally, Replicas: p.replicas})
	}
	if c.placesSets() {
		result = fit.PlaceSets(ctx, whatIf.Resources, c.members(components))
	} else {
		for i, p := range c.parts {
			components[i].Tally.Count(ctx, p.around)
			result = components[i].Tally.Result
		}
		if c.sets {
			result = fit.Pack(ctx, whatIf.Resources, components)
		}
	}
	if unplaced := whatIf.Unplaced(); len(unplaced) > 0 {
		result.Suffer(lossTo(ctx, unplaced, components))
	}
	c.applyQuota(&result, whatIf)
	if c.first.stuck {
		result.Lower(0, fit.Limit{Rule: fit.Ordered, Detail: "an earlier pod of the StatefulSet cannot start"})
	}
	switch {
	case c.explainer == nil:
	case c.sets:
		c.explainer.fillSets(c.parts, components, result, whatIf)
	default:
		c.explainer.fill(c.parts[0].Pod, components[0].Tally, result, whatIf)
	}
	return result
}

func (c *count) members(components []fit.Component) (members []fit.SetMember) {
	for i, p := range c.parts {
		members = append(members, fit.SetMember{Component: components[i], Shape: p.Shape(), Around: p.around})
	}
	return members
}

// lossTo sums over the components, since each replica that is lost breaks one set at most.
func lossTo(ctx context.Context, unplaced []fit.Unplaced, components []fit.Component) (loss fit.Loss) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), unplacedTimeout)
	defer cancel()
	for _, c := range components {
		loss = loss.Plus(c.Tally.LossTo(ctx, unplaced))
	}
	return loss
}

func (c *count) applyQuota(result *fit.Result, whatIf *placement.WhatIf) {
	var charges []admission.Charge
	for _, p := range c.parts {
		for _, charge := range p.Charges {
			charge.Each = fit.Sum(0, charge.Each, p.replicas)
			charges = append(charges, charge)
		}
	}
	for _, charge := range admission.Merge(charges) {
		allowed, atWorst := whatIf.Allows(charge)
		result.Ceilings = append(result.Ceilings, allowed)
		if allowed.Count <= result.Replicas && allowed.Count < fit.Max {
			result.Cap(allowed, false)
		}
		if atWorst.Count < result.Replicas {
			result.Cap(atWorst, true)
		}
	}
}

func limitOf(l fit.Limit) Limit { return Limit{string(l.Rule), l.Detail} }
