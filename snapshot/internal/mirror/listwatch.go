package mirror

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metainternal "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"

	"github.com/headroom-k8s/headroom/snapshot/contain"
)

const (
	pageSize = 1000
	// listTimeout is how long a page, or the next object of a streamed list, may take.
	listTimeout = time.Minute
	// watchGrace is how long past its end a watch may stay open before it counts as dead.
	watchGrace = 5 * time.Second
	// quietBeats is the least number of heartbeats that a watch lasts if it is not vital.
	quietBeats = 20
	// relayedAhead is how many events of a vital watch may be trimmed before the reflector takes them.
	relayedAhead = 64
)

var errSilent = errors.New("the API server does not answer")

// list serves API servers that cannot stream a list. It trims page by page, where the reflector
// would hold every whole object at once.
func (m *Mirror) list(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	m.unload()
	all := &metainternal.List{}
	for options := (metav1.ListOptions{Limit: pageSize}); ; {
		page, err := m.page(ctx, options)
		if err != nil {
			return nil, err
		}
		if err := meta.EachListItemWithAlloc(page, func(object runtime.Object) error {
			all.Items = append(all.Items, m.trim(object, true))
			return nil
		}); err != nil {
			return nil, err
		}
		position, err := meta.ListAccessor(page)
		if err != nil {
			return nil, err
		}
		all.ResourceVersion = position.GetResourceVersion()
		options.Continue = position.GetContinue()
		if options.Continue == "" {
			return all, nil
		}
	}
}

func (m *Mirror) page(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	request, err := m.listRequest(ctx, options)
	if err != nil {
		return nil, err
	}
	return request.Timeout(listTimeout).Do(ctx).Get()
}

// listRequest leaves retries to the mirror, unless that would lose the pages before.
func (m *Mirror) listRequest(ctx context.Context, options metav1.ListOptions) (*rest.Request, error) {
	if m.Only != nil {
		options.FieldSelector = m.Only.String()
	}
	request, err := m.request(ctx)
	if err != nil {
		return nil, err
	}
	if options.Continue == "" {
		request.MaxRetries(0)
	}
	return request.SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion), nil
}

// watchLength differs from watch to watch, so that a fleet's are not all renewed at once.
func (m *Mirror) watchLength() time.Duration {
	if m.Vital {
		return m.connection.heartbeat
	}
	return wait.Jitter(quietBeats*m.connection.heartbeat, 1).Truncate(time.Second)
}

// watch is open, but for the two errors after which the reflector tries again by itself and tells nobody.
func (m *Mirror) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	opened, err := m.open(ctx, options)
	switch {
	case apierrors.IsTooManyRequests(err):
		m.fail(err)
		m.backOff(ctx)
	case utilnet.IsConnectionRefused(err):
		return nil, errors.New(err.Error()) // anything may have happened to the cluster meanwhile, so it is listed again
	case err == nil && apierrors.IsTooManyRequests(m.Failure()):
		m.failure.Store(nil)
	}
	return opened, err
}

// open starts a watch that ends at a set time, or a streamed list.
func (m *Mirror) open(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	r := &relay{mirror: m, listing: ptr.Deref(options.SendInitialEvents, false), events: make(chan watch.Event)}
	if m.Vital {
		r.events = make(chan watch.Event, relayedAhead)
	}
	if r.listing {
		m.unload()
	} else {
		if err := m.checkResumable(ctx, options.ResourceVersion); err != nil {
			return nil, err
		}
		r.length = m.watchLength()
		options.TimeoutSeconds = new(int64(r.length.Seconds()))
	}
	options.Watch = true
	request, err := m.listRequest(ctx, options)
	if err != nil {
		return nil, err
	}
	ctx, r.stop = context.WithCancel(ctx)
	r.watchdog = m.connection.Clock.AfterFunc(r.timeout(), func() {
		m.fail(errSilent)
		if m.Vital {
			m.connection.resetIfSilent()
		}
		r.stop()
	})
	r.requested = m.connection.Clock.Now()
	source, err := request.Watch(r.undecoded.in(ctx))
	if err != nil {
		r.watchdog.Stop()
		r.stop()
		return nil, err
	}
	go r.run(ctx, source)
	return r, nil
}

// relay passes a watch's events on, trimmed.
type relay struct {
	mirror    *Mirror
	listing   bool          // a streamed list, not a watch
	length    time.Duration // of a watch
	requested time.Time
	events    chan watch.Event
	undecoded undecoded
	watchdog  clock.Timer
	stop      context.CancelFunc
}

func (r *relay) ResultChan() <-chan watch.Event { return r.events }

func (r *relay) Stop() { r.stop() }

func (r *relay) timeout() time.Duration {
	if r.listing {
		return listTimeout
	}
	return r.length + watchGrace
}

func (r *relay) run(ctx context.Context, source watch.Interface) {
	defer close(r.events)
	defer source.Stop()
	defer r.watchdog.Stop()
	defer contain.Panic(ctx)
	connection := r.mirror.connection
	resets := connection.resets.Load()
	timed := !r.listing
	hadEvents := false
	r.mirror.unproven.Store(timed)
	for {
		var event watch.Event
		var open bool
		select {
		case <-ctx.Done():
			return
		case event, open = <-source.ResultChan():
			r.undecoded.Store(0)
		}
		switch {
		case !open:
			// A broken stream also just closes, but not at the time that we asked for.
			if timed && connection.Clock.Since(r.requested) > r.length*9/10 && connection.resets.Load() == resets {
				r.mirror.confirm()
				r.mirror.unproven.Store(!hadEvents)
			}
			return
		case event.Type == watch.Error:
			timed = false
		case event.Type != watch.Bookmark:
			event.Object = r.mirror.trim(event.Object, r.listing)
		case r.listing && event.Object.(metav1.Object).GetAnnotations()[metav1.InitialEventsAnnotationKey] == "true":
			// A streamed list has no short timeout, so it ends here and a watch takes over. The
			// bookmark goes twice, since the reflector takes a watch without any event for a fault.
			for range 2 {
				r.send(ctx, event)
			}
			return
		}
		if !r.send(ctx, event) {
			return
		}
		hadEvents = true
	}
}

func (r *relay) send(ctx context.Context, event watch.Event) bool {
	r.mirror.connection.heard.set(r.mirror.connection.Clock.Now())
	r.watchdog.Stop() // a slow store is not a silent server
	select {
	case r.events <- event:
		r.watchdog.Reset(r.timeout())
		return true
	case <-ctx.Done():
		return false
	}
}
