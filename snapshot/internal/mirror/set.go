package mirror

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/klog/v2"
)

// Set is all the mirrors of one connection. Mirrors are added before it runs.
type Set struct {
	*Connection
	Mirrors []*Mirror
	failure atomic.Pointer[error]
}

// Run runs the mirrors until ctx ends.
func (s *Set) Run(ctx context.Context) {
	defer s.Reset()
	complaints := rate.Sometimes{Interval: 30 * time.Second}
	var running sync.WaitGroup
	for _, m := range s.Mirrors {
		running.Go(func() {
			m.Run(ctx, func(err error) {
				s.failure.Store(&err)
				complaints.Do(func() { klog.InfoS("Cannot read from the API server; retrying", "cluster", s.name, "cause", err) })
			})
		})
	}
	running.Wait()
}

// Failure is the latest error from the API server, if there has been one.
func (s *Set) Failure() error {
	if err := s.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// Any reports whether some mirror is in one of the states.
func (s *Set) Any(states ...State) bool {
	return slices.ContainsFunc(s.Mirrors, func(m *Mirror) bool { return slices.Contains(states, m.State()) })
}

// Available says for each resource whether it is being read.
func (s *Set) Available() map[string]bool {
	available := make(map[string]bool, len(s.Mirrors))
	for _, m := range s.Mirrors {
		available[m.Resource] = m.State() == Synced
	}
	return available
}
