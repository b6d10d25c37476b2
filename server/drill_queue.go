package server

import (
	"context"
	"errors"
	"sync/atomic"
)

// maxQueuedDrills is how many calls may wait for the turn or have it.
const maxQueuedDrills = 16

var errQueueFull = errors.New("the server has too many drills, plans and joint estimates to do: try again later")

// drillQueue has drills, plans and joint estimates work one step at a time, so that together they take one core at most.
type drillQueue struct {
	turn   chan struct{}
	queued atomic.Int32
}

func newDrillQueue() *drillQueue { return &drillQueue{turn: make(chan struct{}, 1)} }

// enqueue runs the first step of a call in its turn, or fails at once if the queue is full.
func enqueue[R any](ctx context.Context, q *drillQueue, step func() (*R, error)) (*R, error) {
	defer q.queued.Add(-1)
	if q.queued.Add(1) > maxQueuedDrills {
		return nil, errQueueFull
	}
	return inDrillTurn(ctx, q, step)
}

// carryOn is for the later steps, which are never refused. Between steps a call has no place in the queue, so a caller
// that does not read its results keeps nobody out.
func carryOn[R any](ctx context.Context, q *drillQueue, step func() (*R, error)) (*R, error) {
	q.queued.Add(1)
	defer q.queued.Add(-1)
	return inDrillTurn(ctx, q, step)
}

func inDrillTurn[R any](ctx context.Context, q *drillQueue, step func() (*R, error)) (*R, error) {
	if !takeTurn(ctx, q.turn) {
		return nil, ctx.Err()
	}
	defer func() { <-q.turn }()
	return step()
}
