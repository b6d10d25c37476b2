package fleet

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	"github.com/headroom-k8s/headroom/test/faults/portrait"
	"github.com/headroom-k8s/headroom/test/internal/burst"
	"github.com/headroom-k8s/headroom/test/internal/harness"
)

// moment is how long a test looks for a change that must not come.
const moment = time.Second

// story is one test's namespace, in a whole Karmada or in the stand-in. Its workloads go to m1.
type story struct {
	*testing.T
	namespace    string
	controlPlane *harness.Plane
	m1           member
	// submit hands a workload to the control plane, and returns the member's copy once there is one.
	submit func(submission) *harness.Object
}

// submission is a workload, and what a stand-in must be told that Karmada would make of it.
type submission struct {
	workload  *harness.Object
	replicas  int    // 0 for one set of components
	needs     string // the binding's fields for those
	delivered *harness.Object
}

// tell plays a story both ways.
func tell(t *testing.T, play func(story)) {
	t.Run("stand-in", func(t *testing.T) {
		in := sharedStandIn(t)
		s := newStory(t, in.Plane, in.m1)
		s.submit = func(sub submission) *harness.Object {
			binding := in.BindWith(t, s.apply(in.Plane, sub.workload), sub.needs)
			in.MarkScheduled(t, in.Patch(t, binding, fmt.Sprintf("spec: {clusters: [{name: m1, replicas: %d}]}", sub.replicas)), time.Now())
			t.Cleanup(func() { in.Delete(t, binding) })
			return s.apply(in.m1.Plane, sub.delivered)
		}
		play(s)
	})
	t.Run("karmada", func(t *testing.T) {
		w := wholeKarmada(t)
		s := newStory(t, w.Plane, w.m1)
		s.submit = func(sub submission) *harness.Object {
			placement := "clusterAffinity: {clusterNames: [m1]}, " + byRoom
			if sub.replicas == 0 {
				placement += ", spreadConstraints: [{spreadByField: cluster, minGroups: 1, maxGroups: 1}]"
			}
			binding := w.propagate(t, sub.workload, placement)
			t.Cleanup(func() { w.Delete(t, sub.workload) })
			delivered := await(t, w.m1.Plane, sub.workload)
			if assigned := burst.Assigned(t, w.Get(t, binding)); assigned != sub.replicas {
				t.Fatalf("%d replicas were assigned, want %d", assigned, sub.replicas)
			}
			return delivered
		}
		play(s)
	})
}

var notInAName = regexp.MustCompile(`[^a-z0-9]+`)

func newStory(t *testing.T, controlPlane *harness.Plane, m1 member) story {
	name := notInAName.ReplaceAllString(strings.ToLower(t.Name()), "-")
	s := story{T: t, namespace: strings.Trim(name[max(0, len(name)-50):], "-"), controlPlane: controlPlane, m1: m1}
	// Karmada makes a member's namespaces itself, but a story may need one sooner.
	for _, plane := range []*harness.Plane{controlPlane, m1.Plane} {
		plane.ApplyYAML(t, "{apiVersion: v1, kind: Namespace, metadata: {name: %s, annotations: {work.karmada.io/conflict-resolution: overwrite}}}", s.namespace)
	}
	harness.Await(t, "the CPUs that earlier stories have left", 40, func() int { return m1.free(t) })
	return s
}

// apply creates an object, which is deleted with all that it owns when the story ends.
func (s story) apply(plane *harness.Plane, o *harness.Object) *harness.Object {
	stored := plane.Apply(s, o)[0]
	s.Cleanup(func() { plane.Delete(s, stored) })
	return stored
}

// deploy submits a Deployment, with an override for m1 that makes it the delivered one.
func (s story) deploy(w, delivered harness.Workload, replicas int, operations ...string) {
	s.override(w, operations...)
	s.submitDeployment(w, delivered, replicas)
}

func (s story) submitDeployment(w, delivered harness.Workload, replicas int) {
	needs := fmt.Sprintf("replicas: %d, replicaRequirements: %s", replicas, harness.JSON(s, w.Requirements()))
	s.submit(submission{w.Object, replicas, needs, delivered.Object})
}

func (s story) override(w harness.Workload, operations ...string) {
	s.apply(s.controlPlane, harness.Override(s, w.Object, "{clusterNames: [m1]}", operations...))
	s.awaitPolicy(w)
}

// awaitPolicy returns once m1's Headroom has a policy for a workload.
func (s story) awaitPolicy(w harness.Workload) {
	harness.Await(s, "the policies that apply", 1, func() int { return len(s.estimate(w).GetOverrides()) })
}

func (s story) estimate(w harness.Workload) *headroompb.EstimateResponse {
	reply, err := s.m1.server.API.Estimate(s.Context(), &headroompb.EstimateRequest{Workload: portrait.Manifest(s, w)})
	harness.Check(s, err)
	return reply
}

// settles waits for m1's pods and free CPUs, and checks that they are not just passing through.
func (s story) settles(bound, free int) {
	s.Helper()
	state := func() string { return fmt.Sprint(s.m1.pods(s, s.namespace), ", ", s.m1.free(s), " free") }
	want := fmt.Sprintf("%d bound, 0 pending, %d free", bound, free)
	harness.Await(s, "m1", want, state)
	harness.Stays(s, "m1", moment, want, state)
}

// bindClaim gives m1 a claim with its volume.
func (s story) bindClaim(name string) {
	for _, o := range harness.Parse(s, `
apiVersion: v1
kind: PersistentVolume
metadata: {name: %[1]s}
spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteMany], csi: {driver: files.example.com, volumeHandle: a}, claimRef: {namespace: %[1]s, name: %[2]s}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {namespace: %[1]s, name: %[2]s, annotations: {pv.kubernetes.io/bind-completed: "yes"}}
spec: {accessModes: [ReadWriteMany], resources: {requests: {storage: 1Gi}}, volumeName: %[1]s}
status: {phase: Bound}`, s.namespace, name) {
		s.apply(s.m1.Plane, o)
	}
}
