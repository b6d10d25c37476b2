package fleet

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"strings"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"

	"github.com/headroom-k8s/headroom/snapshot/controlplane"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

// requestTimeout bounds the reading of a Secret, and the first request to a member.
const requestTimeout = 10 * time.Second

// ProxyAdvice is for a member that Karmada's proxy does not reach.
const ProxyAdvice = "the proxy needs the Cluster's apiEndpoint and impersonatorSecretRef, which a Pull member's karmada-agent " +
	"reports with --cluster-api-endpoint. A member that Karmada cannot reach needs a release of its own, with clusterName"

// access is all that it takes to reach a member.
type access struct {
	route    karmada.Route
	caBundle string
	token    string
}

// sameConnection reports that two differ in their tokens at most.
func (a access) sameConnection(other access) bool {
	return a.caBundle == other.caBundle && reflect.DeepEqual(a.route, other.route)
}

// accessTo reads a Cluster's Secret. Through the proxy, every member's access is the zero value.
func (f *Fleet) accessTo(ctx context.Context, cluster *controlplane.Cluster) (access, error) {
	route := cluster.Route
	switch {
	case route.Endpoint == "" && f.config.ViaProxy:
		return access{}, errors.New("the Cluster has no apiEndpoint: " + ProxyAdvice)
	case route.Endpoint == "":
		return access{}, errors.New("the Cluster has no apiEndpoint")
	case f.config.ViaProxy:
		return access{}, nil
	case route.Secret.Name == "":
		return access{}, errors.New("the Cluster has no secretRef")
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	secret, err := f.kube.CoreV1().Secrets(route.Secret.Namespace).Get(ctx, route.Secret.Name, metav1.GetOptions{})
	if err != nil {
		return access{}, fmt.Errorf("reading the Cluster's Secret: %w", err)
	}
	a := access{route: route, token: strings.TrimSpace(string(secret.Data["token"]))}
	if !route.Insecure {
		a.caBundle = string(secret.Data["caBundle"])
	}
	if a.token == "" {
		return access{}, fmt.Errorf("the Secret %s/%s has no token", secret.Namespace, secret.Name)
	}
	return a, nil
}

// link is a way to one member, whose token can be replaced.
type link struct {
	config *rest.Config
	token  atomic.Pointer[string]
	// rejected receives after a request that other credentials might have got through.
	rejected chan struct{}
}

func (f *Fleet) linkTo(cluster string, a access) (*link, error) {
	l := &link{rejected: make(chan struct{}, 1)}
	if f.config.ViaProxy {
		l.config = rest.CopyConfig(f.config.Karmada)
		path := "/apis/cluster.karmada.io/v1alpha1/clusters/" + url.PathEscape(cluster) + "/proxy"
		l.config.Host = strings.TrimSuffix(l.config.Host, "/") + path
	} else if err := l.connectDirectly(a); err != nil {
		return nil, err
	}
	makeDisposable(l.config)
	return l, nil
}

// makeDisposable is needed since client-go keeps the transport of a configuration without a Proxy for good.
func makeDisposable(config *rest.Config) {
	if config.Proxy == nil {
		config.Proxy = utilnet.NewProxierWithNoProxyCIDR(http.ProxyFromEnvironment)
	}
}

func (l *link) connectDirectly(a access) error {
	l.token.Store(&a.token)
	l.config = &rest.Config{
		Host:            a.route.Endpoint,
		TLSClientConfig: rest.TLSClientConfig{Insecure: a.route.Insecure, CAData: []byte(a.caBundle)},
	}
	if a.route.ProxyURL != "" {
		proxy, err := url.Parse(a.route.ProxyURL)
		if err != nil {
			return errors.New("the Cluster's proxyURL is not a URL") // the error would quote its password
		}
		l.config.Proxy = http.ProxyURL(proxy)
	}
	l.config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		setConnectHeader(next, a.route.ProxyHeader)
		return bearer{l, next}
	})
	return nil
}

// setConnectHeader has a transport send headers to its proxy. Like Karmada, it splits values at commas.
func setConnectHeader(transport http.RoundTripper, header map[string]string) {
	switch t := transport.(type) {
	case *http.Transport:
		for name, values := range header {
			if t.ProxyConnectHeader == nil {
				t.ProxyConnectHeader = http.Header{}
			}
			t.ProxyConnectHeader[http.CanonicalHeaderKey(name)] = strings.Split(values, ",")
		}
	case utilnet.RoundTripperWrapper:
		setConnectHeader(t.WrappedRoundTripper(), header)
	}
}

// bearer adds a link's present token to each request.
type bearer struct {
	link *link
	next http.RoundTripper
}

func (b bearer) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := transport.NewBearerAuthRoundTripper(*b.link.token.Load(), b.next).RoundTrip(request)
	if err != nil || response.StatusCode == http.StatusUnauthorized {
		signal(b.link.rejected)
	}
	return response, err
}

func (b bearer) WrappedRoundTripper() http.RoundTripper { return b.next }

// probe comes before the watches. A member that fails it costs one request a try, and keeps no other waiting.
func (l *link) probe(ctx context.Context) error {
	client, err := rest.HTTPClientFor(l.config)
	if err != nil {
		return err
	}
	defer utilnet.CloseIdleConnectionsFor(client.Transport)
	core, err := corev1client.NewForConfigAndClient(l.config, client)
	if err != nil {
		return err
	}
	return ping(ctx, core.RESTClient(), requestTimeout)
}
