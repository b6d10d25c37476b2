// Package accuracy checks the binary's answers about small clusters on a real API server.
package accuracy

import (
	"testing"

	"github.com/headroom-k8s/headroom/test/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

var (
	sharedEtcd = harness.Shared(func(t testing.TB) *harness.Etcd { return harness.StartEtcd(t) })

	sharedMember = harness.Shared(func(t testing.TB) *harness.Plane {
		return sharedEtcd(t).StartPlane(t, harness.PlaneOptions{})
	})

	sharedKarmada = harness.Shared(func(t testing.TB) *harness.Plane {
		plane := sharedEtcd(t).StartPlane(t, harness.PlaneOptions{})
		plane.InstallKarmada(t)
		return plane
	})
)

// emptyMember returns the member cluster, which is wiped when the test ends.
func emptyMember(t *testing.T) *harness.Plane { return borrow(t, sharedMember(t)) }

// emptyKarmada is emptyMember for the Karmada control plane.
func emptyKarmada(t *testing.T) *harness.Plane { return borrow(t, sharedKarmada(t)) }

func borrow(t *testing.T, plane *harness.Plane) *harness.Plane {
	t.Cleanup(func() { plane.Wipe(t) })
	return plane
}

// serve starts Headroom with a work budget that a busy machine does not exhaust. Every workload here is new,
// and nothing more is on its way.
func serve(t *testing.T, kubeconfig string, flags ...string) *harness.Server {
	t.Helper()
	return harness.Serve(t, append(flags, "--kubeconfig="+kubeconfig, "--work-budget=10s", "--arrival-grace=0")...)
}

func want(t *testing.T, what string, got, want int) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %d, want %d", what, got, want)
	}
}
