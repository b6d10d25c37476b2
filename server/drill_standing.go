package server

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/klog/v2"

	"github.com/headroom-k8s/headroom/server/fleet"
	"github.com/headroom-k8s/headroom/server/forecast"
	"github.com/headroom-k8s/headroom/snapshot/limits"
)

// drillRetry is the longest wait after a drill that failed, or that could not read every member.
const drillRetry = time.Minute

var (
	shortfallDesc = describe("drill_shortfall_replicas", "Replicas that would not run if the member were lost.", "member")
	unknownDesc   = describe("drill_unknown_replicas", "Replicas that may not run then either.", "member")
	outageDesc    = describe("drill_outage_replicas", "Replicas that would stay down if the member were lost and not evicted.", "member")
	afreshDesc    = describe(
		"drill_afresh_shortfall_replicas",
		"Replicas that would not run once its workloads were then recreated.",
		"member",
	)
	drilledDesc = describe("drill_last_success_timestamp_seconds", "When the standing drill last ended or, until then, began.")
)

// standingDrill drills the loss of each member again and again, and is the collector of its results.
type standingDrill struct {
	service *drillService
	fleet   *fleet.Fleet

	mu      sync.Mutex
	results map[string]drillResult
	ended   time.Time
}

type drillResult struct{ shortfall, unknown, outage, afresh int32 }

func newStandingDrill(service *drillService, m *metrics) *standingDrill {
	s := &standingDrill{service: service, fleet: service.headroom.members.Fleet, ended: time.Now()}
	m.registry.MustRegister(s)
	return s
}

// run returns when ctx ends.
func (s *standingDrill) run(ctx context.Context, interval time.Duration) {
	for wasRead := true; ctx.Err() == nil; {
		pause := interval
		allRead, err := s.drillAll(ctx)
		if err != nil && ctx.Err() == nil {
			klog.InfoS("The standing drill failed", "cause", limits.Printable(err.Error()))
		}
		if err != nil || wasRead && !allRead {
			pause = min(pause, drillRetry)
		}
		wasRead = allRead
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}

func (s *standingDrill) drillAll(ctx context.Context) (allRead bool, err error) {
	options := s.service.options(nil)
	options.Brief = true
	d, err := forecast.NewDrill(ctx, s.fleet, forecast.Loss{}, options)
	if err != nil {
		return false, err
	}
	results := map[string]drillResult{}
	for _, loss := range d.Losses {
		name := loss.Clusters[0]
		if s.fleet.Member(name) == nil {
			continue // it is another server's
		}
		run := func(noEviction bool) (*forecast.Report, error) {
			d.NoEviction = noEviction
			return carryOn(ctx, s.service.queue, func() (*forecast.Report, error) { return d.Run(ctx, loss) })
		}
		evicted, err := run(false)
		outage, outageErr := run(true)
		if err := cmp.Or(err, outageErr); err != nil {
			return false, err
		}
		results[name] = drillResult{evicted.Shortfall, evicted.Unknown, outage.Shortfall, outage.Afresh.Shortfall}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.results = results
	s.ended = time.Now()
	return len(d.Unread()) == 0, nil
}

func (*standingDrill) Describe(descs chan<- *prometheus.Desc) {
	descs <- shortfallDesc
	descs <- unknownDesc
	descs <- outageDesc
	descs <- afreshDesc
	descs <- drilledDesc
}

func (s *standingDrill) Collect(samples chan<- prometheus.Metric) {
	var all scrape
	defer all.send(samples)
	s.mu.Lock()
	defer s.mu.Unlock()
	all.gauge(drilledDesc, float64(s.ended.Unix()))
	for name, result := range s.results {
		if s.fleet.Member(name) != nil {
			all.gauge(shortfallDesc, float64(result.shortfall), name)
			all.gauge(unknownDesc, float64(result.unknown), name)
			all.gauge(outageDesc, float64(result.outage), name)
			all.gauge(afreshDesc, float64(result.afresh), name)
		}
	}
}
