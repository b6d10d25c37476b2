package source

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

// Kubeconfig names an API server by kubectl's rules, which end with the credentials of the pod. Any field may be empty.
type Kubeconfig struct{ Path, Context, Master string }

// Load returns a reader of the file as it is now.
func (k Kubeconfig) Load() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = k.Path
	overrides := &clientcmd.ConfigOverrides{CurrentContext: k.Context, ClusterInfo: clientcmdapi.Cluster{Server: k.Master}}
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)
}

// followedFile is a kubeconfig that is read again and again, which client-go never does. It keeps the last good content.
type followedFile struct {
	Kubeconfig
	rereads    rate.Sometimes
	complaints rate.Sometimes

	mu      sync.Mutex
	content clientcmdapi.Config
	// named has the names of the files of certificates, and config what is in them. Both are replaced, never modified.
	named, config *rest.Config
}

// follow returns a configuration whose clients use the address, the CA and the credentials that the file gives at the time of each request.
func (k Kubeconfig) follow() (*rest.Config, error) {
	file := &followedFile{Kubeconfig: k}
	file.rereads.Interval = rereadInterval
	file.complaints.Interval = time.Minute
	if err := file.read(); err != nil {
		return nil, err
	}
	first, _, err := rest.DefaultServerUrlFor(file.config)
	if err != nil {
		return nil, err
	}
	shell := &rest.Config{Host: first.String()}
	shell.Wrap(func(base http.RoundTripper) http.RoundTripper {
		return &following{kubeconfig: file, first: first, base: base}
	})
	return shell, nil
}

func (k *followedFile) read() error {
	loaded := k.Load()
	content, err := loaded.RawConfig()
	named := k.named
	if err == nil && (named == nil || !reflect.DeepEqual(content, k.content)) {
		named, err = loaded.ClientConfig()
	}
	if err != nil {
		return err
	}
	config := rest.CopyConfig(named)
	if err := rest.LoadTLSFiles(
		config,
	); err != nil ||
		named == k.named && reflect.DeepEqual(config.TLSClientConfig, k.config.TLSClientConfig) {
		return err
	}
	if _, err := rest.TLSConfigFor(config); err != nil {
		return err
	}
	if k.config != nil {
		klog.InfoS("A kubeconfig has changed", "file", loaded.ConfigAccess().GetDefaultFilename())
	}
	k.content, k.named, k.config = content, named, config
	return nil
}

func (k *followedFile) current() *rest.Config {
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
	kubeconfig *followedFile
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
