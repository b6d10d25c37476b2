package bench

import (
	"fmt"
	"os"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/headroom-k8s/headroom/test/internal/harness"
)

const burstBindings = 300

// landedBinding was scheduled long ago, by a scheduler other than the burst's.
func landedBinding(b testing.TB, d *appsv1.Deployment) *harness.Object {
	return harness.Parse(b, `{apiVersion: work.karmada.io/v1alpha2, kind: ResourceBinding,
 metadata: {namespace: %[1]s, name: %[2]s-deployment, uid: binding-%[2]s, generation: 2},
 spec: {resource: {apiVersion: apps/v1, kind: Deployment, namespace: %[1]s, name: %[2]s}, replicas: %[3]d, replicaRequirements: %[4]s,
  clusters: [{name: %[5]s, replicas: %[3]d}], schedulerName: earlier},
 status: {schedulerObservedGeneration: 2, lastScheduledTime: "2026-01-01T00:00:00Z"}}`,
		d.Namespace, d.Name, *d.Spec.Replicas, harness.JSON(b, harness.Reduce(&d.Spec.Template.Spec)), harness.Cluster)[0]
}

// burst returns the bindings a second that a real karmada-scheduler gets through, from its first
// verdict to its last. It returns 0 unless KARMADA_BIN names a folder with that program.
func (f *fleet) burst(b *testing.B, s *subject) float64 {
	if os.Getenv("KARMADA_BIN") == "" {
		return 0
	}
	defer f.karmada.Wipe(b)
	return pace(b, f.karmada, "{}", func() *harness.Process { return f.karmada.StartKarmadaScheduler(b, s.address) })
}

// pace times a burst of bindings that each have a patch, and takes them away again.
func pace(b *testing.B, karmada *harness.Plane, patch string, startScheduler func() *harness.Process) float64 {
	var last *harness.Object
	for i := range burstBindings {
		w := harness.Deployment(b, "default", fmt.Sprint("burst-", i), 5, "500m")
		last = karmada.Patch(b, karmada.Submit(b, w, 5), patch)
		defer karmada.Delete(b, w.Object, last)
	}
	events, err := karmada.Client(b, last).Watch(b.Context(), metav1.ListOptions{ResourceVersion: last.GetResourceVersion(), TimeoutSeconds: new(int64(300))})
	harness.Check(b, err)
	defer events.Stop()
	defer startScheduler().Kill()

	var first time.Time
	scheduled := map[string]bool{}
	for event := range events.ResultChan() {
		binding := event.Object.(*harness.Object)
		if clusters, _, _ := unstructured.NestedSlice(binding.Object, "spec", "clusters"); len(clusters) > 0 {
			scheduled[binding.GetName()] = true
			if first.IsZero() {
				first = time.Now()
			} else if len(scheduled) == burstBindings {
				return (burstBindings - 1) / time.Since(first).Seconds()
			}
		}
	}
	b.Fatalf("%d of %d bindings were scheduled", len(scheduled), burstBindings)
	return 0
}
