package faults

import (
	"fmt"
	"testing"
	"time"

	"github.com/headroom-k8s/headroom/test/internal/harness"
)

func newControlPlane(t *testing.T) *harness.Plane {
	t.Helper()
	karmada := etcd(t).StartPlane(t, harness.PlaneOptions{})
	karmada.InstallKarmada(t)
	return karmada
}

func TestControlPlaneDownAtStart(t *testing.T) {
	t.Parallel()
	karmada := newControlPlane(t)
	karmada.StopAPIServer()
	flags := []string{"--kubeconfig=" + steadyMember(t).Kubeconfig, "--karmada-kubeconfig=" + karmada.Kubeconfig}
	s := serve(t, flags...)
	wantAnswersWithoutControlPlane(t, s)
	karmada.StartAPIServer(t)
	awaitControlPlane(t, s, karmada, "recovered")
	awaitGoroutines(t, s, settledGoroutines(t, flags...))
}

func TestControlPlaneRestarts(t *testing.T) {
	t.Parallel()
	karmada := newControlPlane(t)
	checkControlPlaneOutage(t, karmada, karmada.Kubeconfig, karmada.StopAPIServer, func() { karmada.StartAPIServer(t) })
}

func TestControlPlaneGoesSilent(t *testing.T) {
	t.Parallel()
	karmada := newControlPlane(t)
	path := newLink(t, karmada)
	checkControlPlaneOutage(t, karmada, path.kubeconfig, path.silence, path.restore)
}

func TestControlPlaneIsSlow(t *testing.T) {
	t.Parallel()
	karmada := newControlPlane(t)
	proxy := harness.StartProxy(t, karmada.Kubeconfig)
	checkControlPlaneOutage(t, karmada, proxy.Kubeconfig,
		func() { proxy.Set(harness.Faults{Delay: 2 * karmadaDeadline, WatchLag: 2 * karmadaDeadline}) },
		func() { proxy.Set(harness.Faults{}) })
}

func checkControlPlaneOutage(t *testing.T, karmada *harness.Plane, kubeconfig string, begin, end func()) {
	s := serve(t, "--kubeconfig="+steadyMember(t).Kubeconfig, "--karmada-kubeconfig="+kubeconfig, "--max-staleness=20s")
	binding := awaitControlPlane(t, s, karmada, "before")
	karmada.Delete(t, binding)
	s.AwaitAnswer(t, web(t), room)
	wantNoLeak := watchGoroutines(t, s)

	begin()
	wantAnswersWithoutControlPlane(t, s)
	end()
	awaitControlPlane(t, s, karmada, "after")
	wantNoLeak()
}

// wantAnswersWithoutControlPlane asks about new workloads. For each, the server would like to read
// a template, and the decision about the one before.
func wantAnswersWithoutControlPlane(t *testing.T, s *harness.Server) {
	t.Helper()
	for i := range 20 {
		got, err := askInTime(t, s.Karmada, harness.Deployment(t, "default", fmt.Sprint("new-", i), 1, "1"))
		if err != nil || got != room {
			t.Fatalf("call %d: got %d, %v; want %d", i, got, err, room)
		}
		time.Sleep(100 * time.Millisecond)
	}
	wantProbesPass(t, s)
}

// awaitControlPlane checks that the server reads templates and bindings. It returns the binding
// that it made, which holds three CPUs.
func awaitControlPlane(t *testing.T, s *harness.Server, karmada *harness.Plane, name string) *harness.Object {
	t.Helper()
	// Only the template shows the host port, which allows one replica on each of the two nodes.
	ported := harness.ParseWorkload(t, `
apiVersion: v1
kind: Pod
metadata: {namespace: default, name: %s}
spec:
  containers: [{name: main, image: app, ports: [{containerPort: 80, hostPort: 80}], resources: {requests: {cpu: "1"}}}]
`, name)
	karmada.Apply(t, ported.Object)
	s.AwaitAnswer(t, ported, 2)
	binding := karmada.Assign(t, karmada.Submit(t, harness.Deployment(t, "default", name, 3, "1"), 3), 3)
	s.AwaitAnswer(t, web(t), room-3)
	return binding
}
