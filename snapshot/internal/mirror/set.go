package mirror

import (
	"context"
	"math"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/headroom-k8s/headroom/snapshot/contain"
	"github.com/headroom-k8s/headroom/snapshot/limits"
)

// Set is all the mirrors of one connection.
type Set struct {
	*Connection
	byResource map[string]*Mirror // those of Add
	first      []*Mirror

	mu       sync.Mutex
	followed map[schema.GroupVersionKind]*Mirror
	start    func(*Mirror) // nil unless the Set runs
}

// Add returns the mirror of a resource that is known before the Set runs.
func Add[T any](s *Set, client rest.Interface, options Options, store Store[T]) *Mirror {
	m := newMirror(s.Connection, options, schema.GroupVersionKind{}, &endpoint{client, options.Resource}, store)
	s.byResource[m.Resource] = m
	if m.Vital {
		s.vital = append(s.vital, m)
	}
	if m.First {
		s.first = append(s.first, m)
	}
	return m
}

// Of returns the mirror that Add has made for a resource, or nil.
func (s *Set) Of(resource string) *Mirror { return s.byResource[resource] }

// firstPoll is how often the mirrors that wait for the First ones look at them.
const firstPoll = 5 * time.Millisecond

// Run runs the mirrors until ctx ends. If a member is past a limit, that ends a context of contain's. Under any other, the
// mirrors age for a while, and then start again.
func (s *Set) Run(ctx context.Context) {
	for {
		running, stop := context.WithCancelCause(ctx)
		s.stop.Store(&stop)
		s.runAll(running)
		if ctx.Err() != nil {
			return
		}
		for _, m := range s.vital {
			m.fail(context.Cause(running))
		}
		contain.Fail(ctx, context.Cause(running))
		s.sleep(ctx, limits.MemberRetry, nil)
	}
}

func (s *Set) runAll(ctx context.Context) {
	defer s.reset()
	var running sync.WaitGroup
	defer running.Wait()
	start := func(m *Mirror) {
		running.Go(func() {
			defer contain.Panic(ctx)
			if !m.First {
				s.awaitFirst(ctx)
			}
			m.run(ctx)
		})
	}
	for _, m := range s.byResource {
		start(m)
	}
	s.setStart(start)
	defer s.setStart(nil)
	<-ctx.Done()
}

func (s *Set) awaitFirst(ctx context.Context) {
	began := s.Clock.Now()
	s.Await(ctx, firstPoll, math.MaxInt64, func() bool {
		silent := s.Clock.Since(began) > time.Second && !s.Listing(time.Second)
		return silent || !slices.ContainsFunc(s.first, func(m *Mirror) bool { return m.State() == Waiting })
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
func Follow[T any](s *Set, kind schema.GroupVersionKind, options Options, store Store[T]) *Mirror {
	s.mu.Lock()
	defer s.mu.Unlock()
	m := s.followed[kind]
	if m != nil {
		return m
	}
	options.Resource = kind.GroupKind().String()
	m = newMirror(s.Connection, options, kind, nil, store)
	s.followed[kind] = m
	if s.start != nil {
		s.start(m)
	}
	return m
}

// Followed is how many mirrors Follow has added.
func (s *Set) Followed() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.followed)
}

// Any reports whether some mirror of Add is in one of the states.
func (s *Set) Any(states ...State) bool {
	for _, m := range s.byResource {
		if slices.Contains(states, m.State()) {
			return true
		}
	}
	return false
}

// all yields the mirrors, with those of Follow that have an outcome.
func (s *Set) all(yield func(*Mirror) bool) {
	for _, m := range s.byResource {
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
	available := make(map[string]bool, len(s.byResource))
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
