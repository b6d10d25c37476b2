package snapshot

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"

	"github.com/headroom-k8s/headroom/snapshot/internal/mirror"
)

// optionalAPITimeout is how long start-up waits for another API that sends nothing, once nodes and
// pods have been read.
const optionalAPITimeout = 10 * time.Second

// WatchOptions says how to follow a live cluster.
type WatchOptions struct {
	// MaxStaleness is the age past which the snapshot counts as stale.
	MaxStaleness time.Duration
	// SkipQuotas and SkipReservations leave those objects unread.
	SkipQuotas, SkipReservations bool
	// Name is the cluster's, for logs.
	Name string
}

// watches is a snapshot's link to a live cluster.
type watches struct {
	*mirror.Set
	nodes, pods *mirror.Mirror
	coreSynced  atomic.Pointer[time.Time]
	synced      atomic.Bool
}

// Watch returns a snapshot that follows a cluster while it is Run.
func Watch(config *rest.Config, options WatchOptions) (*Snapshot, error) {
	s := New()
	s.journal.unread.Store(true)
	mirrors, err := mirror.Connect(config, mirror.Settings{
		Name: cmp.Or(options.Name, "member cluster"), MaxStaleness: options.MaxStaleness,
		Clock: clock.RealClock{}, OnStateChange: s.writer.notify,
	})
	if err != nil {
		return nil, err
	}
	for _, f := range s.feeds {
		switch name, version := f.resource.Resource, f.resource.GroupVersion(); {
		case name == quotaResource && options.SkipQuotas, name == reservationResource && options.SkipReservations:
		case name == reservationResource:
			f.watch(mirrors, mirrors.Unlimited(version, runtime.ContentTypeJSON, reservationCodecs))
		case name == "pods", name == "nodes":
			f.watch(mirrors, mirrors.BuiltIn(version, leanCodecs()))
		default:
			f.watch(mirrors, mirrors.BuiltIn(version, scheme.Codecs))
		}
	}
	s.watches = &watches{Set: mirrors, nodes: mirrors.Of("nodes"), pods: mirrors.Of("pods")}
	return s, nil
}

// Run follows the cluster until ctx ends, through any outage.
func (s *Snapshot) Run(ctx context.Context) {
	if s.Live() {
		s.watches.Run(ctx)
	}
}

// Live reports whether the snapshot follows a cluster. If not, it is always synced and never stale.
func (s *Snapshot) Live() bool { return s.watches != nil }

// Synced reports whether the cluster has been read once. Only nodes and pods can delay that for long.
func (s *Snapshot) Synced() bool {
	w := s.watches
	if w == nil || w.synced.Load() {
		return true
	}
	if w.nodes.State() != mirror.Synced || w.pods.State() != mirror.Synced {
		return false
	}
	w.coreSynced.CompareAndSwap(nil, new(time.Now()))
	if !w.Any(mirror.Waiting, mirror.Failing) || time.Since(*w.coreSynced.Load()) > optionalAPITimeout && !w.Listing(optionalAPITimeout) {
		w.synced.Store(true)
	}
	return w.synced.Load()
}

// Progress says how many nodes and pods have been received, and the latest failure to read them.
func (s *Snapshot) Progress() (nodes, pods int, failure error) {
	w := s.watches
	if w == nil {
		return 0, 0, nil
	}
	if w.nodes.State() == mirror.Failing || w.pods.State() == mirror.Failing {
		failure = s.Failure()
	}
	return w.nodes.Received(), w.pods.Received(), failure
}

// Failure is what keeps the nodes or pods from being read or confirmed, or nil.
func (s *Snapshot) Failure() error {
	if !s.Live() {
		return nil
	}
	return cmp.Or(s.watches.nodes.Failure(), s.watches.pods.Failure())
}

// MaxStaleness is the age past which the snapshot is stale, or 0 if it never is.
func (s *Snapshot) MaxStaleness() time.Duration {
	if !s.Live() {
		return 0
	}
	return s.watches.MaxStaleness
}

// Age is how long ago the API server last confirmed the nodes and pods, and whether that is too long.
func (s *Snapshot) Age() (age time.Duration, stale bool) {
	w := s.watches
	if w == nil {
		return 0, false
	}
	age = max(w.nodes.Age(), w.pods.Age())
	return age, age > w.MaxStaleness
}

// Reads reports whether every one of the resources, such as "persistentvolumes", can be read.
// A rule that depends on one that cannot is off.
func (s *Snapshot) Reads(resources ...string) bool {
	if s.Live() {
		for _, resource := range resources {
			if m := s.watches.Of(resource); m == nil || m.State() != mirror.Synced {
				return false
			}
		}
	}
	return true
}

// Available says for each watched resource whether it can be read.
func (s *Snapshot) Available() map[string]bool {
	if !s.Live() {
		return nil
	}
	return s.watches.Available()
}

// Stale lists the resources that have not been readable for longer than MaxStaleness, and are still in use.
func (s *Snapshot) Stale() []string {
	if !s.Live() {
		return nil
	}
	return s.watches.Stale()
}

// ReadsReservations is Reads, but looks again first if they were missing: their definition may
// have been installed a moment ago.
func (s *Snapshot) ReadsReservations(ctx context.Context) bool {
	if s.Reads(reservationResource) || !s.WatchesReservations() {
		return s.Reads(reservationResource)
	}
	s.watches.Of(reservationResource).Wake()
	return wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, time.Second, false, func(context.Context) (bool, error) {
		return s.Reads(reservationResource), nil
	}) == nil
}

// HasAll reports that an object of a resource does not exist if the snapshot lacks it. That is not so
// if the resource is forbidden, or if a dump has none of its kind.
func (v View) HasAll(resource string) bool {
	if !v.s.Live() {
		return v.s.given.Has(resource)
	}
	m := v.s.watches.Of(resource)
	return m != nil && m.Complete()
}

// KindsGiven grows whenever HasAll has become true of one more resource of a dump.
func (v View) KindsGiven() int { return len(v.s.given) }

// Lacks reports that the cluster is known not to have a resource, or to forbid reading it.
func (s *Snapshot) Lacks(resource string) bool {
	return s.Live() && s.watches.Of(resource) != nil && s.watches.Of(resource).State() == mirror.Missing
}

// Client makes requests over the connection of a live snapshot's watches. It has no rate limit.
func (s *Snapshot) Client(version schema.GroupVersion, contentType string, codecs serializer.CodecFactory) rest.Interface {
	return s.watches.Unlimited(version, contentType, codecs)
}

// WatchesReservations is false for a snapshot that is not live, or was told to skip them.
func (s *Snapshot) WatchesReservations() bool {
	return s.Live() && s.watches.Of(reservationResource) != nil
}
