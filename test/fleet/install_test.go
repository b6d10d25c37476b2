package fleet

import (
	"fmt"
	"io"
	"net"
	"syscall"
	"testing"

	"github.com/headroom-k8s/headroom/test/internal/harness"
)

// TestOneInstallForAWholeKarmada runs two replicas of a fleet server, with only the chart's rights.
func TestOneInstallForAWholeKarmada(t *testing.T) {
	needKarmada(t)
	for _, access := range []string{"direct", "proxy"} {
		t.Run(access, func(t *testing.T) {
			k := startKarmada(t, sharedEtcd(t))
			kubeconfig := grant(t, k.Plane, "headroom-fleet", "home=fleet,part=control-plane,fleet.access="+access)
			service := harness.FreeAddress(t)
			flags := []string{"--wake=false", "--member-access=" + access, "--advertise-address=" + service, "--max-staleness=8s"}
			first := harness.ServeFleet(t, kubeconfig, flags...)
			second := harness.ServeFleet(t, kubeconfig, flags...)
			balance(t, service, first.Address, second.Address)
			awaitService := func(cluster string) {
				harness.Await(t, "the estimator of "+cluster, service, func() string { return k.EstimatorOf(t, cluster) })
			}

			m1 := newMember(t, "m1", 4)
			k.join(t, m1, "", "")
			awaitService("m1")
			scheduler := k.startControllers(t, m1)
			first.AwaitState(t, "m1", "ready")

			t.Log("a member joins, and the next burst fills it exactly")
			m2 := newMember(t, "m2", 2)
			scheduler.Signal(t, syscall.SIGSTOP)
			k.join(t, m2, "", "")
			awaitService("m2")
			scheduler.Signal(t, syscall.SIGCONT)
			k.awaitSummary(t, m2)
			first.AwaitState(t, "m2", "ready")
			web := harness.Deployment(t, "default", "web", 6, "1")
			webBinding := k.awaitVerdict(t, k.propagate(t, web.Object, byRoom))
			workloads, bindings := k.burst(t, "early", 24)
			k.wantAssigned(t, "map[m1:40 m2:20]", append(bindings, webBinding)...)
			k.Delete(t, workloads...)
			first.For("m1").AwaitAnswer(t, stranger(t), 36)
			first.For("m2").AwaitAnswer(t, stranger(t), 18)

			t.Log("a Pull member that cannot be reached gets no opinion")
			pull := harness.NewCluster(t, "pull", "https://"+harness.FreeAddress(t), "m1")
			pull.Object["spec"].(map[string]any)["syncMode"] = "Pull"
			scheduler.Signal(t, syscall.SIGSTOP)
			k.Apply(t, pull)
			awaitService("pull")
			scheduler.Signal(t, syscall.SIGCONT)
			first.AwaitState(t, "pull", "failed")
			first.For("pull").AwaitAnswer(t, stranger(t), -1)

			t.Log("a member whose API server has stopped gets no new replicas")
			m2.StopAPIServer()
			first.For("m2").AwaitAnswer(t, stranger(t), 0)
			k.Patch(t, web.Object, "spec: {replicas: 12}")
			k.wantAssigned(t, "map[m1:10 m2:2]", webBinding)

			t.Log("the other replica takes over")
			second.For("m2").AwaitAnswer(t, stranger(t), 0)
			second.For("m1").AwaitAnswer(t, stranger(t), 30)
			if ignored := first.Metric(t, "headroom_ignored_answers_total"); ignored != 0 {
				t.Errorf("%v answers count as ignored", ignored)
			}
			first.Kill()
			_, bindings = k.burst(t, "late", 14)
			k.wantAssigned(t, "map[m1:30]", bindings...)
			m1.Get(t, reservationsDefinition(t))
		})
	}
}

// submitAll creates Deployments of one-CPU replicas under a policy of their own.
func (k karmada) submitAll(t testing.TB, prefix string, workloads, replicas int, placement string) (all []*harness.Object) {
	k.ApplyYAML(t, `{apiVersion: policy.karmada.io/v1alpha1, kind: PropagationPolicy, metadata: {namespace: default, name: %[1]s}, spec: {
  resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, labelSelector: {matchLabels: {policy: %[1]s}}}], placement: {%[2]s}}}`, prefix, placement)
	for i := range workloads {
		w := harness.Deployment(t, "default", fmt.Sprint(prefix, "-", i), replicas, "1")
		namePolicy(w.Object, prefix)
		all = append(all, k.Apply(t, w.Object)...)
	}
	return all
}

// burst submits workloads of three CPUs each, and returns when all have a verdict.
func (k karmada) burst(t testing.TB, prefix string, size int) (workloads, bindings []*harness.Object) {
	workloads = k.submitAll(t, prefix, size, 3, byRoom)
	for _, w := range workloads {
		bindings = append(bindings, k.awaitVerdict(t, k.bindingOf(t, w)))
	}
	return workloads, bindings
}

func (k karmada) wantAssigned(t *testing.T, want string, bindings ...*harness.Object) {
	t.Helper()
	harness.Await(t, "what is assigned", want, func() string {
		sums := map[string]int{}
		for _, binding := range bindings {
			for _, c := range harness.FromObject[decided](t, k.Get(t, binding)).Spec.Clusters {
				sums[c.Name] += c.Replicas
			}
		}
		return fmt.Sprint(sums)
	})
}

// balance stands in for a Service: each connection goes to the first replica that takes it.
func balance(t testing.TB, address string, replicas ...string) {
	listener, err := net.Listen("tcp", address)
	harness.Check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			connect(client, replicas)
		}
	}()
}

func connect(client net.Conn, replicas []string) {
	for _, replica := range replicas {
		if server, err := net.Dial("tcp", replica); err == nil {
			go splice(client, server)
			return
		}
	}
	_ = client.Close()
}

// splice joins two connections until either ends.
func splice(a, b net.Conn) {
	carry := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		_ = to.Close()
	}
	go carry(a, b)
	carry(b, a)
}
