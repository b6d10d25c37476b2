package differential

import (
	"flag"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	"github.com/headroom-k8s/headroom/test/internal/harness"
)

var members = flag.Uint64("members", 2, "members to draw for the test with Karpenter")

// calm is how long no pod must have started for Karpenter to be done. It gathers pods for a second.
const calm = 5 * time.Second

// Each member first gets as many replicas as Headroom offers, which must all run. Then it gets many more.
func TestAgainstKarpenter(t *testing.T) {
	if !harness.Isolate(t) {
		return
	}
	etcd := harness.StartEtcd(t)
	var mu sync.Mutex
	var offered, ran, exact int
	t.Run("members", func(t *testing.T) {
		for seed := *firstSeed; seed < *firstSeed+*members; seed++ {
			t.Run(fmt.Sprint("seed-", seed), func(t *testing.T) {
				t.Parallel()
				offer, runs := newDice(seed).grow(t, etcd.StartPlane(t, harness.PlaneOptions{}))
				mu.Lock()
				defer mu.Unlock()
				if offered, ran = offered+offer, ran+runs; offer == runs {
					exact++
				}
			})
		}
	})
	t.Logf("Headroom offered %d of the %d replicas that ran, and was exact in %d of %d members.", offered, ran, exact, *members)
	goal := 90
	if *members < 10 {
		goal = 75 // one pool that gets a larger machine than it has had weighs too much among so few
	}
	if offered*100 < ran*goal {
		t.Errorf("that is less than %d%%", goal)
	}
}

func (d dice) grow(t *testing.T, member *harness.Plane) (offered, ran int) {
	member.StartScheduler(t)
	member.StartControllers(t, "deployment", "replicaset", "daemonset")
	member.StartKubelets(t, nil)
	member.StartKarpenter(t)
	pools, daemons := d.between(1, 3), d.between(0, 2)
	for i := range daemons {
		member.ApplyYAML(t, `{apiVersion: apps/v1, kind: DaemonSet, metadata: {namespace: kube-system, name: d%[1]d}, spec: {
  selector: {matchLabels: {app: d%[1]d}}, template: {metadata: {labels: {app: d%[1]d}}, spec: {
    priorityClassName: system-node-critical, tolerations: [{operator: Exists}], nodeSelector: {%s},
    containers: [{name: main, image: app, resources: {requests: {cpu: %d00m}}}]}}}}`, i, oneOf(d, "", "", "tier: fast"), d.between(1, 6))
	}
	for i := range pools {
		pool := d.nodePool(i)
		t.Logf("%+v", pool)
		member.AddPool(t, pool)
	}
	harness.Await(t, "whether each pool has a node", true, func() bool {
		running, others := member.PodsRunning(t, "kube-system")
		return running >= pools && others == 0 && startedPools(t, member) == pools
	})

	spec := d.growingPod()
	w := harness.Deployment(t, "default", "web", 0, fmt.Sprint(d.between(4, 25), "00m")).With(t, spec)
	member.Apply(t, w.Object)
	server := harness.Serve(t, "--kubeconfig="+member.Kubeconfig, "--work-budget=10s")
	reply := estimate(t, server, w)
	server.Kill()
	offered = int(reply.GetMaxReplicas() + reply.GetMade().GetGrowthReplicas())
	t.Logf("%d DaemonSets; for %v with %s Headroom offers %d: %v", daemons, reply.GetRequests(), spec, offered, reply.GetMade())

	running := func() int {
		n, _ := member.PodsRunning(t, "default")
		return n
	}
	member.Patch(t, w.Object, fmt.Sprintf("spec: {replicas: %d}", offered))
	harness.Await(t, "the replicas that run", offered, running)
	member.Patch(t, w.Object, fmt.Sprintf("spec: {replicas: %d}", offered*3/2+5))
	for last := time.Now(); time.Since(last) < calm; time.Sleep(200 * time.Millisecond) {
		if now := running(); now != ran {
			ran, last = now, time.Now()
		}
	}
	t.Logf("%d offered, %d ran", offered, ran)
	return offered, ran
}

// startedPools counts those that have a node that is ready for pods.
func startedPools(t *testing.T, member *harness.Plane) int {
	nodes, err := member.Kube.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{LabelSelector: "karpenter.sh/initialized"})
	harness.Check(t, err)
	pools := map[string]bool{}
	for _, node := range nodes.Items {
		pools[node.Labels["karpenter.sh/nodepool"]] = true
	}
	return len(pools)
}

func (d dice) nodePool(i int) harness.NodePool {
	cpus, nodes := oneOf(d, 4, 4, 8), d.between(3, 6)
	machines := []string{fmt.Sprintf("s-%dx-amd64-linux", cpus)}
	if d.percent(25) {
		machines = append(machines, fmt.Sprintf("s-%dx-amd64-linux", 2*cpus))
	}
	pool := harness.NodePool{
		Name: fmt.Sprint("pool-", i), Weight: d.between(0, 2), Machines: strings.Join(machines, ", "),
		Zones:  oneOf(d, "test-zone-a", "test-zone-a, test-zone-b", "test-zone-a, test-zone-b, test-zone-c"),
		Labels: oneOf(d, "tier: fast", "tier: slow"),
		Limits: oneOf(d, fmt.Sprint("cpu: ", cpus*nodes), fmt.Sprint("cpu: ", cpus*nodes+2), fmt.Sprintf("memory: %dGi", 4*cpus*nodes)),
	}
	if i > 0 && d.percent(50) {
		pool.Taints = "{key: dedicated, value: batch, effect: NoSchedule}"
	}
	return pool
}

// growingPod returns a patch for a pod's spec.
func (d dice) growingPod() string {
	const own = "labelSelector: {matchLabels: {app: web}}"
	return fmt.Sprintf("{nodeSelector: {%s}, tolerations: [%s], %s}",
		oneOf(d, "", "", "", "", "tier: fast", zone+": test-zone-a"), oneOf(d, "", "{key: dedicated, operator: Exists}"),
		oneOf(d, "", "", "", "",
			fmt.Sprintf("affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: %s, %s}]}}", host, own),
			fmt.Sprintf("topologySpreadConstraints: [{maxSkew: 1, whenUnsatisfiable: DoNotSchedule, topologyKey: %s, %s}]", zone, own)))
}

func estimate(t *testing.T, server *harness.Server, w harness.Workload) *headroompb.EstimateResponse {
	manifest := &headroompb.Workload_Manifest{Manifest: harness.JSON(t, w.Object)}
	reply, err := server.API.Estimate(t.Context(), &headroompb.EstimateRequest{Workload: &headroompb.Workload{Source: manifest}})
	harness.Check(t, err)
	return reply
}
