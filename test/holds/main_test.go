// Package holds checks that promised room is taken, that it is taken once, and that it comes back.
package holds

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	karmadapb "github.com/headroom-k8s/headroom/api/karmada"
	"github.com/headroom-k8s/headroom/test/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

var (
	sharedEtcd = harness.Shared(func(t testing.TB) *harness.Etcd { return harness.StartEtcd(t) })

	sharedMember = harness.Shared(func(t testing.TB) *harness.Plane {
		plane := sharedEtcd(t).StartPlane(t, harness.PlaneOptions{})
		plane.InstallReservations(t)
		return plane
	})

	sharedKarmada = harness.Shared(func(t testing.TB) *harness.Plane {
		plane := sharedEtcd(t).StartPlane(t, harness.PlaneOptions{})
		plane.InstallKarmada(t)
		return plane
	})
)

// borrow returns a shared plane, which is wiped when the test ends.
func borrow(t *testing.T, shared func(testing.TB) *harness.Plane) *harness.Plane {
	plane := shared(t)
	t.Cleanup(func() { plane.Wipe(t) })
	return plane
}

// moment is how long a test looks for a change that must not come.
const moment = 500 * time.Millisecond

// world is a member with 20 free CPUs on two nodes, a control plane, and Headroom reading both.
// No controller or scheduler runs until the test starts one.
type world struct {
	*testing.T
	member, karmada *harness.Plane
	server          *harness.Server
}

func newWorld(t *testing.T, flags ...string) world {
	w := world{T: t, member: borrow(t, sharedMember), karmada: borrow(t, sharedKarmada)}
	w.member.Apply(t, harness.Node(t, "n1", "10"), harness.Node(t, "n2", "10"))
	w.server = harness.Serve(t, append([]string{
		"--kubeconfig=" + w.member.Kubeconfig, "--karmada-kubeconfig=" + w.karmada.Kubeconfig,
	}, flags...)...)
	return w
}

// app is a Deployment of one-CPU replicas.
func (w world) app(name string, replicas int) harness.Workload {
	return harness.Deployment(w, "default", name, replicas, "1")
}

// assign submits a workload and decides that this member gets so many replicas.
func (w world) assign(workload harness.Workload, replicas int) (binding *harness.Object) {
	return w.karmada.Assign(w, w.karmada.Submit(w, workload, replicas), replicas)
}

// rescale changes the replicas in the control plane: in the workload, the binding and the decision.
func (w world) rescale(workload harness.Workload, binding *harness.Object, replicas int) {
	scaled := w.karmada.Patch(w, workload.Object, fmt.Sprintf("spec: {replicas: %d}", replicas))
	w.karmada.Assign(w, w.karmada.Rebind(w, binding, scaled, replicas), replicas)
}

func (w world) startControllers() { w.member.StartControllers(w, "deployment", "replicaset", "job") }

// run takes a workload from its binding to bound pods.
func (w world) run(workload harness.Workload, replicas int) (binding *harness.Object) {
	w.Helper()
	w.startControllers()
	w.member.StartScheduler(w)
	binding = w.assign(workload, replicas)
	w.member.Apply(w, workload.Delivered())
	w.awaitBound(replicas)
	w.settlesAt(20 - replicas)
	return binding
}

// question is a stranger's: how many replicas of one CPU fit.
func (w world) question() *karmadapb.MaxAvailableReplicasRequest {
	return w.app("stranger", 0).Requirements().Request(w, harness.New)
}

func (w world) free() int { return w.server.Call(w, "", w.question()) }

func (w world) wantFree(cpus int) {
	w.Helper()
	if got := w.free(); got != cpus {
		w.Fatalf("the room is %d, want %d", got, cpus)
	}
}

// settlesAt waits for the room to reach a value, and checks that it is not just passing through.
func (w world) settlesAt(cpus int) {
	w.Helper()
	harness.Await(w, "the room", cpus, w.free)
	harness.Stays(w, "the room", moment, cpus, w.free)
}

// awaitHeld waits until so many replicas are held, all by one source. An empty source is any.
func (w world) awaitHeld(source string, replicas int) {
	w.Helper()
	harness.Eventually(w, func() error {
		metrics := w.server.Metrics(w)
		all := metrics.Sum("headroom_held_replicas")
		if int(all) != replicas || source != "" && metrics.Sum("headroom_held_replicas", "source="+source) != all {
			return fmt.Errorf("want %d replicas held by %q, got %v", replicas, source, metrics["headroom_held_replicas"])
		}
		return nil
	})
}

func (w world) awaitEnded(source, reason string) {
	w.Helper()
	harness.Await(w, fmt.Sprintf("whether a %s hold is counted as %s", source, reason), true, func() bool {
		return w.server.Metric(w, "headroom_holds_ended_total", "source="+source, "reason="+reason) > 0
	})
}

func (w world) boundPods() []corev1.Pod {
	pods, err := w.member.Kube.CoreV1().Pods("").List(w.Context(), metav1.ListOptions{FieldSelector: "spec.nodeName!="})
	harness.Check(w, err)
	return pods.Items
}

func (w world) awaitBound(pods int) {
	w.Helper()
	harness.Await(w, "the number of bound pods", pods, func() int { return len(w.boundPods()) })
}

// sample asks for the room without pause. The function that it returns stops that, and checks
// that the answers went through exactly the given values.
func (w world) sample() (wantCourse func(...int)) {
	course := []int{w.free()}
	question := w.question()
	ctx, stop := context.WithCancel(w.Context())
	var asking sync.WaitGroup
	var failure error
	asking.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(200 * time.Microsecond) {
			reply, err := w.server.Karmada.MaxAvailableReplicas(w.Context(), question)
			failure = err
			if err != nil {
				return
			}
			course = slices.Compact(append(course, int(reply.GetMaxReplicas())))
		}
	})
	return func(want ...int) {
		w.Helper()
		time.Sleep(moment)
		stop()
		asking.Wait()
		harness.Check(w, failure)
		if !slices.Equal(course, want) {
			w.Errorf("the room went through %v, want %v", course, want)
		}
	}
}
