// Package mirror keeps a compact copy of an API resource current. It is client-go's reflector with
// two additions: objects are trimmed as they come off the wire, and the watches that matter most
// are short, so that their orderly end proves that a quiet cluster is not a silent connection.
package mirror

import (
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"
)

// Connection is the link to one API server that its mirrors share.
type Connection struct {
	// OnStateChange is called when a mirror has become Synced or Missing. It is set before any runs.
	OnStateChange func()

	name         string // the cluster, in logs
	heartbeat    time.Duration
	maxStaleness time.Duration
	config       *rest.Config
	http         *http.Client
	dialer       *connrotation.Dialer
	heard        atomic.Int64 // when any watch last had an event, in nanoseconds after epoch
	listing      atomic.Int64 // the same for an object of some mirror's first list
	retryAt      atomic.Int64 // the same for the end of the last Retry-After
	resets       atomic.Int64
	restores     atomic.Int64
	vital        []*Mirror // set before any mirror runs

	complaints rate.Sometimes
}

// Connect prepares a connection, and dials nothing yet. Vital watches are renewed often enough to tell
// within maxStaleness that it has gone silent.
func Connect(name string, config *rest.Config, maxStaleness time.Duration) (*Connection, error) {
	c := &Connection{
		OnStateChange: func() {},

		name:         name,
		maxStaleness: maxStaleness,
		heartbeat:    min(max(maxStaleness/4, time.Second), 15*time.Second).Truncate(time.Second),
		complaints:   rate.Sometimes{Interval: 30 * time.Second},
		config:       rest.CopyConfig(config),
		dialer:       connrotation.NewDialer((&net.Dialer{Timeout: 10 * time.Second}).DialContext),
	}
	c.config.Dial = c.dialer.DialContext
	c.config.UserAgent = "headroom"
	c.config.WarningHandler = rest.NoWarnings{}
	c.config.DisableCompression = true
	c.config.Wrap(func(next http.RoundTripper) http.RoundTripper { return retryAfterReader{c, next} })
	var err error
	c.http, err = rest.HTTPClientFor(c.config)
	if err != nil {
		return nil, fmt.Errorf("connecting to the %s: %w", name, err)
	}
	return c, nil
}

// BuiltIn returns a protobuf client for one of Kubernetes' own groups. It decodes into client-go's
// types, unless addTypes registers others.
func (c *Connection) BuiltIn(gv schema.GroupVersion, addTypes func(*runtime.Scheme) error) (rest.Interface, error) {
	return c.client(gv, addTypes, runtime.ContentTypeProtobuf, c.config.QPS)
}

// Unlimited is BuiltIn with no rate limit, for callers that have one of their own.
func (c *Connection) Unlimited(gv schema.GroupVersion) (rest.Interface, error) {
	return c.client(gv, nil, runtime.ContentTypeProtobuf, -1)
}

// Custom returns a JSON client for a custom resource's group. It has no rate limit, because
// callers wait on its requests; they bound how many they make at once.
func (c *Connection) Custom(gv schema.GroupVersion, addTypes func(*runtime.Scheme) error) (rest.Interface, error) {
	return c.client(gv, addTypes, runtime.ContentTypeJSON, -1)
}

func (c *Connection) client(
	gv schema.GroupVersion,
	addTypes func(*runtime.Scheme) error,
	contentType string,
	qps float32,
) (rest.Interface, error) {
	codecs := scheme.Codecs
	if addTypes != nil {
		types := runtime.NewScheme()
		if err := addTypes(types); err != nil {
			return nil, err
		}
		codecs = serializer.NewCodecFactory(types)
	}
	config := rest.CopyConfig(c.config)
	config.ContentType = contentType
	config.NegotiatedSerializer = codecs.WithoutConversion()
	config.QPS = qps
	return c.clientOf(gv, config)
}

func (c *Connection) clientOf(gv schema.GroupVersion, config *rest.Config) (rest.Interface, error) {
	config.GroupVersion = &gv
	config.APIPath = "/apis"
	if gv.Group == "" {
		config.APIPath = "/api"
	}
	return rest.RESTClientForConfigAndClient(config, c.http)
}

// Listing reports whether some mirror's first list has brought an object within the given time.
func (c *Connection) Listing(within time.Duration) bool {
	last := time.Duration(c.listing.Load())
	return last > 0 && time.Since(epoch)-last < within
}

// resetIfSilent follows a watch that is overdue. Requests would otherwise queue on a dead HTTP/2
// connection; but one that is merely busy may be in the middle of a long list.
func (c *Connection) resetIfSilent() {
	if time.Since(epoch)-time.Duration(c.heard.Load()) > watchGrace {
		c.Reset()
	}
}

// Reset closes every socket.
func (c *Connection) Reset() {
	c.resets.Add(1)
	c.dialer.CloseAll()
}
