package estimator

import (
	"context"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/headroom-k8s/headroom/estimator/caveat"
	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/estimator/internal/member"
	"github.com/headroom-k8s/headroom/estimator/internal/placement"
	"github.com/headroom-k8s/headroom/estimator/internal/template"
)

const (
	// unseenAfter is how long kube-scheduler may refuse pods that seem to fit before Karmada is told 0.
	unseenAfter = time.Minute
	// guesses is the number of ways in which the holds of a small cluster are placed, within a share of
	// the work budget.
	guesses, guessingShare = 12, 4
	// negligibleShare is the part of a count that the holds of a large cluster may change unremarked.
	negligibleShare = 100
)

// guessing bounds how many of the scheduler's questions a second have their holds placed in other ways. It is
// one for the process, since the scheduler waits for all clusters.
var guessing = rate.NewLimiter(20, 100)

// doubts gathers, as a count goes, why it may be wrong.
type doubts struct {
	// wanted is false for a count whose caveats nobody would see.
	wanted  bool
	caveats caveat.List
	// unseen says that kube-scheduler refuses pods of this revision that seem to fit, and unseenForLong that
	// it has done so for unseenAfter.
	unseen, unseenForLong bool

	holds placement.Doubt
	// moving is how many pods rollouts are still to replace, where that bears on the count.
	moving int32
	// afresh, if not nil, has the holds still to be placed, and around each part's surroundings without them.
	afresh *placement.WhatIf
	around []fit.Surroundings
}

func (d *doubts) noteTemplate(state *member.State, s subject, t *template.Template) {
	if t.Fidelity == template.Bare && (s.FromScheduler || s.Workload.Name != "") {
		d.caveats.Add(caveat.RequestOnly)
	}
	if cause := t.Overrides.Unknown; cause != nil {
		d.caveats.Add(caveat.Overrides, cause.Error())
	}
	if view := state.View; !view.HasAll("pods") && len(view.Nodes().List) > 0 {
		d.caveats.Add(caveat.NoPods)
	}
	w := t.Workload
	if w == nil {
		return
	}
	if w.Custom != nil && w.Custom.Kind.Guessed() {
		d.caveats.Add(caveat.GuessedKind, w.Kind)
	}
	if w.Custom != nil && w.Custom.NotModelled != "" {
		d.caveats.Add(caveat.KindSetting, string(w.Custom.NotModelled))
	}
	if t.Running.Includes == nil {
		return
	}
	for _, h := range state.Ledger.Refused(state.View, w.Ref, t.Running.Includes) {
		if since, seemsToFit := state.Placements.WouldPlace(h); seemsToFit {
			limit := time.Now().Add(-unseenAfter)
			d.unseen = true
			d.unseenForLong = d.unseenForLong || since.Before(limit) && h.RefusedBefore(state.View, limit)
		}
	}
}

// noteHolds takes a count whose parts have their surroundings.
func (d *doubts) noteHolds(state *member.State, c *count, whatIf *placement.WhatIf, variation placement.Variation) {
	if !d.wanted {
		return
	}
	for _, p := range c.parts {
		if doubt := whatIf.Doubt(p.Replica, p.around); doubt.Unlike >= d.holds.Unlike {
			d.holds = doubt
		}
	}
	for move := range state.Ledger.Moves() {
		if slices.ContainsFunc(c.parts, func(p part) bool { return placement.Disturbs(move, p.Replica, p.around, whatIf.Nodes) }) {
			d.moving += move.Pods
		}
	}
	if d.holds.Unlike == 0 || !d.holds.Testable || d.holds.Growth || len(c.first.runs) > 0 {
		return
	}
	if c.forScheduler && !guessing.Allow() {
		return
	}
	variation.Afresh = true
	d.afresh = state.Placements.WhatIf(state.View, variation)
	for _, p := range c.parts {
		d.around = append(d.around, d.afresh.Surroundings(state.View, p.Replica, c.placesSets()))
	}
	d.afresh.Detach()
}

// settle returns the caveats of a count's result, or nil for none. It may lower the result. No View may be open.
func (d *doubts) settle(ctx context.Context, c *count, result *fit.Result) *caveat.List {
	d.noteStale(c)
	list := d.caveats
	list.Merge(result.Caveats)
	if d.holds.Scheduler != "" && result.Held > 0 {
		list.Add(caveat.OthersScheduler, d.holds.Scheduler)
	}
	if d.holds.MayBeRefused != "" && result.Held > 0 {
		list.Add(caveat.HeldRefusal, d.holds.MayBeRefused)
	}
	if !list.Has(caveat.OwnOrder) && d.dependsOnHolds(ctx, c, result) {
		list.Add(caveat.HeldOrder)
	}
	switch {
	case result.Replicas == 0:
		list = slices.DeleteFunc(list, func(c caveat.Caveat) bool { return c.Direction == caveat.TooHigh })
		if c.mayPreempt(ctx, result.Limit) {
			list.Add(caveat.Preemption)
		}
	case d.unseen:
		list.Add(caveat.Unschedulable)
		if d.unseenForLong && c.forScheduler {
			result.Lower(0, fit.Limit{Rule: fit.Unschedulable, Detail: "kube-scheduler finds no node for pods of this revision"})
			result.Exact = false
		}
	}
	if len(list) == 0 {
		return nil
	}
	return new(list)
}

// dependsOnHolds reports whether the result may change with the nodes that held replicas get.
func (d *doubts) dependsOnHolds(ctx context.Context, c *count, result *fit.Result) bool {
	switch {
	case result.Provisional:
		return false // it has allowed for the worst
	case d.moving > result.Replicas/negligibleShare && result.Limit.Rule != fit.Quota && result.Reachable > 0:
		return true
	case d.afresh == nil:
		unlike := min(d.holds.Unlike, result.Held)
		return result.Limit.Rule != fit.Quota && (unlike > result.Replicas/negligibleShare || d.holds.Growth && result.Held > 0)
	}
	ctx, cancel := context.WithDeadline(ctx, placement.Earliest(c.deadline, time.Now().Add(c.e.options.WorkBudget/guessingShare)))
	defer cancel()
	other := count{e: c.e, sets: c.sets, parts: slices.Clone(c.parts), first: c.first}
	for number := range guesses {
		whatIf := d.afresh.Guess(number)
		whatIf.Place(ctx)
		for i := range other.parts {
			p := &other.parts[i]
			p.around = whatIf.WithAdded(whatIf.Adopt(d.around[i]), p.Replica, c.placesSets())
		}
		guessed := other.on(ctx, whatIf)
		if guessed.Replicas != result.Replicas || guessed.Caveats.Has(caveat.OwnOrder) || ctx.Err() != nil {
			return true
		}
	}
	return false
}

func (c *count) mayPreempt(ctx context.Context, limit fit.Limit) bool {
	view := c.e.snapshot.View()
	defer view.Close()
	return slices.ContainsFunc(
		c.parts,
		func(p part) bool { return p.Replica != nil && p.MayPreempt(ctx, view, p.priority.PreemptsBelow, limit) },
	)
}
