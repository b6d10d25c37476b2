// Package faults breaks what surrounds a running headroom binary, and checks that Karmada still
// gets an answer that it can use.
//
// The tests that mostly wait run side by side. Those that keep several cores busy come first, one at a time.
//
// Under `go test -race` the binary is built with the race detector too, unless HEADROOM_BIN names
// one. A race report in a server's log fails the test that started it.
package faults

import (
	"context"
	"debug/buildinfo"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	karmadapb "github.com/headroom-k8s/headroom/api/karmada"
	"github.com/headroom-k8s/headroom/test/internal/harness"
)

var builtWithRace bool

func TestMain(m *testing.M) {
	if builtWithRace && os.Getenv("HEADROOM_BIN") == "" {
		if err := useRaceBinary(); err != nil {
			log.Fatal(err)
		}
	}
	harness.Main(m)
	http.DefaultClient.CloseIdleConnections()
	if err := goleak.Find(); err != nil {
		log.Fatal(err)
	}
}

func useRaceBinary() error {
	path, err := filepath.Abs("../../bin/test/headroom-race")
	if err != nil {
		return err
	}
	if out, err := exec.Command("go", "-C", "../..", "build", "-race", "-o", path, "./cmd/headroom").CombinedOutput(); err != nil {
		return fmt.Errorf("building with the race detector: %w\n%s", err, out)
	}
	return os.Setenv("HEADROOM_BIN", path)
}

func hasRaceDetector(t *testing.T) bool {
	info, err := buildinfo.ReadFile(harness.HeadroomBinary(t))
	harness.Check(t, err)
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

var etcd = harness.Shared(func(t testing.TB) *harness.Etcd { return harness.StartEtcd(t) })

// steadyMember is a member for the tests that neither break nor change it.
var steadyMember = harness.Shared(newMember)

// room is how many replicas of [web] a new member has room for.
const room = 8

// newMember starts a cluster of two empty nodes.
func newMember(t testing.TB) *harness.Plane {
	t.Helper()
	member := etcd(t).StartPlane(t, harness.PlaneOptions{})
	member.InstallReservations(t)
	member.Apply(t, harness.Node(t, "a", "4"), harness.Node(t, "b", "4"))
	return member
}

// web is a workload whose replicas take one CPU.
func web(t testing.TB) harness.Workload { return harness.Deployment(t, "default", "web", 1, "1") }

// launch starts a server whose log must have no race report.
func launch(t *testing.T, options harness.ServerOptions) *harness.Server {
	t.Helper()
	s := harness.Launch(t, options)
	t.Cleanup(func() {
		if _, report, found := strings.Cut(s.Log(), "WARNING: DATA RACE"); found {
			t.Errorf("the server has a data race:%.8000s", report)
		}
	})
	return s
}

// serve is launch for a plaintext server, and waits until it answers.
func serve(t *testing.T, flags ...string) *harness.Server {
	t.Helper()
	s := launch(t, harness.ServerOptions{Flags: flags})
	s.AwaitAnswers(t)
	return s
}

// karmadaDeadline is karmada-scheduler's default --scheduler-estimator-timeout.
const karmadaDeadline = 3 * time.Second

// askInTime makes Karmada's call under Karmada's deadline.
func askInTime(t *testing.T, client karmadapb.EstimatorClient, w harness.Workload) (int, error) {
	request := w.Requirements().Request(t, harness.New)
	ctx, cancel := context.WithTimeout(harness.About(t.Context(), w.Metadata()), karmadaDeadline)
	defer cancel()
	reply, err := client.MaxAvailableReplicas(ctx, request)
	return int(reply.GetMaxReplicas()), err
}

func probe(s *harness.Server, path string) int {
	code, _, _ := harness.HTTPGet("http://" + s.ProbeAddress + path) // The code is 0 after an error.
	return code
}

func wantProbesPass(t *testing.T, s *harness.Server) {
	t.Helper()
	for _, path := range []string{"/healthz", "/readyz"} {
		if code := probe(s, path); code != http.StatusOK {
			t.Errorf("%s gives %d, want 200", path, code)
		}
	}
}

func wantCode(t *testing.T, what string, err error, want codes.Code) {
	t.Helper()
	if status.Code(err) != want {
		t.Errorf("%s: got %v, want %v", what, err, want)
	}
}

// goroutines returns the server's usual number of goroutines. A single reading could catch it
// between two watches.
func goroutines(t *testing.T, s *harness.Server) int {
	t.Helper()
	readings := make([]int, 9)
	for i := range readings {
		time.Sleep(130 * time.Millisecond)
		readings[i] = int(s.Metric(t, "go_goroutines"))
	}
	slices.Sort(readings)
	return readings[len(readings)/2]
}

// watchGoroutines notes how many goroutines the server has. The function that it returns waits
// until there are as few again.
func watchGoroutines(t *testing.T, s *harness.Server) (wantNoLeak func()) {
	t.Helper()
	baseline := max(goroutines(t, s), goroutines(t, s))
	return func() {
		t.Helper()
		awaitGoroutines(t, s, baseline)
	}
}

func awaitGoroutines(t *testing.T, s *harness.Server, baseline int) {
	t.Helper()
	// Pools may keep a few more idle connections than before.
	const slack = 6
	// Beyond those, an idle HTTP/1 connection keeps its goroutines until net/http closes it.
	const idleTimeout = 90 * time.Second
	deadline := time.Now().Add(idleTimeout + harness.Patience)
	for now := goroutines(t, s); now > baseline+slack; now = goroutines(t, s) {
		if time.Now().After(deadline) {
			t.Fatalf("the server has %d goroutines, and had %d without the fault", now, baseline)
		}
	}
}
