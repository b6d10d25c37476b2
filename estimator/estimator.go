package estimator

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/headroom-k8s/headroom/estimator/internal/admission"
	"github.com/headroom-k8s/headroom/estimator/internal/holds"
	"github.com/headroom-k8s/headroom/estimator/internal/reserve"
	"github.com/headroom-k8s/headroom/estimator/internal/template"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/controlplane"
)

// Why a question has no answer. The errors that are returned wrap these.
var (
	ErrNotSynced       = errors.New("the cluster has not been read yet")
	ErrStale           = errors.New("the snapshot is stale")
	ErrOutOfTime       = errors.New("the work budget ran out")
	ErrTooLarge        = errors.New("too large")
	ErrNotFound        = errors.New("not found")
	ErrUnsupportedKind = errors.New("unsupported kind")
)

// The defaults of Options.
const (
	DefaultHoldTTL    = 5 * time.Minute
	DefaultWorkBudget = 250 * time.Millisecond
)

// tickInterval is how often holds are brought up to date when nobody asks.
const tickInterval = 100 * time.Millisecond

// Options configures an Estimator. The zero value has everything on that needs no set-up.
type Options struct {
	// ControlPlane, if not nil, supplies templates and assignments. It serves one Estimator.
	ControlPlane *controlplane.ControlPlane
	// HoldTTL is how long a hold lasts without progress, and a reservation by default.
	HoldTTL time.Duration
	// WorkBudget is how long a question may take.
	WorkBudget time.Duration
	// Each of these turns a feature off.
	NoTemplates, NoQuota, NoMemberHolds, NoAssumedHolds, NoReservations bool
	// NoUpkeep leaves it to servers to update and remove stored reservations.
	NoUpkeep bool
	// BeforeLongCount, if not nil, is called before each count that may take the whole WorkBudget.
	BeforeLongCount func()
}

// Estimator answers for one cluster. It is safe for concurrent use.
type Estimator struct {
	options  Options
	snapshot *snapshot.Snapshot
	resolver template.Resolver
	admitter *admission.Admitter
	store    reserve.Store // nil if reservations are off

	// The lanes bound the long counts under way, so that short ones get a core. Each kind of caller
	// has its own, and cannot keep another waiting.
	schedulerLane, reserveLane chan struct{}

	mu    sync.RWMutex // guards what follows, and is taken before a View is opened
	board *holds.Board
	ended map[HoldEnding]int64
}

// New returns an Estimator for a snapshot. Run must be called for holds and reservations to expire.
func New(s *snapshot.Snapshot, options Options) *Estimator {
	options.HoldTTL = cmp.Or(options.HoldTTL, DefaultHoldTTL)
	options.WorkBudget = cmp.Or(options.WorkBudget, DefaultWorkBudget)
	lanes := max(1, runtime.GOMAXPROCS(0)/2)
	e := &Estimator{
		options:       options,
		snapshot:      s,
		resolver:      template.Resolver{ControlPlane: options.ControlPlane, RequestsOnly: options.NoTemplates},
		admitter:      admission.New(s, !options.NoQuota),
		schedulerLane: make(chan struct{}, lanes+1),
		reserveLane:   make(chan struct{}, lanes),
		ended:         map[HoldEnding]int64{},
	}
	if !options.NoReservations {
		e.store = reserve.For(s)
	}
	ttl := options.HoldTTL
	if !s.Live() {
		ttl = 0 // time stands still in a dump
	}
	e.board = e.newBoard(ttl)
	return e
}

func (e *Estimator) newBoard(ttl time.Duration) *holds.Board {
	ledger := holds.Ledger{Member: !e.options.NoMemberHolds, Resolver: e.resolver}
	return holds.NewBoard(ledger, e.admitter, ttl, e.options.WorkBudget, func(source holds.Source, why holds.Ending) {
		e.ended[HoldEnding{source.String(), string(why)}]++
	})
}

// Snapshot is the cluster that the Estimator answers for.
func (e *Estimator) Snapshot() *snapshot.Snapshot { return e.snapshot }

// ControlPlane may be nil.
func (e *Estimator) ControlPlane() *controlplane.ControlPlane { return e.options.ControlPlane }

// Ready reports whether questions can be answered yet.
func (e *Estimator) Ready() bool {
	return e.snapshot.Synced() && (e.options.ControlPlane == nil || e.options.ControlPlane.Settled())
}

// Run follows the cluster and the control plane, and keeps holds and reservations in order, until
// ctx ends.
func (e *Estimator) Run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { e.snapshot.Run(ctx) })
	if e.options.ControlPlane != nil {
		running.Go(func() { e.options.ControlPlane.Run(ctx) })
	}
	if e.store != nil && !e.options.NoUpkeep {
		j := &janitor{Estimator: e}
		running.Go(func() { wait.UntilWithContext(ctx, j.sweep, 2*tickInterval) })
	}
	wait.UntilWithContext(ctx, e.tick, tickInterval)
}

func (e *Estimator) tick(ctx context.Context) {
	if !e.Ready() {
		return
	}
	// While the snapshot is stale, no progress can be seen, so none can be missed either.
	_, stale := e.snapshot.Age()
	v := e.lock()
	defer v.leave()
	if !stale {
		e.board.Tick(v.View, time.Now())
	}
	v.sync(ctx, time.Now().Add(tickInterval/4))
}
