package fleet

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/headroom-k8s/headroom/test/internal/harness"
)

// A job of the queue has two pods of 2 CPUs, so 15 fit at once.
const jobsThatFit, podsOfAJob = 15, 2

// outcome is how a queue of jobs went.
type outcome struct {
	took, ideal time.Duration
	// unplaced is the longest that a pod was seen without a node.
	unplaced time.Duration
	// pods counts all that were ever made.
	pods int
}

// runQueue submits ten jobs a second, and returns when all are done. It calls halfway, if not nil, when half of them are.
func (p pool) runQueue(t testing.TB, jobs int, each time.Duration, halfway func()) outcome {
	began := time.Now()
	var submitting sync.WaitGroup
	defer submitting.Wait()
	submitting.Go(func() {
		for i := range jobs {
			job := harness.Job(t, "default", fmt.Sprint("job-", i), podsOfAJob, "2")
			harness.Check(t, unstructured.SetNestedField(job.Object.Object, each.String(), "spec", "template", "metadata", "annotations", harness.RunsFor))
			p.Apply(t, job.Object)
			time.Sleep(time.Until(began.Add(time.Duration(i+1) * time.Second / 10)))
		}
	})
	o := outcome{ideal: each * time.Duration((jobs+jobsThatFit-1)/jobsThatFit)}
	firstSeen := map[string]time.Time{}
	for done := 0; done < jobs*podsOfAJob; time.Sleep(200 * time.Millisecond) {
		if o.took = time.Since(began); o.took > 20*time.Minute {
			t.Fatalf("only %d pods have ended", done)
		}
		pods := p.pods(t, "job-name")
		for _, pod := range pods {
			if _, seen := firstSeen[pod.Name]; !seen {
				firstSeen[pod.Name] = time.Now()
			}
			if pod.Spec.NodeName == "" {
				o.unplaced = max(o.unplaced, time.Since(firstSeen[pod.Name]))
			}
		}
		done = len(slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return pod.Status.Phase != corev1.PodSucceeded }))
		if halfway != nil && done >= jobs*podsOfAJob/2 {
			halfway()
			halfway = nil
		}
	}
	o.pods = len(firstSeen)
	return o
}

// BenchmarkQueue runs four times as many jobs of 15 s as fit.
func BenchmarkQueue(b *testing.B) {
	needKarmada(b)
	for _, estimator := range []struct {
		name string
		setup
	}{{"publish-summary", setup{publish: true}}, {"defaults", setup{}}, {"stock", setup{stock: true}}} {
		b.Run(estimator.name, func(b *testing.B) {
			if estimator.stock && *stock == "" {
				b.Skip("name the stock estimator with -stock")
			}
			o := startPool(b, estimator.setup).runQueue(b, 4*jobsThatFit, 15*time.Second, nil)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(o.took.Seconds(), "s-in-all")
			b.ReportMetric(100*o.ideal.Seconds()/o.took.Seconds(), "%-busy")
			b.ReportMetric(o.unplaced.Seconds(), "s-pending")
		})
	}
}

// BenchmarkWake times two new workloads and two scale-ups, from the end of a pod to their assignment.
func BenchmarkWake(b *testing.B) {
	needKarmada(b)
	for name, s := range map[string]setup{"publish-summary": {publish: true}, "defaults": {}} {
		b.Run(name, func(b *testing.B) {
			p := startPool(b, s)
			var slowest [2]time.Duration
			for i, took := range p.wakeInTurn(b, 4) {
				slowest[i%2] = max(slowest[i%2], took)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(slowest[0].Seconds(), "s-new")
			b.ReportMetric(slowest[1].Seconds(), "s-scale-up")
		})
	}
}

// wakeInTurn fills the members, and then has a new workload refused, or every other time a scale-up of the last. It
// returns how long each waited once a pod had made room for it.
func (p pool) wakeInTurn(t testing.TB, times int) (waits []time.Duration) {
	var fillers []func()
	for _, m := range p.members {
		nodes, err := m.Kube.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})
		harness.Check(t, err)
		for _, node := range nodes.Items {
			m.runPod(t, node.Name+"-rest", node.Name, 2)
			for i := range 2 {
				pod := m.runPod(t, fmt.Sprint(node.Name, "-filler-", i), node.Name, 4)
				fillers = append(fillers, func() { m.Delete(t, pod) })
			}
		}
	}
	var workload *harness.Object
	for i := range times {
		replicas := 1 + i%2
		if replicas == 1 {
			workload = p.Apply(t, harness.Deployment(t, "default", fmt.Sprint("app-", i), 1, "4").Object)[0]
		} else {
			p.Patch(t, workload, "spec: {replicas: 2}")
		}
		binding := p.awaitRefusal(t, workload)
		// Karmada's summary comes to show that the members are full. Room appears just after it, which is the worst time.
		time.Sleep(10*time.Second + time.Second/2)
		fillers[i]()
		freed := time.Now()
		harness.Await(t, "the assigned replicas", replicas, func() (assigned int) {
			for _, share := range harness.FromObject[decided](t, p.Get(t, binding)).Spec.Clusters {
				assigned += share.Replicas
			}
			return assigned
		})
		waits = append(waits, time.Since(freed))
		p.awaitPods(t, workload.GetName(), replicas)
	}
	return waits
}
