package mirror

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/headroom-k8s/headroom/snapshot/limits"
)

// This file keeps a member from taking the memory that the others need.

// An object of up to smallBytes counts as usualBytes, so that only the few larger ones need their size remembered.
const smallBytes, usualBytes = 4 << 10, 512

// sized is a trimmed value that knows about how much memory it takes.
type sized interface{ Size() int }

// bytesOf goes by the whole object if the value cannot say.
func bytesOf[T any](value T, object runtime.Object) int {
	if s, knows := any(value).(sized); knows {
		return s.Size()
	}
	text, _ := json.Marshal(object) // it was decoded a moment ago
	return len(text)
}

// load is how much one mirror has brought in since it last began to list. It is safe for concurrent use.
type load struct {
	mu      sync.Mutex
	objects int
	// beyond has what each large object takes beyond the usual, and bytes what all objects take.
	beyond map[types.NamespacedName]int
	bytes  int
}

// What an event does to the number of objects.
const added, changed, deleted = 1, 0, -1

// weigh follows an event, and halts the connection if that takes the member past a limit.
func (m *Mirror) weigh(name types.NamespacedName, bytes, event int) {
	if !m.connection.Limited {
		return
	}
	l := &m.load
	l.mu.Lock()
	defer l.mu.Unlock()
	more := event*usualBytes - l.beyond[name]
	delete(l.beyond, name)
	if bytes > smallBytes && event != deleted {
		if l.beyond == nil {
			l.beyond = map[types.NamespacedName]int{}
		}
		l.beyond[name] = bytes - usualBytes
		more += l.beyond[name]
	}
	l.objects += event
	l.bytes += more
	if err := limits.CheckMember(m.Resource, l.objects, m.connection.bytes.Add(int64(more))); err != nil {
		m.connection.halt(err)
	}
}

// unload comes before a list.
func (m *Mirror) unload() {
	l := &m.load
	l.mu.Lock()
	defer l.mu.Unlock()
	m.connection.bytes.Add(-int64(l.bytes))
	l.objects, l.beyond, l.bytes = 0, nil, 0
}

// undecoded counts the bytes of a response that have not made up an object yet. A request's context may have one.
type undecoded struct{ atomic.Int64 }

type undecodedKey struct{}

func (u *undecoded) in(ctx context.Context) context.Context {
	return context.WithValue(ctx, undecodedKey{}, u)
}

// boundedResponses halts the connection if a page or an event does not end.
type boundedResponses struct {
	connection *Connection
	next       http.RoundTripper
}

func (b boundedResponses) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := b.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	count, shared := request.Context().Value(undecodedKey{}).(*undecoded)
	if !shared {
		count = &undecoded{}
	}
	response.Body = boundedBody{response.Body, b.connection, count}
	return response, nil
}

type boundedBody struct {
	io.ReadCloser
	connection *Connection
	count      *undecoded
}

func (b boundedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if tooLong := limits.CheckResponse(b.count.Add(int64(n))); tooLong != nil {
		b.connection.halt(tooLong)
		return 0, tooLong
	}
	return n, err
}
