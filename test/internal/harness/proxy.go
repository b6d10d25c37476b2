package harness

import (
	"bytes"
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// Proxy stands before an API server, records requests, and misbehaves when told to.
type Proxy struct {
	// Kubeconfig is the path of a kubeconfig that leads through the proxy.
	Kubeconfig string

	server  *httptest.Server
	forward atomic.Pointer[httputil.ReverseProxy]

	mu       sync.Mutex
	faults   Faults
	requests []Request
}

// Faults is how a proxy misbehaves. The zero value is not at all.
type Faults struct {
	// WatchLag is how late watch events arrive. Other replies are on time.
	WatchLag time.Duration
	// FreezeWatches keeps watches open and silent. Their events arrive once it is lifted.
	FreezeWatches bool
	// Delay is how long each new request waits before it is passed on.
	Delay time.Duration
	// Status, if set, answers each new request. Open watches go on until Disconnect.
	Status int
	// RetryAfter, if set, is the header that goes with Status.
	RetryAfter string
	// Only, if set, confines the faults to the requests whose path contains it.
	Only string
}

// Request is a request that reached the proxy.
type Request struct {
	Time         time.Time
	Method, Path string
	Query        url.Values
	Header       http.Header
}

// IsWatch says whether the request opened a watch.
func (r Request) IsWatch() bool { return r.Query.Has("watch") }

// StartProxy serves, in plain HTTP, the API server of a kubeconfig under that kubeconfig's identity.
func StartProxy(t testing.TB, kubeconfig string) *Proxy {
	t.Helper()
	p := &Proxy{}
	p.LeadTo(t, kubeconfig)
	p.server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.mu.Lock()
		p.requests = append(p.requests, Request{time.Now(), r.Method, r.URL.Path, r.URL.Query(), r.Header.Clone()})
		p.mu.Unlock()
		faults := p.faultsFor(r)
		switch {
		case !sleep(r.Context(), faults.Delay):
		case faults.Status != 0:
			if faults.RetryAfter != "" {
				w.Header().Set("Retry-After", faults.RetryAfter)
			}
			http.Error(w, http.StatusText(faults.Status), faults.Status)
		default:
			p.forward.Load().ServeHTTP(w, r)
		}
	}))
	// A delayed request whose body is unread does not notice that its connection has closed.
	serving, stop := context.WithCancel(context.Background())
	p.server.Config.BaseContext = func(net.Listener) context.Context { return serving }
	p.server.Start()
	// The server's own Close would wait for watches, which never end.
	t.Cleanup(func() {
		_ = p.server.Config.Close()
		stop()
	})
	p.Kubeconfig = WriteKubeconfig(t, &rest.Config{Host: p.server.URL})
	return p
}

// LeadTo has new requests go to the API server of a kubeconfig.
func (p *Proxy) LeadTo(t testing.TB, kubeconfig string) {
	t.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	Check(t, err)
	target, err := url.Parse(config.Host)
	Check(t, err)
	transport, err := rest.TransportFor(config)
	Check(t, err)
	p.forward.Store(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			r.Out.Header.Del("Authorization")
		},
		Transport:     transport,
		FlushInterval: -1,
		ErrorLog:      log.New(io.Discard, "", 0),
		ModifyResponse: func(r *http.Response) error {
			if r.Request.URL.Query().Has("watch") {
				r.Body = p.holdBack(r.Request, r.Body)
			}
			return nil
		},
	})
}

// Set replaces the faults.
func (p *Proxy) Set(faults Faults) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.faults = faults
}

// URL is where the proxy listens.
func (p *Proxy) URL() string { return p.server.URL }

// Disconnect breaks every open connection, and so every watch.
func (p *Proxy) Disconnect() { p.server.CloseClientConnections() }

// Requests returns all requests so far, oldest first.
func (p *Proxy) Requests() []Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.requests)
}

// holdBack reads a watch as it comes, and releases each piece when the faults allow. Lags do not
// add up: a piece is late by WatchLag however many came before it.
func (p *Proxy) holdBack(r *http.Request, upstream io.ReadCloser) io.ReadCloser {
	type piece struct {
		data    []byte
		arrived time.Time
		err     error
	}
	queue := make(chan piece, 4096)
	go func() {
		defer close(queue)
		defer upstream.Close()
		for buffer := make([]byte, 32<<10); ; {
			n, err := upstream.Read(buffer)
			queue <- piece{bytes.Clone(buffer[:n]), time.Now(), err}
			if err != nil {
				return
			}
		}
	}()
	out, in := io.Pipe()
	go func() {
		for next := range queue {
			for !p.due(r, next.arrived) && sleep(r.Context(), 2*time.Millisecond) {
			}
			_, _ = in.Write(next.data) // If the client has gone, the queue must still drain.
			if next.err != nil {
				in.CloseWithError(next.err)
			}
		}
	}()
	return out
}

func (p *Proxy) due(r *http.Request, arrived time.Time) bool {
	faults := p.faultsFor(r)
	return !faults.FreezeWatches && time.Since(arrived) >= faults.WatchLag
}

func (p *Proxy) faultsFor(r *http.Request) Faults {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !strings.Contains(r.URL.Path, p.faults.Only) {
		return Faults{}
	}
	return p.faults
}

// sleep returns false if ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
