package cli

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/headroom-k8s/headroom/test/internal/harness"
)

const failover = "--from-file examples/failover/karmada.yaml --from-file " + web +
	" --cluster east=examples/failover/east.yaml --cluster west=" + west

// scenarios has each as "[LOST] SHORTFALL WORKLOADS".
func (sh *shell) scenarios(flags string, status int) string {
	sh.t.Helper()
	var result struct {
		Scenarios []struct {
			Lost      []string
			Shortfall int
			Workloads []struct{ Shortfall int }
		}
	}
	harness.Check(sh.t, json.Unmarshal([]byte(sh.run("headroom drill -o json "+flags).want(status).stdout), &result))
	return fmt.Sprint(result.Scenarios)
}

func TestDrillOfStaticWeights(t *testing.T) {
	sh := newShell(t)
	if got, want := sh.scenarios(failover, 3), "[{[east] 6 [{6}]} {[west] 0 []}]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got, want := sh.scenarios(failover+" --lose west,east", 3), "[{[east west] 30 [{30}]}]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	sh.run("headroom drill --lose west "+failover).want(0, "The fleet survives losing west.", "By default Karmada moves nothing")
	sh.run("headroom why deploy/web "+failover).want(0, "static weight", "east - 33 - 15", "west - 9 - 15")
	sh.run("headroom drill --lose east --from-file examples/failover/karmada.yaml").want(1, "It is not known", "east, west cannot be read")
}

func TestDrillOfAZoneUnderAHardSpread(t *testing.T) {
	sh := newShell(t)
	const flags = "--lose-nodes topology.kubernetes.io/zone=backup --cluster one="
	if got, want := sh.scenarios(flags+"examples/zones/running.yaml", 3), "[{[topology.kubernetes.io/zone=backup] 2 [{2}]}]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	sh.run("sed 's/maxSkew: 1/&\\n      nodeTaintsPolicy: Honor/' examples/zones/running.yaml | headroom drill "+flags+"-").want(0, "The fleet survives")
}

func TestMistakesInADrill(t *testing.T) {
	sh := newShell(t)
	sh.write("clusters.yaml", "{apiVersion: cluster.karmada.io/v1alpha1, kind: Cluster, metadata: {name: east}}")
	sh.run(`sed 's/cpu: "1"/cpu: "1e-999999999"/' examples/failover/karmada.yaml > tiny.yaml; sed 's/cpu: "1"/cpu: lots/' examples/failover/karmada.yaml > bad.yaml`)
	for flags, want := range map[string]string{
		"":                                    "no fleet to read",
		"--demo --lose=":                      "--lose is empty",
		"--demo --lose-nodes=":                "--lose-nodes is empty",
		"--demo --lose south":                 "it has east, north, west",
		"--demo --lose-nodes zone=misspelt":   "no node of any cluster matches zone=misspelt",
		"--demo --server 127.0.0.1:1":         "give only one",
		"--cluster west=" + west:              "add a dump of Karmada's control plane",
		"--from-file " + west:                 "found no Cluster",
		"--from-file clusters.yaml":           "found no binding",
		"--from-file bad.yaml":                `ResourceBinding "web-deployment": spec.replicaRequirements.resourceRequest.cpu: "lots" is not a quantity`,
		"--from-file tiny.yaml":               "cannot be read",
		failover + " --cluster south=" + west: "has no Cluster of that name",
	} {
		sh.run("headroom drill "+flags).want(1, want)
	}
	sh.run("headroom why deploy/web --demo").want(1, "give its namespace with -n")
}

func TestWorkloadsTogether(t *testing.T) {
	sh := newShell(t)
	inputs := harness.Path(t, "test", "testdata", "inputs")
	both := fmt.Sprintf("headroom estimate -f %[1]s/two-of-three.yaml --from-file %[1]s/nodes.yaml", inputs)
	sh.run(both + " --require 3").want(0)
	sh.run(both+" --together").want(3, "2 short of 6 replicas of 2 workloads", "resource: cpu", "1 more like a")
	sh.run(both+" --together deployment/web").want(0, "All fit together: 3 replicas of 1 workload")
	sh.run(both+" --together --require 1").want(1, "leave out --require")

	t.Log("a pod may wait for a smaller partner, and a DaemonSet takes its share of every node")
	const pod = "template: {metadata: {labels: {app: %s}}, spec: {containers: [{name: main, image: app, resources: {requests: {cpu: %d}}}], %s}}"
	workload := func(kind, name string, cpus int, fields, podFields string) string {
		return fmt.Sprintf("---\n{apiVersion: apps/v1, kind: %s, metadata: {name: %s}, spec: {selector: {matchLabels: {app: %[2]s}}, %s "+
			fmt.Sprintf(pod, name, cpus, podFields)+"}}\n", kind, name, fields)
	}
	app := workload("Deployment", "front", 2, "replicas: 2,", "affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: "+
		"[{topologyKey: topology.kubernetes.io/zone, labelSelector: {matchLabels: {app: db}}}]}}") + workload("StatefulSet", "db", 1, "replicas: 1,", "")
	const onZones = "headroom estimate --together --from-file examples/zones/cluster.yaml -f "
	sh.write("app.yaml", app)
	sh.run(onZones+"app.yaml").want(0, "All fit together: 3 replicas")
	sh.run(onZones+"app.yaml --exclude-nodes topology.kubernetes.io/zone=primary").want(3, "3 short")
	sh.write("agent.yaml", app+workload("DaemonSet", "agent", 3, "", ""))
	sh.run(onZones+"agent.yaml").want(3, "2 short of 7 replicas", "DaemonSet default/agent 4 0")
}

func TestWhyNamesTheFilterOrTheLowestEstimate(t *testing.T) {
	sh := newShell(t)
	const cluster = "---\n{apiVersion: cluster.karmada.io/v1alpha1, kind: Cluster, metadata: {name: %s}, spec: {%s}, status: {%s}}\n"
	const summary = "resourceSummary: {allocatable: {cpu: 48, memory: 192Gi, pods: 330}, "
	sh.write("karmada.yaml", `{apiVersion: work.karmada.io/v1alpha2, kind: ResourceBinding, metadata: {name: web-deployment},
  spec: {resource: {apiVersion: apps/v1, kind: Deployment, name: web}, replicas: 500, replicaRequirements: {resourceRequest: {cpu: 1, memory: 1Gi}},
    placement: {clusterAffinity: {exclude: [other]}, replicaScheduling: {weightPreference: {dynamicWeight: AvailableReplicas}}}},
  status: {conditions: [{type: Scheduled, status: "False", message: too few}]}}
`+fmt.Sprintf(cluster, "ours", "", summary+"}")+
		fmt.Sprintf(cluster, "pending", "", summary+"allocating: {cpu: 41}}")+
		fmt.Sprintf(cluster, "graded", "resourceModels: [{grade: 1, ranges: [{name: cpu, min: 4}, {name: memory, min: 16Gi}]}]",
			summary+"allocatableModelings: [{grade: 1, count: 3}]}")+
		fmt.Sprintf(cluster, "unread", "", summary+"}")+
		fmt.Sprintf(cluster, "other", "", "")+
		fmt.Sprintf(cluster, "tainted", "taints: [{key: old, effect: NoSchedule}]", "")+
		fmt.Sprintf(cluster, "bare", "", "apiEnablements: [{groupVersion: v1}]"))
	sh.run(fmt.Sprintf("headroom why deploy/web --from-file karmada.yaml --from-file %s --cluster ours=%[2]s --cluster pending=%[2]s --cluster graded=%[2]s", web, west)).
		want(0, "Refused too few", "ours 48 24 headroom 0 resource: cpu", "pending 7 24 karmada 0", "graded 48 (12) 24 karmada-models 0",
			"unread 48 - karmada 0 - no count:", "filtered out by affinity", "filtered out by taint: old:NoSchedule", "filtered out by api: apps/v1")
}
