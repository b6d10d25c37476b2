package harness

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"google.golang.org/grpc"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
)

// KarmadaNamespaces has those of the estimators' Services and of the Clusters' Secrets.
const KarmadaNamespaces = `
{apiVersion: v1, kind: Namespace, metadata: {name: karmada-system}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: karmada-cluster}}`

// Token returns one for a service account, which it makes if there is none.
func (p *Plane) Token(t testing.TB, namespace, name string) string {
	t.Helper()
	accounts := p.Kube.CoreV1().ServiceAccounts(namespace)
	_, err := accounts.Create(t.Context(), &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	if !apierrors.IsAlreadyExists(err) {
		Check(t, err)
	}
	issued, err := accounts.CreateToken(t.Context(), name, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	Check(t, err)
	return issued.Status.Token
}

// AdminToken makes a service account an administrator, as joining Karmada does.
func (p *Plane) AdminToken(t testing.TB, name string) string {
	t.Helper()
	p.ApplyYAML(t, `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: %[1]s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, namespace: kube-system, name: %[1]s}]`, name)
	p.AwaitRole(t, "cluster-admin", "system:serviceaccount:kube-system:"+name)
	return p.Token(t, "kube-system", name)
}

// StoreCredentials makes the Secret for Clusters that lead to a member.
func (p *Plane) StoreCredentials(t testing.TB, name string, member *Plane) *Object {
	t.Helper()
	return p.ApplyYAML(t, "{apiVersion: v1, kind: Secret, metadata: {namespace: karmada-cluster, name: %s}, stringData: {token: %q, caBundle: %q}}",
		name, member.AdminToken(t, name), member.CA.CertPEM)[0]
}

// NewCluster returns a Cluster in push mode.
func NewCluster(t testing.TB, name, endpoint, secret string) *Object {
	t.Helper()
	return Parse(t, `{apiVersion: cluster.karmada.io/v1alpha1, kind: Cluster, metadata: {name: %[1]s},
  spec: {id: %[1]s, syncMode: Push, apiEndpoint: %[2]q, secretRef: {namespace: karmada-cluster, name: %[3]q}}}`, name, endpoint, secret)[0]
}

// EstimatorOf is the address at which karmada-scheduler would look for a cluster's estimator, or empty.
func (p *Plane) EstimatorOf(t testing.TB, cluster string) string {
	t.Helper()
	s, err := p.Kube.CoreV1().Services("karmada-system").Get(t.Context(), "karmada-scheduler-estimator-"+cluster, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return ""
	}
	Check(t, err)
	if s.Spec.Type != corev1.ServiceTypeExternalName || s.Spec.Ports[0].Port != 10352 {
		t.Fatalf("the scheduler cannot use this Service: %v", s)
	}
	return fmt.Sprint(s.Spec.ExternalName, ":", s.Spec.Ports[0].TargetPort.IntVal)
}

// ServeFleet starts a plaintext fleet server, and waits until it is ready.
func ServeFleet(t testing.TB, karmadaKubeconfig string, flags ...string) *Server {
	t.Helper()
	s := Launch(t, ServerOptions{Fleet: true, Flags: append([]string{"--karmada-kubeconfig=" + karmadaKubeconfig}, flags...)})
	s.AwaitReadiness(t)
	return s
}

// Render returns the chart's objects for karmada-system. Unless the values say otherwise, the commit check is registered
// at a port that refuses.
func Render(t testing.TB, values string) []*Object {
	t.Helper()
	out, err := exec.Command(Path(t, "bin", "tools", "helm"), "template", Path(t, "deploy", "chart"), "-n", "karmada-system",
		"--set", "check.address=127.0.0.1:1,"+values).Output()
	Check(t, err)
	return Parse(t, "%s", out)
}

// CheckFlags have a fleet server serve the commit check, with a certificate from the plane's authority.
func (p *Plane) CheckFlags(t testing.TB, address string) []string {
	t.Helper()
	pair := p.CA.Issue(t, Subject{Name: "check"})
	folder := filepath.Dir(pair.CertFile)
	Check(t, os.WriteFile(filepath.Join(folder, "tls.key"), pair.KeyPEM, 0o600))
	return []string{"--webhook-bind-address=" + address, "--webhook-cert-dir=" + folder}
}

// CheckValues have the chart register the commit check at an address, for [Plane.CheckFlags].
func (p *Plane) CheckValues(address string) string {
	return fmt.Sprintf("check.address=%s,check.key=%s,check.caBundle=%s", address, CheckKey, p.CA.CertPEM)
}

// CheckKey is in the path of that registration.
const CheckKey = "0123456789abcdefghijklmnopqrstuv"

// AwaitReadiness waits for the readiness probe to pass.
func (s *Server) AwaitReadiness(t testing.TB) {
	t.Helper()
	s.AwaitReady(t, func() error {
		code, body, err := HTTPGet("http://" + s.ProbeAddress + "/readyz")
		if err == nil && code != http.StatusOK {
			return errors.New(body)
		}
		return err
	})
}

// For returns the server with Karmada's calls aimed at another cluster.
func (s *Server) For(cluster string) *Server {
	aimed := *s
	aimed.options.Cluster = cluster
	return &aimed
}

// Status is nil for a cluster that the server does not list.
func (s *Server) Status(t testing.TB, cluster string) *headroompb.Cluster {
	t.Helper()
	reply, err := s.Fleet.ListClusters(t.Context(), &headroompb.ListClustersRequest{PageSize: 1000}, grpc.WaitForReady(true))
	Check(t, err)
	for _, c := range reply.GetClusters() {
		if c.GetName() == cluster {
			return c
		}
	}
	return nil
}

// AwaitState takes an empty state for a cluster that is not listed.
func (s *Server) AwaitState(t testing.TB, cluster, want string) {
	t.Helper()
	Eventually(t, func() error {
		if status := s.Status(t, cluster); status.GetState() != want {
			return fmt.Errorf("%s is {%v}, want the state %q", cluster, status, want)
		}
		return nil
	})
}

// Drill returns every scenario.
func (s *Server) Drill(t testing.TB, request *headroompb.DrillRequest) (scenarios []*headroompb.Scenario) {
	t.Helper()
	stream, err := s.Drills.Drill(t.Context(), request)
	Check(t, err)
	for {
		step, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return scenarios
		}
		Check(t, err)
		if step.GetScenario() != nil {
			scenarios = append(scenarios, step.GetScenario())
		}
	}
}
