package fleet

import (
	"os/exec"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	"github.com/headroom-k8s/headroom/test/internal/harness"
)

// settle gives a workload of one-CPU pods a binding that the scheduler has dealt with.
func (r registry) settle(t *testing.T, name string, replicas int, clusters, placement string) {
	w := harness.Deployment(t, "default", name, replicas, "1")
	r.keep(t, w.Object)
	r.keep(t, harness.Parse(t, `{apiVersion: work.karmada.io/v1alpha2, kind: ResourceBinding, metadata: {namespace: default, name: %[1]s-deployment},
  spec: {resource: {apiVersion: apps/v1, kind: Deployment, name: %[1]s}, replicas: %d, replicaRequirements: %s, clusters: [%s], placement: {%s}}}`,
		name, replicas, harness.JSON(t, w.Requirements()), clusters, placement)[0])
}

func run(t *testing.T, line string) (output string, exitStatus int) {
	cmd := exec.Command(harness.HeadroomBinary(t), strings.Fields(line)...)
	out, _ := cmd.CombinedOutput()
	return strings.Join(strings.Fields(string(out)), " "), cmd.ProcessState.ExitCode()
}

func wantOutput(t *testing.T, line string, wantStatus int, parts ...string) {
	t.Helper()
	out, got := run(t, line)
	for _, part := range parts {
		if got != wantStatus || !strings.Contains(out, part) {
			t.Errorf("%s: want status %d and %q, got %d and: %s", line, wantStatus, part, got, out)
		}
	}
}

func TestDrillsOfALiveFleet(t *testing.T) {
	r := sharedRegistry(t)
	r.register(t, "east", r.large)
	r.register(t, "west", r.small)
	r.settle(t, "web", 14, "{name: east, replicas: 12}, {name: west, replicas: 2}", byRoom)
	r.settle(t, "api", 12, "{name: east, replicas: 10}, {name: west, replicas: 2}", byRoom)
	s := harness.ServeFleet(t, r.kubeconfig, "--drill-interval=200ms")
	s.For("west").AwaitAnswer(t, stranger(t), 16)
	shortfall := func(member string) func() float64 {
		return func() float64 { return s.Metric(t, "headroom_drill_shortfall_replicas", "member="+member) }
	}

	t.Log("each workload fits in the west alone, and they do not fit together")
	harness.Await(t, "the shortfall without east", 10, shortfall("east"))
	harness.Await(t, "the shortfall without west", 0, shortfall("west"))
	if down, afresh := s.Metric(t, "headroom_drill_outage_replicas", "member=east"), s.Metric(t, "headroom_drill_afresh_shortfall_replicas", "member=west"); down != 22 || afresh != 0 {
		t.Errorf("with no eviction, %v replicas stay down without east, and %v cannot be created afresh without west; want 22 and 0", down, afresh)
	}
	file := harness.WriteFile(t, "new.json", []byte(harness.JSON(t, harness.Deployment(t, "default", "new", 17, "1").Object)))
	for _, source := range []string{"--plaintext --server=" + s.Address, "--karmada-kubeconfig=" + r.kubeconfig} {
		wantOutput(t, "drill "+source, 3, "does not survive losing east: 10 to 12 replicas", "default/api 10 10 resource: cpu, in west", "1 more in west like n0")
		wantOutput(t, "drill --lose=west "+source, 0, "The fleet survives losing west.", "By default Karmada moves nothing")
		wantOutput(t, "drill --lose=south "+source, 1, `"south": it has east, west`)
		wantOutput(t, "why deployment/web "+source, 0, "east - 18 headroom 12 resource: cpu", "west - 16 headroom 2")
		wantOutput(t, "plan -f "+file+" "+source, 0, "17 replicas fit", "east 18 9", "west 16 8")
	}
	wantOutput(t, "plan -f "+file+" --cluster=a="+r.large.Kubeconfig+" --cluster=b="+r.small.Kubeconfig, 0, "a 40 11", "b 20 6")

	t.Log("a member that cannot be read is neither empty nor full")
	r.keep(t, harness.NewCluster(t, "north", "https://"+harness.FreeAddress(t), "small"))
	s.AwaitState(t, "north", "failed")
	for _, source := range []string{"--plaintext --server=" + s.Address, "--karmada-kubeconfig=" + r.kubeconfig} {
		wantOutput(t, "drill --lose=east "+source, 1, "It is not known whether the fleet survives losing east; north cannot be read.", "connection refused")
		wantOutput(t, "drill --lose=north "+source, 0, "The fleet survives losing north; north cannot be read.")
		wantOutput(t, "drill --lose-nodes=kubernetes.io/hostname=n3 "+source, 1, "It is not known", "north cannot be read")
	}
	harness.Await(t, "the shortfall without east", 0, shortfall("east"))
	if unknown := s.Metric(t, "headroom_drill_unknown_replicas", "member=east"); unknown != 22 {
		t.Errorf("%v replicas depend on the north, want 22", unknown)
	}
	if r.large.pods(t, "default") != "0 bound, 0 pending" || r.EstimatorOf(t, "east") != s.Address {
		t.Error("a drill has changed something")
	}
}

func TestADrillsRequestIsChecked(t *testing.T) {
	r := sharedRegistry(t)
	one := harness.Serve(t, "--kubeconfig="+r.small.Kubeconfig)
	for request, want := range map[*headroompb.DrillRequest]codes.Code{
		{}:                           codes.FailedPrecondition,
		{Lose: []string{""}}:         codes.InvalidArgument,
		{LoseNodes: "zone in ("}:     codes.InvalidArgument,
		{LoseNodes: "zone=misspelt"}: codes.NotFound,
	} {
		stream, err := one.Drills.Drill(t.Context(), request)
		for err == nil {
			_, err = stream.Recv()
		}
		if status.Code(err) != want {
			t.Errorf("{%v}: got %v, want %v", request, err, want)
		}
	}
}
