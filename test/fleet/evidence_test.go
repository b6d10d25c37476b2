package fleet

import (
	"errors"
	"strings"
	"syscall"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headroom-k8s/headroom/test/internal/burst"
	"github.com/headroom-k8s/headroom/test/internal/harness"
)

// refusePods has a member deny the pods of an app. It returns the policy's binding once that is in force.
func (m member) refusePods(t testing.TB, app string) *harness.Object {
	binding := m.ApplyYAML(t, `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: no-%[1]s}
spec:
  matchConstraints:
    objectSelector: {matchLabels: {app: %[1]s}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  validations: [{expression: "false", message: not in this cluster}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: no-%[1]s}
spec: {policyName: no-%[1]s, validationActions: [Deny]}`, app)[1]
	pod := harness.Parse(t, "{apiVersion: v1, kind: Pod, metadata: {name: probe, labels: {app: %s}}, spec: %s}", app, podSpec(1))[0]
	harness.Await(t, "whether the policy is in force", true, func() bool {
		_, err := m.Client(t, pod).Create(t.Context(), pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err != nil
	})
	return binding
}

// Each refusal leaves 6 replicas of one CPU assigned to m1, which has 40.
func TestPodsThatCannotExistHoldNothing(t *testing.T) {
	for name, test := range map[string]struct {
		spec, cause string
	}{
		"a class":  {"priorityClassName: absent", "absent"},
		"a policy": {"{}", "not in this cluster"},
	} {
		t.Run(name, func(t *testing.T) {
			in := sharedStandIn(t)
			s := newStory(t, in.Plane, in.m1)
			w := harness.Deployment(t, s.namespace, "doomed", 6, "1").With(t, test.spec)
			if name == "a policy" {
				defer in.m1.Delete(t, in.m1.refusePods(t, "doomed"))
			}
			binding := in.Bind(t, s.apply(in.Plane, w.Object), 6)
			defer in.Delete(t, binding)
			in.MarkScheduled(t, in.Patch(t, binding, "spec: {clusters: [{name: m1, replicas: 6}]}"), time.Now())
			s.apply(in.m1.Plane, w.Delivered())
			in.m1.server.AwaitAnswer(t, w, 0)
			s.settles(0, 40)
			if detail := s.estimate(w).GetLimit().GetDetail(); !strings.Contains(detail, test.cause) {
				t.Errorf("the cause is %q, want one with %q", detail, test.cause)
			}
		})
	}
}

func TestAFailedDeliveryIsRemembered(t *testing.T) {
	in := sharedStandIn(t)
	s := newStory(t, in.Plane, in.m1)
	w := harness.Deployment(t, s.namespace, "web", 6, "1")
	binding := in.Bind(t, s.apply(in.Plane, w.Object), 6)
	defer in.Delete(t, binding)
	in.MarkScheduled(t, in.Patch(t, binding, "spec: {clusters: [{name: m1, replicas: 6}]}"), time.Now())
	s.settles(0, 34)

	in.Patch(t, binding, "status: {aggregatedStatus: [{clusterName: m1, applied: false, appliedMessage: it exists already}]}", "status")
	in.m1.server.AwaitAnswer(t, w, 0)
	s.settles(0, 40)
	in.Patch(t, binding, "spec: {clusters: [{name: m2, replicas: 6}]}")
	in.Patch(t, binding, "status: {aggregatedStatus: null}", "status")
	harness.Stays(t, "the answer once it has left", moment, 0, func() int { return in.m1.server.Ask(t, w) })
	if limit := s.estimate(w).GetLimit(); limit.GetRule() != "undelivered" || limit.GetDetail() != "it exists already" {
		t.Errorf("the limit is {%v}", limit)
	}

	next := w.With(t, "containers: [{name: main, image: mended}]")
	in.Rebind(t, binding, in.Patch(t, w.Object, harness.JSON(t, next.Object)), 6)
	in.m1.server.AwaitAnswer(t, next, 40)
}

// placed is how many pods of an app run in each member.
func (p pool) placed(t testing.TB, app string) string {
	var counts []string
	for _, m := range p.members {
		counts = append(counts, pool{members: []member{m}}.count(t, app))
	}
	return strings.Join(counts, "; ")
}

func TestARefusedWorkloadMovesAndStays(t *testing.T) {
	needKarmada(t)
	for _, dryRuns := range []string{"auto", "false"} {
		t.Run("dry-runs="+dryRuns, func(t *testing.T) {
			p := startPool(t, setup{flags: []string{"--dry-run-pods=" + dryRuns}})
			p.runAlone(t, "descheduler", "--descheduling-interval=3s", "--unschedulable-threshold=5s")
			policy := p.members[0].refusePods(t, "web")
			web := harness.Deployment(t, "default", "web", 12, "1")
			p.propagate(t, web.Object, byRoom)

			const moved = "0 running, 0 pending; 12 running, 0 pending"
			harness.Await(t, "the pods", moved, func() string { return p.placed(t, "web") })
			harness.Stays(t, "the pods", time.Minute, moved, func() string { return p.placed(t, "web") })
			p.wantAssigned(t, "map[m2:12]", p.bindingOf(t, web.Object))

			p.members[0].Delete(t, policy)
			lifted := time.Now()
			p.servers[0].For("m1").AwaitAnswer(t, web, 40)
			t.Log("m1 is offered again after", time.Since(lifted))
			p.Patch(t, web.Object, "spec: {replicas: 50}")
			p.awaitPods(t, "web", 50)
		})
	}
}

// The class is on the control plane, but nothing sends it to the members.
func TestPodsThatCannotExistGetNobodyElseRefused(t *testing.T) {
	needKarmada(t)
	p := startPool(t, setup{publish: true})
	p.ApplyYAML(t, "{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: gold}, value: 10}")
	doomed := p.Apply(t, harness.Deployment(t, "default", "doomed", 44, "1").With(t, "priorityClassName: gold").Object)[0]
	p.awaitVerdict(t, p.bindingOf(t, doomed))
	time.Sleep(15 * time.Second)

	other := p.Apply(t, harness.Deployment(t, "default", "other", 60, "1").Object)[0]
	if assigned := burst.Assigned(t, p.awaitVerdict(t, p.bindingOf(t, other))); assigned != 60 {
		t.Errorf("another workload is assigned %d replicas at its first try, want 60", assigned)
	}
	p.awaitPods(t, "other", 60)
}

func TestAScaleUpAvoidsAMemberThatIsCalledNotReady(t *testing.T) {
	needKarmada(t)
	p := startPool(t, setup{})
	web := harness.Deployment(t, "default", "web", 6, "1")
	binding := p.propagate(t, web.Object, byRoom)
	p.wantAssigned(t, "map[m1:4 m2:2]", binding)

	// A process that stands still closes no connection, so the watches show nothing.
	p.members[1].APIServer.Signal(t, syscall.SIGSTOP)
	defer p.members[1].APIServer.Signal(t, syscall.SIGCONT)
	cluster := harness.NewCluster(t, "m2", "", "")
	p.servers[0].AwaitReady(t, func() error {
		if !meta.IsStatusConditionFalse(harness.FromObject[decided](t, p.Get(t, cluster)).Status.Conditions, "Ready") {
			return errors.New("m2 is still called ready")
		}
		return nil
	})
	time.Sleep(3 * time.Second)
	p.Patch(t, web.Object, "spec: {replicas: 30}")
	p.wantAssigned(t, "map[m1:28 m2:2]", binding)
}
