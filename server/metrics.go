package server

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	grpcprom "github.com/grpc-ecosystem/go-grpc-middleware/providers/prometheus"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	dto "github.com/prometheus/client_model/go"

	"github.com/headroom-k8s/headroom/estimator/caveat"
	"github.com/headroom-k8s/headroom/server/fleet"
	"github.com/headroom-k8s/headroom/server/internal/certs"
)

// metrics is all that a server exposes. No label takes a value that a caller chose.
type metrics struct {
	// registry has what belongs to no cluster of a fleet. A server with one member keeps everything there.
	registry *prometheus.Registry
	// status is apart, so that its wait for a stuck member does not add to any other.
	status *prometheus.Registry
	grpc   *grpcprom.ServerMetrics
	calls  *callMetrics

	mu       sync.Mutex
	byMember map[*fleet.Member]*prometheus.Registry
}

// callMetrics counts Karmada's calls about one cluster.
type callMetrics struct {
	calls    map[outcome]methodMetrics
	sources  map[string]prometheus.Counter
	degraded *prometheus.CounterVec
	caveats  map[string]prometheus.Counter
	ignored  prometheus.Counter
	lastCall atomic.Int64 // Unix seconds
}

type outcome struct {
	method string
	failed bool
}

// methodMetrics have the stock estimator's names, for the sake of existing dashboards.
type methodMetrics struct {
	total    prometheus.Counter
	duration prometheus.Observer
}

func newMetrics(registry *prometheus.Registry, f *fleet.Fleet, keys *certs.Files) *metrics {
	m := &metrics{
		registry: registry,
		status:   prometheus.NewRegistry(),
		grpc:     grpcprom.NewServerMetrics(),
		byMember: map[*fleet.Member]*prometheus.Registry{},
	}
	m.registry.MustRegister(m.grpc, serverCollector{f.ControlPlane(), keys})
	m.calls = newCallMetrics(m.registry)
	m.status.MustRegister(statusCollector{f})
	return m
}

// add gives a cluster its series. Those of a fleet have its name as the label "member".
func (m *metrics) add(member *fleet.Member, inFleet bool) *callMetrics {
	if !inFleet {
		m.registry.MustRegister(memberCollector{member})
		return m.calls
	}
	registry := prometheus.NewRegistry()
	labelled := prometheus.WrapRegistererWith(prometheus.Labels{"member": member.Name}, registry)
	labelled.MustRegister(memberCollector{member})
	m.mu.Lock()
	defer m.mu.Unlock()
	m.byMember[member] = registry
	return newCallMetrics(labelled)
}

func (m *metrics) remove(member *fleet.Member) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.byMember, member)
}

// Gather reads the members at the same time, so that the waits for stuck ones do not add up.
func (m *metrics) Gather() ([]*dto.MetricFamily, error) {
	m.mu.Lock()
	registries := append(slices.Collect(maps.Values(m.byMember)), m.registry, m.status)
	m.mu.Unlock()
	gathered := make(prometheus.Gatherers, len(registries))
	var gathering sync.WaitGroup
	for i, registry := range registries {
		gathering.Go(func() {
			families, err := registry.Gather()
			gathered[i] = prometheus.GathererFunc(func() ([]*dto.MetricFamily, error) { return families, err })
		})
	}
	gathering.Wait()
	return gathered.Gather()
}

func (m *metrics) observe(call *record) {
	m.calls.lastCall.Store(call.time.Unix())
	cmp.Or(call.metrics, m.calls).observe(call)
}

func newCallMetrics(registry prometheus.Registerer) *callMetrics {
	m := &callMetrics{
		calls:   map[outcome]methodMetrics{},
		sources: map[string]prometheus.Counter{},
		caveats: map[string]prometheus.Counter{},
	}
	auto := promauto.With(registry)
	total := auto.NewCounterVec(prometheus.CounterOpts{
		Name: "karmada_scheduler_estimator_estimating_request_total",
		Help: "Calls of Karmada's estimator service. An answer of -1 counts as an error.",
	}, []string{"result", "type"})
	duration := auto.NewHistogramVec(prometheus.HistogramOpts{
		Name: "karmada_scheduler_estimator_estimating_algorithm_duration_seconds", Help: "Time taken to answer Karmada.",
		Buckets: prometheus.ExponentialBuckets(0.001/16, 2, 16), // the stock buckets are among these
	}, []string{"result", "type", "step"})
	for _, method := range []string{methodReplicas, methodSets, methodUnschedulable} {
		for failed, result := range map[bool]string{false: "success", true: "error"} {
			m.calls[outcome{method, failed}] = methodMetrics{
				total.WithLabelValues(result, method),
				duration.WithLabelValues(result, method, "Total"),
			}
		}
	}

	sources := auto.NewCounterVec(prometheus.CounterOpts{
		Name: "headroom_template_source_total", Help: "Estimates for Karmada, by where the pod template came from.",
	}, []string{"source"})
	for _, source := range []string{"control-plane", "member", "request", "control-plane+request", "member+request"} {
		m.sources[source] = sources.WithLabelValues(source)
	}

	caveats := auto.NewCounterVec(prometheus.CounterOpts{
		Name: "headroom_caveats_total", Help: "Answers to Karmada that may be wrong, by the code of the caveat.",
	}, []string{"code"})
	for _, code := range caveat.Codes() {
		m.caveats[code] = caveats.WithLabelValues(code)
	}
	m.degraded = auto.NewCounterVec(prometheus.CounterOpts{
		Name: "headroom_degraded_answers_total",
		Help: "Answers to Karmada that were -1, 0 for an unread cluster, a lower bound for lack of time, or given without the control plane.",
	}, []string{"reason"})
	m.degraded.WithLabelValues(reasonControlPlane)
	m.degraded.WithLabelValues(reasonLost)
	m.degraded.WithLabelValues(reasonReading)
	for _, known := range failures {
		m.degraded.WithLabelValues(known.reason)
	}

	m.ignored = auto.NewCounter(prometheus.CounterOpts{
		Name: "headroom_ignored_answers_total", Help: "Decisions that added more replicas than Karmada was told would fit.",
	})
	m.lastCall.Store(time.Now().Unix())
	auto.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "headroom_last_karmada_call_timestamp_seconds", Help: "When Karmada last called or, until it does, when the server started.",
	}, func() float64 { return float64(m.lastCall.Load()) })
	return m
}

func (m *callMetrics) observe(call *record) {
	series := m.calls[outcome{call.method, call.Replicas == noOpinion}]
	series.total.Inc()
	series.duration.Observe(time.Since(call.time).Seconds())
	m.lastCall.Store(call.time.Unix())
	if source := m.sources[call.TemplateSource]; source != nil {
		source.Inc()
	}
	for _, code := range call.Caveats.Codes() {
		m.caveats[code].Inc()
	}
	if call.reason != "" {
		m.degraded.WithLabelValues(call.reason).Inc()
	}
}
