package fleet

import (
	"crypto/tls"
	"encoding/base64"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/headroom-k8s/headroom/test/internal/harness"
)

const (
	aggregatedName = "karmada-aggregated-apiserver"
	componentsGate = "MultiplePodTemplatesScheduling=true"
)

var noListeners = []string{"--metrics-bind-address=0", "--health-probe-bind-address=0"}

// karmada is the real control plane, put together as its own manifests in KARMADA_SRC say.
type karmada struct {
	*harness.Plane
	serving harness.KeyPair
}

func startKarmada(t testing.TB, etcd *harness.Etcd) karmada {
	front := harness.NewCA(t)
	proxy := front.Issue(t, harness.Subject{Name: "front-proxy"})
	k := karmada{Plane: etcd.StartPlane(t, harness.PlaneOptions{Flags: []string{
		"--proxy-client-cert-file=" + proxy.CertFile, "--proxy-client-key-file=" + proxy.KeyFile,
		"--requestheader-client-ca-file=" + front.CertFile, "--requestheader-allowed-names=front-proxy",
		"--requestheader-username-headers=X-Remote-User", "--requestheader-group-headers=X-Remote-Group",
		"--requestheader-extra-headers-prefix=X-Remote-Extra-",
	}})}
	k.serving = k.CA.Issue(t, harness.Subject{Name: "karmada", DNSNames: []string{aggregatedName + ".karmada-system.svc"}})
	k.ApplyYAML(t, harness.KarmadaNamespaces)
	definitions, err := filepath.Glob(source("charts", "karmada", "_crds", "bases", "*", "*.yaml"))
	harness.Check(t, err)
	for _, path := range definitions {
		k.ApplyFile(t, path)
	}
	k.startAggregatedServer(t, etcd)
	k.startWebhook(t)
	k.StartControllers(t, "namespace", "garbagecollector")
	return k
}

func source(path ...string) string {
	return filepath.Join(os.Getenv("KARMADA_SRC"), filepath.Join(path...))
}

func (k karmada) run(t testing.TB, program string, flags ...string) *harness.Process {
	return harness.Start(t, harness.KarmadaBinary(program), append(flags, "--kubeconfig="+k.Kubeconfig)...)
}

// manifest reads one of Karmada's, for our certificate authority.
func (k karmada) manifest(t testing.TB, name string) string {
	text, err := os.ReadFile(source("artifacts", "deploy", name))
	harness.Check(t, err)
	return strings.ReplaceAll(string(text), "{{caBundle}}", base64.StdEncoding.EncodeToString(k.CA.CertPEM))
}

func (k karmada) startAggregatedServer(t testing.TB, etcd *harness.Etcd) {
	port := harness.Port(harness.FreeAddress(t))
	server := k.run(t, "aggregated-apiserver", "--authentication-kubeconfig="+k.Kubeconfig, "--authorization-kubeconfig="+k.Kubeconfig,
		"--etcd-servers="+etcd.Endpoint, "--etcd-prefix="+k.EtcdPrefix+"-aggregated", "--bind-address=127.0.0.1", "--secure-port="+port,
		"--tls-cert-file="+k.serving.CertFile, "--tls-private-key-file="+k.serving.KeyFile, "--enable-priority-and-fairness=false")
	objects := harness.Parse(t, "%s", k.manifest(t, aggregatedName+"-apiservice.yaml"))
	number, err := strconv.ParseInt(port, 10, 64)
	harness.Check(t, err)
	harness.Check(t, unstructured.SetNestedField(objects[0].Object, number, "spec", "service", "port"))
	harness.Check(t, unstructured.SetNestedField(objects[1].Object, "127.0.0.1", "spec", "externalName"))
	k.Apply(t, objects[1], objects[0])
	server.AwaitReady(t, func() error {
		return k.Kube.RESTClient().Get().AbsPath("/apis/cluster.karmada.io/v1alpha1/clusters").Do(t.Context()).Error()
	})
}

func (k karmada) startWebhook(t testing.TB) {
	address := harness.FreeAddress(t)
	folder := filepath.Dir(harness.WriteFile(t, "tls.crt", k.serving.CertPEM))
	harness.Check(t, os.WriteFile(filepath.Join(folder, "tls.key"), k.serving.KeyPEM, 0o600))
	webhook := k.run(t, "webhook", append(noListeners, "--bind-address=127.0.0.1", "--secure-port="+harness.Port(address),
		"--cert-dir="+folder, "--feature-gates="+componentsGate)...)
	webhook.AwaitReady(t, func() error {
		conn, err := tls.Dial("tcp", address, k.CA.ClientTLS())
		if err != nil {
			return err
		}
		return conn.Close()
	})
	text := strings.ReplaceAll(k.manifest(t, "webhook-configuration.yaml"), "karmada-webhook.karmada-system.svc:443", address)
	k.ApplyYAML(t, "%s", regexp.MustCompile(`timeoutSeconds: \d+`).ReplaceAllString(text, "timeoutSeconds: 20"))
}

// join registers a member in push mode. A scheduler that runs would look for its estimator in the
// cluster's DNS, unless the Service exists already.
func (k karmada) join(t testing.TB, m member, labels, place string) {
	k.StoreCredentials(t, m.name, m.Plane)
	m.ApplyYAML(t, "{apiVersion: v1, kind: Namespace, metadata: {name: karmada-cluster}}")
	k.ApplyYAML(t, `
{apiVersion: v1, kind: Secret, metadata: {namespace: karmada-cluster, name: %[1]s-impersonator}, stringData: {token: %[2]q}}
---
apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata: {name: %[1]s, labels: {%[4]s}}
spec: {
  id: %[1]s, syncMode: Push, apiEndpoint: %[3]q,
  secretRef: {namespace: karmada-cluster, name: %[1]s}, impersonatorSecretRef: {namespace: karmada-cluster, name: %[1]s-impersonator},
  %[5]s}`, m.name, m.Token(t, "karmada-cluster", "karmada-impersonator"), m.Config.Host, labels, place)
}

// startControllers returns the scheduler, when Karmada has seen the members.
func (k karmada) startControllers(t testing.TB, members ...member) *harness.Process {
	// The scheduler takes the lower of our answer and its own, which resource models would round down.
	return k.startControllersWith(t, componentsGate, "CustomizedClusterResourceModeling=false,"+componentsGate, members...)
}

// startControllersWith takes the gates of the controller manager beyond Failover, and those of the scheduler.
func (k karmada) startControllersWith(t testing.TB, gates, schedulerGates string, members ...member) *harness.Process {
	quick := []string{"--kube-api-qps=500", "--kube-api-burst=500"}
	k.runAlone(t, "controller-manager", append(quick,
		"--cluster-status-update-frequency=1s", "--cluster-failure-threshold=5s", "--feature-gates=Failover=true,"+gates,
		"--enable-no-execute-taint-eviction", "--resource-eviction-rate=10",
	)...)
	scheduler := k.runAlone(t, "scheduler", append(quick, "--enable-scheduler-estimator", "--feature-gates="+schedulerGates)...)
	for _, m := range members {
		k.awaitSummary(t, m)
	}
	return scheduler
}

// runAlone runs a program that would otherwise elect a leader.
func (k karmada) runAlone(t testing.TB, program string, flags ...string) *harness.Process {
	return k.run(t, program, slices.Concat(noListeners, []string{"--leader-elect=false"}, flags)...)
}

func (k karmada) awaitSummary(t testing.TB, m member) {
	cluster := harness.Parse(t, "{apiVersion: cluster.karmada.io/v1alpha1, kind: Cluster, metadata: {name: %s}}", m.name)[0]
	harness.Await(t, "whether Karmada has read "+m.name, true, func() bool {
		_, seen, _ := unstructured.NestedMap(k.Get(t, cluster).Object, "status", "resourceSummary")
		return seen
	})
}

// byRoom is the placement that obeys an estimator.
const byRoom = "replicaScheduling: {replicaSchedulingType: Divided, replicaDivisionPreference: Weighted, weightPreference: {dynamicWeight: AvailableReplicas}}"

// propagate submits a workload with the fields of its placement, and returns its binding once there is one.
func (k karmada) propagate(t testing.TB, workload *harness.Object, placement string) *harness.Object {
	k.claim(t, workload, placement, "")
	namePolicy(workload, workload.GetName())
	k.Apply(t, workload)
	return k.bindingOf(t, workload)
}

// namePolicy labels a workload as having a policy of its own, so that a pool's policy for all others leaves it alone.
func namePolicy(workload *harness.Object, name string) {
	workload.SetLabels(labels.Merge(workload.GetLabels(), labels.Set{"policy": name}))
}

// claim stores a policy for an object, with the fields of its placement, and a line of other fields.
func (k karmada) claim(t testing.TB, workload *harness.Object, placement, more string) {
	k.ApplyYAML(t, `
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {namespace: %q, name: %q}
spec:
  resourceSelectors: [{apiVersion: %q, kind: %q, name: %[2]q}]
  placement: {%[5]s}
  %s`, workload.GetNamespace(), workload.GetName(), workload.GetAPIVersion(), workload.GetKind(), placement, more)
}

// bindingOf waits until there is one.
func (k karmada) bindingOf(t testing.TB, workload *harness.Object) *harness.Object {
	return await(t, k.Plane, harness.Parse(t, "{apiVersion: work.karmada.io/v1alpha2, kind: ResourceBinding, metadata: {namespace: %s, name: %s}}",
		workload.GetNamespace(), harness.BindingName(workload))[0])
}

// decided is what the scheduler has written to a binding.
type decided struct {
	Spec struct {
		Clusters []struct {
			Name     string `json:"name"`
			Replicas int    `json:"replicas"`
		} `json:"clusters"`
	} `json:"spec"`
	Status struct {
		Conditions []metav1.Condition `json:"conditions"`
		Deliveries []struct {
			Cluster string `json:"clusterName"`
			Failure string `json:"appliedMessage"`
		} `json:"aggregatedStatus"`
	} `json:"status"`
}

// awaitVerdict returns a binding once the scheduler has assigned or refused it.
func (k karmada) awaitVerdict(t testing.TB, binding *harness.Object) *harness.Object {
	harness.Await(t, "whether the binding has a verdict", true, func() bool {
		binding = k.Get(t, binding)
		return len(harness.FromObject[decided](t, binding).Status.Conditions) > 0
	})
	return binding
}

// await returns an object once a plane has it.
func await(t testing.TB, plane *harness.Plane, o *harness.Object) (stored *harness.Object) {
	t.Helper()
	harness.Eventually(t, func() (err error) {
		stored, err = plane.Client(t, o).Get(t.Context(), o.GetName(), metav1.GetOptions{})
		return err
	})
	return stored
}
