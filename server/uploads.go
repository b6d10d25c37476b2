package server

import (
	"context"
	"errors"
	"net"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/tap"
	"k8s.io/klog/v2"
)

// gRPC keeps whatever has arrived of a request until all has, with no limit but that of each message.
// This file bounds the time, and the bytes of all requests together.

const (
	uploadTimeout = 10 * time.Second
	// maxUnansweredBytes is for all connections. Past it, the one that has sent most is closed.
	maxUnansweredBytes = 64 << 20
	// callOverhead is more than a call's headers and frames take.
	callOverhead = 2 << 10
)

var errUploadTooSlow = errors.New("the request did not arrive in time")

type uploadTimerKey struct{}

// limitUploadTime ends a call unless its request has arrived in time. gRPC's own services have streams, which
// may rightly wait.
func limitUploadTime(ctx context.Context, call *tap.Info) context.Context {
	if strings.HasPrefix(call.FullMethodName, "/grpc.") {
		return ctx
	}
	ctx, cancel := context.WithCancelCause(ctx)
	return context.WithValue(ctx, uploadTimerKey{}, time.AfterFunc(uploadTimeout, func() { cancel(errUploadTooSlow) }))
}

// uploaded follows the arrival of a call's request.
func uploaded(ctx context.Context) {
	if timer, limited := ctx.Value(uploadTimerKey{}).(*time.Timer); limited {
		timer.Stop()
	}
}

// answered takes the size of a call's request off its connection's count.
func answered(ctx context.Context, size int) {
	if caller, ok := peer.FromContext(ctx); ok {
		if address, metered := caller.LocalAddr.(meteredAddress); metered {
			address.conn.uploads.add(address.conn, -size-callOverhead)
		}
	}
}

// uploads counts the bytes that have been received, and belong to no call that has been answered.
type uploads struct {
	mu         sync.Mutex
	byConn     map[*meteredConn]int
	total      int
	complaints rate.Sometimes
}

func (u *uploads) add(conn *meteredConn, bytes int) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if _, open := u.byConn[conn]; !open {
		return
	}
	bytes = max(bytes, -u.byConn[conn])
	u.byConn[conn] += bytes
	u.total += bytes
	if u.total <= maxUnansweredBytes {
		return
	}
	for other, held := range u.byConn {
		if held > u.byConn[conn] {
			conn = other
		}
	}
	u.complaints.Do(func() {
		klog.InfoS(
			"Closing a connection whose requests take too much memory",
			"client",
			conn.RemoteAddr().String(),
			"bytes",
			u.byConn[conn],
		)
	})
	u.forget(conn)
	_ = conn.Conn.Close() // gRPC finds out by its next read
}

// forget is called under mu.
func (u *uploads) forget(conn *meteredConn) {
	u.total -= u.byConn[conn]
	delete(u.byConn, conn)
}

type meteredListener struct {
	net.Listener
	uploads *uploads
}

func newMeteredListener(listener net.Listener) meteredListener {
	return meteredListener{listener, &uploads{byConn: map[*meteredConn]int{}, complaints: rate.Sometimes{Interval: 10 * time.Second}}}
}

func (l meteredListener) Accept() (net.Conn, error) {
	accepted, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	conn := &meteredConn{accepted, l.uploads}
	l.uploads.mu.Lock()
	defer l.uploads.mu.Unlock()
	l.uploads.byConn[conn] = 0
	return conn, nil
}

type meteredConn struct {
	net.Conn
	uploads *uploads
}

func (c *meteredConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.uploads.add(c, n)
	return n, err
}

func (c *meteredConn) Close() error {
	c.uploads.mu.Lock()
	defer c.uploads.mu.Unlock()
	c.uploads.forget(c)
	return c.Conn.Close()
}

// meteredAddress leads from a call to its connection, of which gRPC passes on only the addresses.
type meteredAddress struct {
	net.Addr
	conn *meteredConn
}

func (c *meteredConn) LocalAddr() net.Addr { return meteredAddress{c.Conn.LocalAddr(), c} }
