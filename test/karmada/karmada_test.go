// Package karmada runs a real karmada-scheduler against Headroom, over mutual TLS. It needs
// KARMADA_BIN to name a folder with that program.
package karmada

import (
	"fmt"
	"os"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/headroom-k8s/headroom/test/internal/burst"
	"github.com/headroom-k8s/headroom/test/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// fleet is a control plane, one member, and the authority that scheduler and estimator trust.
type fleet struct {
	etcd            *harness.Etcd
	member, karmada *harness.Plane
	ca              *harness.CA
	client          harness.KeyPair
}

var sharedFleet = harness.Shared(func(t testing.TB) fleet {
	etcd := harness.StartEtcd(t)
	f := fleet{etcd: etcd, member: etcd.StartPlane(t, harness.PlaneOptions{}), karmada: etcd.StartPlane(t, harness.PlaneOptions{}), ca: harness.NewCA(t)}
	f.karmada.InstallKarmada(t)
	f.client = f.ca.Issue(t, harness.Subject{Name: "karmada-scheduler"})
	return f
})

func emptyFleet(t *testing.T) fleet {
	if os.Getenv("KARMADA_BIN") == "" {
		t.Skip("set KARMADA_BIN to a folder with karmada-scheduler")
	}
	f := sharedFleet(t)
	t.Cleanup(func() {
		f.karmada.Wipe(t)
		f.member.Wipe(t)
	})
	return f
}

func (f fleet) mutualTLS(t *testing.T) harness.ServerOptions {
	serving := f.ca.Issue(t, harness.Subject{Name: "headroom"})
	return harness.ServerOptions{TLS: f.ca.ClientTLS(f.client), Flags: []string{
		"--grpc-auth-cert-file=" + serving.CertFile, "--grpc-auth-key-file=" + serving.KeyFile, "--grpc-client-ca-file=" + f.ca.CertFile,
	}}
}

func (f fleet) startScheduler(t *testing.T, server *harness.Server) {
	f.karmada.StartKarmadaScheduler(t, server.Address, "--scheduler-estimator-ca-file="+f.ca.CertFile,
		"--scheduler-estimator-cert-file="+f.client.CertFile, "--scheduler-estimator-key-file="+f.client.KeyFile)
}

// awaitVerdict returns the replicas that the scheduler assigned.
func (f fleet) awaitVerdict(t *testing.T, binding *harness.Object) int {
	harness.Eventually(t, func() error {
		binding = f.karmada.Get(t, binding)
		if conditions, _, _ := unstructured.NestedSlice(binding.Object, "status", "conditions"); len(conditions) == 0 {
			return fmt.Errorf("%s has no verdict", binding.GetName())
		}
		return nil
	})
	return burst.Assigned(t, binding)
}

// wantCalls checks, when the test ends, that the server has answered so many further calls. A
// scheduler that cannot reach its estimator only logs that, and goes on.
func wantCalls(t *testing.T, server *harness.Server, atLeast int) {
	calls := func() int {
		return int(server.Metric(t, "karmada_scheduler_estimator_estimating_request_total", "result=success", "type=MaxAvailableReplicas"))
	}
	before := calls()
	t.Cleanup(func() {
		if got := calls() - before; got < atLeast {
			t.Errorf("the estimator answered %d calls, want %d or more", got, atLeast)
		}
	})
}

func TestSchedulerObeysTheAnswer(t *testing.T) {
	f := emptyFleet(t)
	for i := range 3 {
		node := f.member.Apply(t, harness.Node(t, fmt.Sprint("n", i), "8"))[0]
		f.member.Patch(t, node, "spec: {taints: [{key: dedicated, effect: NoSchedule}]}")
	}
	options := f.mutualTLS(t)
	options.Flags = append(options.Flags, "--kubeconfig="+f.member.Kubeconfig, "--karmada-kubeconfig="+f.karmada.Kubeconfig)
	server := harness.Launch(t, options)
	server.AwaitAnswers(t)

	const (
		tolerant = "tolerations: [{key: dedicated, operator: Exists}]"
		hostPort = "containers: [{name: main, ports: [{containerPort: 80, hostPort: 80}]}]"
	)
	app := func(name string) harness.Workload { return harness.Deployment(t, "default", name, 1, "1") }
	steps := []struct {
		workload         harness.Workload
		wanted, assigned int
	}{
		{app("intolerant"), 1, 0},
		{app("too-many-ports").With(t, tolerant).With(t, hostPort), 4, 0},
		{app("too-large").With(t, tolerant), 25, 0},
		{app("fits").With(t, tolerant), 21, 21},
	}
	wantCalls(t, server, len(steps))
	f.startScheduler(t, server)
	for _, step := range steps {
		if got := f.awaitVerdict(t, f.karmada.Submit(t, step.workload, step.wanted)); got != step.assigned {
			t.Errorf("%s wanted %d replicas and got %d, want %d", step.workload.GetName(), step.wanted, got, step.assigned)
		}
	}
}

func (f fleet) schedule(t *testing.T, b *burst.Burst) {
	wantCalls(t, b.Server, burst.Bindings)
	started := false
	b.Run(t, func(wave []burst.Entry) {
		if !started { // The first wave is all queued before the scheduler sees any of it.
			f.startScheduler(t, b.Server)
			started = true
		}
		for _, entry := range wave {
			f.awaitVerdict(t, entry.Binding)
		}
	})
}

func TestBurst(t *testing.T) {
	for _, variant := range burst.Variants {
		t.Run(variant.Name, func(t *testing.T) {
			f := emptyFleet(t)
			f.schedule(t, burst.New(t, variant, f.member, f.karmada, f.mutualTLS(t)))
		})
	}
}

func TestBurstBesideABacklog(t *testing.T) {
	f := emptyFleet(t)
	f.schedule(t, burst.NewBusy(t, f.etcd, f.karmada, f.mutualTLS(t)))
}
