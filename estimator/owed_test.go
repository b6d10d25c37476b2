package estimator

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/headroom-k8s/headroom/estimator/internal/fixture"
	"github.com/headroom-k8s/headroom/snapshot"
)

func TestARolloutToLargerPodsHoldsItsPeakAtEveryStep(t *testing.T) {
	c := newCluster(t, node("a", 20))
	old := deployment(pod("web", 1), 4)
	next := deployment(pod("web", 3), 4).revised("two")
	c.running(old)
	c.put(next, next.replicaSet())
	for i := range int32(4) {
		c.wantFits(probe, 7) // four new pods, and the last old one
		c.put(next.replica(i).on("a"))
		c.wantFits(probe, 7)
		c.delete(old.replica(i))
	}
	c.wantFits(probe, 8)
}

func TestARolloutThatMayStopAPodFirstHoldsOnlyItsEnd(t *testing.T) {
	c := newCluster(t, node("a", 20))
	c.running(deployment(pod("web", 1), 4))
	next := deployment(pod("web", 3), 4).revised("two").object().(*appsv1.Deployment)
	next.Spec.Strategy.RollingUpdate.MaxUnavailable = new(intstr.FromInt32(1))
	c.snapshot.Put(next.DeepCopy())
	c.wantFits(probe, 8)
	next.Spec.Paused = true
	c.snapshot.Put(next)
	c.wantFits(probe, 16)
}

func TestARolloutToSmallerPodsHoldsOnlyItsSurge(t *testing.T) {
	c := newCluster(t, node("a", 20))
	c.running(deployment(pod("web", 3), 4))
	c.put(deployment(pod("web", 1), 4).revised("two"))
	c.wantFits(probe, 7)
}

func TestAStatefulSetsRolloutHoldsWhatItWillReplace(t *testing.T) {
	c := newCluster(t, node("a", 20))
	old := workload{snapshot.KindStatefulSet, pod("db", 1), 4, "one"}
	for i := range old.replicas {
		p := old.replica(i).on("a")
		p.Labels[appsv1.StatefulSetRevisionLabel] = "db-one"
		p.Labels[appsv1.StatefulSetPodNameLabel] = p.Name
		c.put(p)
	}
	for strategy, free := range map[*appsv1.StatefulSetUpdateStrategy]int32{
		{}: 8,
		{RollingUpdate: &appsv1.RollingUpdateStatefulSetStrategy{Partition: new(int32(3))}}: 14,
		{Type: appsv1.OnDeleteStatefulSetStrategyType}:                                      16,
	} {
		set := workload{snapshot.KindStatefulSet, pod("db", 3), 4, "two"}.object().(*appsv1.StatefulSet)
		set.Spec.UpdateStrategy = *strategy
		set.Status = appsv1.StatefulSetStatus{CurrentRevision: "db-one", UpdateRevision: "db-two"}
		c.snapshot.Put(set)
		c.wantFits(probe, free)
	}
}

func TestADaemonSetHoldsRoomWhereItsPodIsMissing(t *testing.T) {
	c := newCluster(t, node("a", 4), node("b", 4), node("tainted", 4).taint("gpu", corev1.TaintEffectNoSchedule))
	const agent = `{apiVersion: apps/v1, kind: DaemonSet, metadata: {namespace: shop, name: agent},
  spec: {template: {spec: {containers: [{name: main, resources: {requests: {cpu: 1}}}]}}}}`
	anywhere := probe.with("tolerations: [{operator: Exists}]")
	c.apply(agent)
	c.wantFits(anywhere, 10)

	first := pod("agent-a", 1).with(`affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {
  nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [a]}]}]}}}`)
	first.OwnerReferences = ownedBy(snapshot.Ref{Kind: "DaemonSet", Name: "agent"})
	c.put(first)
	c.wantFits(anywhere, 10)
	c.put(first.on("a"))
	c.wantFits(anywhere, 10)
	c.put(node("joined", 4))
	c.wantFits(anywhere, 13)
	if asked := c.ask(Question{Subject: Subject{Workload: fixture.Ref("DaemonSet", "agent")}}); asked.Replicas != 2 {
		t.Errorf("%d more of its own pods fit, want those of b and the new node", asked.Replicas)
	}
	c.snapshot.Delete(fixture.Parse(t, agent))
	c.wantFits(anywhere, 15)
}

// created gives a workload a time of creation.
func (c *cluster) created(w workload, at time.Time) {
	object := w.object()
	object.(metav1.Object).SetCreationTimestamp(metav1.NewTime(at))
	c.snapshot.Put(object)
}

func TestWhatANewWorkloadLacksIsOnItsWayForAMinute(t *testing.T) {
	for name, needs := range map[string]string{
		"claim":        fixture.Mounts("late"),
		"device claim": "resourceClaims: [{name: gpu, resourceClaimName: late}]",
		"partner":      fixture.Follows("app: cache", hostname),
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c := newClusterWith(t, Options{ArrivalGrace: time.Minute, HoldTTL: DefaultHoldTTL}, node("a", 8))
				for _, kind := range []string{"v1, kind: PersistentVolumeClaim", "resource.k8s.io/v1, kind: ResourceClaim"} {
					c.apply("{apiVersion: %s, metadata: {namespace: shop, name: unrelated}}", kind)
				}
				web := deployment(pod("web", 1).with("%s", needs), 0)
				state := func() string {
					karmada := c.schedulerAsks(web, web.pod.requirements())
					return fmt.Sprint(karmada.Replicas, codes(karmada), c.estimate(web.pod).Replicas, c.estimate(probe).Replicas)
				}
				c.created(web, time.Now())
				c.assign(web.scaled(3), time.Now())
				time.Sleep(55 * time.Second)
				if got, want := state(), "5 [arriving] 0 5"; got != want {
					t.Errorf("within the grace, the answers to Karmada, to a person and about a stranger are %s, want %s", got, want)
				}
				time.Sleep(10 * time.Second)
				if got, want := state(), "0 [] 0 8"; got != want {
					t.Errorf("after it they are %s, want %s", got, want)
				}
			})
		})
	}
}

func TestAWorkloadThatRunsHasNoGrace(t *testing.T) {
	c := newClusterWith(t, Options{ArrivalGrace: time.Hour, WorkBudget: time.Minute}, node("a", 8))
	web := deployment(pod("web", 1).with("%s", fixture.Follows("app: cache", hostname)), 1)
	c.running(web)
	c.created(web, time.Now())
	if got := c.schedulerAsks(web, web.pod.requirements()); got.Replicas != 0 {
		t.Errorf("%d replicas fit beside a partner that has left, want 0", got.Replicas)
	}
}
