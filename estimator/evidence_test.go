package estimator

import (
	"fmt"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headroom-k8s/headroom/snapshot"
)

const refusalWords = "the image is not from our registry"

// refuse has a Deployment's ReplicaSet report that it cannot create pods.
func (c *cluster) refuse(w workload) {
	set := w.replicaSet().object().(*appsv1.ReplicaSet)
	set.Status.Conditions = []appsv1.ReplicaSetCondition{{
		Type: appsv1.ReplicaSetReplicaFailure, Status: corev1.ConditionTrue, Reason: "FailedCreate",
		Message: refusalWords, LastTransitionTime: metav1.Now(),
	}}
	c.put(w)
	c.snapshot.Put(set)
}

// wantOffer checks what Karmada is told of a workload, as a count and its rule.
func (c *cluster) wantOffer(when string, w workload, want string) {
	c.t.Helper()
	got := c.schedulerAsks(w, w.pod.requirements())
	if text := fmt.Sprint(got.Replicas, " ", got.Limit.Rule); text != want {
		c.t.Fatalf("%s, %s gets %s (%s), want %s", when, w.pod.Name, text, got.Limit.Detail, want)
	}
}

var (
	refusedWeb = deployment(pod("web", 1), 6)
	bystander  = deployment(pod("bystander", 1), 0)
)

// withRefusal runs a story in which the member has been refusing six pods of refusedWeb, for long enough to be believed.
func withRefusal(t *testing.T, story func(c *cluster)) {
	withUpkeep(t, func(c *cluster) {
		c.refuse(refusedWeb)
		c.wantOffer("at first", bystander, "4 resource")
		time.Sleep(6 * time.Second)
		story(c)
	})
}

func TestRefusedPodsGetNoMoreAndHoldNothing(t *testing.T) {
	withRefusal(t, func(c *cluster) {
		c.wantOffer("once refused", refusedWeb, "0 refused")
		c.wantOffer("beside them", bystander, "10 resource")
		if got := c.ask(Question{Subject: Subject{Workload: refusedWeb.ref()}}).Limit.Detail; got != refusalWords {
			c.t.Fatalf("the cause is %q, want the member's words", got)
		}
		if got, _ := c.Unschedulable(c.t.Context(), refusedWeb.ref(), time.Second); got.Replicas != 6 {
			c.t.Fatalf("the descheduler is told of %d replicas, want 6", got.Replicas)
		}
	})
}

func TestARefusalIsRememberedForLongerEachTime(t *testing.T) {
	withRefusal(t, func(c *cluster) {
		for _, memory := range []time.Duration{45 * time.Second, 90 * time.Second, 180 * time.Second} {
			c.delete(refusedWeb, refusedWeb.replicaSet())
			time.Sleep(memory - time.Second)
			c.wantOffer("after it has left", refusedWeb, "0 refused")
			time.Sleep(2 * time.Second)
			c.wantOffer("when it is time for another try", refusedWeb, "10 resource")
			c.refuse(refusedWeb)
			time.Sleep(6 * time.Second)
		}
	})
}

func TestEvidenceEndsWithItsCause(t *testing.T) {
	const policy = "{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: rules}}"
	next := refusedWeb.revised("two")
	for name, test := range map[string]struct {
		change func(*cluster)
		want   string
	}{
		"a new revision": {func(c *cluster) { c.put(next, next.replicaSet()) }, "4 resource"},
		"a policy":       {func(c *cluster) { c.apply(policy) }, "4 resource"},
		"its namespace":  {func(c *cluster) { c.apply("{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {a: b}}}") }, "4 resource"},
		"a pod that is made": {func(c *cluster) {
			c.put(refusedWeb.replicaSet(), refusedWeb.replica(0).on("a"))
		}, "4 resource"},
		"another namespace": {func(c *cluster) { c.apply("{apiVersion: v1, kind: Namespace, metadata: {name: other}}") }, "0 refused"},
		"a node":            {func(c *cluster) { c.put(node("b", 10)) }, "0 refused"},
	} {
		t.Run(name, func(t *testing.T) {
			withRefusal(t, func(c *cluster) {
				test.change(c)
				time.Sleep(time.Second)
				c.wantOffer("after the change", refusedWeb, test.want)
			})
		})
	}
}

func TestARefusalThatPassesIsNotBelieved(t *testing.T) {
	withUpkeep(t, func(c *cluster) {
		c.refuse(refusedWeb)
		time.Sleep(2 * time.Second)
		c.wantOffer("after a moment", refusedWeb, "4 resource")
		c.running(refusedWeb)
		c.delete(refusedWeb, refusedWeb.replicaSet())
		time.Sleep(10 * time.Second)
		c.wantOffer("later", refusedWeb, "4 resource")
	})
}

func TestAJobsRefusalIsReadFromItsEvents(t *testing.T) {
	withUpkeep(t, func(c *cluster) {
		job := workload{kind: snapshot.KindJob, pod: pod("batch", 1), replicas: 6}
		c.put(job)
		c.apply(`{apiVersion: v1, kind: Event, metadata: {namespace: shop, name: e}, reason: FailedCreate, message: denied,
  involvedObject: {apiVersion: batch/v1, kind: Job, namespace: shop, name: batch}, firstTimestamp: %[1]q, lastTimestamp: %[1]q}`,
			time.Now().UTC().Format(time.RFC3339))
		time.Sleep(6 * time.Second)
		c.wantOffer("once refused", job, "0 refused")
		c.wantOffer("beside it", bystander, "10 resource")
	})
}

func TestPodsThatStayGatedGetNoMore(t *testing.T) {
	withUpkeep(t, func(c *cluster) {
		web := refusedWeb.scaled(1)
		c.put(web, web.replicaSet(), web.replica(0).with("schedulingGates: [{name: example.com/queue}]"))
		time.Sleep(5 * time.Second)
		c.wantOffer("while the queue may be quick", web, "10 resource")
		time.Sleep(6 * time.Second)
		c.wantOffer("once it is not", web, "0 gated")
		c.put(web.replica(0))
		time.Sleep(time.Second)
		c.wantOffer("once the gate is lifted", web, "9 resource")
	})
}
