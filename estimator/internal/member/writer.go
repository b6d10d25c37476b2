package member

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/headroom-k8s/headroom/estimator/internal/evidence"
	"github.com/headroom-k8s/headroom/estimator/internal/holds"
	"github.com/headroom-k8s/headroom/estimator/internal/placement"
	"github.com/headroom-k8s/headroom/estimator/internal/reservation"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/contain"
)

const (
	// publishDelay is how long a batch may wait for its holds to be placed before it is published.
	// In a calm cluster that is enough, so that questions never see a hold without nodes.
	publishDelay = 2 * time.Millisecond
	// placingSlice is how long the writer places holds before it looks for events again.
	placingSlice = 5 * time.Millisecond
	// syncPoll is how often the first reading is asked whether it has given up on a slow API.
	syncPoll = 50 * time.Millisecond
	// staleRetry is how often timers that are due look whether the snapshot is fresh again.
	staleRetry = time.Second
)

// writer changes the member's state. Only the holder of the snapshot's Writer calls its methods,
// other than those that take a View.
type writer struct {
	Config
	turn *snapshot.Writer

	// These are the state. They change only inside the snapshot's Apply and Publish.
	ledger     *holds.Ledger
	placements *placement.Placements // nil before the first batch
	evidence   *evidence.Book
	version    uint64 // of the snapshot
	sequence   uint64 // counts the batches
	published  chan struct{}
	ended      map[Ending]int64

	// available is the resources that could be read at the last batch.
	available map[string]bool
	rebuilder rebuilder

	// started says that the first batch is in, and its holds have had the work budget to be placed.
	started             atomic.Bool
	wake, stopped       chan struct{}
	reservationsChanged chan struct{}
	// interrupt stops the plan that is being made, if any.
	interrupt atomic.Pointer[context.CancelFunc]
	// toReadmit has each readmission as a key.
	toReadmit sync.Map
	// consumers has the workloads that reservations name.
	consumers atomic.Pointer[[]snapshot.Ref]

	gainMu sync.Mutex
	gain   placement.Gain
}

func newWriter(config Config) *writer {
	w := &writer{
		Config:              config,
		turn:                config.Snapshot.Writer(),
		ledger:              holds.NewLedger(config.Resolver, config.MemberHolds),
		published:           make(chan struct{}),
		ended:               map[Ending]int64{},
		stopped:             make(chan struct{}),
		wake:                make(chan struct{}, 1),
		reservationsChanged: make(chan struct{}, 1),
	}
	w.evidence = evidence.New(evidence.Config{
		Ledger:     w.ledger,
		Resolver:   config.Resolver,
		WouldPlace: func(h *holds.Hold) (time.Time, bool) { return w.placements.WouldPlace(h) },
		Live:       config.Snapshot.Live(),
	})
	config.Decisions.OnChange(w.onDecision)
	return w
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// onDecision makes way for a decision, since the scheduler's next question waits for it.
func (w *writer) onDecision() {
	signal(w.wake)
	if interrupt := w.interrupt.Load(); interrupt != nil {
		(*interrupt)()
	}
}

func (w *writer) synced() bool { return w.Snapshot.Synced() && w.Decisions.Settled() }

func (w *writer) isUpTo(view snapshot.View) bool {
	return w.placements != nil && w.version == view.Version()
}

func (w *writer) run(ctx context.Context) {
	defer close(w.stopped)
	var watching sync.WaitGroup
	defer watching.Wait()
	defer contain.Panic(ctx) // which ends the watches
	watching.Go(func() { w.turn.Watch(ctx) })

	for !w.synced() && ctx.Err() == nil {
		w.inTurn(func() { w.turn.Apply(func(snapshot.View) {}) })
		w.sleep(ctx, time.Now().Add(syncPoll))
	}
	if ctx.Err() != nil {
		return
	}
	w.rebuilder.noteStart(time.Now())
	w.inTurn(func() { w.applyBatch(ctx) })
	for startBy := time.Now().Add(w.WorkBudget); ctx.Err() == nil; {
		var next time.Time
		w.inTurn(func() { next = w.step(ctx) })
		if !w.placements.Busy() || !time.Now().Before(startBy) {
			w.started.Store(true)
		}
		w.sleep(ctx, next)
	}
}

func (w *writer) inTurn(work func()) {
	w.turn.Lock()
	defer w.turn.Unlock()
	work()
}

// sleep returns when something has happened, or at a time. The zero time is never.
func (w *writer) sleep(ctx context.Context, until time.Time) {
	var due <-chan time.Time
	if !until.IsZero() {
		due = time.After(time.Until(until))
	}
	select {
	case <-ctx.Done():
	case <-w.turn.Changed():
	case <-w.wake:
	case <-due:
	}
}

// step applies one batch, and then places holds for a while. It returns when it next has work.
func (w *writer) step(ctx context.Context) time.Time {
	w.applyBatch(ctx)
	began := time.Now()
	for w.placements.Busy() {
		if time.Since(began) >= placingSlice || w.Decisions.HasChanges() || ctx.Err() != nil {
			return began
		}
		w.placeNext(ctx, w.placements, w.publish)
	}
	due := placement.Earliest(w.placements.Due(), w.ledger.Grants.NextLapse())
	if _, stale := w.Snapshot.Age(); stale && !due.IsZero() {
		due = time.Now().Add(staleRetry)
	}
	return placement.Earliest(placement.Earliest(due, w.evidence.Due()), w.rebuild(ctx))
}

// applyBatch takes in the waiting events and decisions, and what time has done, as one new state.
func (w *writer) applyBatch(ctx context.Context) {
	w.turn.Apply(func(view snapshot.View) {
		first := w.placements == nil
		calm := !first && !w.placements.Busy()
		now := time.Now()
		changed := w.follow(view, now)
		changed = w.runTimers(view, now) || changed
		changed = w.review(view, now) || changed
		if changed && !first {
			w.rebuilder.noteChange(now)
		}
		if calm && w.placements.Busy() {
			w.placeBriefly(ctx, view)
			w.review(view, now)
		}
		w.sequence++
		w.announce()
	})
}

// follow brings the holds up to a view, and reports whether anything had changed.
func (w *writer) follow(view snapshot.View, now time.Time) bool {
	for ref, assignment := range w.Decisions.TakeChanges() {
		w.ledger.Assign(ref, assignment)
		w.evidence.FollowDecision(view, ref)
	}
	changes := placement.Changes{Decisions: w.placements != nil}
	var known bool
	changes.Cluster, known = view.ChangesSince(w.version)
	if known && w.placements != nil {
		w.ledger.Follow(view, changes.Cluster)
		for change := range changes.Cluster {
			w.evidence.Follow(view, change, now)
		}
	} else {
		changes.Cluster = func(func(snapshot.Change) bool) {}
		w.reread(view, now)
	}
	var reservationsChanged bool
	changes.Holds, reservationsChanged = w.ledger.Update(view, now)
	w.placements.Update(view, changes, now)
	if reservationsChanged {
		w.placements.ExemptionsChanged(now)
		w.consumers.Store(new(reservation.Consumers(view)))
		signal(w.reservationsChanged)
	}

	readmitted := w.readmit(view, now)

	// A rule is off while an API that it needs cannot be read.
	available := w.Snapshot.Available()
	rulesChanged := false
	for resource, was := range w.available {
		rulesChanged = rulesChanged || available[resource] != was
	}
	if rulesChanged {
		w.placements.RecheckAll()
	}
	changed := rulesChanged || readmitted || len(changes.Holds) > 0 || w.version != view.Version()
	w.available = available
	w.version = view.Version()
	return changed
}

// readmit reports whether there was anything to.
func (w *writer) readmit(view snapshot.View, now time.Time) bool {
	workloads := sets.Set[snapshot.Ref]{}
	for key := range w.toReadmit.Range {
		w.toReadmit.Delete(key)
		r := key.(readmission)
		workloads.Insert(r.workload)
		if r.mended {
			w.evidence.Doubt(view.Top(r.workload), now)
		}
	}
	w.placements.Readmit(view, workloads)
	return len(workloads) > 0
}

// review brings the holds up to the evidence, and reports whether that has changed.
func (w *writer) review(view snapshot.View, now time.Time) bool {
	changed := w.evidence.Review(view, now)
	w.placements.Readmit(view, changed)
	return len(changed) > 0
}

// reread is for the start, and for when more has changed than the snapshot's journal keeps.
func (w *writer) reread(view snapshot.View, now time.Time) {
	w.ledger.Reread(view)
	w.evidence.Reread(view)
	if w.placements != nil {
		w.placements = w.placements.Resync(view, now)
		return
	}
	w.placements = placement.New(placement.Config{
		Admitter:  w.Admitter,
		TTL:       w.HoldTTL,
		Against:   w.evidence.Against,
		Misjudged: w.evidence.Suspect,
		// Replicas that stand in for reserved ones keep their room as long as the reservation would.
		Exempt: func(h *holds.Hold) bool { return w.ledger.Grants.Has(h.Workload) || w.ledger.Grants.Has(h.Root()) },
		Ended:  func(source holds.Source, reason holds.Ending) { w.ended[Ending{source.String(), string(reason)}]++ },
	}, view)
}

// runTimers reports whether any was due. While the snapshot is stale, no progress can be seen, so
// none can be missed either.
func (w *writer) runTimers(view snapshot.View, now time.Time) bool {
	due := w.placements.Due()
	if _, stale := w.Snapshot.Age(); stale || due.IsZero() || now.Before(due) {
		return false
	}
	w.placements.RunTimers(view, now)
	return true
}

// placeBriefly places holds before their batch is published.
func (w *writer) placeBriefly(ctx context.Context, view snapshot.View) {
	ctx, cancel := context.WithTimeout(ctx, min(publishDelay, w.WorkBudget))
	defer cancel()
	for w.placements.Busy() && ctx.Err() == nil {
		w.placements.Commit(view, w.placements.Plan(ctx, view), false, time.Now())
	}
}

// placeNext makes one plan while questions go on, and hands its commit to publish.
func (w *writer) placeNext(ctx context.Context, placements *placement.Placements, publish func(commit func(snapshot.View))) {
	plan, hadWholeBudget := w.plan(ctx, placements)
	if plan != nil {
		publish(func(view snapshot.View) { placements.Commit(view, plan, hadWholeBudget, time.Now()) })
	}
}

func (w *writer) plan(ctx context.Context, placements *placement.Placements) (plan *placement.Plan, hadWholeBudget bool) {
	began := time.Now()
	ctx, cancel := context.WithTimeout(ctx, w.WorkBudget)
	defer cancel()
	w.interrupt.Store(&cancel)
	defer w.interrupt.Store(nil)
	if w.Decisions.HasChanges() {
		return nil, false
	}
	view := w.Snapshot.View()
	defer view.Close()
	return placements.Plan(ctx, view), time.Since(began) >= w.WorkBudget
}

// publish changes the state.
func (w *writer) publish(change func(snapshot.View)) {
	w.turn.Publish(func(view snapshot.View) {
		change(view)
		if w.review(view, time.Now()) {
			w.rebuilder.noteChange(time.Now())
		}
		w.announce()
	})
}

func (w *writer) announce() {
	w.gainMu.Lock()
	defer w.gainMu.Unlock()
	w.gain.Add(w.placements.TakeGain())
	close(w.published)
	w.published = make(chan struct{})
}
