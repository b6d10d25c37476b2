package serve

import (
	"context"
	"runtime"
	"runtime/metrics"
	"time"
)

const (
	// coreCheck is how often the need for cores is looked at. Long work that comes unannounced can
	// keep a call waiting for this long, and for a time slice or two of the Go scheduler.
	coreCheck = 20 * time.Millisecond
	// corePatience is the longest wait for a turn on one core that does not bring in the others.
	corePatience = 4 * time.Millisecond
	// coreLinger is how long all cores stay after an announcement, since long work seldom comes alone.
	coreLinger = time.Second
)

// coreRation keeps the process on one core while that keeps nothing waiting, and otherwise on all.
// A call passes through three of gRPC's goroutines. With a core to spare, each step wakes a thread
// to look for work, which costs more than the estimate.
type coreRation struct {
	announced chan struct{}
}

func newCoreRation() coreRation { return coreRation{make(chan struct{}, 1)} }

// announce brings in all cores for the caller's long work. It does not wait for them, as a running
// collection can put that off.
func (r coreRation) announce() {
	select {
	case r.announced <- struct{}{}:
		runtime.Gosched()
	default:
	}
}

func (r coreRation) run(ctx context.Context) {
	defer runtime.SetDefaultGOMAXPROCS()
	ticker := time.NewTicker(coreCheck)
	defer ticker.Stop()
	var lingerUntil time.Time
	for onOne := false; ; {
		var needAll bool
		select {
		case <-ctx.Done():
			return
		case <-r.announced:
			needAll, lingerUntil = true, time.Now().Add(coreLinger)
		case due := <-ticker.C:
			if onOne {
				needAll = keptWaiting(due)
			} else {
				needAll = due.Before(lingerUntil) || !alone()
			}
		}
		switch {
		case onOne && needAll:
			runtime.SetDefaultGOMAXPROCS()
		case !onOne && !needAll:
			runtime.GOMAXPROCS(1)
		}
		onOne = !needAll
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
