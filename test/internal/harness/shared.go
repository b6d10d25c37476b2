package harness

import (
	"os"
	"slices"
	"sync"
	"testing"
)

// packageCleanups holds what [Main] runs after the last test.
var packageCleanups struct {
	sync.Mutex
	funcs []func()
}

// Main is the TestMain of a package that uses [Shared].
func Main(m *testing.M) {
	m.Run()
	for _, cleanup := range slices.Backward(packageCleanups.funcs) {
		cleanup()
	}
}

// Shared returns a function that calls start for the first test that needs its result, and gives
// later tests the same. What start starts lives until [Main] ends.
func Shared[T any](start func(testing.TB) T) func(testing.TB) T {
	var (
		once    sync.Once
		value   T
		started bool
	)
	return func(t testing.TB) T {
		t.Helper()
		once.Do(func() {
			value = start(packageScope{t})
			started = true
		})
		if !started {
			t.Fatal("the shared set-up failed in an earlier test")
		}
		return value
	}
}

// packageScope reports to one test, but its clean-ups and folders outlive that test.
type packageScope struct{ testing.TB }

func (packageScope) Cleanup(f func()) {
	packageCleanups.Lock()
	defer packageCleanups.Unlock()
	packageCleanups.funcs = append(packageCleanups.funcs, f)
}

func (s packageScope) TempDir() string {
	dir, err := os.MkdirTemp("", "headroom-test-")
	Check(s, err)
	s.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}
