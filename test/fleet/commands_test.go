package fleet

import (
	"errors"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/headroom-k8s/headroom/test/internal/harness"
)

// headroom returns a command's output with single spaces, and its exit status.
func headroom(t *testing.T, line string) (string, int) {
	t.Helper()
	cmd := exec.Command(harness.HeadroomBinary(t), strings.Fields(line)...)
	out, err := cmd.CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		harness.Check(t, err)
	}
	return strings.Join(strings.Fields(string(out)), " "), cmd.ProcessState.ExitCode()
}

func TestCommandsOnAFleetServer(t *testing.T) {
	r := sharedRegistry(t)
	r.register(t, "east", r.large)
	r.register(t, "west", r.small)
	r.keep(t, harness.NewCluster(t, "gone", "https://"+harness.FreeAddress(t), "small"))
	s := harness.ServeFleet(t, r.kubeconfig)
	s.For("east").AwaitAnswer(t, stranger(t), 40)
	s.For("west").AwaitAnswer(t, stranger(t), 20)
	for _, test := range []struct {
		line, want string
		status     int
	}{
		{"clusters SERVER", `east ready \w+ 4 0 gone failed .*connection refused west ready \w+ 2 0`, 0},
		{"estimate --requests cpu=2 SERVER", "room for 30 more in 2 clusters .* east 20 .* west 10 .* Not counted: gone: failed", 0},
		{"estimate --requests cpu=2 --require 31 SERVER", "room for 30", 3},
		{"estimate --requests cpu=2 -o json SERVER", `"maxReplicas": 30, "clusters": .*"cluster": "east".*"skipped": .*"cluster": "gone"`, 0},
		{"estimate --requests cpu=2 --cluster west SERVER", "10 more replicas fit", 0},
		{"estimate --requests cpu=2 --cluster north SERVER", `does not know the cluster "north"`, 1},
		{"estimate deployment/absent SERVER", "no cluster has an answer", 1},
		{"model SERVER", "untainted east 4 40 .* west 2 20 ", 0},
		{"model --cluster east SERVER", "4 nodes in 1 partition", 0},
		{"holds SERVER", "has 3 clusters: name one", 1},
		{"holds --cluster east SERVER", "No holds", 0},
		{"holds --cluster east --demo", "--cluster is for a server", 1},
		{"recent SERVER", "in west.* in east", 0},
		{"plan --requests cpu=1 --replicas 6 --plaintext --cluster east=ADDRESS --cluster west=ADDRESS", "east 40 4 .* west 20 2 ", 0},
	} {
		out, status := headroom(t, strings.NewReplacer("SERVER", "--plaintext --server "+s.Address, "ADDRESS", s.Address).Replace(test.line))
		if status != test.status || !regexp.MustCompile(test.want).MatchString(out) {
			t.Errorf("%s exits with %d and prints %q, want %d and %q", test.line, status, out, test.status, test.want)
		}
	}
}

func TestShardsDivideTheClustersAndTheDoctorChecksThem(t *testing.T) {
	r := sharedRegistry(t)
	r.Patch(t, r.register(t, "paris", r.small), "metadata: {labels: {region: eu}}")
	tokyo := r.register(t, "tokyo", r.small)
	awaitFindings := func(want string) {
		t.Helper()
		harness.Await(t, "the findings", want, func() string {
			out, _ := headroom(t, "doctor --kubeconfig "+r.Kubeconfig)
			findings, _, _ := strings.Cut(out, "INSTALL")
			return strings.Join(regexp.MustCompile(`(no-shard|two-shards):|paris|tokyo`).FindAllString(findings, -1), " ")
		})
	}
	eu := harness.ServeFleet(t, r.kubeconfig, "--cluster-selector=region=eu")
	asia := harness.ServeFleet(t, r.kubeconfig, "--cluster-selector=region=asia")
	r.awaitEstimator(t, "paris", eu.Address)
	awaitFindings("no-shard: tokyo")

	r.Patch(t, tokyo, "metadata: {labels: {region: asia}}")
	r.awaitEstimator(t, "tokyo", asia.Address)
	awaitFindings("")

	r.Patch(t, tokyo, "metadata: {labels: {region: eu}}")
	r.awaitEstimator(t, "tokyo", eu.Address)
	asia.For("tokyo").AwaitAnswer(t, stranger(t), -1)
	awaitFindings("")

	harness.ServeFleet(t, r.kubeconfig)
	awaitFindings("two-shards: paris tokyo")
}
