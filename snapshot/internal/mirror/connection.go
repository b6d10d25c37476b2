// Package mirror keeps a compact copy of an API resource current. It is client-go's reflector with
// two additions: objects are trimmed as they come off the wire, and the watches that matter most
// are short, so that their orderly end proves that a quiet cluster is not a silent connection.
package mirror

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"
	"k8s.io/utils/clock"
)

// Settings is what all the mirrors of one API server go by.
type Settings struct {
	// Name is the cluster's, for logs.
	Name string
	// MaxStaleness is the age past which a store is out of date. Vital watches are renewed often enough to tell
	// within that time that the connection has gone silent.
	MaxStaleness time.Duration
	Clock        clock.WithDelayedExecution
	// Limited says that the API server is a member's, which may have only so much.
	Limited bool
	// OnStateChange is called when a mirror has become Synced or Missing.
	OnStateChange func()
}

// Connection is the link to one API server that its mirrors share.
type Connection struct {
	Settings
	heartbeat time.Duration
	config    *rest.Config
	http      *http.Client
	dialer    *connrotation.Dialer

	heard    moment // when any watch last had an event
	listing  moment // when some mirror's first list last brought an object
	retryAt  moment // the end of the last Retry-After
	resets   atomic.Int64
	restores atomic.Int64
	vital    []*Mirror // set before any mirror runs

	// bytes is what the mirrors have brought in, and stop ends their run.
	bytes atomic.Int64
	stop  atomic.Pointer[context.CancelCauseFunc]

	complaints rate.Sometimes
}

// moment is a time that may be set and read at once. It is kept in one word, as its distance from epoch.
// Until it is set, it lies long ago.
type moment struct{ sinceEpoch atomic.Int64 }

// epoch has a monotonic reading, so setting the machine's clock moves no moment.
var epoch = time.Now().Add(-100 * 365 * 24 * time.Hour)

func (m *moment) set(t time.Time) { m.sinceEpoch.Store(int64(t.Sub(epoch))) }

func (m *moment) get() time.Time { return epoch.Add(time.Duration(m.sinceEpoch.Load())) }

// Connect prepares a connection, and dials nothing yet.
func Connect(config *rest.Config, settings Settings) (*Set, error) {
	c := &Connection{
		Settings:   settings,
		heartbeat:  min(max(settings.MaxStaleness/4, time.Second), 15*time.Second).Truncate(time.Second),
		complaints: rate.Sometimes{Interval: 30 * time.Second},
		config:     rest.CopyConfig(config),
		dialer:     connrotation.NewDialer((&net.Dialer{Timeout: 10 * time.Second}).DialContext),
	}
	c.config.Dial = c.dialer.DialContext
	c.config.UserAgent = "headroom"
	c.config.WarningHandler = rest.NoWarnings{}
	c.config.DisableCompression = true
	c.config.Wrap(func(next http.RoundTripper) http.RoundTripper { return retryAfterReader{c, next} })
	if c.Limited {
		c.config.Wrap(func(next http.RoundTripper) http.RoundTripper { return boundedResponses{c, next} })
	}
	var err error
	c.http, err = rest.HTTPClientFor(c.config)
	if err != nil {
		return nil, fmt.Errorf("connecting to the %s: %w", c.Name, err)
	}
	if _, _, err := rest.DefaultServerUrlFor(c.config); err != nil {
		return nil, err
	}
	return &Set{Connection: c, byResource: map[string]*Mirror{}, followed: map[schema.GroupVersionKind]*Mirror{}}, nil
}

// BuiltIn returns a protobuf client for one of Kubernetes' own groups, with the rate limit that the connection was given.
func (c *Connection) BuiltIn(gv schema.GroupVersion, codecs serializer.CodecFactory) rest.Interface {
	return c.client(gv, runtime.ContentTypeProtobuf, codecs.WithoutConversion(), c.config.QPS)
}

// Unlimited returns a client with no rate limit. Its callers wait on their requests, and bound how many they make.
func (c *Connection) Unlimited(gv schema.GroupVersion, contentType string, codecs serializer.CodecFactory) rest.Interface {
	return c.client(gv, contentType, codecs.WithoutConversion(), -1)
}

func (c *Connection) client(gv schema.GroupVersion, contentType string, codecs runtime.NegotiatedSerializer, qps float32) rest.Interface {
	config := rest.CopyConfig(c.config)
	config.ContentType = contentType
	config.NegotiatedSerializer = codecs
	config.QPS = qps
	config.GroupVersion = &gv
	config.APIPath = dynamic.LegacyAPIPathResolverFunc(gv.WithKind(""))
	client, err := rest.RESTClientForConfigAndClient(config, c.http)
	utilruntime.Must(err) // only the server's URL can be wrong, which Connect has checked
	return client
}

// Listing reports whether some mirror's first list has brought an object within the given time.
func (c *Connection) Listing(within time.Duration) bool {
	return c.Clock.Since(c.listing.get()) < within
}

// resetIfSilent follows a watch that is overdue. Requests would otherwise queue on a dead HTTP/2
// connection; but one that is merely busy may be in the middle of a long list.
func (c *Connection) resetIfSilent() {
	if c.Clock.Since(c.heard.get()) > watchGrace {
		c.reset()
	}
}

// halt stops all the mirrors, if they run.
func (c *Connection) halt(cause error) {
	if stop := c.stop.Load(); stop != nil {
		(*stop)(cause)
	}
}

// reset closes every socket.
func (c *Connection) reset() {
	c.resets.Add(1)
	c.dialer.CloseAll()
}

// sleep reports whether the time has passed before ctx ended, or wake received. Wake may be nil.
func (c *Connection) sleep(ctx context.Context, length time.Duration, wake <-chan struct{}) bool {
	if length <= 0 {
		return true
	}
	timer := c.Clock.NewTimer(length)
	defer timer.Stop()
	select {
	case <-timer.C():
		return true
	case <-ctx.Done():
	case <-wake:
	}
	return false
}

// Await looks at a condition at intervals, and reports whether it came to hold before ctx ended or the limit was reached.
func (c *Connection) Await(ctx context.Context, interval, limit time.Duration, holds func() bool) bool {
	for began := c.Clock.Now(); !holds(); {
		left := limit - c.Clock.Since(began)
		if left <= 0 || !c.sleep(ctx, min(interval, left), nil) {
			return false
		}
	}
	return true
}
