package serve

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/headroom-k8s/headroom/estimator"
)

// tuneRuntime suits the Go runtime to short calls, from when the cluster has been read until ctx
// ends. What the operator has set in the environment stays as it is.
func tuneRuntime(ctx context.Context, e *estimator.Estimator) {
	ready := func(context.Context) (bool, error) { return e.Ready(), nil }
	if wait.PollUntilContextCancel(ctx, 100*time.Millisecond, true, ready) != nil {
		return
	}
	if os.Getenv("GOGC") == "" {
		relaxCollector()
	}
	if os.Getenv("GOMAXPROCS") == "" {
		rationCores(ctx)
	}
}

// relaxCollector lets a small heap grow by more than its own size. Collections then delay fewer
// calls, and the peak is still that of reading the cluster.
func relaxCollector() {
	const garbage = 80 << 20 // between collections
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	debug.SetGCPercent(min(max(100, int(100*garbage/stats.HeapAlloc)), 200))
}

const (
	// coreCheck is how often the need for cores is looked at. Long work can so keep a call waiting
	// for this long, and for a time slice or two of the Go scheduler.
	coreCheck = 20 * time.Millisecond
	// corePatience is the longest wait for a turn on one core that does not bring in the others.
	corePatience = 4 * time.Millisecond
)

// rationCores runs on one core while that keeps nothing waiting, and otherwise on all. A call passes
// through three of gRPC's goroutines. With a core to spare, each step wakes a thread to look for
// work, which costs more than the estimate.
func rationCores(ctx context.Context) {
	defer runtime.SetDefaultGOMAXPROCS()
	ticker := time.NewTicker(coreCheck)
	defer ticker.Stop()
	for rationed := false; ; {
		select {
		case <-ctx.Done():
			return
		case due := <-ticker.C:
			if rationed && keptWaiting(due) {
				rationed = false
				runtime.SetDefaultGOMAXPROCS()
			} else if !rationed && alone() {
				rationed = true
				runtime.GOMAXPROCS(1)
			}
		}
	}
}

// keptWaiting reports whether the caller's turn came late, or would from the back of the queue.
func keptWaiting(due time.Time) bool {
	if time.Since(due) <= corePatience {
		runtime.Gosched()
	}
	return time.Since(due) > corePatience
}

// alone reports whether no other goroutine has work to do.
func alone() bool {
	busy := []metrics.Sample{{Name: "/sched/goroutines/running:goroutines"}, {Name: "/sched/goroutines/runnable:goroutines"}}
	metrics.Read(busy)
	return busy[0].Value.Uint64()+busy[1].Value.Uint64() <= 1
}
