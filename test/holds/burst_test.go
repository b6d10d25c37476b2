package holds

import (
	"fmt"
	"testing"

	"github.com/headroom-k8s/headroom/test/internal/burst"
	"github.com/headroom-k8s/headroom/test/internal/harness"
)

// scheduler keeps karmada-scheduler's order: one worker asks about a binding, writes its decision,
// and only then asks about the next.
type scheduler struct {
	name     string
	encoding harness.Encoding
	asks     int  // for each binding
	assumes  bool // sends its recent decisions along
}

var newestScheduler = scheduler{"v1.19", harness.New, 1, false}

func (s scheduler) run(t *testing.T, b *burst.Burst, karmada *harness.Plane) {
	var decided []burst.Entry
	b.Run(t, func(wave []burst.Entry) {
		for _, entry := range wave {
			request := entry.Workload.Requirements().Request(t, s.encoding)
			if s.assumes {
				for _, d := range decided {
					request.AssumedWorkloads = append(request.AssumedWorkloads, assumed(t, d.Workload, d.Replicas))
				}
			}
			var answer int
			for range s.asks {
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
}

func TestBurst(t *testing.T) {
	for _, s := range []scheduler{{"v1.14", harness.Old, 2, false}, newestScheduler, {"v1.18 with over-commit protection", harness.Both, 1, true}} {
		for _, variant := range burst.Variants {
			t.Run(fmt.Sprint(s.name, "/", variant.Name), func(t *testing.T) {
				karmada := borrow(t, sharedKarmada)
				s.run(t, burst.New(t, variant, borrow(t, sharedMember), karmada, harness.ServerOptions{}), karmada)
			})
		}
	}
}

func TestBurstBesideABacklog(t *testing.T) {
	karmada := borrow(t, sharedKarmada)
	b := burst.NewBusy(t, sharedEtcd(t), karmada, harness.ServerOptions{})
	newestScheduler.run(t, b, karmada)
	harness.Eventually(t, func() error {
		if held := b.Server.Metric(t, "headroom_held_replicas", "source=controller"); held != 5000 {
			return fmt.Errorf("%v replicas of the backlog's Deployment are held, want 5000", held)
		}
		return nil
	})
}

const refusal = `status:
  conditions: [{type: Scheduled, status: "False", reason: Unschedulable, message: no room, lastTransitionTime: "2026-01-01T00:00:00Z"}]`
