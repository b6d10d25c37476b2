// Package mirror keeps a compact copy of an API resource current. It is client-go's reflector with
// two additions: objects are trimmed as they come off the wire, and every watch is short, so that
// its orderly end proves that a quiet cluster is not a silent connection.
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
	name      string // the cluster, in logs
	heartbeat time.Duration
	config    *rest.Config
	http      *http.Client
	dialer    *connrotation.Dialer
	resets    atomic.Int64

	failure    atomic.Pointer[error]
	complaints rate.Sometimes
}

// Connect prepares a connection, and dials nothing yet. Watches are renewed often enough to tell
// within maxStaleness that it has gone silent.
func Connect(name string, config *rest.Config, maxStaleness time.Duration) (*Connection, error) {
	c := &Connection{
		name:       name,
		heartbeat:  min(max(maxStaleness/4, time.Second), 15*time.Second).Truncate(time.Second),
		complaints: rate.Sometimes{Interval: 30 * time.Second},
		config:     rest.CopyConfig(config),
		dialer:     connrotation.NewDialer((&net.Dialer{Timeout: 10 * time.Second}).DialContext),
	}
	c.config.Dial = c.dialer.DialContext
	c.config.UserAgent = "headroom"
	c.config.WarningHandler = rest.NoWarnings{}
	c.config.DisableCompression = true
	var err error
	if c.http, err = rest.HTTPClientFor(c.config); err != nil {
		return nil, fmt.Errorf("connecting to the %s: %w", name, err)
	}
	return c, nil
}

// BuiltIn returns a protobuf client for one of Kubernetes' own groups.
func (c *Connection) BuiltIn(gv schema.GroupVersion) (rest.Interface, error) {
	config := rest.CopyConfig(c.config)
	config.ContentType = runtime.ContentTypeProtobuf
	config.NegotiatedSerializer = scheme.Codecs.WithoutConversion()
	return c.client(config, gv)
}

// Custom returns a JSON client for a custom resource's group. It has no rate limit, because
// callers wait on its requests; they bound how many they make at once.
func (c *Connection) Custom(gv schema.GroupVersion, addTypes func(*runtime.Scheme) error) (rest.Interface, error) {
	types := runtime.NewScheme()
	if err := addTypes(types); err != nil {
		return nil, err
	}
	config := rest.CopyConfig(c.config)
	config.QPS = -1
	config.ContentType = runtime.ContentTypeJSON
	config.NegotiatedSerializer = serializer.NewCodecFactory(types).WithoutConversion()
	return c.client(config, gv)
}

func (c *Connection) client(config *rest.Config, gv schema.GroupVersion) (rest.Interface, error) {
	config.GroupVersion, config.APIPath = &gv, "/apis"
	if gv.Group == "" {
		config.APIPath = "/api"
	}
	return rest.RESTClientForConfigAndClient(config, c.http)
}

// Failure is the latest error from the API server, if there has been one.
func (c *Connection) Failure() error {
	if err := c.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// Reset closes every socket. Requests would otherwise queue on a dead HTTP/2 connection.
func (c *Connection) Reset() {
	c.resets.Add(1)
	c.dialer.CloseAll()
}
