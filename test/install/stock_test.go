package install

import (
	"crypto/tls"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	karmadapb "github.com/headroom-k8s/headroom/api/karmada"
	"github.com/headroom-k8s/headroom/test/internal/harness"
)

// The flags that Karmada's manifests give their estimator, with loopback for the pod's addresses.
// Where a manifest leaves the HTTP listener to its default, that release's flags move it.
var stockFlags = map[string]string{
	"v1.5": `--kubeconfig=$KUBECONFIG --cluster-name=member1 --bind-address=127.0.0.1 --secure-port=$PROBE_PORT`,
	"v1.11": `--kubeconfig=$KUBECONFIG --cluster-name=member1
		--grpc-auth-cert-file=$CERT --grpc-auth-key-file=$KEY --grpc-client-ca-file=$CA
		--metrics-bind-address=$PROBES --health-probe-bind-address=$PROBES`,
	"v1.14": `--kubeconfig=$KUBECONFIG --cluster-name=member1
		--grpc-auth-cert-file=$CERT --grpc-auth-key-file=$KEY --grpc-client-ca-file=$CA
		--metrics-bind-address=$METRICS --health-probe-bind-address=$PROBES`,
	"v1.19": `--kubeconfig=$KUBECONFIG --cluster-name=member1
		--grpc-auth-cert-file=$CERT --grpc-auth-key-file=$KEY --grpc-client-ca-file=$CA
		--metrics-bind-address=$METRICS --health-probe-bind-address=$PROBES
		--feature-gates=AllAlpha=true,AllBeta=true --logging-format=json --v=4`,
	"tuned, with underscores": `--kubeconfig=$KUBECONFIG --cluster_name=member1
		--metrics_bind_address=$METRICS --health_probe_bind_address=$PROBES
		--kube-api-qps=100 --kube-api-burst=200 --parallelism=16 --feature-gates=ResourceQuotaEstimate=true
		--logtostderr=true --vmodule=server=4 --v=2`,
}

func TestStockCommandLines(t *testing.T) {
	program := filepath.Join(t.TempDir(), "karmada-scheduler-estimator")
	harness.Check(t, os.Symlink(harness.HeadroomBinary(t), program))
	certificates, mutual := mutualTLS(t)
	for name, flags := range stockFlags {
		t.Run(name, func(t *testing.T) {
			address := harness.FreeAddress(t)
			probes := harness.FreeAddress(t)
			metrics := harness.FreeAddress(t)
			variables := map[string]string{
				"KUBECONFIG": plainMember(t).Kubeconfig, "PROBES": probes, "PROBE_PORT": harness.Port(probes), "METRICS": metrics,
				"CERT": harness.WriteFile(t, "tls.crt", certificates["tls.crt"]),
				"KEY":  harness.WriteFile(t, "tls.key", certificates["tls.key"]),
				"CA":   harness.WriteFile(t, "ca.crt", certificates["ca.crt"]),
			}
			args := []string{"--grpc-bind-address=127.0.0.1", "--server-port=" + harness.Port(address)}
			for flag := range strings.FieldsSeq(flags) {
				args = append(args, os.Expand(flag, func(name string) string { return variables[name] }))
			}
			process := harness.Start(t, program, args...)

			var clientTLS *tls.Config
			if strings.Contains(flags, "$CERT") {
				clientTLS = mutual
			}
			client := karmadapb.NewEstimatorClient(harness.Dial(t, address, clientTLS))
			process.AwaitReady(t, func() error {
				_, err := client.MaxAvailableReplicas(t.Context(), &karmadapb.MaxAvailableReplicasRequest{Cluster: harness.Cluster})
				return err
			})
			for _, encoding := range []harness.Encoding{harness.Old, harness.New} {
				harness.Await(t, "the answer", room, func() int32 {
					reply, err := client.MaxAvailableReplicas(t.Context(), web(t).Requirements().Request(t, encoding))
					harness.Check(t, err)
					return reply.GetMaxReplicas()
				})
			}
			if !strings.Contains(flags, "$METRICS") {
				metrics = probes
			}
			awaitOK(t, probes, "/healthz")
			awaitOK(t, metrics, "/metrics")

			process.Signal(t, syscall.SIGTERM)
			if status := process.Wait(t); status != 0 {
				t.Errorf("the estimator exited with %d, want 0", status)
			}
			for line := range strings.Lines(process.Log()) {
				if strings.Contains(flags, "--logging-format=json") && !json.Valid([]byte(line)) {
					t.Errorf("not JSON: %s", line)
				}
			}
		})
	}
}
