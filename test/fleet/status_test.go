package fleet

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/headroom-k8s/headroom/test/internal/harness"
)

func TestStatusFindsEachCauseInAWholeKarmada(t *testing.T) {
	needKarmada(t)
	p := startPool(t, setup{publish: true, prepare: func(members []member) { members[0].InstallReservations(t) }})
	server, m1, m2 := p.servers[0], p.members[0], p.members[1]
	status := "status --plaintext --server=" + server.Address
	p.Apply(t, harness.Deployment(t, "default", "healthy", 2, "1").Object)
	p.awaitPods(t, "healthy", 2)
	if out, code := run(t, status); code != 0 || out != "Nothing is stuck: 1 workload in 2 clusters." {
		t.Fatalf("a healthy fleet gives status %d and: %s", code, out)
	}

	wantOutput(t, "reserve sale --cluster=m1 --requests=cpu=9 --replicas=2 --ttl=1h --plaintext --server="+server.Address, 0, "sale")
	p.Apply(t, harness.Deployment(t, "default", "huge", 3, "64").Object)
	p.propagate(t, harness.Deployment(t, "default", "heavy", 3, "9").Object, only(m2))
	m1.refusePods(t, "banned")
	p.propagate(t, harness.Deployment(t, "default", "banned", 4, "1").Object, only(m1))
	p.ApplyYAML(t, `{apiVersion: v1, kind: Namespace, metadata: {name: private, labels: {namespace.karmada.io/skip-auto-propagation: "true"}}}`)
	p.propagate(t, harness.Deployment(t, "private", "homeless", 5, "1").Object, only(m1))
	for i := range 4 {
		m1.runPod(t, fmt.Sprint("squatter-", i), fmt.Sprint("n", i), 2)
	}
	parts := []string{
		"4 workloads stuck, 1 reservation shrunk", "default/huge refused - 3", "default/heavy pending m2 1", "Insufficient cpu",
		"default/banned rejected m1 4", "not in this cluster", "private/homeless undelivered m1 5", "sale m1 - 0 of 2",
	}
	for _, source := range []string{status, "status --karmada-kubeconfig=" + p.Kubeconfig} {
		awaitOutput(t, source, 3, parts...)
	}
	if out, _ := run(t, status); strings.Contains(out, "healthy") {
		t.Errorf("a healthy workload is named: %s", out)
	}
	wantOutput(t, status+" -n private", 3, "1 workload stuck.")
	wantOutput(t, "why deployment/huge --plaintext --server="+server.Address, 0, "Missing room for 3", "which this server does")
	for _, cause := range []string{"refused", "pending", "rejected", "undelivered"} {
		if n := server.Metric(t, "headroom_stuck_workloads", "cause="+cause); n != 1 {
			t.Errorf("the metric has %v workloads that are %s, want 1", n, cause)
		}
	}
	p.Apply(t, harness.NewCluster(t, "m3", "https://"+harness.FreeAddress(t), "m1"))
	awaitOutput(t, status, 3, "m3 cannot be read")
}

// awaitOutput is wantOutput for what takes a while to show.
func awaitOutput(t *testing.T, line string, wantStatus int, parts ...string) {
	t.Helper()
	harness.Eventually(t, func() error {
		out, got := run(t, line)
		if i := slices.IndexFunc(parts, func(part string) bool { return !strings.Contains(out, part) }); i >= 0 || got != wantStatus {
			return fmt.Errorf("%s: want status %d and %q, got %d and: %s", line, wantStatus, parts[max(i, 0)], got, out)
		}
		return nil
	})
}

func TestStatusOfALiveMember(t *testing.T) {
	in := sharedStandIn(t)
	status := "status -n stuck --plaintext --server=" + in.m1.server.Address
	in.m1.ApplyYAML(t, "{apiVersion: v1, kind: Namespace, metadata: {name: stuck}}")
	wantOutput(t, status, 0, "Nothing is stuck: 1 cluster.")
	tell := story{T: t}
	tell.apply(in.m1.Plane, harness.Deployment(t, "stuck", "huge", 2, "64").Object)
	awaitOutput(t, status, 3, "Deployment stuck/huge pending m1 2", "Insufficient cpu")
	harness.Await(t, "the replicas that are pending", true, func() bool { return in.m1.server.Metric(t, "headroom_stuck_replicas", "cause=pending") >= 2 })
}
