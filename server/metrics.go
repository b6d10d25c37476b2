package server

import (
	"sync/atomic"
	"time"

	grpcprom "github.com/grpc-ecosystem/go-grpc-middleware/providers/prometheus"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/headroom-k8s/headroom/estimator"
	"github.com/headroom-k8s/headroom/internal/caveat"
	"github.com/headroom-k8s/headroom/server/internal/certs"
)

// metrics counts calls. No label takes a value that a caller chose.
type metrics struct {
	registry *prometheus.Registry
	grpc     *grpcprom.ServerMetrics
	calls    map[outcome]callMetrics
	sources  map[string]prometheus.Counter
	degraded *prometheus.CounterVec
	caveats  map[string]prometheus.Counter
	lastCall atomic.Int64 // Unix seconds
}

type outcome struct {
	method string
	failed bool
}

// callMetrics have the stock estimator's names, for the sake of existing dashboards.
type callMetrics struct {
	total    prometheus.Counter
	duration prometheus.Observer
}

func newMetrics(e *estimator.Estimator, keys *certs.Files) *metrics {
	m := &metrics{
		registry: prometheus.NewRegistry(), grpc: grpcprom.NewServerMetrics(),
		calls: map[outcome]callMetrics{}, sources: map[string]prometheus.Counter{}, caveats: map[string]prometheus.Counter{},
	}
	m.registry.MustRegister(
		m.grpc,
		stateCollector{e, keys},
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
	)
	auto := promauto.With(m.registry)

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
			m.calls[outcome{method, failed}] = callMetrics{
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
		Help: "Answers to Karmada that were -1, a lower bound for lack of time, or given without the control plane.",
	}, []string{"reason"})
	m.degraded.WithLabelValues(reasonControlPlane)
	for _, known := range failures {
		m.degraded.WithLabelValues(known.reason)
	}

	m.lastCall.Store(time.Now().Unix())
	auto.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "headroom_last_karmada_call_timestamp_seconds", Help: "When Karmada last called or, until it does, when the server started.",
	}, func() float64 { return float64(m.lastCall.Load()) })
	return m
}

func (m *metrics) observe(call *record) {
	series := m.calls[outcome{call.method, call.Replicas == noOpinion}]
	series.total.Inc()
	series.duration.Observe(time.Since(call.time).Seconds())
	m.lastCall.Store(call.time.Unix())
	if source := m.sources[call.TemplateSource]; source != nil {
		source.Inc()
	}
	for _, code := range call.Caveats.All().Codes() {
		m.caveats[code].Inc()
	}
	if call.reason != "" {
		m.degraded.WithLabelValues(call.reason).Inc()
	}
}
