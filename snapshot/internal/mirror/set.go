package mirror

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/headroom-k8s/headroom/snapshot/contain"
)

// Set is all the mirrors of one connection.
type Set struct {
	*Connection
	// Mirrors are added before the Set runs.
	Mirrors []*Mirror
	// First, if not empty, has those of the Mirrors that must have been tried before the rest start.
	First []*Mirror

	mu       sync.Mutex
	followed map[schema.GroupVersionKind]*Mirror
	start    func(*Mirror) // nil unless the Set runs
}

// firstPoll is how often the mirrors that wait for Set.First look at it.
const firstPoll = 5 * time.Millisecond

// Run runs the mirrors until ctx ends.
func (s *Set) Run(ctx context.Context) {
	defer s.Reset()
	var running sync.WaitGroup
	defer running.Wait()
	start := func(m *Mirror) {
		running.Go(func() {
			defer contain.Panic(ctx)
			if !slices.Contains(s.First, m) {
				s.awaitFirst(ctx)
			}
			m.Run(ctx)
		})
	}
	s.vital = slices.DeleteFunc(slices.Clone(s.Mirrors), func(m *Mirror) bool { return !m.Vital })
	for _, m := range s.Mirrors {
		start(m)
	}
	s.setStart(start)
	defer s.setStart(nil)
	<-ctx.Done()
}

func (s *Set) awaitFirst(ctx context.Context) {
	began := time.Now()
	_ = wait.PollUntilContextCancel(ctx, firstPoll, true, func(context.Context) (bool, error) {
		silent := time.Since(began) > time.Second && !s.Listing(time.Second)
		return silent || !slices.ContainsFunc(s.First, func(m *Mirror) bool { return m.State() == Waiting }), nil
	})
}

func (s *Set) setStart(start func(*Mirror)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.start = start
	if start != nil {
		for _, m := range s.followed {
			start(m)
		}
	}
}

// Follow returns the mirror of a kind that is read as JSON, and starts it if it is new. It never
// waits. With no version, the one that the API server prefers is read. The store is only used for a
// new mirror.
func Follow[T any](s *Set, kind schema.GroupVersionKind, loss string, store Store[T]) *Mirror {
	s.mu.Lock()
	defer s.mu.Unlock()
	m := s.followed[kind]
	if m != nil {
		return m
	}
	m = newMirror(s.Connection, kind.GroupKind().String(), loss, store)
	m.kind = kind
	if s.followed == nil {
		s.followed = map[schema.GroupVersionKind]*Mirror{}
	}
	s.followed[kind] = m
	if s.start != nil {
		s.start(m)
	}
	return m
}

// Any reports whether some mirror is in one of the states.
func (s *Set) Any(states ...State) bool {
	return slices.ContainsFunc(s.Mirrors, func(m *Mirror) bool { return slices.Contains(states, m.State()) })
}

// all yields the mirrors, with those of Follow that have an outcome.
func (s *Set) all(yield func(*Mirror) bool) {
	for _, m := range s.Mirrors {
		if !yield(m) {
			return
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, m := range s.followed {
		if m.State() != Waiting && !yield(m) {
			return
		}
	}
}

// Available says for each resource whether it is being read.
func (s *Set) Available() map[string]bool {
	available := make(map[string]bool, len(s.Mirrors))
	for m := range s.all {
		available[m.Resource] = m.State() == Synced && !m.Stale()
	}
	return available
}

// Stale lists the resources that are so, in order.
func (s *Set) Stale() (resources []string) {
	for m := range s.all {
		if m.Stale() {
			resources = append(resources, m.Resource)
		}
	}
	slices.Sort(resources)
	return resources
}
