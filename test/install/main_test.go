// Package install checks what an operator sets up: the chart, its permissions, the stock command
// lines, the monitoring files, and `headroom doctor` on a control plane.
package install

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headroom-k8s/headroom/test/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

var etcd = harness.Shared(func(t testing.TB) *harness.Etcd { return harness.StartEtcd(t) })

// room is how many one-CPU replicas fit on the nodes of [addNodes].
const room = 8

func addNodes(t testing.TB, member *harness.Plane) {
	t.Helper()
	member.Apply(t, harness.Node(t, "a", "4"), harness.Node(t, "b", "4"))
}

// plainMember is a member for the tests that do not change it.
var plainMember = harness.Shared(func(t testing.TB) *harness.Plane {
	member := etcd(t).StartPlane(t, harness.PlaneOptions{})
	addNodes(t, member)
	return member
})

func web(t testing.TB) harness.Workload { return harness.Deployment(t, "default", "web", 1, "1") }

// helm runs the copy that `make test-tools` builds, apart from the user's own settings.
func helm(t *testing.T, args ...string) (string, error) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), harness.Path(t, "bin", "tools", "helm"), args...)
	cmd.Dir = harness.Path(t)
	cmd.Env = []string{"HOME=" + t.TempDir()}
	out, err := cmd.CombinedOutput()
	if err != nil {
		return string(out), fmt.Errorf("helm %s: %w\n%s", strings.Join(args, " "), err, out)
	}
	return string(out), nil
}

const chart = "deploy/chart"

// leaveNothing lets the next release be in another namespace.
const leaveNothing = "deleteReservations=true"

// release is the chart installed in one namespace of one API server.
type release struct {
	plane     *harness.Plane
	namespace string
}

// install installs or upgrades the release. Each value is NAME=VALUE, and the cluster's name is set.
func (r release) install(t *testing.T, values ...string) {
	t.Helper()
	r.installChart(t, chart, values...)
}

func (r release) installChart(t *testing.T, chart string, values ...string) {
	t.Helper()
	args := []string{"upgrade", "--install", "headroom", chart, "--kubeconfig=" + r.plane.Kubeconfig, "-n", r.namespace, "--create-namespace"}
	_, err := helm(t, append(args, set(values...)...)...)
	harness.Check(t, err)
}

func (r release) uninstall(t *testing.T) {
	t.Helper()
	_, err := helm(t, "uninstall", "headroom", "--kubeconfig="+r.plane.Kubeconfig, "-n", r.namespace)
	harness.Check(t, err)
}

func (r release) deployment(t *testing.T, name string) *appsv1.Deployment {
	t.Helper()
	d, err := r.plane.Kube.AppsV1().Deployments(r.namespace).Get(t.Context(), name, metav1.GetOptions{})
	harness.Check(t, err)
	return d
}

func set(values ...string) (args []string) {
	for _, v := range slices.Concat([]string{"clusterName=" + harness.Cluster}, values) {
		args = append(args, "--set", v)
	}
	return args
}

// secrets holds the data of Secrets by name and key.
type secrets map[string]map[string][]byte

// run does a kubelet's part for a Deployment's pod: it mounts the Secrets in a folder, and starts
// the container's command line with its paths moved there.
func run(t *testing.T, d *appsv1.Deployment, available secrets, options harness.ServerOptions) *harness.Server {
	t.Helper()
	root := t.TempDir()
	pod := d.Spec.Template.Spec
	container := pod.Containers[0]
	for _, mount := range container.VolumeMounts {
		source := pod.Volumes[slices.IndexFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })].Secret
		harness.Check(t, os.MkdirAll(filepath.Join(root, mount.MountPath), 0o700))
		for _, item := range source.Items {
			data, ok := available[source.SecretName][item.Key]
			if !ok {
				t.Fatalf("the pod would wait for the key %s of the Secret %s", item.Key, source.SecretName)
			}
			harness.Check(t, os.WriteFile(filepath.Join(root, mount.MountPath, item.Path), data, 0o600))
		}
	}
	if container.Args[0] != "serve" {
		t.Fatalf("the container runs %q, want serve", container.Args)
	}
	for _, arg := range container.Args[1:] {
		if strings.HasPrefix(arg, "--webhook-bind-address=") {
			arg = "--webhook-bind-address=" + harness.FreeAddress(t)
		}
		options.Flags = append(options.Flags, strings.Replace(arg, "=/", "="+root+"/", 1))
	}
	s := harness.Launch(t, options)
	s.AwaitAnswers(t)
	for _, p := range []*corev1.Probe{container.LivenessProbe, container.ReadinessProbe} {
		awaitOK(t, s.ProbeAddress, p.HTTPGet.Path)
	}
	return s
}

func awaitOK(t *testing.T, address, path string) {
	t.Helper()
	harness.Await(t, "the status of "+path, http.StatusOK, func() int {
		code, _, _ := harness.HTTPGet("http://" + address + path) // The code is 0 after an error.
		return code
	})
}

// mutualTLS returns the data of a server's Secret, and what a scheduler would dial it with.
func mutualTLS(t *testing.T) (map[string][]byte, *tls.Config) {
	t.Helper()
	ca := harness.NewCA(t)
	server := ca.Issue(t, harness.Subject{Name: "estimator"})
	return map[string][]byte{"tls.crt": server.CertPEM, "tls.key": server.KeyPEM, "ca.crt": ca.CertPEM},
		ca.ClientTLS(ca.Issue(t, harness.Subject{Name: "karmada-scheduler"}))
}

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	harness.Check(t, err)
	return data
}
