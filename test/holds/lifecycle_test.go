package holds

import (
	"context"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/headroom-k8s/headroom/test/internal/harness"
)

// startKubelet makes bound pods ready and removes terminating ones. A step that fails is tried
// again in the next round.
func (w world) startKubelet() (stop func()) {
	ctx, stop := context.WithCancel(w.Context())
	pods := w.member.Kube.CoreV1().Pods("default")
	go wait.UntilWithContext(ctx, func(ctx context.Context) {
		list, err := pods.List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName!="})
		if err != nil {
			return
		}
		for _, pod := range list.Items {
			if pod.DeletionTimestamp != nil {
				_ = pods.Delete(ctx, pod.Name, *metav1.NewDeleteOptions(0))
			} else if pod.Status.Phase == corev1.PodPending {
				const ready = `{"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}`
				_, _ = pods.Patch(ctx, pod.Name, types.StrategicMergePatchType, []byte(ready), metav1.PatchOptions{}, "status")
			}
		}
	}, 50*time.Millisecond)
	return stop
}

func TestReplicaIsChargedOnceAtEveryStage(t *testing.T) {
	w := newWorld(t)
	web := w.app("web", 8)
	wantCourse := w.sample()

	w.assign(web, 8)
	w.awaitHeld("binding", 8)
	w.member.Apply(t, web.Delivered())
	w.awaitHeld("controller", 8)
	w.startControllers()
	w.awaitHeld("pending", 8)
	w.member.StartScheduler(t)
	w.awaitBound(8)
	w.awaitHeld("", 0)

	wantCourse(20, 12)
}

// With everything running, the stages overlap and their watches race.
func TestScalingUpHoldsOnlyTheIncrease(t *testing.T) {
	w := newWorld(t)
	web := w.app("web", 4)
	binding := w.run(web, 4)
	wantCourse := w.sample()
	had := 4
	for _, replicas := range []int{5, 9, 10, 17} {
		w.rescale(web, binding, replicas)
		w.awaitHeld("binding", replicas-had)
		w.member.Patch(t, web.Object, fmt.Sprintf("spec: {replicas: %d}", replicas))
		w.awaitBound(replicas)
		w.awaitHeld("", 0)
		had = replicas
	}
	wantCourse(16, 15, 11, 10, 3)
}

func TestScalingDownFreesRoomWhenThePodsAreGone(t *testing.T) {
	w := newWorld(t)
	web := w.app("web", 10)
	binding := w.run(web, 10)

	wantCourse := w.sample()
	w.rescale(web, binding, 4)
	w.member.Patch(t, web.Object, "spec: {replicas: 4}")
	harness.Await(t, "the number of terminating pods", 6, func() (n int) {
		for _, pod := range w.boundPods() {
			if pod.DeletionTimestamp != nil {
				n++
			}
		}
		return n
	})
	wantCourse(10)

	w.startKubelet()
	w.settlesAt(16)
	w.awaitHeld("", 0)
}

func TestRollingUpdate(t *testing.T) {
	w := newWorld(t)
	web := w.app("web", 4)
	binding := w.run(web, 4)
	stopKubelet := w.startKubelet()
	awaitRollout := func() {
		harness.Eventually(t, func() error {
			d, err := w.member.Kube.AppsV1().Deployments("default").Get(t.Context(), "web", metav1.GetOptions{})
			harness.Check(t, err)
			if s := d.Status; s.ObservedGeneration != d.Generation || s.Replicas != 4 || s.UpdatedReplicas != 4 || s.AvailableReplicas != 4 {
				return fmt.Errorf("the rollout is at %v", s)
			}
			return nil
		})
	}
	awaitRollout()
	stopKubelet()

	// No new pod turns ready, so the rollout stops at its surge. It holds its peak: four pods of two CPUs, and one of one.
	update := fmt.Sprintf("spec: {strategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}, template: %s}",
		harness.JSON(t, harness.Deployment(t, "default", "web", 4, "2").Template))
	wantCourse := w.sample()
	w.karmada.Assign(t, w.karmada.Rebind(t, binding, w.karmada.Patch(t, web.Object, update), 4), 4)
	w.member.Patch(t, web.Object, update)
	w.awaitBound(5)
	wantCourse(16, 11)

	w.startKubelet()
	awaitRollout()
	w.settlesAt(12)
	w.awaitHeld("", 0)
}

func TestJobHoldsNothingOnceItHasFinished(t *testing.T) {
	w := newWorld(t)
	job := harness.Job(t, "default", "report", 3, "1")
	wantCourse := w.sample()
	w.run(job, 3)
	wantCourse(20, 17)

	wantCourse = w.sample()
	for i, pod := range w.boundPods() {
		w.member.Patch(t, harness.ToObject(t, &pod), "status: {phase: Succeeded}", "status")
		w.settlesAt(18 + i)
	}
	wantCourse(17, 18, 19, 20)

	// Its binding is recent, and still assigns three replicas.
	w.server.Restart(t)
	w.wantFree(20)
}

func TestMemberAutoscalerIsTheAuthority(t *testing.T) {
	w := newWorld(t)
	web := w.app("web", 10)
	web.SetLabels(map[string]string{"resourcetemplate.karmada.io/retain-replicas": "true"})
	binding := w.run(web, 10)
	w.startKubelet()

	w.member.Patch(t, web.Object, "spec: {replicas: 4}")
	w.settlesAt(16)

	// Karmada will not apply this count. The later binding shows that Headroom has seen it.
	w.rescale(web, binding, 12)
	w.assign(w.app("later", 1), 1)
	w.settlesAt(15)

	w.server.Restart(t)
	w.wantFree(15)
}

func TestGracefulEviction(t *testing.T) {
	from := newWorld(t)
	to := world{T: t, member: sharedEtcd(t).StartPlane(t, harness.PlaneOptions{}), karmada: from.karmada}
	to.member.Apply(t, harness.Node(t, "n1", "30"))
	to.server = harness.Launch(t, harness.ServerOptions{Cluster: "member2", Flags: []string{
		"--kubeconfig=" + to.member.Kubeconfig, "--karmada-kubeconfig=" + to.karmada.Kubeconfig,
	}})
	to.server.AwaitAnswers(t)
	stranger := from.app("stranger", 0)
	web := from.app("web", 6)
	binding := from.run(web, 6)
	to.server.AwaitAnswer(t, stranger, 30)

	wantCourse := from.sample()
	from.karmada.MarkScheduled(t, from.karmada.Patch(t, binding, `spec:
  clusters: [{name: member2, replicas: 6}]
  gracefulEvictionTasks: [{fromCluster: member1, replicas: 6, reason: TaintUntolerated, producer: TaintManager}]`), time.Now())
	to.server.AwaitAnswer(t, stranger, 24)
	wantCourse(14)

	// The eviction task outlives the old pods, and holds nothing in their place.
	from.member.Wipe(t)
	from.member.Apply(t, harness.Node(t, "n3", "25"))
	from.settlesAt(25)
}
