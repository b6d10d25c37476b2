// Package fleet runs Headroom, with only the chart's rights, between a control plane and members that
// have real controllers and schedulers.
//
// With KARMADA_BIN and KARMADA_SRC the control plane is a whole Karmada. Each story is also told with
// a stand-in, for which the test itself binds, assigns and delivers.
package fleet

import (
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headroom-k8s/headroom/test/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

var sharedEtcd = harness.Shared(func(t testing.TB) *harness.Etcd { return harness.StartEtcd(t) })

// customKinds are served by every plane. The tests do their operators' work.
var customKinds = []string{
	"flink.apache.org/v1beta1 FlinkDeployment", "sparkoperator.k8s.io/v1beta2 SparkApplication", "ray.io/v1 RayJob", "ray.io/v1 RayCluster",
}

func defineCustomKinds(t testing.TB, plane *harness.Plane) {
	for _, kind := range customKinds {
		version, name, _ := strings.Cut(kind, " ")
		plane.DefineKindOf(t, harness.Parse(t, "{apiVersion: %s, kind: %s}", version, name)[0])
	}
}

// member is a cluster of nodes with 10 CPUs each, and its Headroom.
type member struct {
	*harness.Plane
	name   string
	server *harness.Server
	// slowOnesStart lets the pods that have slowLabel become ready.
	slowOnesStart *atomic.Bool
}

const slowLabel = "slow"

// newMember has nodes, and nothing that would run pods on them.
func newMember(t testing.TB, name string, nodes int) member {
	m := member{Plane: sharedEtcd(t).StartPlane(t, harness.PlaneOptions{}), name: name, slowOnesStart: &atomic.Bool{}}
	for i := range nodes {
		m.Apply(t, harness.Node(t, fmt.Sprint("n", i), "10"))
	}
	return m
}

func startMember(t testing.TB, controlPlane *harness.Plane, name string, nodes int) member {
	m := newMember(t, name, nodes)
	defineCustomKinds(t, m.Plane)
	m.StartControllers(t, "deployment", "replicaset", "garbagecollector")
	m.StartScheduler(t)
	m.StartKubelets(t, func(pod *corev1.Pod) bool { return pod.Labels[slowLabel] == "" || m.slowOnesStart.Load() })
	m.server = harness.Launch(t, harness.ServerOptions{Cluster: name, Flags: []string{
		"--kubeconfig=" + grant(t, m.Plane, "headroom", "home=host,part=member-access,clusterName="+name),
		"--karmada-kubeconfig=" + grant(t, controlPlane, "headroom-"+name, "home=host,part=control-plane,clusterName="+name),
	}})
	m.server.AwaitAnswers(t)
	publishEstimator(t, controlPlane, name, m.server.Address)
	return m
}

func publishEstimator(t testing.TB, controlPlane *harness.Plane, cluster, address string) {
	controlPlane.ApplyYAML(t, `{apiVersion: v1, kind: Service, metadata: {namespace: karmada-system, name: karmada-scheduler-estimator-%s},
  spec: {type: ExternalName, externalName: 127.0.0.1, ports: [{port: 10352, targetPort: %s}]}}`, cluster, harness.Port(address))
}

// runPod puts a pod on a node.
func (m member) runPod(t testing.TB, name, node string, cpu int) *harness.Object {
	return m.ApplyYAML(t, "{apiVersion: v1, kind: Pod, metadata: {namespace: default, name: %s}, spec: %s}",
		name, strings.Replace(podSpec(cpu), "{", "{nodeName: "+node+", ", 1))[0]
}

// grant applies a part of the chart, and returns the kubeconfig of its account once that is in force.
func grant(t testing.TB, plane *harness.Plane, account, values string) string {
	plane.ApplyYAML(t, "{apiVersion: v1, kind: Namespace, metadata: {name: karmada-system}}")
	plane.Apply(t, harness.Render(t, values)...)
	plane.AwaitRole(t, account, "system:serviceaccount:karmada-system:"+account)
	return plane.ServiceAccountKubeconfig(t, "karmada-system", account)
}

// free is how many CPUs Headroom would give a stranger.
func (m member) free(t testing.TB) int { return m.server.Ask(t, stranger(t)) }

func stranger(t testing.TB) harness.Workload {
	return harness.Deployment(t, "elsewhere", "stranger", 0, "1")
}

// pods counts a namespace's pods that have a node, and those that have none.
func (m member) pods(t testing.TB, namespace string) string {
	list, err := m.Kube.CoreV1().Pods(namespace).List(t.Context(), metav1.ListOptions{})
	harness.Check(t, err)
	bound := 0
	for _, pod := range list.Items {
		if pod.Spec.NodeName != "" {
			bound++
		}
	}
	return fmt.Sprintf("%d bound, %d pending", bound, len(list.Items)-bound)
}

// whole is a Karmada with two members: m1 has 40 CPUs, and m2 has 20.
type whole struct {
	karmada
	m1, m2 member
}

var sharedWhole = harness.Shared(func(t testing.TB) whole {
	w := whole{karmada: startKarmada(t, sharedEtcd(t))}
	defineCustomKinds(t, w.Plane)
	w.m1 = startMember(t, w.Plane, "m1", 4)
	w.m2 = startMember(t, w.Plane, "m2", 2)
	w.join(t, w.m1, "tier: edge", "provider: aws, region: west, zones: [a, b]")
	w.join(t, w.m2, "", "")
	w.startControllers(t, w.m1, w.m2)
	return w
})

func needKarmada(t testing.TB) {
	if os.Getenv("KARMADA_BIN") == "" || os.Getenv("KARMADA_SRC") == "" {
		t.Skip("set KARMADA_BIN to a folder with Karmada's programs, and KARMADA_SRC to their source")
	}
}

func wholeKarmada(t *testing.T) whole {
	needKarmada(t)
	return sharedWhole(t)
}

// standIn is a plain API server with Karmada's resources, and one member like m1.
type standIn struct {
	*harness.Plane
	m1 member
}

var sharedStandIn = harness.Shared(func(t testing.TB) standIn {
	s := standIn{Plane: sharedEtcd(t).StartPlane(t, harness.PlaneOptions{})}
	s.InstallKarmada(t)
	defineCustomKinds(t, s.Plane)
	s.m1 = startMember(t, s.Plane, "m1", 4)
	return s
})
