package controlplane

import (
	"errors"
	"math"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/clock"
)

const (
	// concurrentReads is how many bindings one call reads at a time while the control plane answers.
	concurrentReads = 4
	// toleratedFailures is how many calls in a row may fail to read before any pause. One slow read must not
	// leave the next decisions of a burst unread.
	toleratedFailures = 3
)

var errBackingOff = errors.New("reads of the control plane are paused")

// breaker spares a struggling control plane our direct reads. It is safe for concurrent use.
type breaker struct {
	clock clock.PassiveClock

	mu       sync.Mutex
	failures int // calls in a row
	backoff  wait.Backoff
	resume   time.Time
}

// allowance is how many reads a call may make at a time. It is 0 during a pause.
func (b *breaker) allowance() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.failures < toleratedFailures:
		return concurrentReads
	case b.clock.Now().Before(b.resume):
		return 0
	}
	b.resume = b.clock.Now().Add(b.backoff.Step())
	return 1
}

func (b *breaker) failing() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.failures > 0
}

// record takes the outcome of a call's reads.
func (b *breaker) record(err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case err == nil:
		b.failures = 0
	case errors.Is(err, errBackingOff):
	case b.failures == 0:
		b.failures = 1
		b.backoff = wait.Backoff{Duration: 250 * time.Millisecond, Factor: 2, Jitter: 0.25, Steps: math.MaxInt, Cap: 8 * time.Second}
	default:
		b.failures++
	}
}
