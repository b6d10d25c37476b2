package harness

import (
	"os"
	"path/filepath"
	"testing"
)

// KarmadaBinary is the path of a program in KARMADA_BIN, where its name may start with "karmada-".
func KarmadaBinary(name string) string {
	path := filepath.Join(os.Getenv("KARMADA_BIN"), name)
	if _, err := os.Stat(path); err == nil {
		return path
	}
	return filepath.Join(os.Getenv("KARMADA_BIN"), "karmada-"+name)
}

// StartKarmadaScheduler runs the karmada-scheduler in KARMADA_BIN, with an estimator at a loopback
// address. It joins Cluster with a summary so large that only the estimator limits it.
func (p *Plane) StartKarmadaScheduler(t testing.TB, estimator string, flags ...string) *Process {
	t.Helper()
	p.ApplyYAML(t, `
apiVersion: v1
kind: Service
metadata: {namespace: karmada-system, name: karmada-scheduler-estimator-%[1]s}
spec:
  type: ExternalName
  externalName: 127.0.0.1
  ports: [{port: 10352, targetPort: %[2]s}]
---
apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata: {name: %[1]s}
spec: {syncMode: Push}
status: %[3]s
`, Cluster, Port(estimator), RoomyStatus)
	return p.RunKarmadaScheduler(t, flags...)
}

// RoomyStatus is that of a Cluster which only its estimator limits.
const RoomyStatus = `{
  conditions: [{type: Ready, status: "True", reason: ClusterReady, message: "", lastTransitionTime: "2026-01-01T00:00:00Z"}],
  apiEnablements: [{groupVersion: apps/v1, resources: [{name: deployments, kind: Deployment}]}],
  resourceSummary: {allocatable: {cpu: "10000", memory: 100Ti, pods: "100000"}}}`

// RunKarmadaScheduler is StartKarmadaScheduler for Clusters and Services that exist.
func (p *Plane) RunKarmadaScheduler(t testing.TB, flags ...string) *Process {
	t.Helper()
	return Start(t, KarmadaBinary("scheduler"), append([]string{
		"--kubeconfig=" + p.Kubeconfig,
		"--kube-api-qps=2000",
		"--kube-api-burst=2000",
		"--leader-elect=false",
		"--enable-scheduler-estimator",
		"--metrics-bind-address=" + FreeAddress(t),
		"--health-probe-bind-address=" + FreeAddress(t),
	}, flags...)...)
}
