// Package member runs one member cluster's writer, and gives questions the state that it publishes.
//
// The writer applies events in batches, brings the holds up to each batch before anybody can see it,
// and places them between batches. Questions only read.
package member

import (
	"context"
	"errors"
	"maps"
	"time"

	"k8s.io/utils/ptr"

	"github.com/headroom-k8s/headroom/estimator/internal/admission"
	"github.com/headroom-k8s/headroom/estimator/internal/evidence"
	"github.com/headroom-k8s/headroom/estimator/internal/holds"
	"github.com/headroom-k8s/headroom/estimator/internal/placement"
	"github.com/headroom-k8s/headroom/estimator/internal/template"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/controlplane"
)

// Decisions is what Karmada's scheduler has assigned to the member. A ControlPlane is one.
type Decisions interface {
	// Settled reports that the first reading is over.
	Settled() bool
	HasChanges() bool
	TakeChanges() map[snapshot.Ref]*controlplane.Assignment
	OnChange(func())
}

// noDecisions stands in for a control plane.
type noDecisions struct{}

func (noDecisions) Settled() bool                                          { return true }
func (noDecisions) HasChanges() bool                                       { return false }
func (noDecisions) TakeChanges() map[snapshot.Ref]*controlplane.Assignment { return nil }
func (noDecisions) OnChange(func())                                        {}

// Config configures a Member.
type Config struct {
	Snapshot *snapshot.Snapshot
	// Decisions may be nil.
	Decisions Decisions
	Resolver  template.Resolver
	Admitter  *admission.Admitter
	// MemberHolds turns on the holds of pending pods and of controllers.
	MemberHolds bool
	// HoldTTL is how long a hold lasts without progress. With 0, holds never expire.
	HoldTTL time.Duration
	// WorkBudget is how long placing one hold may take.
	WorkBudget time.Duration
}

// Member is safe for concurrent use.
type Member struct {
	config Config
	writer *writer
}

// Ending is a source of holds, and why one ended, by their names in the API.
type Ending struct{ Source, Reason string }

// New returns a Member, which can be read while it is Run.
func New(config Config) *Member {
	if config.Decisions == nil {
		config.Decisions = noDecisions{}
	}
	return &Member{config: config, writer: newWriter(config)}
}

// Run follows the snapshot's cluster, if it has one, and runs the writer until ctx ends.
func (m *Member) Run(ctx context.Context) { m.writer.run(ctx) }

// Ready reports whether the cluster has been read. One that was filled from files has been from the start.
func (m *Member) Ready() bool {
	return m.writer.started.Load() || !m.config.Snapshot.Live() && m.writer.synced()
}

// Readmit has a workload's holds admitted again. If its pods are mended, what was found against them is doubted.
// It never waits.
func (m *Member) Readmit(workload snapshot.Ref, mended bool) {
	m.writer.toReadmit.Store(readmission{workload, mended}, nil)
	signal(m.writer.wake)
}

type readmission struct {
	workload snapshot.Ref
	mended   bool
}

// ReservationsChanged receives when the reservations, or their consumption, may have changed.
func (m *Member) ReservationsChanged() <-chan struct{} { return m.writer.reservationsChanged }

// State is the member's pods and holds at one moment. The writer waits while it is read, so long work is done on
// a simulation afterwards.
type State struct {
	View       snapshot.View
	Ledger     *holds.Ledger
	Placements *placement.Placements
	Evidence   *evidence.Book
}

// ErrStopped is a Member whose Run has ended.
var ErrStopped = errors.New("the cluster is no longer followed")

// Read shows the latest state to a function. In a live cluster it waits for nothing. Where time stands still, it
// waits for the writer to follow all that has been put, and until the deadline for the holds to be placed.
func (m *Member) Read(ctx context.Context, deadline time.Time, read func(State)) error {
	return m.await(ctx, deadline, func(view snapshot.View, late bool) bool {
		w := m.writer
		if !w.Snapshot.Live() && (w.Decisions.HasChanges() || w.placements.Busy() && !late) {
			return false
		}
		read(State{view, w.ledger, w.placements, w.evidence})
		return true
	})
}

// AwaitDecisions waits until the decisions that are known by now have been charged, and until the deadline for
// them to be placed.
func (m *Member) AwaitDecisions(ctx context.Context, deadline time.Time) error {
	var needed uint64
	return m.await(ctx, deadline, func(_ snapshot.View, late bool) bool {
		w := m.writer
		if needed == 0 {
			needed = w.sequence
			if w.Decisions.HasChanges() {
				needed++ // the writer takes them only while nobody reads
			}
		}
		return w.sequence >= needed && (late || !w.placements.PlacingDecisions())
	})
}

// await calls done under a View of each new state, and once more at the deadline, until it returns true.
func (m *Member) await(ctx context.Context, deadline time.Time, done func(view snapshot.View, late bool) bool) error {
	for {
		late := !time.Now().Before(deadline)
		published, finished := m.look(done, late)
		if finished {
			return nil
		}
		var timeout <-chan time.Time
		if !late {
			timeout = time.After(time.Until(deadline))
		}
		select {
		case <-published:
		case <-timeout:
		case <-m.writer.stopped:
			return ErrStopped
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// look also returns a channel that is closed when there is a later state.
func (m *Member) look(done func(snapshot.View, bool) bool, late bool) (published <-chan struct{}, finished bool) {
	view := m.config.Snapshot.View()
	defer view.Close()
	return m.writer.published, m.writer.isUpTo(view) && done(view, late)
}

// Ended counts the holds that have ended since the start.
func (m *Member) Ended() map[Ending]int64 {
	view := m.config.Snapshot.View()
	defer view.Close()
	return maps.Clone(m.writer.ended)
}

// TakeGain returns what may have made room since the last call. It never waits for the writer.
func (m *Member) TakeGain() (taken placement.Gain) {
	m.writer.gainMu.Lock()
	defer m.writer.gainMu.Unlock()
	taken, m.writer.gain = m.writer.gain, placement.Gain{}
	return taken
}

// Consumers lists the workloads that reservations name. It never waits for the writer.
func (m *Member) Consumers() []snapshot.Ref { return ptr.Deref(m.writer.consumers.Load(), nil) }
