package serve

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/headroom-k8s/headroom/estimator"
)

// tuneRuntime suits the Go runtime to short calls, from when the cluster has been read until ctx
// ends. What the operator has set in the environment stays as it is.
func tuneRuntime(ctx context.Context, e *estimator.Estimator, cores coreRation) {
	ready := func(context.Context) (bool, error) { return e.Ready(), nil }
	if wait.PollUntilContextCancel(ctx, 100*time.Millisecond, true, ready) != nil {
		return
	}
	if os.Getenv("GOGC") == "" {
		relaxCollector()
	}
	if rationsCores() {
		cores.run(ctx)
	}
}

func rationsCores() bool { return os.Getenv("GOMAXPROCS") == "" }

// relaxCollector lets a small heap grow by more than its own size. Collections then delay fewer
// calls, and the peak is still that of reading the cluster.
func relaxCollector() {
	const garbage = 80 << 20 // between collections
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	debug.SetGCPercent(min(max(100, int(100*garbage/stats.HeapAlloc)), 200))
}
