package controlplane

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/internal/mirror"
)

const (
	// maxUndecided bounds the workloads that wait for their decision to show. The oldest is left to the watch.
	maxUndecided = 32
	// maxReads is how often a binding is read that the scheduler seems never to have tried to place.
	maxReads = 3
	// schedulerDeadline is how long karmada-scheduler waits for the answers to one question.
	schedulerDeadline = 3 * time.Second
)

// asked is a workload that the scheduler asked about, and so is about to place.
type asked struct {
	workload snapshot.Ref
	before   *binding // as known at the time; may be nil
	reads    int
}

// shownBy reports whether a binding has the decision that followed the question.
func (a *asked) shownBy(b *binding) bool {
	if b == nil || a.before == nil || b.uid != a.before.uid {
		return false // no telling whether this is the first decision or a later one
	}
	return b.generation > a.before.generation && (b.observed || b.gainedOn(a.before))
}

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

// enterRound reports whether a question begins a round, and so must do its reading.
func (c *ControlPlane) enterRound(workload snapshot.Ref) (r *round, first bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	r = c.round
	first = r == nil || r.workload != workload || r.asked.Has(c.cluster) || c.isOver(r)
	if first {
		r = &round{workload: workload, began: time.Now(), asked: sets.Set[string]{}, done: make(chan struct{})}
		c.round = r
	}
	r.asked.Insert(c.cluster)
	return r, first
}

// isOver reports that the scheduler has stopped waiting for a round's answers. It is called under mu.
func (c *hub) isOver(r *round) bool {
	select {
	case <-r.done:
		return time.Since(r.began) > schedulerDeadline || c.generationOf(r.workload) != r.generation
	default:
		return false
	}
}

// generationOf is 0 if a workload has no binding. It is called under mu.
func (c *hub) generationOf(workload snapshot.Ref) int64 {
	bindings, name := c.bindingOf(workload)
	if b := bindings.get(name); b != nil {
		return b.generation
	}
	return 0
}

// CatchUp makes the scheduler's earlier decisions known before its question about a workload is
// answered. The scheduler writes each decision before it asks the next question, but a watch can
// deliver that write later, so bindings whose decision has not shown yet are read directly.
//
// The workload's template is read too if the cached one is behind or not whole. If isOutdated
// says that the cached template, which may be nil, is not what was asked about, the cached binding
// is not trusted either.
//
// In a fleet, the first member to be asked reads for all. CatchUp gives up at the deadline, and reports
// whether everything is current.
func (c *ControlPlane) CatchUp(
	ctx context.Context,
	deadline time.Time,
	workload snapshot.Ref,
	isOutdated func(*snapshot.Workload) bool,
) bool {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	if !c.fleet {
		return c.catchUp(ctx, workload, isOutdated)
	}
	r, first := c.enterRound(workload)
	if first {
		defer close(r.done)
		r.current = c.catchUp(ctx, workload, isOutdated)
		c.mu.RLock()
		defer c.mu.RUnlock()
		r.generation = c.generationOf(workload)
		return r.current
	}
	select {
	case <-r.done:
		return r.current
	case <-ctx.Done():
		return false
	}
}

func (c *hub) catchUp(ctx context.Context, workload snapshot.Ref, isOutdated func(*snapshot.Workload) bool) bool {
	open := c.stillUndecided()
	readAnyway := slices.ContainsFunc(open, func(a *asked) bool { return a.workload == workload })
	if !readAnyway && c.mayHaveTemplate(workload) && isOutdated(c.Workload(c.Identify(workload))) {
		open = append(open, &asked{workload: workload})
	}
	failure := c.readBackAll(ctx, open)
	if workload.Name != "" {
		c.expect(workload)
		if failure == nil {
			failure = c.ReadWhole(ctx, c.Identify(workload))
		}
	}
	c.breaker.record(failure)
	watch := c.bindings.mirror
	watchIsCurrent := watch.State() == mirror.Synced && watch.Age() <= c.options.MaxStaleness
	return failure == nil && (watchIsCurrent || watch.State() == mirror.Missing)
}

// readBackAll reads the latest decisions first, a few at a time, and stops at the first failure.
func (c *hub) readBackAll(ctx context.Context, open []*asked) error {
	atOnce := c.breaker.allowance()
	if atOnce == 0 || c.breaker.failing() && c.mirrors.RetryAfter() > 0 {
		return errBackingOff
	}
	slices.Reverse(open)
	for batch := range slices.Chunk(open, atOnce) {
		var reads errgroup.Group
		for _, a := range batch {
			reads.Go(func() error { return c.readBack(ctx, a) })
		}
		if err := reads.Wait(); err != nil {
			return err
		}
	}
	return nil
}

// mayHaveTemplate is also true for a workload whose binding, and so whose kind, is not known yet.
func (c *hub) mayHaveTemplate(workload snapshot.Ref) bool {
	if !c.options.Templates || workload.Namespace == "" {
		return false
	}
	workload = c.Identify(workload)
	bindings, name := c.bindingOf(workload)
	c.mu.RLock()
	defer c.mu.RUnlock()
	if t := c.tableOf(workload); t != nil {
		return t.mirror.State() != mirror.Missing
	}
	return bindings.get(name) == nil
}

// stillUndecided forgets the decisions that the watch has shown, and returns the others.
func (c *hub) stillUndecided() []*asked {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.undecided = slices.DeleteFunc(c.undecided, func(a *asked) bool {
		bindings, name := c.bindingOf(a.workload)
		return a.shownBy(bindings.get(name))
	})
	return slices.Clone(c.undecided)
}

// readBack reads a binding, and forgets the question unless the scheduler may still be at work on it.
func (c *hub) readBack(ctx context.Context, a *asked) error {
	bindings, name := c.bindingOf(a.workload)
	if err := bindings.read(ctx, name); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	a.reads++
	if b := bindings.get(name); b == nil || b.attempted || b.observed || a.shownBy(b) || a.reads >= maxReads {
		c.undecided = slices.DeleteFunc(c.undecided, func(other *asked) bool { return other == a })
	}
	return nil
}

// expect notes that a workload's decision is coming.
func (c *hub) expect(workload snapshot.Ref) {
	bindings, name := c.bindingOf(workload)
	c.mu.Lock()
	defer c.mu.Unlock()
	b := bindings.get(name)
	if c.options.Assignments {
		c.undecided = slices.DeleteFunc(c.undecided, func(a *asked) bool { return a.workload == workload })
		if len(c.undecided) == maxUndecided {
			c.undecided = slices.Delete(c.undecided, 0, 1)
		}
		c.undecided = append(c.undecided, &asked{workload: workload, before: b})
	}
}
