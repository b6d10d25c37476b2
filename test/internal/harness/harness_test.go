package harness_test

import (
	"net/http"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/headroom-k8s/headroom/test/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

var sharedPlane = harness.Shared(func(t testing.TB) *harness.Plane {
	return harness.StartEtcd(t).StartPlane(t, harness.PlaneOptions{})
})

func client(t *testing.T, kubeconfig string) *kubernetes.Clientset {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	harness.Check(t, err)
	return kubernetes.NewForConfigOrDie(config)
}

// The other suites' lag tests would pass unnoticed behind a proxy that does not lag.
func TestProxyFaults(t *testing.T) {
	plane := sharedPlane(t)
	t.Cleanup(func() { plane.Wipe(t) })
	proxy := harness.StartProxy(t, plane.Kubeconfig)
	nodes := client(t, proxy.Kubeconfig).CoreV1().Nodes()
	watch, err := nodes.Watch(t.Context(), metav1.ListOptions{})
	harness.Check(t, err)
	defer watch.Stop()

	const lag = 300 * time.Millisecond
	proxy.Set(harness.Faults{WatchLag: lag})
	before := time.Now()
	plane.Apply(t, harness.Node(t, "late", "1"))
	if event := <-watch.ResultChan(); event.Type != "ADDED" || time.Since(before) < lag {
		t.Errorf("got event %q after %v, want ADDED after %v or more", event.Type, time.Since(before), lag)
	}

	proxy.Set(harness.Faults{Status: http.StatusForbidden})
	if _, err := nodes.List(t.Context(), metav1.ListOptions{}); !apierrors.IsForbidden(err) {
		t.Errorf("listing through a refusing proxy: %v", err)
	}
	if requests := proxy.Requests(); len(requests) != 2 || !requests[0].IsWatch() || requests[1].IsWatch() {
		t.Errorf("recorded %v, want a watch and a list", requests)
	}
}

// The other suites' permission tests would pass unnoticed if everyone were an administrator.
func TestOtherIdentitiesHaveNoRights(t *testing.T) {
	plane := sharedPlane(t)
	t.Cleanup(func() { plane.Wipe(t) })
	plane.ApplyYAML(t, "{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: default, name: robot}}")
	for _, kubeconfig := range []string{plane.UserKubeconfig(t, "guest"), plane.ServiceAccountKubeconfig(t, "default", "robot")} {
		if _, err := client(t, kubeconfig).CoreV1().Nodes().List(t.Context(), metav1.ListOptions{}); !apierrors.IsForbidden(err) {
			t.Errorf("listing nodes: got %v, want Forbidden", err)
		}
	}
}

func TestObjectsSurviveARestartButNotAWipe(t *testing.T) {
	plane := sharedPlane(t)
	plane.InstallKarmada(t)
	binding := plane.Assign(t, plane.Submit(t, harness.Deployment(t, "default", "web", 3, "1"), 3), 3)
	plane.StopAPIServer()
	plane.StartAPIServer(t)
	if got := plane.Get(t, binding).GetUID(); got != binding.GetUID() {
		t.Errorf("the binding's UID is %s, was %s", got, binding.GetUID())
	}
	plane.Wipe(t)
	if _, err := plane.Client(t, binding).Get(t.Context(), binding.GetName(), metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		t.Errorf("reading the binding after a wipe: %v", err)
	}
}
