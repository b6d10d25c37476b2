package portrait

import (
	"fmt"
	"strings"
	"testing"

	"github.com/headroom-k8s/headroom/test/internal/harness"
)

// LiveHeap has the server at a --profiling-bind-address collect its garbage, and returns the
// bytes that are left.
func LiveHeap(t testing.TB, profiles string) (bytes float64) {
	t.Helper()
	// Pooled buffers outlive one collection.
	for range 2 {
		_, profile, err := harness.HTTPGet("http://" + profiles + "/debug/pprof/heap?gc=1&debug=1")
		harness.Check(t, err)
		_, rest, _ := strings.Cut(profile, "# HeapAlloc = ")
		_, err = fmt.Sscan(rest, &bytes)
		harness.Check(t, err)
	}
	return bytes
}
