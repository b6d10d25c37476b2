package controlplane

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"

	"github.com/headroom-k8s/headroom/snapshot"
)

// schedulerDeadline is how long karmada-scheduler waits for the answers to one question.
const schedulerDeadline = 3 * time.Second

// round is the scheduler's question about one workload, which it puts to all clusters at once.
type round struct {
	workload snapshot.Ref
	began    time.Time
	asked    sets.Set[string] // the clusters
	// done is closed once current and generation are set.
	done       chan struct{}
	current    bool
	generation int64 // of the workload's binding
}

// rounds lets the calls of one round share one reading. It is safe for concurrent use.
type rounds struct {
	bindings *bindings
	clock    clock.PassiveClock

	mu     sync.Mutex // is taken before the cache's
	latest *round     // nil before the first question
}

// share has the first call of a round read, and gives the others its result, or false if ctx ends first.
func (all *rounds) share(ctx context.Context, cluster string, workload snapshot.Ref, read func() bool) bool {
	r, first := all.enter(cluster, workload)
	if first {
		defer close(r.done)
		r.current = read()
		r.generation = all.generationOf(workload)
		return r.current
	}
	select {
	case <-r.done:
		return r.current
	case <-ctx.Done():
		return false
	}
}

// enter reports whether a question begins a round. Each does if there is only one member.
func (all *rounds) enter(cluster string, workload snapshot.Ref) (r *round, first bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	r = all.latest
	first = r == nil || r.workload != workload || r.asked.Has(cluster) || all.isOver(r)
	if first {
		r = &round{workload: workload, began: all.clock.Now(), asked: sets.Set[string]{}, done: make(chan struct{})}
		all.latest = r
	}
	r.asked.Insert(cluster)
	return r, first
}

// isOver reports that the scheduler has stopped waiting for a round's answers.
func (all *rounds) isOver(r *round) bool {
	select {
	case <-r.done:
		return all.clock.Since(r.began) > schedulerDeadline || all.generationOf(r.workload) != r.generation
	default:
		return false
	}
}

// generationOf is 0 if a workload has no binding.
func (all *rounds) generationOf(workload snapshot.Ref) int64 {
	if b := all.bindings.find(workload); b != nil {
		return b.generation
	}
	return 0
}
