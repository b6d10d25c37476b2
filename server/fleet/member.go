package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/utils/ptr"

	"github.com/headroom-k8s/headroom/estimator"
	"github.com/headroom-k8s/headroom/snapshot/contain"
)

const (
	// maxCalls bounds the calls that one member may have under way, and so what a stuck one can pile up.
	maxCalls = 256
	// overtime is how long past its work budget a call may take before it counts as stuck.
	overtime = 1500 * time.Millisecond
)

// ErrStuck is a member that did not answer in time.
var ErrStuck = errors.New("the cluster's estimator does not answer")

// Member is one cluster. It is safe for concurrent use.
type Member struct {
	Name string

	maxStaleness  time.Duration
	callsNotReady func(cluster string) bool // nil without a control plane
	// patience is how long a call may take. It is 0 if the member has no others to harm.
	patience time.Duration
	workers  workers

	reading        atomic.Pointer[reading]
	tried          atomic.Bool
	silent         atomic.Bool // see listen
	calls          atomic.Int32
	serviceProblem atomic.Pointer[string]
}

// reading is the present attempt to read a member.
type reading struct {
	// estimator is nil between attempts, and failure is then why the last one ended.
	estimator *estimator.Estimator
	failure   error
	// heard is when an earlier attempt last heard the API server, or else when the first began.
	heard time.Time
	// progress follows what the estimator has read so far.
	progress *progress
}

// progress is safe for concurrent use.
type progress struct {
	mu sync.Mutex
	arrivals
}

func (m *Member) setReading(r reading) {
	r.progress = &progress{arrivals: arrivals{grew: time.Now()}}
	m.reading.Store(&r)
}

// Counting returns the member's estimator if Karmada gets its counts, and otherwise nil.
func (m *Member) Counting() *estimator.Estimator {
	if e := m.reading.Load().estimator; e != nil && e.Ready() && !m.Freshness().Stale && !m.Lost() {
		return e
	}
	return nil
}

// ReadingLimit goes with the 0 that Karmada gets for a member that is BeingRead, if refused bindings are woken.
var ReadingLimit = estimator.Limit{Rule: estimator.Rule(Reading), Detail: "the cluster is still being read"}

// BeingRead reports that a first reading is waiting for its turn, or is making progress.
func (m *Member) BeingRead() bool {
	r := m.reading.Load()
	if r.estimator == nil {
		return r.failure == nil
	} else if r.estimator.Ready() {
		return false
	}
	nodes, pods, failure := r.estimator.Snapshot().Progress()
	r.progress.mu.Lock()
	defer r.progress.mu.Unlock()
	return failure == nil && r.progress.silence(nodes+pods) <= stallTime
}

// Estimator fails with ErrNotSynced while the member has none.
func (m *Member) Estimator() (*estimator.Estimator, error) {
	switch r := m.reading.Load(); {
	case r.estimator != nil:
		return r.estimator, nil
	case r.failure != nil:
		return nil, fmt.Errorf("%w: %s", estimator.ErrNotSynced, r.failure.Error())
	}
	return nil, estimator.ErrNotSynced
}

// Ask runs a question on a member. If that panics, or hangs, the caller gets an error in time.
func Ask[T any](ctx context.Context, m *Member, ask func(*estimator.Estimator) (T, error)) (none T, err error) {
	e, err := m.Estimator()
	switch {
	case err != nil:
		return none, err
	case m.patience == 0:
		return recovering(e, ask)
	case m.calls.Add(1) > maxCalls:
		m.calls.Add(-1)
		return none, ErrStuck
	}

	type outcome struct {
		value T
		err   error
	}
	done := make(chan outcome, 1)
	m.workers.start(func() {
		defer m.calls.Add(-1)
		value, err := recovering(e, ask)
		done <- outcome{value, err}
	})
	patience := m.patience
	if deadline, ok := ctx.Deadline(); ok {
		patience = min(patience, time.Until(deadline)*9/10)
	}
	select {
	case o := <-done:
		return o.value, o.err
	case <-time.After(patience):
		return none, ErrStuck
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

func recovering[T any](e *estimator.Estimator, ask func(*estimator.Estimator) (T, error)) (value T, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = contain.Logged(p)
		}
	}()
	return ask(e)
}

// Freshness is that of the member's snapshot or, while there is none, of what was last heard of it.
func (m *Member) Freshness() estimator.Freshness {
	r := m.reading.Load()
	if r.estimator != nil && r.estimator.Snapshot().Synced() {
		age, stale := r.estimator.Snapshot().Age()
		return estimator.Freshness{Age: age, Stale: stale}
	}
	age := time.Since(r.heard)
	return estimator.Freshness{Age: age, Stale: age > m.maxStaleness}
}

// State is whether Karmada gets answers for a member.
type State string

// Karmada gets 0 for a member that is Lost, or is being read while waking is on, and -1 for any other that is not Ready.
const (
	Reading State = "reading"
	Ready   State = "ready"
	Failed  State = "failed"
	Stale   State = "stale"
	Lost    State = "lost"
)

// States lists them all.
func States() []State { return []State{Reading, Ready, Failed, Stale, Lost} }

// Status describes a member to its operator.
type Status struct {
	State State
	estimator.Freshness
	Size
	// Failure is why the member cannot be read, or nil.
	Failure error
	// ServiceProblem is why its Service does not lead here, or empty.
	ServiceProblem string
}

// Status waits no longer than Ask does.
func (m *Member) Status(ctx context.Context) Status {
	r := m.reading.Load()
	status := Status{Freshness: m.Freshness(), Failure: r.failure, ServiceProblem: ptr.Deref(m.serviceProblem.Load(), "")}
	var stuck error
	if r.estimator != nil {
		status.Size, stuck = Ask(ctx, m, sizeOf)
		status.Failure = cmp.Or(stuck, r.estimator.Snapshot().Failure())
	}
	if status.State = m.state(status.Failure); status.State == Ready && stuck != nil {
		status.State = Failed
	}
	return status
}

// state takes why the member cannot be read, or nil.
func (m *Member) state(failure error) State {
	e := m.reading.Load().estimator
	switch read := e != nil && e.Ready(); {
	case m.Lost():
		return Lost
	case read && m.Freshness().Stale:
		return Stale
	case read:
		return Ready
	case failure != nil:
		return Failed
	}
	return Reading
}

// Size is a member's or, while it is first read, what has arrived.
type Size struct{ Nodes, Pods int }

func sizeOf(e *estimator.Estimator) (Size, error) {
	if !e.Ready() {
		nodes, pods, _ := e.Snapshot().Progress()
		return Size{nodes, pods}, nil
	}
	view := e.Snapshot().View()
	defer view.Close()
	return Size{len(view.Nodes().List), view.PodCount()}, nil
}
