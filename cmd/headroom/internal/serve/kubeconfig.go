package serve

import (
	"net/http"
	"net/url"
	"reflect"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/klog/v2"
)

// rereadInterval is the least time between two readings of a kubeconfig.
const rereadInterval = 2 * time.Second

// kubeconfig follows a file, which client-go reads only once. It keeps the last good content.
type kubeconfig struct {
	rules      *clientcmd.ClientConfigLoadingRules
	overrides  *clientcmd.ConfigOverrides
	rereads    rate.Sometimes
	complaints rate.Sometimes

	mu      sync.Mutex
	content clientcmdapi.Config
	config  *rest.Config // replaced, never modified
}

// followKubeconfig returns a configuration whose clients use the address and the credentials that the file has at
// the time of each request. It follows kubectl's rules, which end with the credentials of the pod.
func followKubeconfig(path string, overrides *clientcmd.ConfigOverrides) (*rest.Config, error) {
	k := &kubeconfig{
		rules:      clientcmd.NewDefaultClientConfigLoadingRules(),
		overrides:  overrides,
		rereads:    rate.Sometimes{Interval: rereadInterval},
		complaints: rate.Sometimes{Interval: time.Minute},
	}
	k.rules.ExplicitPath = path
	if err := k.read(); err != nil {
		return nil, err
	}
	first, _, err := rest.DefaultServerUrlFor(k.config)
	if err != nil {
		return nil, err
	}
	shell := &rest.Config{Host: first.String()}
	shell.Wrap(func(base http.RoundTripper) http.RoundTripper {
		return &following{kubeconfig: k, first: first, base: base}
	})
	return shell, nil
}

func (k *kubeconfig) read() error {
	loaded := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(k.rules, k.overrides)
	content, err := loaded.RawConfig()
	if err != nil || k.config != nil && reflect.DeepEqual(content, k.content) {
		return err
	}
	config, err := loaded.ClientConfig()
	if err == nil {
		_, err = rest.TLSConfigFor(config)
	}
	if err != nil {
		return err
	}
	if k.config != nil {
		klog.InfoS("A kubeconfig has changed", "file", k.rules.GetDefaultFilename())
	}
	k.content = content
	k.config = config
	return nil
}

func (k *kubeconfig) current() *rest.Config {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.rereads.Do(func() {
		if err := k.read(); err != nil {
			k.complaints.Do(func() { klog.ErrorS(err, "Keeping the last good kubeconfig") })
		}
	})
	return k.config
}

// following is one client's transport. It dials as base would, since clients keep track of their sockets.
type following struct {
	kubeconfig *kubeconfig
	first      *url.URL // the address that requests are made for
	base       http.RoundTripper

	mu        sync.Mutex
	config    *rest.Config
	server    *url.URL
	transport http.RoundTripper
}

func (f *following) RoundTrip(request *http.Request) (*http.Response, error) {
	transport, server, err := f.current()
	if err != nil {
		return nil, err
	}
	if *server != *f.first {
		request = request.Clone(request.Context())
		request.Host = ""
		request.URL.Scheme = server.Scheme
		request.URL.Host = server.Host
		below := strings.TrimPrefix(request.URL.Path, strings.TrimSuffix(f.first.Path, "/"))
		request.URL.Path = strings.TrimSuffix(server.Path, "/") + below
	}
	return transport.RoundTrip(request)
}

func (f *following) current() (http.RoundTripper, *url.URL, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if config := f.kubeconfig.current(); config != f.config {
		if err := f.connect(config); err != nil {
			return nil, nil, err
		}
	}
	return f.transport, f.server, nil
}

func (f *following) connect(config *rest.Config) (err error) {
	own := rest.CopyConfig(config)
	own.DisableCompression = true
	own.Dial, err = utilnet.DialerFor(f.base)
	if err != nil {
		return err
	}
	// client-go keeps the transport of a configuration without a Proxy for good.
	if own.Proxy == nil {
		own.Proxy = utilnet.NewProxierWithNoProxyCIDR(http.ProxyFromEnvironment)
	}
	server, _, err := rest.DefaultServerUrlFor(own)
	if err != nil {
		return err
	}
	transport, err := rest.TransportFor(own)
	if err != nil {
		return err
	}
	utilnet.CloseIdleConnectionsFor(f.transport)
	f.config = config
	f.server = server
	f.transport = transport
	return nil
}

// CloseIdleConnections is what client-go looks for in a transport.
func (f *following) CloseIdleConnections() {
	f.mu.Lock()
	defer f.mu.Unlock()
	utilnet.CloseIdleConnectionsFor(f.transport)
}
