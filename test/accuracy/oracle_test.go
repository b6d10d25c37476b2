package accuracy

import (
	"errors"
	"flag"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headroom-k8s/headroom/test/internal/harness"
	"github.com/headroom-k8s/headroom/test/internal/oracle"
)

var confirm = flag.Bool("confirm", false, "check each case's count against the real kube-scheduler")

// quiet is how long nothing must happen before the controllers count as done. That is a guess,
// which is why this test runs only on demand.
const quiet = 4 * time.Second

// TestFits checks the cases themselves, not Headroom.
func TestFits(t *testing.T) {
	if !*confirm {
		t.Skip("run with -confirm after adding a case")
	}
	eachSample(t, func(t *testing.T, s sample) {
		if s.reasoned || s.is("doubt") {
			t.Skip("the count is reasoned, or is only one of those that can come out")
		}
		t.Parallel()
		member := sharedEtcd(t).StartPlane(t, harness.PlaneOptions{Flags: s.flags})
		member.Apply(t, s.cluster...)
		member.Apply(t, s.claims...)
		member.StartScheduler(t)
		controllers := []string{"deployment", "replicaset", "statefulset", "daemonset", "job", "ephemeral-volume", "resource-claim-controller"}
		// The binder would call a case's bound claims lost, since their volumes do not know their UIDs.
		if !slices.ContainsFunc(s.cluster, func(o *harness.Object) bool {
			return o.GetKind() == "PersistentVolumeClaim" && harness.FromObject[corev1.PersistentVolumeClaim](t, o).Spec.VolumeName != ""
		}) {
			controllers = append(controllers, "persistentvolume-binder")
		}
		member.StartControllers(t, controllers...)
		member.StartProvisioner(t)
		if s.kubelets {
			member.StartKubelets(t, nil)
		}
		awaitQuiet(t, member)
		want(t, "replicas placed", oracle.Trial{Plane: member, Workload: s.delivered, Grace: quiet}.Count(t), s.fits)
	})
}

// awaitQuiet returns once both processes have proved to be up, and pods have stopped changing.
func awaitQuiet(t *testing.T, member *harness.Plane) {
	member.Apply(t, harness.Deployment(t, "kube-system", "canary", 1, "1M").Object)
	var last string
	var since time.Time
	harness.Eventually(t, func() error {
		time.Sleep(200 * time.Millisecond)
		pods, err := member.Kube.CoreV1().Pods("").List(t.Context(), metav1.ListOptions{})
		harness.Check(t, err)
		up := false
		for _, pod := range pods.Items {
			up = up || pod.Namespace == "kube-system" && oracle.Unschedulable(&pod)
		}
		if now := harness.JSON(t, pods.Items); !up || now != last {
			last = now
			since = time.Now()
		}
		if time.Since(since) < quiet {
			return errors.New("pods keep changing")
		}
		return nil
	})
}
