package feedback

import (
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/utils/clock"

	"github.com/headroom-k8s/headroom/snapshot"
)

type wakeMetrics struct {
	wakes   prometheus.Counter
	failed  *prometheus.CounterVec
	waiting prometheus.Gauge
	waited  prometheus.Histogram
	// oldest is when the binding that has waited longest was refused. It is nil while none waits.
	oldest atomic.Pointer[time.Time]
}

func newWakeMetrics(registry prometheus.Registerer, r *right, c clock.PassiveClock) *wakeMetrics {
	auto := promauto.With(registry)
	m := &wakeMetrics{
		wakes: auto.NewCounter(prometheus.CounterOpts{Name: "headroom_wakes_total", Help: "Refused bindings that were requeued."}),
		failed: auto.NewCounterVec(prometheus.CounterOpts{
			Name: "headroom_failed_wakes_total", Help: "Wakes that could not be written, or after which Karmada refused the binding again.",
		}, []string{"reason"}),
		waiting: auto.NewGauge(prometheus.GaugeOpts{Name: "headroom_waiting_bindings", Help: "Bindings that Karmada has refused."}),
		waited: auto.NewHistogram(prometheus.HistogramOpts{
			Name:    "headroom_binding_wait_seconds",
			Help:    "How long bindings stayed refused.",
			Buckets: prometheus.ExponentialBuckets(1, 2, 14),
		}),
	}
	m.failed.WithLabelValues("error")
	m.failed.WithLabelValues("refused")
	auto.NewGaugeFunc(prometheus.GaugeOpts{Name: "headroom_waking", Help: "1 if the server may wake bindings."}, func() float64 {
		return map[bool]float64{true: 1}[r.granted.Load()]
	})
	auto.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "headroom_longest_wait_seconds", Help: "How long the oldest refused binding has waited.",
	}, func() float64 {
		if oldest := m.oldest.Load(); oldest != nil {
			return max(0, c.Since(*oldest).Seconds())
		}
		return 0
	})
	return m
}

func (m *wakeMetrics) setWaiting(waiters map[snapshot.Ref]*waiter) {
	var oldest *time.Time
	for _, w := range waiters {
		if oldest == nil || w.Since.Before(*oldest) {
			oldest = &w.Since
		}
	}
	m.waiting.Set(float64(len(waiters)))
	m.oldest.Store(oldest)
}
