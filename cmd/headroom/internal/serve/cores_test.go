package serve

import (
	"context"
	"runtime"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

func TestLongWorkGetsEveryCoreAndThenGivesThemBack(t *testing.T) {
	runtime.SetDefaultGOMAXPROCS()
	all := runtime.GOMAXPROCS(0)
	if all == 1 {
		t.Skip("there is only one core")
	}
	awaitCores := func(want int, when string) {
		t.Helper()
		reached := func(context.Context) (bool, error) { return runtime.GOMAXPROCS(0) == want, nil }
		if wait.PollUntilContextTimeout(t.Context(), 7*time.Millisecond, time.Minute, true, reached) != nil {
			t.Fatalf("%s, the cores in use never came to %d", when, want)
		}
	}
	serving, stopServing := context.WithCancel(t.Context())
	working, stopWorking := context.WithCancel(serving)
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	defer stopServing()
	defer stopWorking()

	cores := newCoreRation()
	running.Go(func() { cores.run(serving) })
	awaitCores(1, "while idle")
	cores.announce()
	awaitCores(all, "after an announcement")
	awaitCores(1, "when nothing came of it")
	running.Go(func() {
		for working.Err() == nil {
			_ = time.Now()
		}
	})
	awaitCores(all, "during long work")
	if alone() {
		t.Error("the long work goes unnoticed, so its cores would be taken away")
	}
	stopWorking()
	awaitCores(1, "after long work")
	stopServing()
	running.Wait()
	if got := runtime.GOMAXPROCS(0); got != all {
		t.Errorf("%d cores are left in use at the end, want %d", got, all)
	}
}
