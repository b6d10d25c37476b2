package mirror

import (
	"context"
	"errors"
	"math"
	"net/http"
	"slices"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"
)

// This file has what a mirror does after a failure. While all of an API server is down, only the vital
// mirrors keep trying, and the others follow when those get through.

const (
	// calmTime is how long an attempt must last for the next failure to count as a first.
	calmTime = 30 * time.Second
	// A mirror that is not vital looks every downPoll whether the API server is back, for downPause or more.
	downPoll, downPause = time.Second, time.Minute
)

// newBackoff's longest pause leaves time to read the cluster again within half a minute of its return.
func newBackoff() wait.Backoff {
	return wait.Backoff{Duration: time.Second / 2, Factor: 2, Jitter: 0.25, Steps: math.MaxInt, Cap: 12 * time.Second}
}

// failure is the latest cause in a run of failures.
type failure struct {
	cause error
	since time.Time
}

// Failure is why the store is not being confirmed, or nil.
func (m *Mirror) Failure() error {
	if f := m.failure.Load(); f != nil {
		return f.cause
	}
	return nil
}

// Stale reports that the store is in use, and that reading has failed for longer than is allowed.
func (m *Mirror) Stale() bool {
	f := m.failure.Load()
	return f != nil && m.State() == Synced && m.connection.Clock.Since(f.since) > m.connection.MaxStaleness
}

func (m *Mirror) fail(cause error) {
	next := &failure{cause, m.connection.Clock.Now()}
	if before := m.failure.Load(); before != nil {
		next.since = before.since
	}
	m.failure.Store(next)
	if !apierrors.IsTooManyRequests(cause) { // that is an invitation to wait
		m.state.CompareAndSwap(int32(Waiting), int32(Failing))
	}
	c := m.connection
	c.complaints.Do(func() {
		klog.InfoS("Cannot read from the API server; retrying", "cluster", c.Name, "resource", m.Resource, "cause", cause)
	})
}

// backOff pauses for longer each time, and for as long as the API server has asked.
func (m *Mirror) backOff(ctx context.Context) {
	c := m.connection
	if c.Clock.Since(m.resumed) > calmTime {
		m.backoff = newBackoff()
	}
	c.sleep(ctx, m.backoff.Step(), m.wake)
	if !m.Vital {
		c.Await(ctx, downPoll, wait.Jitter(downPause, 1), c.answers)
	}
	c.sleep(ctx, wait.Jitter(c.RetryAfter(), 0.1), nil)
	m.resumed = c.Clock.Now()
}

// answers is false while all the vital mirrors fail.
func (c *Connection) answers() bool {
	return len(c.vital) == 0 || slices.ContainsFunc(c.vital, func(m *Mirror) bool { return m.Failure() == nil })
}

// RetryAfter is how much longer the API server has asked that failed requests not be repeated.
func (c *Connection) RetryAfter() time.Duration {
	return max(0, -c.Clock.Since(c.retryAt.get()))
}

// LongestWait is the most that a Retry-After is obeyed. It leaves time for several tries before the answers stop.
func LongestWait(maxStaleness time.Duration) time.Duration {
	return min(max(maxStaleness/4, time.Second), 30*time.Second)
}

// retryAfterReader notes the header, which client-go's errors do not always keep. It also caps it, since client-go
// repeats some requests by itself.
type retryAfterReader struct {
	connection *Connection
	next       http.RoundTripper
}

func (r retryAfterReader) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := r.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if seconds, err := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 32); !errors.Is(err, strconv.ErrSyntax) {
		pause := min(time.Duration(seconds)*time.Second, LongestWait(r.connection.MaxStaleness))
		r.connection.retryAt.set(r.connection.Clock.Now().Add(pause))
		response.Header.Set("Retry-After", strconv.Itoa(int(pause.Seconds())))
	}
	return response, nil
}
