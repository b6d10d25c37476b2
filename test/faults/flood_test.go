package faults

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	karmadapb "github.com/headroom-k8s/headroom/api/karmada"
	"github.com/headroom-k8s/headroom/test/faults/portrait"
	"github.com/headroom-k8s/headroom/test/internal/harness"
)

// laborious fills a member with one-CPU nodes, and returns a workload that takes minutes to count.
// A million of its replicas fit, but a zone of one node lets in only a few on each pass over the
// cluster, and every pass tries each node against dozens of spread constraints.
func laborious(t *testing.T, member *harness.Plane, nodes int) harness.Workload {
	t.Helper()
	const keys = 60
	for i := range nodes {
		labels := times(keys, func(k int) string { return fmt.Sprintf("k%d: v%d", k, i%(k+2)) })
		member.ApplyYAML(t, `
apiVersion: v1
kind: Node
metadata: {name: n%d, labels: {zone: z%d, %s}}
status: {allocatable: {cpu: "1", pods: "1000000"}}
`, i, min(i, 1), strings.Join(labels, ", "))
	}
	spread := func(key string, skew int) string {
		return fmt.Sprintf("{topologyKey: %s, maxSkew: %d, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: hard}}}", key, skew)
	}
	constraints := append(times(keys, func(k int) string { return spread(fmt.Sprint("k", k), 900_000) }), spread("zone", 1))
	w := harness.ParseWorkload(t, `
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: default, name: hard}
spec:
  replicas: 0
  selector: {matchLabels: {app: hard}}
  template:
    metadata: {labels: {app: hard}}
    spec: {containers: [{name: main, image: app}], topologySpreadConstraints: [%s]}
`, strings.Join(constraints, ", "))
	member.Apply(t, w.Object)
	return w
}

func TestFloodOfExpensiveEstimates(t *testing.T) {
	const nodes, callers = 500, 32
	member := etcd(t).StartPlane(t, harness.PlaneOptions{})
	hard := laborious(t, member, nodes)
	// With this budget, only a caller that gives up ends the work.
	s := serve(t, "--kubeconfig="+member.Kubeconfig, "--work-budget=1h")
	flooder := harness.Dial(t, s.Address, nil)
	s.AwaitAnswer(t, web(t), nodes)
	wantNoLeak := watchGoroutines(t, s)
	running := func() int {
		m := s.Metrics(t)
		return int(m.Sum("grpc_server_started_total") - m.Sum("grpc_server_handled_total"))
	}

	flood, giveUp := context.WithCancel(t.Context())
	var flooding sync.WaitGroup
	defer flooding.Wait()
	defer giveUp()
	own := &headroompb.EstimateRequest{Workload: portrait.Manifest(t, hard)}
	karmadas := hard.Requirements().Request(t, harness.New)
	for range callers / 2 {
		flooding.Go(func() {
			_, err := headroompb.NewHeadroomServiceClient(flooder).Estimate(flood, own)
			wantCode(t, "an expensive Estimate", err, codes.Canceled)
		})
		flooding.Go(func() {
			_, err := karmadapb.NewEstimatorClient(flooder).MaxAvailableReplicas(harness.About(flood, hard.Metadata()), karmadas)
			wantCode(t, "an expensive MaxAvailableReplicas", err, codes.Canceled)
		})
	}
	harness.Await(t, "the calls at work", callers, running)

	for i := range 50 {
		if got, err := askInTime(t, s.Karmada, web(t)); err != nil || got != nodes {
			t.Fatalf("plain call %d got %d, %v; want %d", i, got, err, nodes)
		}
	}
	// Nor does the flood keep the snapshot from changing.
	member.Apply(t, harness.Node(t, "late", "4"))
	s.AwaitAnswer(t, web(t), nodes+4)
	wantProbesPass(t, s)
	harness.Await(t, "the calls still at work", callers, running)

	giveUp()
	harness.Await(t, "the calls at work", 0, running)
	harness.Await(t, "the server is idle", true, func() bool {
		before := s.Metric(t, "process_cpu_seconds_total")
		time.Sleep(2 * time.Second)
		return s.Metric(t, "process_cpu_seconds_total")-before < 0.2
	})
	wantNoLeak()
}

func TestExpensiveEstimateMeetsKarmadasDeadline(t *testing.T) {
	member := etcd(t).StartPlane(t, harness.PlaneOptions{})
	hard := laborious(t, member, 200)
	s := serve(t, "--kubeconfig="+member.Kubeconfig)
	if got, err := askInTime(t, s.Karmada, hard); err != nil || got == 0 {
		t.Errorf("got %d, %v; want a lower bound, or -1", got, err)
	}
	if got := s.Metric(t, "headroom_degraded_answers_total", "reason=work-budget"); got != 1 {
		t.Errorf("%v answers ran out of budget, want 1", got)
	}
}
