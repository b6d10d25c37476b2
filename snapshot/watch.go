package snapshot

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"

	"github.com/headroom-k8s/headroom/snapshot/autoscaling"
	"github.com/headroom-k8s/headroom/snapshot/internal/mirror"
)

// optionalAPITimeout is how long start-up waits for another API that sends nothing, once nodes and
// pods have been read.
const optionalAPITimeout = 10 * time.Second

// WatchOptions says how to follow a live cluster.
type WatchOptions struct {
	// MaxStaleness is the age past which the snapshot counts as stale.
	MaxStaleness time.Duration
	// Each of these leaves some objects unread.
	SkipQuotas, SkipReservations, SkipAutoscalers bool
	// AutoscalerNamespace has cluster-autoscaler's status. It is kube-system if it is empty.
	AutoscalerNamespace string
	// Name is the cluster's, for logs.
	Name string
}

// watches is a snapshot's link to a live cluster, and says how well that is being read. A snapshot that is filled
// with Put has a nil one: it is always synced and never stale.
type watches struct {
	mirrors               *mirror.Set
	nodeMirror, podMirror *mirror.Mirror
	autoscalerMirrors     []*mirror.Mirror
	coreSynced            atomic.Pointer[time.Time]
	synced                atomic.Bool
}

// Watch returns a snapshot that follows a cluster while its Writer's Watch runs.
func Watch(config *rest.Config, options WatchOptions) (*Snapshot, error) {
	s := New()
	s.journal.unread.Store(true)
	mirrors, err := mirror.Connect(config, mirror.Settings{
		Name: cmp.Or(options.Name, "member cluster"), MaxStaleness: options.MaxStaleness,
		Clock: clock.RealClock{}, Limited: true, OnStateChange: s.writer.notify,
	})
	if err != nil {
		return nil, err
	}
	only := map[string]fields.Selector{
		"events": fields.OneTermEqualSelector("reason", failedCreate),
		"configmaps": fields.SelectorFromSet(fields.Set{
			metav1.ObjectNameField: autoscaling.StatusName,
			"metadata.namespace":   cmp.Or(options.AutoscalerNamespace, metav1.NamespaceSystem),
		}),
	}
	for _, f := range s.feeds {
		switch name, version := f.resource.Resource, f.resource.GroupVersion(); {
		case name == quotaResource && options.SkipQuotas, name == reservationResource && options.SkipReservations:
		case name == "configmaps" && options.SkipAutoscalers:
		case name == reservationResource:
			f.watch(mirrors, mirrors.Unlimited(version, runtime.ContentTypeJSON, reservationCodecs), nil)
		case name == "pods", name == "nodes":
			f.watch(mirrors, mirrors.BuiltIn(version, leanCodecs()), nil)
		default:
			f.watch(mirrors, mirrors.BuiltIn(version, scheme.Codecs), only[name])
		}
	}
	s.writer.events = make(chan func(), queuedEvents)
	s.watches = &watches{mirrors: mirrors, nodeMirror: mirrors.Of("nodes"), podMirror: mirrors.Of("pods")}
	if !options.SkipAutoscalers {
		s.autoscalerMirrors = s.followAutoscalers(mirrors)
	}
	return s, nil
}

// Live reports whether the snapshot follows a cluster.
func (w *watches) Live() bool { return w != nil }

// Synced reports whether the cluster has been read once. Only nodes and pods can delay that for long.
func (w *watches) Synced() bool {
	if w == nil || w.synced.Load() {
		return true
	}
	if w.nodeMirror.State() != mirror.Synced || w.podMirror.State() != mirror.Synced {
		return false
	}
	w.coreSynced.CompareAndSwap(nil, new(w.mirrors.Clock.Now()))
	overdue := w.mirrors.Clock.Since(*w.coreSynced.Load()) > optionalAPITimeout && !w.mirrors.Listing(optionalAPITimeout)
	waits := func(m *mirror.Mirror) bool { return m.State() == mirror.Waiting }
	if overdue || !w.mirrors.Any(mirror.Waiting, mirror.Failing) && !slices.ContainsFunc(w.autoscalerMirrors, waits) {
		w.synced.Store(true)
	}
	return w.synced.Load()
}

// Progress says how many nodes and pods have been received, and the latest failure to read them.
func (w *watches) Progress() (nodes, pods int, failure error) {
	if w == nil {
		return 0, 0, nil
	}
	if w.nodeMirror.State() == mirror.Failing || w.podMirror.State() == mirror.Failing {
		failure = w.Failure()
	}
	return w.nodeMirror.Received(), w.podMirror.Received(), failure
}

// Failure is what keeps the nodes or pods from being read or confirmed, or nil.
func (w *watches) Failure() error {
	if w == nil {
		return nil
	}
	return cmp.Or(w.nodeMirror.Failure(), w.podMirror.Failure())
}

// MaxStaleness is the age past which the snapshot is stale, or 0 if it never is.
func (w *watches) MaxStaleness() time.Duration {
	if w == nil {
		return 0
	}
	return w.mirrors.MaxStaleness
}

// Age is how long ago the API server last confirmed the nodes and pods, and whether that is too long.
func (w *watches) Age() (age time.Duration, stale bool) {
	if w == nil {
		return 0, false
	}
	age = max(w.nodeMirror.Age(), w.podMirror.Age())
	return age, age > w.mirrors.MaxStaleness
}

// Reads reports whether every one of the resources, such as "persistentvolumes", can be read.
// A rule that depends on one that cannot is off.
func (w *watches) Reads(resources ...string) bool {
	if w != nil {
		for _, resource := range resources {
			if m := w.mirrors.Of(resource); m == nil || m.State() != mirror.Synced {
				return false
			}
		}
	}
	return true
}

// Available says for each watched resource whether it can be read.
func (w *watches) Available() map[string]bool {
	if w == nil {
		return nil
	}
	return w.mirrors.Available()
}

// Stale lists the resources that have not been readable for longer than MaxStaleness, and are still in use.
func (w *watches) Stale() []string {
	if w == nil {
		return nil
	}
	return w.mirrors.Stale()
}

// ReadsReservations is Reads, but looks again first if they were missing: their definition may
// have been installed a moment ago.
func (w *watches) ReadsReservations(ctx context.Context) bool {
	reads := func() bool { return w.Reads(reservationResource) }
	if reads() || !w.WatchesReservations() {
		return reads()
	}
	w.mirrors.Of(reservationResource).Wake()
	return w.mirrors.Await(ctx, 20*time.Millisecond, time.Second, reads)
}

// Lacks reports that the cluster is known not to have a resource, or to forbid reading it.
func (w *watches) Lacks(resource string) bool {
	return w != nil && w.mirrors.Of(resource) != nil && w.mirrors.Of(resource).State() == mirror.Missing
}

// Client makes requests over the connection of a live snapshot's watches. It has no rate limit.
func (w *watches) Client(version schema.GroupVersion, contentType string, codecs serializer.CodecFactory) rest.Interface {
	return w.mirrors.Unlimited(version, contentType, codecs)
}

// WatchesReservations is false for a snapshot that is not live, or was told to skip them.
func (w *watches) WatchesReservations() bool {
	return w != nil && w.mirrors.Of(reservationResource) != nil
}

// LongestWait is the most that an API server's Retry-After is obeyed.
func LongestWait(maxStaleness time.Duration) time.Duration { return mirror.LongestWait(maxStaleness) }
