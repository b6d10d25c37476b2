package controlplane

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/internal/mirror"
)

const (
	// maxUndecided bounds the workloads that wait for their decision to show. The oldest is left to the watch.
	maxUndecided = 32
	// maxReads is how often a binding is read that the scheduler seems never to have tried to place.
	maxReads = 3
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
	return c.rounds.share(ctx, c.cluster, workload, func() bool { return c.reader.catchUp(ctx, workload, isOutdated) })
}

// reader overtakes the watch with direct reads, for the decisions that the scheduler has been about to make.
// It is safe for concurrent use.
type reader struct {
	mirrors   *mirror.Set
	options   Options
	bindings  *bindings
	workloads *workloads
	members   *members
	breaker   breaker

	mu        sync.Mutex // is taken before the cache's
	undecided []*asked   // the oldest first
}

func (r *reader) catchUp(ctx context.Context, workload snapshot.Ref, isOutdated func(*snapshot.Workload) bool) bool {
	open := r.stillUndecided()
	readAnyway := slices.ContainsFunc(open, func(a *asked) bool { return a.workload == workload })
	if !readAnyway && r.workloads.mayHaveTemplate(workload) && isOutdated(r.workloads.find(r.bindings.identify(workload))) {
		open = append(open, &asked{workload: workload})
	}
	failure := r.readBackAll(ctx, open)
	if workload.Name != "" {
		r.expect(workload)
		if failure == nil {
			failure = r.workloads.readWhole(ctx, r.bindings.identify(workload))
		}
	}
	r.breaker.record(failure)
	watch := r.bindings.namespaced.mirror
	watchIsCurrent := watch.State() == mirror.Synced && watch.Age() <= r.options.MaxStaleness
	return failure == nil && (watchIsCurrent || watch.State() == mirror.Missing)
}

// readBackAll reads the latest decisions first, a few at a time, and stops at the first failure.
func (r *reader) readBackAll(ctx context.Context, open []*asked) error {
	atOnce := r.breaker.allowance()
	if atOnce == 0 || r.breaker.failing() && r.mirrors.RetryAfter() > 0 {
		return errBackingOff
	}
	slices.Reverse(open)
	for batch := range slices.Chunk(open, atOnce) {
		var reads errgroup.Group
		for _, a := range batch {
			reads.Go(func() error { return r.readBack(ctx, a) })
		}
		if err := reads.Wait(); err != nil {
			return err
		}
	}
	return nil
}

// stillUndecided forgets the decisions that the watch has shown, and returns the others, but for those that are held already.
func (r *reader) stillUndecided() []*asked {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.undecided = slices.DeleteFunc(r.undecided, func(a *asked) bool { return a.shownBy(r.bindings.find(a.workload)) })
	return slices.DeleteFunc(
		slices.Clone(r.undecided),
		func(a *asked) bool { return r.members.promiseTo(r.bindings.identify(a.workload)) != nil },
	)
}

// readBack reads a binding, and forgets the question unless the scheduler may still be at work on it.
func (r *reader) readBack(ctx context.Context, a *asked) error {
	bindings, name := r.bindings.locate(a.workload)
	if err := bindings.read(ctx, name); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	a.reads++
	if b := r.bindings.find(a.workload); b == nil || b.attempted || b.observed || a.shownBy(b) || a.reads >= maxReads {
		r.undecided = slices.DeleteFunc(r.undecided, func(other *asked) bool { return other == a })
	}
	return nil
}

// expect notes that a workload's decision is coming.
func (r *reader) expect(workload snapshot.Ref) {
	if !r.options.Assignments {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.undecided = slices.DeleteFunc(r.undecided, func(a *asked) bool { return a.workload == workload })
	if len(r.undecided) == maxUndecided {
		r.undecided = slices.Delete(r.undecided, 0, 1)
	}
	r.undecided = append(r.undecided, &asked{workload: workload, before: r.bindings.find(workload)})
}
