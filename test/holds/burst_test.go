package holds

import (
	"fmt"
	"testing"

	"github.com/headroom-k8s/headroom/test/internal/burst"
	"github.com/headroom-k8s/headroom/test/internal/harness"
)

// TestBurst keeps karmada-scheduler's order: one worker asks about a binding, writes its decision,
// and only then asks about the next.
func TestBurst(t *testing.T) {
	for _, release := range []struct {
		name     string
		encoding harness.Encoding
		asks     int  // for each binding
		assumes  bool // sends its recent decisions along
	}{
		{"v1.14", harness.Old, 2, false},
		{"v1.19", harness.New, 1, false},
		{"v1.18 with over-commit protection", harness.Both, 1, true},
	} {
		for _, variant := range burst.Variants {
			t.Run(fmt.Sprint(release.name, "/", variant.Name), func(t *testing.T) {
				karmada := borrow(t, sharedKarmada)
				b := burst.New(t, variant, borrow(t, sharedMember), karmada, harness.ServerOptions{})
				var decided []burst.Entry
				b.Run(t, func(wave []burst.Entry) {
					for _, entry := range wave {
						request := entry.Workload.Requirements().Request(t, release.encoding)
						if release.assumes {
							for _, d := range decided {
								request.AssumedWorkloads = append(request.AssumedWorkloads, assumed(t, d.Workload, d.Replicas))
							}
						}
						var answer int
						for range release.asks {
							answer = b.Server.Call(t, entry.Workload.Metadata(), request)
						}
						// With no opinion from the estimator, the scheduler goes by its own summary.
						if answer >= entry.Replicas || answer < 0 {
							karmada.Assign(t, entry.Binding, entry.Replicas)
							decided = append(decided, entry)
						} else {
							karmada.Patch(t, entry.Binding, refusal, "status")
						}
					}
				})
			})
		}
	}
}

const refusal = `status:
  conditions: [{type: Scheduled, status: "False", reason: Unschedulable, message: no room, lastTransitionTime: "2026-01-01T00:00:00Z"}]`
