package mirror

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
)

// State says whether a mirror has its resource.
type State int32

// A mirror that has been Synced never goes back to Waiting or Failing: it ages instead.
const (
	Waiting State = iota // the first list has no outcome yet
	Failing              // the first list failed for a reason that may pass
	Missing              // the cluster lacks the resource or forbids reading it
	Synced
)

const (
	retryFailed = time.Second
	// retryMissing is the longest pause before a missing resource is tried again.
	retryMissing = time.Minute
	// refusalGrace is how long a resource that was in use may be refused before it counts as missing.
	refusalGrace = 10 * time.Second
)

// Options says which resource a mirror follows, and how much depends on it.
type Options struct {
	// Resource is the plural name or, for a mirror that Follow has added, the kind and its group.
	Resource string
	// Only, if not nil, picks the objects to follow.
	Only fields.Selector
	// Loss completes the log line for a missing resource, by saying what is turned off.
	// If it is empty the resource is required, and its store is kept when access is lost.
	Loss string
	// Vital has the watch renewed at every heartbeat, which keeps Age low and finds a silent connection for all mirrors.
	Vital bool
	// First has the resource tried before the others start.
	First bool
	// Rare says that most clusters do not serve the resource, which is then not worth a log line or an early retry.
	Rare bool
}

// Mirror feeds one resource into a store.
type Mirror struct {
	Options
	connection *Connection
	endpoint   atomic.Pointer[endpoint] // nil until the kind has been looked up
	kind       schema.GroupVersionKind
	unserved   atomic.Bool // why the mirror is Missing
	trim       func(_ runtime.Object, listed bool) runtime.Object
	load       load
	store      cache.ReflectorStore
	clear      func()
	wake       chan struct{}
	state      atomic.Int32
	confirmed  moment
	received   atomic.Int64
	failure    atomic.Pointer[failure] // nil once the API server has been heard again
	// unproven says that the last watch broke, or had no event.
	unproven atomic.Bool
	// fixed says that the store was filled from a dump.
	fixed bool

	// The rest belong to run.
	refusedSince time.Time // when the present run of refusals began
	backoff      wait.Backoff
	resumed      time.Time // when the last pause ended
	restores     int64     // the connection's, at the last list
}

// newMirror looks the kind up when it is first needed, unless it is told the endpoint.
func newMirror[T any](c *Connection, options Options, kind schema.GroupVersionKind, at *endpoint, store Store[T]) *Mirror {
	m := &Mirror{Options: options, kind: kind, connection: c, wake: make(chan struct{})}
	m.endpoint.Store(at)
	m.confirm() // its age counts from here
	m.store = reflected[T]{m, store}
	m.clear = func() { store.Replace(nil, "") }
	m.trim = func(object runtime.Object, listed bool) runtime.Object {
		m.received.Add(1)
		if m.State() == Waiting {
			c.listing.set(c.Clock.Now())
		}
		item := ItemOf(store, object)
		if c.Limited {
			item.bytes = bytesOf(item.Value, object)
		}
		if listed {
			m.weigh(item.NamespacedName, item.bytes, added)
		}
		return item
	}
	return m
}

// State is the mirror's present state.
func (m *Mirror) State() State { return State(m.state.Load()) }

// Complete reports that the store has all the objects that there are: the resource has been read, or
// the cluster does not serve it.
func (m *Mirror) Complete() bool {
	state := m.State()
	return state == Synced || state == Missing && m.unserved.Load()
}

// Fix is for a mirror that is never run, and whose store has been filled from a dump. If that is not complete,
// the resource counts as forbidden.
func (m *Mirror) Fix(complete bool) {
	m.fixed = true
	m.state.Store(int32(Missing))
	if complete {
		m.state.Store(int32(Synced))
	}
}

// Get reads one object from the API server, past the store.
func (m *Mirror) Get(ctx context.Context, name types.NamespacedName) (runtime.Object, error) {
	if m.fixed {
		return nil, apierrors.NewNotFound(schema.GroupResource{Resource: m.Resource}, name.Name)
	}
	request, err := m.request(ctx)
	if err != nil {
		return nil, err
	}
	return request.NamespaceIfScoped(name.Namespace, name.Namespace != "").Name(name.Name).MaxRetries(0).Do(ctx).Get()
}

// Age is how long ago the API server last confirmed the store's content.
func (m *Mirror) Age() time.Duration { return m.connection.Clock.Since(m.confirmed.get()) }

// Wake ends a pause between attempts, if the mirror is in one.
func (m *Mirror) Wake() {
	select {
	case m.wake <- struct{}{}:
	default:
	}
}

// Received counts the objects read so far.
func (m *Mirror) Received() int { return int(m.received.Load()) }

func (m *Mirror) confirm() {
	m.confirmed.set(m.connection.Clock.Now())
	m.failure.Store(nil)
}

func (m *Mirror) listed() {
	m.confirm()
	if m.setState(Synced) == Missing {
		klog.InfoS("API is available again", "cluster", m.connection.Name, "resource", m.Resource)
	}
}

func (m *Mirror) setState(state State) (before State) {
	before = State(m.state.Swap(int32(state)))
	if before != state {
		m.connection.OnStateChange()
	}
	return before
}

// run lists and watches until ctx ends, and starts over after any failure.
func (m *Mirror) run(ctx context.Context) {
	for ctx.Err() == nil {
		switch err := m.listAndWatch(ctx); {
		case ctx.Err() != nil:
		case err == nil:
			m.backOff(ctx)
		case m.Loss != "" && (apierrors.IsForbidden(err) || apierrors.IsNotFound(err) || apierrors.IsMethodNotSupported(err)):
			m.connection.sleep(ctx, wait.Jitter(m.lose(err), 0.2), m.wake)
		default:
			m.fail(err)
			m.backOff(ctx)
		}
	}
}

// listAndWatch has a reflector of its own, which asks for no version that it saw before an outage.
func (m *Mirror) listAndWatch(ctx context.Context) error {
	m.restores = m.connection.restores.Load()
	m.unproven.Store(false)
	quiet := logr.Discard()
	reflector := cache.NewReflectorWithOptions(&cache.ListWatch{ListWithContextFunc: m.list, WatchFuncWithContext: m.watch},
		nil, m.store, cache.ReflectorOptions{Name: m.Resource, Logger: &quiet, Backoff: &wait.Backoff{Duration: retryFailed, Jitter: 0.5}})
	return reflector.ListAndWatchWithContext(klog.NewContext(ctx, quiet))
}

// lose records that the resource cannot be read, and returns how long to wait before checking again. An
// API server that has just restarted forbids everything for a moment, so a store that was in use is given
// up only when the refusal lasts.
func (m *Mirror) lose(cause error) (pause time.Duration) {
	if m.connection.Clock.Since(m.refusedSince) > m.Age() {
		m.refusedSince = m.connection.Clock.Now()
	}
	m.failure.Store(nil)
	refusedFor := m.connection.Clock.Since(m.refusedSince)
	if m.State() == Synced && refusedFor < refusalGrace {
		return retryFailed
	}
	m.unserved.Store(apierrors.IsNotFound(cause))
	before := m.setState(Missing)
	if before != Missing {
		m.unload()
		m.clear()
	}
	if m.Rare && m.unserved.Load() && before != Synced {
		return retryMissing
	} else if before != Missing {
		klog.InfoS("API is missing or forbidden: "+m.Loss, "cluster", m.connection.Name, "resource", m.Resource, "cause", cause)
	}
	return min(max(refusedFor/2, retryFailed), retryMissing)
}
