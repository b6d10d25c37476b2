package fleet

import (
	"flag"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/headroom-k8s/headroom/test/internal/harness"
)

var stock = flag.String("stock", "", "the stock estimator's program, for BenchmarkQueue; it listens on every interface")

// pool is a whole Karmada at its default settings. Its members run pods: m1 has four nodes of 10 CPUs, and m2 has two.
type pool struct {
	karmada
	members []member
	// servers are the replicas of a fleet server. Karmada calls the first that runs.
	servers []*harness.Server
}

// setup says what a pool's estimator is.
type setup struct {
	stock, publish bool
	// check registers the commit check, and noEstimators keeps the scheduler from asking.
	check, noEstimators bool
	replicas            int
	// gates are for the scheduler and the controller manager.
	gates string
	// flags are for the servers.
	flags []string
	// prepare, if set, changes the members before they join.
	prepare func([]member)
}

func startPool(t testing.TB, s setup) pool {
	p := pool{karmada: startKarmada(t, sharedEtcd(t)), members: []member{newMember(t, "m1", 4), newMember(t, "m2", 2)}}
	if s.prepare != nil {
		s.prepare(p.members)
	}
	for _, m := range p.members {
		m.StartControllers(t, "deployment", "replicaset", "job", "garbagecollector")
		m.StartScheduler(t)
		m.StartKubelets(t, nil)
		p.join(t, m, "", "")
		if s.stock {
			p.startStock(t, m)
		}
	}
	if !s.stock {
		p.servers = p.startHeadroom(t, s)
	}
	p.runAlone(t, "controller-manager", fmt.Sprint("--enable-cluster-resource-modeling=", !s.publish), "--feature-gates="+s.gates)
	for _, m := range p.members {
		harness.Await(t, "whether Karmada finds "+m.name+" ready", true, func() bool {
			status, _, _ := unstructured.NestedMap(p.Get(t, harness.NewCluster(t, m.name, "", "")).Object, "status")
			return status["resourceSummary"] != nil && status["apiEnablements"] != nil && p.EstimatorOf(t, m.name) != ""
		})
	}
	p.runAlone(t, "scheduler", fmt.Sprint("--enable-scheduler-estimator=", !s.noEstimators), "--feature-gates="+s.gates)
	// Karmada may see a workload before the policy that was stored for it, and the first policy to match keeps it.
	others := "labelSelector: {matchExpressions: [{key: policy, operator: DoesNotExist}]}"
	p.ApplyYAML(t, `{apiVersion: policy.karmada.io/v1alpha1, kind: PropagationPolicy, metadata: {namespace: default, name: all}, spec: {
  resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, %[1]s}, {apiVersion: batch/v1, kind: Job, %[1]s}],
  placement: {replicaScheduling: {replicaSchedulingType: Divided, replicaDivisionPreference: Aggregated}}}}`, others)
	first := p.Apply(t, harness.Deployment(t, "default", "first", 1, "1").Object)
	p.awaitPods(t, "first", 1)
	p.Delete(t, first...)
	p.awaitPods(t, "first", 0)
	return p
}

func (p pool) startHeadroom(t testing.TB, s setup) (servers []*harness.Server) {
	service, values := harness.FreeAddress(t), fmt.Sprint("home=fleet,part=control-plane,publishSummary=", s.publish)
	checks := make([]string, max(1, s.replicas))
	for i := range checks {
		checks[i] = harness.FreeAddress(t)
	}
	if s.check {
		values += "," + p.CheckValues(spreadCalls(t, p.Plane, checks...))
	}
	kubeconfig := grant(t, p.Plane, "headroom-fleet", values)
	var addresses []string
	for _, check := range checks {
		flags := append([]string{"--advertise-address=" + service, fmt.Sprint("--publish-summary=", s.publish)}, s.flags...)
		if s.check {
			flags = append(flags, p.CheckFlags(t, check)...)
		}
		server := harness.ServeFleet(t, kubeconfig, flags...)
		servers, addresses = append(servers, server), append(addresses, server.Address)
	}
	balance(t, service, addresses...)
	return servers
}

func (p pool) startStock(t testing.TB, m member) {
	address := harness.FreeAddress(t)
	harness.Start(t, *stock, append(noListeners, "--kubeconfig="+m.Kubeconfig, "--cluster-name="+m.name, "--server-port="+harness.Port(address))...)
	publishEstimator(t, p.Plane, m.name, address)
}

// pods returns those of all members.
func (p pool) pods(t testing.TB, selector string) (all []corev1.Pod) {
	for _, m := range p.members {
		list, err := m.Kube.CoreV1().Pods("default").List(t.Context(), metav1.ListOptions{LabelSelector: selector})
		harness.Check(t, err)
		all = append(all, list.Items...)
	}
	return all
}

// count takes an empty name for all apps.
func (p pool) count(t testing.TB, app string) string {
	phases := map[corev1.PodPhase]int{}
	for _, pod := range p.pods(t, strings.TrimSuffix("app="+app, "=")) {
		phases[pod.Status.Phase]++
	}
	return fmt.Sprintf("%d running, %d pending", phases[corev1.PodRunning], phases[corev1.PodPending])
}

func (p pool) awaitPods(t testing.TB, app string, running int) {
	t.Helper()
	harness.Await(t, "the pods of "+app, fmt.Sprintf("%d running, 0 pending", running), func() string { return p.count(t, app) })
}

func (p pool) awaitRefusal(t testing.TB, workload *harness.Object) *harness.Object {
	t.Helper()
	binding := p.bindingOf(t, workload)
	harness.Await(t, "whether "+workload.GetName()+" is refused", true, func() bool {
		return meta.IsStatusConditionFalse(harness.FromObject[decided](t, p.Get(t, binding)).Status.Conditions, "Scheduled")
	})
	return binding
}
