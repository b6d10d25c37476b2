// Package member runs one member cluster's writer, and gives questions the state that it publishes.
//
// The writer applies events in batches, brings the holds up to each batch before anybody can see it,
// and places them between batches. Questions only read.
package member

import (
	"context"
	"maps"
	"sync/atomic"
	"time"

	"github.com/headroom-k8s/headroom/estimator/internal/admission"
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
	// following says that the writer applies every event, so that the state is never behind the snapshot.
	following atomic.Bool
}

// Ending is a source of holds, and why one ended.
type Ending struct {
	Source holds.Source
	Reason holds.Ending
}

// New returns a Member whose holds expire only while it is Run.
func New(config Config) *Member {
	if config.Decisions == nil {
		config.Decisions = noDecisions{}
	}
	return &Member{config: config, writer: newWriter(config)}
}

// Run follows the snapshot's cluster, if it has one, and runs the writer until ctx ends.
func (m *Member) Run(ctx context.Context) {
	m.following.Store(m.config.Snapshot.Live())
	defer m.following.Store(false)
	m.writer.run(ctx)
}

// Ready reports whether there is a state to read.
func (m *Member) Ready() bool {
	if m.following.Load() {
		return m.writer.started.Load()
	}
	return m.writer.synced()
}

// Readmit has a workload's holds admitted again. It never waits.
func (m *Member) Readmit(workload snapshot.Ref) {
	m.writer.toReadmit.Store(workload, nil)
	signal(m.writer.wake)
}

// ReservationsChanged receives when the reservations, or their consumption, may have changed.
func (m *Member) ReservationsChanged() <-chan struct{} { return m.writer.reservationsChanged }

// State is the member's pods and holds at one moment. The writer waits while it is open, so long
// work is done on a WhatIf after closing it.
type State struct {
	View       snapshot.View
	Ledger     *holds.Ledger
	Placements *placement.Placements

	sequence  uint64
	published <-chan struct{} // closed when there is a later state
	closed    bool
}

// Close may be called more than once.
func (s *State) Close() {
	if !s.closed {
		s.closed = true
		s.View.Close()
	}
}

// Read returns the latest state, and waits for nothing. The Member must be Ready.
//
// That is so when the writer follows a cluster. A snapshot that a program fills with Put has no
// watch to lag behind, so its caller expects to be answered on all that it has put. Read then takes
// the writer's turn, and places holds until the deadline.
func (m *Member) Read(ctx context.Context, deadline time.Time) *State {
	view := m.config.Snapshot.View()
	if m.writer.isUpTo(view) && (m.following.Load() || m.writer.idle()) {
		return m.writer.state(view)
	}
	view.Close()
	return m.writer.catchUp(ctx, deadline)
}

// ReadAfterDecisions is Read for a state that has all the decisions that are known by now. It waits
// until the deadline for those to be placed. Only the end of ctx stops it from waiting until they
// are at least charged.
func (m *Member) ReadAfterDecisions(ctx context.Context, deadline time.Time) (*State, error) {
	state := m.Read(ctx, deadline)
	needed := state.sequence
	if m.config.Decisions.HasChanges() {
		needed++ // the writer takes them only while no state is open
	}
	for {
		var timeout <-chan time.Time
		if state.sequence >= needed {
			if !state.Placements.PlacingDecisions() || !time.Now().Before(deadline) {
				return state, nil
			}
			timeout = time.After(time.Until(deadline))
		}
		state.Close()
		if m.following.Load() {
			select {
			case <-state.published:
			case <-timeout:
			case <-ctx.Done():
			}
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		state = m.Read(ctx, deadline)
	}
}

// Ended counts the holds that have ended since the start.
func (m *Member) Ended() map[Ending]int64 {
	view := m.config.Snapshot.View()
	defer view.Close()
	return maps.Clone(m.writer.ended)
}
