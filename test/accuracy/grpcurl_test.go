package accuracy

import (
	"encoding/json"
	"os/exec"
	"strings"
	"testing"
)

// TestGrpcurl needs grpcurl on PATH, where `make test` puts it. It has no proto files.
func TestGrpcurl(t *testing.T) {
	const service = "github.com.karmada_io.karmada.pkg.estimator.service.Estimator"
	server := serve(t, threeNodes(t).Kubeconfig)
	grpcurl := func(args ...string) string {
		out, err := exec.Command("grpcurl", append([]string{"-plaintext"}, args...)...).CombinedOutput()
		if err != nil {
			t.Fatalf("grpcurl %q: %v\n%s", args, err, out)
		}
		return string(out)
	}
	wantAll := func(out string, texts ...string) {
		for _, text := range texts {
			if !strings.Contains(out, text) {
				t.Errorf("%q is missing from:\n%s", text, out)
			}
		}
	}
	wantAll(grpcurl(server.Address, "list"), service, "headroom.v1alpha1.HeadroomService", "grpc.health.v1.Health")
	wantAll(grpcurl(server.Address, "describe", service), "MaxAvailableReplicas", "MaxAvailableComponentSets", "GetUnschedulableReplicas")
	wantAll(grpcurl(server.Address, "describe", "headroom.v1alpha1.HeadroomService"), "Estimate", "Reserve")

	for cpu, fits := range map[string]int{"500m": 18, "5": 0} {
		out := grpcurl("-d", `{"cluster": "member1", "replicaRequirements": {"resourceRequest": {"cpu": {"string": "`+cpu+`"}}}}`,
			server.Address, service+"/MaxAvailableReplicas")
		var reply struct{ MaxReplicas *int }
		if err := json.Unmarshal([]byte(out), &reply); err != nil || reply.MaxReplicas == nil || *reply.MaxReplicas != fits {
			t.Errorf("for %s CPU, want maxReplicas %d, got %s (%v)", cpu, fits, out, err)
		}
	}
}
