package check

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"github.com/headroom-k8s/headroom/estimator"
	"github.com/headroom-k8s/headroom/server/forecast"
	"github.com/headroom-k8s/headroom/snapshot/controlplane"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
	"github.com/headroom-k8s/headroom/snapshot/limits"
)

// namedClusters is how many a message has.
const namedClusters = 5

// reporter has the check's metrics, events and log lines.
type reporter struct {
	kube     kubernetes.Interface
	events   record.EventBroadcaster
	recorder record.EventRecorder
	outcomes *prometheus.CounterVec
	duration prometheus.Histogram
}

func newReporter(kube kubernetes.Interface, registry prometheus.Registerer) *reporter {
	auto := promauto.With(registry)
	r := &reporter{
		kube:   kube,
		events: record.NewBroadcaster(),
		outcomes: auto.NewCounterVec(prometheus.CounterOpts{
			Name: "headroom_checks_total", Help: "Writes that add replicas to a cluster, by what the commit check did.",
		}, []string{"outcome"}),
		duration: auto.NewHistogram(prometheus.HistogramOpts{
			Name:    "headroom_check_duration_seconds",
			Help:    "Time taken to check a write.",
			Buckets: prometheus.ExponentialBuckets(0.00025, 2, 14),
		}),
	}
	r.recorder = r.events.NewRecorder(scheme.Scheme, corev1.EventSource{Component: "headroom"})
	for _, outcome := range karmada.Outcomes() {
		r.outcomes.WithLabelValues(string(outcome))
	}
	return r
}

func (r *reporter) run(ctx context.Context) {
	defer r.events.Shutdown()
	r.events.StartRecordingToSink(&corev1client.EventSinkImpl{Interface: r.kube.CoreV1().Events("")})
	<-ctx.Done()
}

// failed is for a write that has passed without a review. One that was overtaken comes again.
func (r *reporter) failed(request *admissionv1.AdmissionRequest, cause error) {
	if !errors.Is(cause, controlplane.ErrOvertaken) && !ptr.Deref(request.DryRun, false) {
		r.outcomes.WithLabelValues(string(karmada.Unchecked)).Inc()
		binding := klog.KRef(limits.Shortened(request.Namespace), limits.Shortened(request.Name))
		klog.InfoS("Allowed a write without a check", "binding", binding, "cause", limits.Shortened(cause.Error()))
	}
}

// eventOf leaves out a denial, of which the scheduler records its own.
var eventOf = map[karmada.Outcome]struct{ kind, reason string }{
	karmada.Redivided:     {corev1.EventTypeNormal, "Redivided"},
	karmada.Spilled:       {corev1.EventTypeNormal, "Spilled"},
	karmada.Overcommitted: {corev1.EventTypeWarning, "Overcommitted"},
}

func (r *reporter) report(b *karmada.BindingObject, checked forecast.Checked, took time.Duration) {
	r.outcomes.WithLabelValues(string(checked.Outcome)).Inc()
	r.duration.Observe(took.Seconds())
	if checked.Outcome == karmada.Fits {
		return
	}
	message := describe(checked)
	klog.InfoS("Checked a write", "binding", klog.KObj(b), "outcome", checked.Outcome, "detail", message)
	if event, recorded := eventOf[checked.Outcome]; recorded {
		about := &corev1.ObjectReference{APIVersion: b.APIVersion, Kind: b.Kind, Namespace: b.Namespace, Name: b.Name, UID: b.UID}
		r.recorder.Event(about, event.kind, event.reason, message)
	}
}

// describe gives the same words for the same state, since Karmada writes a binding's status whenever a denial's differ.
func describe(checked forecast.Checked) string {
	var lacking, uncounted []string
	for _, excess := range checked.Excess {
		limit := checked.Counts[excess.Cluster].Limit
		lacking = append(lacking, fmt.Sprintf("%s has no room for %d (%s)", excess.Cluster, excess.Replicas, limitWords(limit)))
	}
	for _, name := range slices.Sorted(maps.Keys(checked.Counts)) {
		if failure := checked.Counts[name].Failure; failure != nil {
			uncounted = append(uncounted, name+" has no count: "+failure.Error())
		}
	}
	words := fewOf(lacking)
	switch {
	case checked.Outcome == karmada.Denied:
		words = checked.Refusal.Denial() + "; the limit is " + tightestLimit(checked)
	case checked.Changes():
		words = fmt.Sprintf("wrote %s in place of %s, since %s", divisionWords(checked.Shares), divisionWords(checked.Asked), words)
	case checked.Outcome == karmada.Unchecked:
		words = fewOf(uncounted)
	}
	return limits.Printable(words)
}

// tightestLimit is that of the roomiest cluster, which is the nearest to taking one more.
func tightestLimit(checked forecast.Checked) string {
	names := slices.Sorted(maps.Keys(checked.Counts))
	name := slices.MaxFunc(names, func(a, b string) int { return int(checked.Counts[a].Replicas - checked.Counts[b].Replicas) })
	return limitWords(checked.Counts[name].Limit) + " in " + name
}

func limitWords(limit estimator.Limit) string {
	return strings.TrimSuffix(string(limit.Rule)+": "+limits.Shortened(limit.Detail), ": ")
}

func divisionWords(shares karmada.Shares) string {
	var words []string
	for _, share := range shares {
		words = append(words, fmt.Sprintf("%s=%d", share.Cluster, share.Replicas))
	}
	return fewOf(words)
}

func fewOf(words []string) string {
	if len(words) > namedClusters {
		return fmt.Sprintf("%s and %d more", strings.Join(words[:namedClusters], ", "), len(words)-namedClusters)
	}
	return strings.Join(words, ", ")
}
