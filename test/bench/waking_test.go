package bench

import (
	"bytes"
	"fmt"
	"os/exec"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/headroom-k8s/headroom/test/internal/harness"
)

const (
	refusedBindings = 10_000
	// refusedSizes is how many sizes of pod they have in each namespace. Each is too large for any node.
	refusedSizes, leastRefusedCPU = 7, 200
	// wakingChurn is the pod events a second in each member.
	wakingChurn = 40
)

func refusedBinding(b *testing.B, app int) []runtime.Object {
	d := deployment(fmt.Sprint("refused-", app), app%namespaces, 2)
	d.Spec.Template.Spec.Containers[0].Resources.Requests[corev1.ResourceCPU] = *resource.NewQuantity(int64(leastRefusedCPU+app%refusedSizes), resource.DecimalSI)
	return []runtime.Object{d, harness.Parse(b, `{apiVersion: work.karmada.io/v1alpha2, kind: ResourceBinding,
 metadata: {namespace: %[1]s, name: %[2]s-deployment, uid: binding-%[2]s, generation: 1, creationTimestamp: "2026-01-01T00:00:00Z"},
 spec: {resource: {apiVersion: apps/v1, kind: Deployment, namespace: %[1]s, name: %[2]s}, replicas: 2, replicaRequirements: %s,
  placement: {replicaScheduling: {replicaSchedulingType: Divided, replicaDivisionPreference: Aggregated}}},
 status: {conditions: [{type: Scheduled, status: "False", reason: Unschedulable, lastTransitionTime: "2026-01-01T00:00:00Z"}]}}`,
		d.Namespace, d.Name, harness.JSON(b, harness.Reduce(&d.Spec.Template.Spec)))[0]}
}

// BenchmarkWaking runs a fleet server beside refused bindings and pods that come and go, without waking and then with it.
// The Clusters have no summary, so every member must be counted for every kind of binding.
func BenchmarkWaking(b *testing.B) {
	m := newMembers(b, *nodeCount/10, *nodeCount)
	m.karmada.StopAPIServer()
	m.etcd.Store(b, m.karmada).PutAll(b, func(yield func(runtime.Object) bool) {
		for app := range refusedBindings {
			if objects := refusedBinding(b, app); !yield(objects[0]) || !yield(objects[1]) {
				return
			}
		}
	})
	m.karmada.StartAPIServer(b)
	member := fleet{cluster: cluster{*nodeCount / 10, fivePools}, memberStore: m.etcd.Store(b, m.member)}
	fmt.Printf("\n%d refused bindings, and %d members with %d pod events a second each\n", refusedBindings, *memberCount, wakingChurn)
	for _, wake := range []bool{false, true} {
		server, _ := m.start(b, *memberCount, "--drill-interval=0", fmt.Sprint("--wake=", wake))
		stop := member.churn(b, wakingChurn)
		s := subject{Process: server.Process, b: b}
		time.Sleep(idleSpan / 2)
		before := s.cpuTime()
		time.Sleep(idleSpan)
		cores := (s.cpuTime() - before).Seconds() / idleSpan.Seconds()
		calls := alternate(b, func(i int) func() error {
			request := harness.Reduce(requests(i)).Request(b, harness.New)
			request.Cluster = fmt.Sprint("member", i%*memberCount)
			return func() error {
				_, err := server.Karmada.MaxAvailableReplicas(b.Context(), request)
				return err
			}
		})[0]
		row(fmt.Sprint("--wake=", wake), "%.3f cores, calls %v and %v at p99, %.0f MB, %.0f wakes",
			cores, micro(calls.median()), micro(calls.p99()), server.PeakMegabytes(b), server.Metric(b, "headroom_wakes_total"))
		if wake {
			row("headroom status", "%v", timeStatus(b, server).Round(time.Second/100))
			row("from a large node to the first wake", "%v", timeFirstWake(b, m, server).Round(time.Second/100))
		}
		stop()
		server.Kill()
	}
}

func timeFirstWake(b *testing.B, m *members, server *harness.Server) time.Duration {
	m.member.Apply(b, harness.Node(b, "large", fmt.Sprint(2*leastRefusedCPU)))
	began := time.Now()
	harness.Await(b, "whether a binding was woken", true, func() bool { return server.Metric(b, "headroom_wakes_total") > 0 })
	return time.Since(began)
}

// timeStatus runs the command, which lists all the refused bindings.
func timeStatus(b *testing.B, server *harness.Server) time.Duration {
	began := time.Now()
	out, _ := exec.Command(harness.HeadroomBinary(b), "status", "--plaintext", "--server="+server.Address).Output() // it exits with 3
	if !bytes.HasPrefix(out, []byte("10,000 workloads stuck")) {
		b.Errorf("status begins %.100q", out)
	}
	return time.Since(began)
}
