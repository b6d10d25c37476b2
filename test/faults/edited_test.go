package faults

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	"github.com/headroom-k8s/headroom/test/internal/harness"
)

// The API server cannot check a reservation's template, so someone may store one by hand that does
// not decode.
func TestMalformedReservation(t *testing.T) {
	t.Parallel()
	member := newMember(t)
	running := serve(t, "--kubeconfig="+member.Kubeconfig)
	member.ApplyYAML(t, `
apiVersion: headroom-k8s.io/v1alpha1
kind: Reservation
metadata: {name: typo}
spec:
  namespace: default
  replicas: 1
  ttlSeconds: 60
  template: {spec: {containers: [{name: main, resources: {requests: {cpu: lots}}}]}}
`)
	started := launch(t, harness.ServerOptions{Flags: []string{"--kubeconfig=" + member.Kubeconfig}})
	harness.Await(t, "/readyz", http.StatusOK, func() int { return probe(started, "/readyz") })
	awaitChange(t, started, -1, room)
	harness.Eventually(t, func() error { return reserve(t, running, "sound") })
	started.AwaitAnswer(t, web(t), room-1)
}

func TestReservationsEditedByHand(t *testing.T) {
	t.Parallel()
	member := newMember(t)
	s := serve(t, "--kubeconfig="+member.Kubeconfig)
	const tiny = `template: {spec: {containers: [{name: main, resources: {requests: {cpu: "1", memory: "1e-999999999"}}}]}}`
	inAnHour := time.Now().Add(time.Hour)
	for name, edit := range map[string]struct {
		patch string
		held  int
	}{
		"tiny-wish":     {"spec: {" + tiny + "}", 1},
		"tiny-grant":    {"status: {grant: {replicas: 2, " + tiny + "}}", 2},
		"whole-seconds": {fmt.Sprintf("status: {grant: {replicas: 2, expiresAt: %q}}", inAnHour.Format(time.RFC3339)), 2},
		"milliseconds":  {fmt.Sprintf("status: {grant: {replicas: 2, expiresAt: %q}}", inAnHour.Format("2006-01-02T15:04:05.000-07:00")), 2},
		"finalizer":     {"metadata: {finalizers: [example.com/audit]}", 1},
	} {
		t.Run(name, func(t *testing.T) {
			harness.Check(t, reserve(t, s, name))
			stored := harness.Parse(t, "{apiVersion: headroom-k8s.io/v1alpha1, kind: Reservation, metadata: {name: %s}}", name)[0]
			if strings.HasPrefix(edit.patch, "status") {
				member.Patch(t, stored, edit.patch, "status")
			} else {
				member.Patch(t, stored, edit.patch)
			}
			harness.Check(t, reserve(t, s, "beside")) // which waits until the watch has passed the edit
			s.AwaitAnswer(t, web(t), room-1-edit.held)
			for _, name := range []string{name, "beside"} {
				if reply, err := s.API.Release(t.Context(), &headroompb.ReleaseRequest{Name: name}); !reply.GetReleased() {
					t.Fatalf("%s was not released: %v", name, err)
				}
			}
			s.AwaitAnswer(t, web(t), room)
		})
	}
	if err := reserve(t, s, "finalizer"); err == nil || !strings.Contains(err.Error(), "example.com/audit") {
		t.Errorf("reserving a name that waits for a finalizer got %v", err)
	}
}
