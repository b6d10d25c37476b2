package feedback

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/headroom-k8s/headroom/server/fleet"
	"github.com/headroom-k8s/headroom/server/fleet/shard"
)

const (
	// The right is asked about every rightRefresh, and at first sooner if the control plane does not say.
	rightRefresh, rightRetry = 30 * time.Second, time.Second / 2
	// firstAnswerWait is the longest that one of Karmada's calls waits to learn of the right.
	firstAnswerWait = 500 * time.Millisecond
)

// right follows whether the server may patch bindings. It is safe for concurrent use.
type right struct {
	fleet  *fleet.Fleet
	writer writer
	clock  clock.Clock

	granted atomic.Bool
	// asked is closed once the first review has ended, well or badly.
	asked chan struct{}
}

func (r *right) follow(ctx context.Context) {
	markAsked := sync.OnceFunc(func() { close(r.asked) })
	for known, pause := false, rightRetry; ; pause = min(2*pause, rightRefresh/2) {
		if granted, err := r.writer.mayWake(ctx); err == nil {
			if r.granted.Swap(granted) != granted || !known {
				r.announce(granted)
			}
			known = true
		}
		if known {
			pause = rightRefresh
		}
		markAsked()
		select {
		case <-ctx.Done():
			return
		case <-r.clock.After(pause):
		}
	}
}

func (r *right) announce(granted bool) {
	if granted {
		klog.InfoS("Waking is on")
		r.fleet.Mark("", shard.WakingAnnotation, "")
		return
	}
	klog.InfoS("Waking is off, since this server may not patch resourcebindings on the control plane")
	r.fleet.Mark("", shard.WakingAnnotation, shard.Denied)
}

func (r *right) await(ctx context.Context) bool {
	select {
	case <-r.asked:
	case <-ctx.Done():
	case <-r.clock.After(firstAnswerWait):
	}
	return r.granted.Load()
}
