package accuracy

import (
	"context"
	"errors"
	"flag"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	volumehelpers "k8s.io/component-helpers/storage/volume"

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
		if s.reasoned {
			t.Skip("the count is reasoned")
		}
		t.Parallel()
		member := sharedEtcd(t).StartPlane(t, harness.PlaneOptions{Flags: s.flags})
		member.Apply(t, s.cluster...)
		member.Apply(t, s.claims...)
		member.StartScheduler(t)
		controllers := []string{"deployment", "replicaset", "statefulset", "job", "ephemeral-volume", "resource-claim-controller"}
		// The binder would call a case's bound claims lost, since their volumes do not know their UIDs.
		if !slices.ContainsFunc(s.cluster, func(o *harness.Object) bool {
			return o.GetKind() == "PersistentVolumeClaim" && harness.FromObject[corev1.PersistentVolumeClaim](t, o).Spec.VolumeName != ""
		}) {
			controllers = append(controllers, "persistentvolume-binder")
		}
		member.StartControllers(t, controllers...)
		go wait.UntilWithContext(t.Context(), func(ctx context.Context) { provision(ctx, member) }, 100*time.Millisecond)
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

// provision stands in for a storage driver: a claim that the scheduler has picked a node for gets
// a volume in that node's zone. A step that fails is tried again in the next round.
func provision(ctx context.Context, member *harness.Plane) {
	core := member.Kube.CoreV1()
	claims, err := core.PersistentVolumeClaims("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return
	}
	for _, claim := range claims.Items {
		selected := claim.Annotations[volumehelpers.AnnSelectedNode]
		if selected == "" || claim.Spec.VolumeName != "" {
			continue
		}
		node, err := core.Nodes().Get(ctx, selected, metav1.GetOptions{})
		if err != nil {
			continue
		}
		volume := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: string(claim.UID)}, Spec: corev1.PersistentVolumeSpec{
			AccessModes:               claim.Spec.AccessModes,
			Capacity:                  claim.Spec.Resources.Requests,
			StorageClassName:          volumehelpers.GetPersistentVolumeClaimClass(&claim),
			VolumeAttributesClassName: claim.Spec.VolumeAttributesClassName,
			ClaimRef:                  &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
		}}
		volume.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: "disk.example.com", VolumeHandle: volume.Name}
		if zone, ok := node.Labels[corev1.LabelTopologyZone]; ok {
			volume.Labels = map[string]string{corev1.LabelTopologyZone: zone}
		}
		_, _ = core.PersistentVolumes().Create(ctx, volume, metav1.CreateOptions{})
	}
}
