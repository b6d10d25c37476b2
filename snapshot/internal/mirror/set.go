package mirror

import (
	"context"
	"slices"
	"sync"
)

// Set is all the mirrors of one connection. Mirrors are added before it runs.
type Set struct {
	*Connection
	Mirrors []*Mirror
}

// Run runs the mirrors until ctx ends.
func (s *Set) Run(ctx context.Context) {
	defer s.Reset()
	var running sync.WaitGroup
	for _, m := range s.Mirrors {
		running.Go(func() { m.Run(ctx) })
	}
	running.Wait()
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
