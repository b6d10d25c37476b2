package estimator

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/headroom-k8s/headroom/estimator/internal/admission"
	"github.com/headroom-k8s/headroom/estimator/internal/dryrun"
	"github.com/headroom-k8s/headroom/estimator/internal/member"
	"github.com/headroom-k8s/headroom/estimator/internal/reservation"
	"github.com/headroom-k8s/headroom/estimator/internal/template"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/autoscaling"
	"github.com/headroom-k8s/headroom/snapshot/contain"
	"github.com/headroom-k8s/headroom/snapshot/controlplane"
	"github.com/headroom-k8s/headroom/snapshot/limits"
)

// Why a question has no answer. The errors that are returned wrap these.
var (
	ErrNotSynced       = errors.New("the cluster has not been read yet")
	ErrStale           = errors.New("the snapshot is stale")
	ErrOutOfTime       = errors.New("the work budget ran out")
	ErrTooLarge        = limits.ErrTooLarge
	ErrNotFound        = errors.New("not found")
	ErrUnsupportedKind = errors.New("unsupported kind")
)

// The defaults of Options.
const (
	DefaultHoldTTL    = 5 * time.Minute
	DefaultWorkBudget = 250 * time.Millisecond
)

// DefaultArrivalGrace is the ArrivalGrace of a server.
const DefaultArrivalGrace = time.Minute

// Options configures an Estimator. The zero value has everything on that needs no set-up.
type Options struct {
	// ControlPlane, if not nil, supplies templates and assignments. It serves one Estimator.
	ControlPlane *controlplane.ControlPlane
	// HoldTTL is how long a hold lasts without progress, and a reservation by default.
	HoldTTL time.Duration
	// WorkBudget is how long a question may take.
	WorkBudget time.Duration
	// ArrivalGrace is how long after a workload's creation the scheduler's questions take a missing claim or
	// affinity partner to be on its way. With 0, they never do.
	ArrivalGrace time.Duration
	// Peers, if not nil, yields the fleet's members. They show what is on its way, and what is not.
	Peers iter.Seq[*snapshot.Snapshot]
	// Each of these turns a feature off.
	NoTemplates, NoQuota, NoMemberHolds, NoAssumedHolds, NoReservations bool
	// DryRuns says which pods a live cluster's API server is asked to admit. That takes the right to create pods.
	DryRuns DryRuns
	// DryRunClient, if not nil, gives the client of the core API for those, in place of the snapshot's own.
	DryRunClient dryrun.Client
	// IgnoredResources are the extended resources that the cluster's kube-scheduler leaves to an
	// extender, each by its name or by the part before the slash.
	IgnoredResources []string
	// NoExpendable and NoGrowth each turn off one way of making room.
	NoExpendable, NoGrowth bool
	// ExpendableBelow is the priority below which pods make way for others.
	ExpendableBelow int32
	// NodePools are those that an operator has described. UnlimitedNodes is how many nodes a pool without a limit has left.
	NodePools      []autoscaling.DeclaredPool
	UnlimitedNodes int32
	// Margin is the share of the cluster to keep free.
	Margin float64
	// NoUpkeep leaves it to servers to update and remove stored reservations.
	NoUpkeep bool
}

// DryRuns says which pods are tried.
type DryRuns uint8

// By default, those are of which the model may be wrong.
const (
	WhereInDoubt DryRuns = iota
	Always
	Never
)

// Estimator answers for one cluster. It is safe for concurrent use.
type Estimator struct {
	options      Options
	snapshot     *snapshot.Snapshot
	intake       intake
	dryRuns      *dryrun.Runner // nil unless they are on
	member       *member.Member
	growth       *growth               // nil if that is off
	reservations *reservation.Protocol // nil if reservations are off

	// longCounts has a place for each long count that the scheduler may have under way, so that
	// short ones get a core. Other callers are bounded apart, and cannot keep it waiting.
	longCounts *semaphore.Weighted
}

// New returns an Estimator for a snapshot. It answers while it is Run.
func New(s *snapshot.Snapshot, options Options) *Estimator {
	options.HoldTTL = cmp.Or(options.HoldTTL, DefaultHoldTTL)
	var config member.Config
	if s.Live() {
		config.HoldTTL = options.HoldTTL // time stands still in a dump
	}
	if options.ControlPlane != nil {
		config.Decisions = options.ControlPlane
	}
	return newEstimator(s, options, config)
}

// newEstimator takes the member's HoldTTL and Decisions, and fills in the rest.
func newEstimator(s *snapshot.Snapshot, options Options, config member.Config) *Estimator {
	options.WorkBudget = cmp.Or(options.WorkBudget, DefaultWorkBudget)
	halfTheCores := max(1, runtime.GOMAXPROCS(0)/2)
	e := &Estimator{options: options, snapshot: s, longCounts: semaphore.NewWeighted(int64(halfTheCores + 1))}
	if options.DryRuns != Never && s.Live() {
		e.dryRuns = dryrun.New(s, options.DryRunClient, func(workload snapshot.Ref, mended bool) { e.member.Readmit(workload, mended) })
	}
	admitter := admission.New(s, admission.Config{
		ApplyQuota: !options.NoQuota, IgnoredResources: options.IgnoredResources,
		DryRuns: e.dryRuns, AskAlways: options.DryRuns == Always,
	})
	resolver := template.Resolver{
		ControlPlane: options.ControlPlane,
		RequestsOnly: options.NoTemplates,
		ArrivalGrace: options.ArrivalGrace,
		Peers:        options.Peers,
		Storage:      admitter.Cluster().Storage,
	}
	e.intake = intake{resolver, admitter}
	config.Snapshot = s
	config.Resolver = resolver
	config.Admitter = admitter
	config.MemberHolds = !options.NoMemberHolds
	config.WorkBudget = options.WorkBudget
	e.member = member.New(config)
	if !options.NoGrowth {
		e.growth = &growth{
			declared: options.NodePools, unlimitedNodes: cmp.Or(options.UnlimitedNodes, DefaultUnlimitedNodes), live: s.Live(),
			memory: autoscaling.Memory{}, distrusted: map[string]distrust{},
		}
	}
	if !options.NoReservations {
		e.reservations = reservation.New(s, e.readForReservations, halfTheCores)
	}
	return e
}

// Snapshot is the cluster that the Estimator answers for.
func (e *Estimator) Snapshot() *snapshot.Snapshot { return e.snapshot }

// ControlPlane may be nil.
func (e *Estimator) ControlPlane() *controlplane.ControlPlane { return e.options.ControlPlane }

// Ready reports whether questions can be answered yet.
func (e *Estimator) Ready() bool { return e.member.Ready() }

// Run follows the cluster and the control plane, and keeps holds and reservations in order, until
// ctx ends.
func (e *Estimator) Run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	if e.options.ControlPlane != nil {
		running.Go(func() { e.options.ControlPlane.Run(ctx) })
	}
	if e.dryRuns != nil {
		running.Go(func() { e.dryRuns.Run(ctx) })
	}
	if e.growth != nil && e.snapshot.Live() {
		running.Go(contain.Guarded(ctx, func() { e.watchPools(ctx) }))
	}
	if e.reservations != nil && !e.options.NoUpkeep {
		running.Go(contain.Guarded(ctx, func() { e.reservations.RunUpkeep(ctx, e.member.ReservationsChanged()) }))
	}
	e.member.Run(ctx)
}

// read shows the member's latest state to a function.
func (e *Estimator) read(ctx context.Context, read func(member.State)) error {
	if !e.Ready() {
		return ErrNotSynced
	}
	return e.member.Read(ctx, e.deadline(ctx), read)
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
