package fleet

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom-k8s/headroom/test/internal/harness"
)

const zoneLabel = corev1.LabelTopologyZone

// dice draws nodes, workloads and placements. The same seed draws the same.
type dice struct {
	*rand.Rand
	t         *testing.T
	namespace string
}

func newDice(t *testing.T, seed int) dice {
	return dice{rand.New(rand.NewPCG(uint64(seed), 16)), t, fmt.Sprint("drill-", seed)}
}

func (d dice) percent(chance int) bool { return d.IntN(100) < chance }

func (d dice) between(low, high int) int { return low + d.IntN(high-low+1) }

func oneOf[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

// nodes are dealt out over three zones, and some are a tainted pool. It also returns their CPUs.
func (d dice) nodes(count int) (nodes []*harness.Object, cpus int) {
	for i := range count {
		size := oneOf(d, 4, 6, 8, 8, 12)
		node := harness.Node(d.t, fmt.Sprint(d.namespace, "-", i), fmt.Sprint(size))
		labels := node.GetLabels()
		labels[zoneLabel] = string(rune('a' + i%3))
		if i > 1 && d.percent(20) {
			labels["pool"] = "batch"
			node.Object["spec"] = harness.Parse(d.t, "{kind: Node, spec: {taints: [{key: batch, effect: NoSchedule}]}}")[0].Object["spec"]
		}
		node.SetLabels(labels)
		nodes = append(nodes, node)
		cpus += size
	}
	return nodes, cpus
}

// workload is a Deployment or a StatefulSet. With claims, the latter has a volume for each pod. It also
// returns the CPUs of all its replicas.
func (d dice) workload(name string, claims bool) (*harness.Object, float64) {
	replicas := d.between(2, 9)
	cpu := oneOf(d, 0.5, 1, 1, 1, 2, 2, 3)
	own := "labelSelector: {matchLabels: {app: " + name + "}}"
	rule := oneOf(d, "", "", "", "", "",
		"tolerations: [{key: batch, operator: Exists}],",
		"tolerations: [{key: batch, operator: Exists}], nodeSelector: {pool: batch},",
		"affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, "+own+"}]}},",
		"topologySpreadConstraints: [{topologyKey: "+zoneLabel+", maxSkew: 1, whenUnsatisfiable: DoNotSchedule, "+own+"}],",
		"topologySpreadConstraints: [{topologyKey: "+zoneLabel+", maxSkew: 1, whenUnsatisfiable: DoNotSchedule, nodeTaintsPolicy: Honor, "+own+"}],",
	)
	if strings.Contains(rule, "podAntiAffinity") || strings.Contains(rule, "nodeSelector") {
		replicas = d.between(2, 4)
	}
	kind, more := "Deployment", ""
	if d.percent(20) {
		kind, more = "StatefulSet", "podManagementPolicy: "+oneOf(d, "Parallel", "OrderedReady")+","
		if claims && d.percent(60) {
			more += "volumeClaimTemplates: [{metadata: {name: data}, spec: {storageClassName: zonal, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}],"
		}
	}
	return harness.Parse(d.t, `{apiVersion: apps/v1, kind: %s, metadata: {namespace: %s, name: %s}, spec: {%s replicas: %d,
  selector: {matchLabels: {app: %[3]s}},
  template: {metadata: {labels: {app: %[3]s}}, spec: {%[6]s containers: [{name: main, image: app, resources: {requests: {cpu: "%v"}}}]}}}}`,
		kind, d.namespace, name, more, replicas, rule, cpu)[0], float64(replicas) * cpu
}

// placement is for three clusters, and is always allowed the first. It also returns how many copies it may make.
func (d dice) placement(clusters []string) (text string, copies int) {
	order := slices.Clone(clusters)
	d.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
	const divided = "replicaScheduling: {replicaSchedulingType: Divided, "
	byStrategy := oneOf(d, byRoom, byRoom, divided+"replicaDivisionPreference: Aggregated}")
	static := divided + "replicaDivisionPreference: Weighted, weightPreference: {staticWeightList: ["
	for _, name := range clusters {
		static += fmt.Sprintf("{targetCluster: {clusterNames: [%s]}, weight: %d}, ", name, d.between(1, 3))
	}
	static += "]}}"
	two := fmt.Sprintf("clusterAffinity: {clusterNames: [%s, %s]}, ", clusters[0], clusters[d.between(1, 2)])
	groups := fmt.Sprintf("clusterAffinities: [{affinityName: main, clusterNames: [%s]}, {affinityName: spare, clusterNames: [%s]}], ",
		strings.Join(clusters[:d.between(1, 2)], ", "), strings.Join(clusters[1:], ", "))
	overflow := fmt.Sprintf("clusterAffinities: [{affinityName: main, clusterNames: [%s], overflowAffinities: [{affinityName: next, clusterNames: [%s]}, {affinityName: last, clusterNames: [%s]}]}], ",
		order[0], order[1], order[2])
	spread := func(least, most int) string {
		return fmt.Sprintf("spreadConstraints: [{spreadByField: cluster, minGroups: %d, maxGroups: %d}], ", least, most)
	}
	switch d.IntN(10) {
	case 0, 1, 2:
		return oneOf(d, "", "", two, groups) + static, 1
	case 3:
		return oneOf(d, two, spread(2, 2), two+spread(2, 2)), 2
	case 4:
		return oneOf(d, spread(1, 1), groups), 1
	}
	return oneOf(d, "", "", two, groups, overflow, spread(1, 2), spread(1, 1)) + byStrategy, 1
}

// privateNamespace is one that Karmada sends only where a policy says.
func (d dice) privateNamespace() string { return d.namespace + "-private" }

// job runs for as long as the test does. It also returns the CPUs of all its pods.
func (d dice) job(name string) (*harness.Object, float64) {
	pods := d.between(2, 6)
	completions := oneOf(d, "", fmt.Sprintf("completions: %d,", 10*pods), fmt.Sprintf("completions: %d, completionMode: Indexed,", pods))
	return harness.Parse(d.t, `{apiVersion: batch/v1, kind: Job, metadata: {namespace: %s, name: %s}, spec: {parallelism: %d, %s
  template: {metadata: {labels: {app: %[2]s}}, spec: {restartPolicy: Never, containers: [{name: main, image: app, resources: {requests: {cpu: 1}}}]}}}}`,
		d.namespace, name, pods, completions)[0], float64(pods)
}

// farm is of a kind that neither Karmada nor Headroom knows. Its operator runs a herd of pods with one CPU each.
func (d dice) farm(name string) (*harness.Object, float64) {
	herd := d.between(2, 8)
	return harness.Parse(d.t, "{apiVersion: example.com/v1, kind: Farm, metadata: {namespace: %s, name: %s}, spec: {herd: %d}}",
		d.namespace, name, herd)[0], float64(herd)
}

// toleration is a field of a placement, which may be empty. One that is endless keeps the workload on a lost cluster.
func (d dice) toleration() (field string, endless bool) {
	switch d.IntN(25) {
	case 0:
		return "clusterTolerations: [{operator: Exists}], ", true
	case 1, 2:
		return "clusterTolerations: [{key: lost, operator: Exists, effect: NoExecute, tolerationSeconds: 1}], ", false
	}
	return "", false
}
