package install

import (
	"bytes"
	"os/exec"
	"path/filepath"
	"testing"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	"github.com/headroom-k8s/headroom/test/faults/portrait"
	"github.com/headroom-k8s/headroom/test/internal/harness"
)

const lastRelease = "075098b"

func releasedChart(t *testing.T) string {
	archive, err := exec.Command("git", "-C", harness.Path(t), "archive", lastRelease, chart).Output()
	if err != nil {
		t.Skipf("this checkout lacks the commit %s: %v", lastRelease, err)
	}
	unpack := exec.Command("tar", "-xf", "-")
	unpack.Dir, unpack.Stdin = t.TempDir(), bytes.NewReader(archive)
	harness.Check(t, unpack.Run())
	return filepath.Join(unpack.Dir, chart)
}

// The old pod runs until the new one is ready, as in a rollout.
func TestAnUpgradeKeepsAnswersAndReservations(t *testing.T) {
	released := releasedChart(t)
	member, karmada, host := startAuditedPlane(t), startAuditedPlane(t), etcd(t).StartPlane(t, harness.PlaneOptions{})
	karmada.InstallKarmada(t)
	for _, home := range []string{"member", "host", "fleet"} {
		t.Run(home, func(t *testing.T) {
			site := newSite(t, member, karmada, host, home, home)
			site.install(t, released)
			defer site.remove(t)
			old := site.run(t)
			launch := &headroompb.ReserveRequest{Name: "launch", Replicas: 3, Workload: portrait.Manifest(t, harness.Deployment(t, "default", "launch", 3, "1"))}
			harness.Eventually(t, func() error {
				_, err := old.API.Reserve(t.Context(), launch)
				return err
			})
			old.AwaitAnswer(t, web(t), room-3)

			site.install(t, chart, leaveNothing)
			upgraded := site.run(t)
			defer upgraded.Kill()
			if before, after := old.Ask(t, web(t)), upgraded.Ask(t, web(t)); before != room-3 || after != room-3 {
				t.Errorf("the old pod answers %d and the new one %d, want %d", before, after, room-3)
			}
			old.Kill()
			if reply, err := upgraded.API.Release(t.Context(), &headroompb.ReleaseRequest{Name: "launch"}); !reply.GetReleased() {
				t.Errorf("the reservation was not there to release: %v", err)
			}
			upgraded.AwaitAnswer(t, web(t), room)
		})
	}
}
