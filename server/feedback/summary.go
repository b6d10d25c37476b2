package feedback

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"

	"github.com/headroom-k8s/headroom/server/fleet"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

const (
	// summaryTick is how often each summary is compared with its member.
	summaryTick = time.Second
	// A wake waits up to flushWait for the watch to show the room that it counts on.
	flushWait, flushPoll = 500 * time.Millisecond, 5 * time.Millisecond
	concurrentWrites     = 8
)

// summaries keeps the resource summary of each member's Cluster. It is safe for concurrent use, and a nil one keeps none.
type summaries struct {
	fleet  *fleet.Fleet
	writer writer
	clock  clock.Clock
	writes prometheus.Counter

	mu      sync.Mutex
	keepers map[string]*keeper
}

func newSummaries(f *fleet.Fleet, to writer, c clock.Clock, registry prometheus.Registerer) *summaries {
	s := &summaries{fleet: f, writer: to, clock: c, keepers: map[string]*keeper{}}
	auto := promauto.With(registry)
	s.writes = auto.NewCounter(prometheus.CounterOpts{Name: "headroom_summary_writes_total", Help: "Writes of a Cluster's summary."})
	auto.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "headroom_summaries_stopped", Help: "Clusters whose summary Karmada writes too, or that the server may not write.",
	}, func() (stopped float64) {
		for _, k := range s.follow() {
			if k.stopped.Load() {
				stopped++
			}
		}
		return stopped
	})
	return s
}

func (s *summaries) run(ctx context.Context) {
	for {
		s.each(s.follow(), func(k *keeper) { k.keep(ctx, false) })
		select {
		case <-ctx.Done():
			return
		case <-s.clock.After(summaryTick):
		}
	}
}

// follow returns a keeper for each of the present members.
func (s *summaries) follow() map[string]*keeper {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.keepers, func(name string, k *keeper) bool { return s.fleet.Member(name) != k.member })
	for _, m := range s.fleet.Members() {
		if s.keepers[m.Name] == nil {
			s.keepers[m.Name] = newKeeper(s, m)
		}
	}
	return maps.Clone(s.keepers)
}

func (*summaries) each(keepers map[string]*keeper, work func(*keeper)) {
	var working errgroup.Group
	working.SetLimit(concurrentWrites)
	for _, k := range keepers {
		working.Go(func() error {
			work(k)
			return nil
		})
	}
	_ = working.Wait() // a keeper reports its own failures
}

// flush publishes the room that has come free in some clusters, and waits until the watch shows it. The scheduler's
// watch has then shown it too, or is about to.
func (s *summaries) flush(ctx context.Context, clusters sets.Set[string]) {
	if s == nil || len(clusters) == 0 {
		return
	}
	keepers := s.follow()
	maps.DeleteFunc(keepers, func(name string, _ *keeper) bool { return !clusters.Has(name) })
	deadline := s.clock.Now().Add(flushWait)
	s.each(keepers, func(k *keeper) {
		for behind := k.keep(ctx, true); behind && ctx.Err() == nil && s.clock.Now().Before(deadline); behind = k.keep(ctx, true) {
			s.clock.Sleep(flushPoll)
		}
	})
}

// inForceAtWake returns a cluster as the scheduler will see it after a flush. A summary of ours then caps nothing.
func (s *summaries) inForceAtWake(c *karmada.Cluster) *karmada.Cluster {
	if s == nil {
		return c
	}
	s.mu.Lock()
	k := s.keepers[c.Name]
	s.mu.Unlock()
	if k == nil || k.stopped.Load() || k.member.Counting() == nil {
		return c
	}
	return c.Uncapped()
}
