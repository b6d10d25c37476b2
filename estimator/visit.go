package estimator

import (
	"context"
	"fmt"
	"time"

	"github.com/headroom-k8s/headroom/snapshot"
)

// visit is a view of the snapshot together with a board that is true of it. Events, and soon
// other questions, wait until it is left, so long work is done on a fork afterwards.
type visit struct {
	snapshot.View
	e         *Estimator
	exclusive bool
	left      bool
}

// enter begins a visit. Usually nothing has changed, and visits then run side by side.
func (e *Estimator) enter(ctx context.Context, deadline time.Time) (*visit, error) {
	if !e.Ready() {
		return nil, ErrNotSynced
	}
	e.mu.RLock()
	v := &visit{View: e.snapshot.View(), e: e}
	if e.board.Current(v.View) && (e.options.ControlPlane == nil || !e.options.ControlPlane.HasChanges()) {
		return v, nil
	}
	v.leave()
	if v = e.lock(); !v.sync(ctx, deadline) {
		v.leave()
		return nil, fmt.Errorf("%w while laying out holds", ErrOutOfTime)
	}
	return v, nil
}

func (e *Estimator) lock() *visit {
	e.mu.Lock()
	return &visit{View: e.snapshot.View(), e: e, exclusive: true}
}

// sync brings the board up to date. It reports false if the deadline came first.
func (v *visit) sync(ctx context.Context, deadline time.Time) bool {
	returned := false
	defer func() {
		if !returned {
			v.leave() // a panic must not leave the locks held
		}
	}()
	if controlPlane := v.e.options.ControlPlane; controlPlane != nil && controlPlane.HasChanges() {
		for ref, assignment := range controlPlane.TakeChanges() {
			v.e.board.Ledger.Assign(ref, assignment)
		}
	}
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	done := v.e.board.Sync(ctx, v.View, time.Now())
	returned = true
	return done
}

// leave may be called more than once.
func (v *visit) leave() {
	if v.left {
		return
	}
	v.left = true
	v.Close()
	if v.exclusive {
		v.e.mu.Unlock()
	} else {
		v.e.mu.RUnlock()
	}
}

// deadline is when work on a question must stop: at the end of the budget, or in time for the
// answer to reach the caller.
func (e *Estimator) deadline(ctx context.Context) time.Time {
	budget := e.options.WorkBudget
	if theirs, ok := ctx.Deadline(); ok {
		budget = min(budget, time.Until(theirs)*3/4)
	}
	return time.Now().Add(budget)
}

// occupy waits for a place in a lane, and returns the function that gives it up.
func occupy(ctx context.Context, lane chan struct{}) (release func(), err error) {
	if ctx.Err() == nil {
		select {
		case lane <- struct{}{}:
			return func() { <-lane }, nil
		case <-ctx.Done():
		}
	}
	return nil, fmt.Errorf("%w before the count began", ErrOutOfTime)
}
