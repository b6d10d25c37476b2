package fleet

import (
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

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
	k.ApplyYAML(t, "{apiVersion: v1, kind: Namespace, metadata: {name: karmada-system}}")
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
		"--etcd-servers="+etcd.Endpoint, "--etcd-prefix=/aggregated", "--bind-address=127.0.0.1", "--secure-port="+port,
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

// join registers a member in push mode. Its estimator's Service must exist already, or the scheduler
// would look for it in the cluster's DNS.
func (k karmada) join(t testing.TB, m member, labels, place string) {
	m.ApplyYAML(t, `
{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: kube-system, name: karmada}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: karmada}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, namespace: kube-system, name: karmada}]`)
	token, err := m.Kube.CoreV1().ServiceAccounts("kube-system").CreateToken(t.Context(), "karmada", &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	harness.Check(t, err)
	k.ApplyYAML(t, `
{apiVersion: v1, kind: Secret, metadata: {namespace: karmada-system, name: %[1]s}, stringData: {token: %[2]q, caBundle: %[3]q}}
---
apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata: {name: %[1]s, labels: {%[5]s}}
spec: {id: %[1]s, syncMode: Push, apiEndpoint: %[4]q, secretRef: {namespace: karmada-system, name: %[1]s}, %[6]s}`,
		m.name, token.Status.Token, m.CA.CertPEM, m.Config.Host, labels, place)
}

// startControllers returns when Karmada has seen the members.
func (k karmada) startControllers(t testing.TB, members ...member) {
	flags := append(noListeners, "--leader-elect=false", "--kube-api-qps=500", "--kube-api-burst=500")
	k.run(t, "controller-manager", slices.Concat(flags, []string{"--cluster-status-update-frequency=1s", "--feature-gates=" + componentsGate})...)
	// The scheduler takes the lower of our answer and its own, which resource models would round down.
	k.run(t, "scheduler", slices.Concat(flags, []string{
		"--enable-scheduler-estimator", "--feature-gates=CustomizedClusterResourceModeling=false," + componentsGate,
	})...)
	for _, m := range members {
		cluster := harness.Parse(t, "{apiVersion: cluster.karmada.io/v1alpha1, kind: Cluster, metadata: {name: %s}}", m.name)[0]
		harness.Eventually(t, func() error {
			if _, seen, _ := unstructured.NestedMap(k.Get(t, cluster).Object, "status", "resourceSummary"); !seen {
				return fmt.Errorf("%s has not been read yet", m.name)
			}
			return nil
		})
	}
}

// byRoom is the placement that obeys an estimator.
const byRoom = "replicaScheduling: {replicaSchedulingType: Divided, replicaDivisionPreference: Weighted, weightPreference: {dynamicWeight: AvailableReplicas}}"

// propagate submits a workload with the fields of its placement, and returns its binding once there is one.
func (k karmada) propagate(t testing.TB, workload *harness.Object, placement string) *harness.Object {
	k.ApplyYAML(t, `
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {namespace: %q, name: %q}
spec:
  resourceSelectors: [{apiVersion: %q, kind: %q, name: %[2]q}]
  placement: {%[5]s}`, workload.GetNamespace(), workload.GetName(), workload.GetAPIVersion(), workload.GetKind(), placement)
	k.Apply(t, workload)
	return await(t, k.Plane, harness.Parse(t, "{apiVersion: work.karmada.io/v1alpha2, kind: ResourceBinding, metadata: {namespace: %s, name: %s}}",
		workload.GetNamespace(), harness.BindingName(workload))[0])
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
