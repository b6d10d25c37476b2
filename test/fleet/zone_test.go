package fleet

import (
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	"github.com/headroom-k8s/headroom/test/internal/harness"
)

var (
	zoneLosses = flag.Int("zones", 4, "clusters to draw, each of which loses a zone")
	firstSeed  = flag.Int("seed", 1, "the first seed for clusters and fleets")
)

// TestLosingAZone drills, and then has the real controllers evict the zone's pods and kube-scheduler place the new ones.
func TestLosingAZone(t *testing.T) {
	t.Parallel()
	m := newMember(t, "zoned", 0)
	m.StartControllers(t, "deployment", "replicaset", "statefulset", "daemonset", "garbagecollector", "persistentvolume-binder", "taint-eviction-controller")
	m.StartScheduler(t)
	m.StartKubelets(t, nil)
	m.StartProvisioner(t)
	m.ApplyYAML(t, zonalClass)
	m.server = harness.Serve(t, "--kubeconfig="+m.Kubeconfig)
	results := &tally{byCode: map[string]int{}}
	for seed := *firstSeed; seed < *firstSeed+*zoneLosses; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { m.loseAZone(t, newDice(t, seed), results) })
	}
	t.Log(results)
	if results.plain == 0 {
		t.Error("every drill had a caveat")
	}
}

func (m member) loseAZone(t *testing.T, d dice, results *tally) {
	m.ApplyYAML(t, "{apiVersion: v1, kind: Namespace, metadata: {name: %s}}", d.namespace)
	nodes, cpus := d.nodes(d.between(4, 9))
	m.Apply(t, nodes...)
	workloads := m.ApplyYAML(t, `{apiVersion: apps/v1, kind: DaemonSet, metadata: {namespace: %s, name: agent}, spec: {selector: {matchLabels: {app: agent}},
  template: {metadata: {labels: {app: agent}}, spec: {containers: [{name: main, image: app, resources: {requests: {cpu: 500m}}}]}}}}`, d.namespace)
	calm := func() map[string]int {
		return awaitCalm(t, 2*time.Second, func() (map[string]int, bool) { return m.running(t, d.namespace) })
	}
	harness.Await(t, "whether the DaemonSet runs", true, func() bool { return calm()["agent"] > 0 })
	for left := float64(cpus*d.between(35, 75)) / 100; left > 0; {
		w, size := d.workload(fmt.Sprint("app", len(workloads)), true)
		workloads = append(workloads, m.Apply(t, w)...)
		left -= size
	}
	defer m.clear(t, d.namespace)
	defer func() { m.Delete(t, workloads...) }()
	before := calm()
	workloads = slices.DeleteFunc(workloads, func(w *harness.Object) bool {
		partial := before[w.GetName()] < replicasOf(w)
		if partial {
			m.Delete(t, w)
		}
		return partial
	})
	before = calm()

	zone := oneOf(d, "a", "b", "c")
	drilled := m.server.Drill(t, &headroompb.DrillRequest{LoseNodes: zoneLabel + "=" + zone})[0]
	for _, effect := range []string{"NoSchedule", "NoExecute"} {
		for _, node := range nodes {
			if node.GetLabels()[zoneLabel] == zone {
				m.Patch(t, node, "spec: {taints: [{key: "+harness.Dark+", effect: "+effect+"}]}")
			}
		}
	}
	after := awaitCalm(t, 2*time.Second, func() (map[string]int, bool) { return m.runningBeside(t, d.namespace, true) })
	for _, node := range nodes {
		m.Patch(t, node, "spec: {taints: null}")
	}
	missing := map[string]int{}
	for _, w := range workloads[1:] {
		missing[w.GetName()] = before[w.GetName()] - after[w.GetName()]
	}
	results.add(t, drilled, missing)
}

// replicasOf is 0 for a DaemonSet, and for a kind that has no such count.
func replicasOf(w *harness.Object) int {
	replicas, _, _ := unstructured.NestedInt64(w.Object, "spec", "replicas")
	parallelism, _, _ := unstructured.NestedInt64(w.Object, "spec", "parallelism")
	return int(replicas + parallelism)
}

const zonalClass = "{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: zonal}, provisioner: zonal.example.com, volumeBindingMode: WaitForFirstConsumer}"
