package snapshot

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	reservationv1 "github.com/headroom-k8s/headroom/api/reservation/v1alpha1"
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
	mirror.Set
	byResource   map[string]*mirror.Mirror
	nodes, pods  *mirror.Mirror
	maxStaleness time.Duration
	reservations rest.Interface
	podWriter    rest.Interface
	coreSynced   atomic.Pointer[time.Time]
	synced       atomic.Bool
}

// Watch returns a snapshot that follows a cluster while it is Run.
func Watch(config *rest.Config, options WatchOptions) (*Snapshot, error) {
	connection, err := mirror.Connect(cmp.Or(options.Name, "member cluster"), config, options.MaxStaleness)
	if err != nil {
		return nil, err
	}
	s := New()
	s.journal.unread.Store(true)
	connection.OnStateChange = s.writer.notify
	w := &watches{Set: mirror.Set{Connection: connection}, byResource: map[string]*mirror.Mirror{}, maxStaleness: options.MaxStaleness}
	w.podWriter, err = connection.Unlimited(corev1.SchemeGroupVersion)
	if err != nil {
		return nil, err
	}
	for _, f := range s.feeds {
		var client rest.Interface
		switch name := f.resource.Resource; {
		case name == quotaResource && options.SkipQuotas, name == reservationResource && options.SkipReservations:
			continue
		case name == reservationResource:
			w.reservations, err = connection.Custom(reservationv1.GroupVersion, reservationv1.AddToScheme)
			if err == nil {
				client, err = connection.Custom(reservationv1.GroupVersion, addRawReservations)
			}
		case name == "pods", name == "nodes":
			client, err = connection.BuiltIn(f.resource.GroupVersion(), addLeanTypes)
		default:
			client, err = connection.BuiltIn(f.resource.GroupVersion(), nil)
		}
		if err != nil {
			return nil, err
		}
		m := f.mirror(connection, client)
		w.Mirrors = append(w.Mirrors, m)
		w.byResource[m.Resource] = m
	}
	// Requests that start together would each make a connection. After one short list, all share the first.
	w.First = []*mirror.Mirror{w.byResource["priorityclasses"]}
	w.nodes = w.byResource["nodes"]
	w.pods = w.byResource["pods"]
	s.watches = w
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
	return s.watches.maxStaleness
}

// Age is how long ago the API server last confirmed the nodes and pods, and whether that is too long.
func (s *Snapshot) Age() (age time.Duration, stale bool) {
	w := s.watches
	if w == nil {
		return 0, false
	}
	age = max(w.nodes.Age(), w.pods.Age())
	return age, age > w.maxStaleness
}

// Reads reports whether every one of the resources, such as "persistentvolumes", can be read.
// A rule that depends on one that cannot is off.
func (s *Snapshot) Reads(resources ...string) bool {
	if s.Live() {
		for _, resource := range resources {
			if m := s.watches.byResource[resource]; m == nil || m.State() != mirror.Synced {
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
	if s.Reads(reservationResource) || s.watches.reservations == nil {
		return s.Reads(reservationResource)
	}
	s.watches.byResource[reservationResource].Wake()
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
	m := v.s.watches.byResource[resource]
	return m != nil && m.Complete()
}

// KindsGiven grows whenever HasAll has become true of one more resource of a dump.
func (v View) KindsGiven() int { return len(v.s.given) }

// Lacks reports that the cluster is known not to have a resource, or to forbid reading it.
func (s *Snapshot) Lacks(resource string) bool {
	return s.Live() && s.watches.byResource[resource] != nil && s.watches.byResource[resource].State() == mirror.Missing
}

// ReservationClient writes the Reservation objects that the snapshot watches. It is nil if there
// is no such watch.
func (s *Snapshot) ReservationClient() rest.Interface {
	if !s.Live() {
		return nil
	}
	return s.watches.reservations
}
