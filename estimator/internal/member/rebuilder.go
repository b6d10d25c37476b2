package member

import (
	"context"
	"time"

	"github.com/headroom-k8s/headroom/estimator/internal/placement"
	"github.com/headroom-k8s/headroom/snapshot"
)

const (
	// quietTime is how long nothing must have changed before holds are placed afresh.
	quietTime = time.Second
	// restFactor keeps that work to a small share of a core: after it, the writer rests so many
	// times as long as it took.
	restFactor = 100
)

// rebuilder uses a quiet moment to place all holds afresh, on a copy.
type rebuilder struct {
	// changed is when the state last changed. It is zero if it has not since the last rebuild.
	changed   time.Time
	restUntil time.Time

	running *placement.Rebuild // nil unless one is under way
	began   time.Time
	// starting says that the holds that there were at the start are still being placed. That is as
	// good as a rebuild, and tells what one costs.
	starting bool
}

func (r *rebuilder) noteStart(now time.Time) {
	r.starting = true
	r.began = now
}

// noteChange abandons the rebuild that is under way.
func (r *rebuilder) noteChange(now time.Time) {
	r.changed = now
	if r.running != nil {
		r.rest(r.began, now)
	}
}

// rest ends work that began at some time.
func (r *rebuilder) rest(began, now time.Time) {
	r.running = nil
	r.restUntil = now.Add(restFactor * now.Sub(began))
}

// rebuild does a slice of that work if it is time, and returns when it next has some, or zero for never.
func (w *writer) rebuild(ctx context.Context) time.Time {
	r := &w.rebuilder
	now := time.Now()
	if r.starting {
		r.starting = false
		r.rest(r.began, now)
	}
	if r.changed.IsZero() || w.placements.Empty() {
		return time.Time{}
	}
	due := r.changed.Add(quietTime)
	if due.Before(r.restUntil) {
		due = r.restUntil
	}
	if now.Before(due) {
		return due
	}
	if !w.advanceRebuild(ctx, now) {
		return now
	}
	if fresh := r.running.Copy(); !fresh.Stalled() {
		w.publish(func(snapshot.View) {
			fresh.Replace(w.placements)
			w.placements = fresh
		})
	}
	r.changed = time.Time{}
	r.rest(r.began, time.Now())
	return now
}

// advanceRebuild reports whether the copy is finished.
func (w *writer) advanceRebuild(ctx context.Context, began time.Time) bool {
	r := &w.rebuilder
	// Nobody else reads the copy, so it changes under a mere View.
	withView := func(change func(snapshot.View)) {
		view := w.Snapshot.View()
		defer view.Close()
		change(view)
	}
	if r.running == nil {
		r.began = began
		withView(func(view snapshot.View) { r.running = w.placements.Rebuild(view) })
	}
	slice, cancel := context.WithTimeout(ctx, placingSlice)
	defer cancel()
	var admitted bool
	withView(func(view snapshot.View) { admitted = r.running.Admit(slice, view, began) })
	fresh := r.running.Copy()
	for admitted && fresh.Busy() && slice.Err() == nil && !w.Decisions.HasChanges() {
		w.placeNext(ctx, fresh, withView)
	}
	return admitted && !fresh.Busy()
}
