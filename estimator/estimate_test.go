package estimator

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

// schedulerAsks is Karmada's question about a workload.
func (c *cluster) schedulerAsks(w workload, requirements *karmada.Requirements) Answer {
	c.t.Helper()
	return c.ask(Question{Subject: Subject{Workload: w.ref(), Requirements: requirements}, FromScheduler: true, UseReservations: true})
}

func TestTheRequestWinsWhereTheTemplateIsStale(t *testing.T) {
	template := pod("web", 2).with(`initContainers: [{name: proxy, restartPolicy: Always, resources: {requests: {cpu: "1"}}}]`)
	web := deployment(template, 0)
	c := newCluster(t, node("a", 12), node("b", 12).taint("gpu", corev1.TaintEffectNoSchedule), web)
	for name, want := range map[string]struct {
		requirements *karmada.Requirements
		replicas     int32
		source       string
	}{
		"the same":           {template.requirements(), 4, "member"},
		"no requirements":    {nil, 4, "member"},
		"more CPU":           {pod("web", 5).requirements(), 2, "member+request"},
		"another resource":   {template.requests("memory", "32Gi").requirements(), 2, "member+request"},
		"another toleration": {template.with("tolerations: [{operator: Exists}]").requirements(), 8, "member+request"},
	} {
		if got := c.schedulerAsks(web, want.requirements); got.Replicas != want.replicas || got.TemplateSource != want.source {
			t.Errorf("%s: %d replicas from %s, want %d from %s", name, got.Replicas, got.TemplateSource, want.replicas, want.source)
		}
	}
}

func TestWhatIsUnknownRefusesNothing(t *testing.T) {
	c := newCluster(t, node("a", 10))
	unknown := deployment(pod("web", 2), 0)
	c.apply(`{apiVersion: v1, kind: LimitRange, metadata: {namespace: shop, name: small}, spec: {limits: [{type: Container, max: {cpu: "1"}}]}}
---
{apiVersion: v1, kind: ResourceQuota, metadata: {namespace: shop, name: team}, spec: {hard: {limits.cpu: "8", limits.memory: 1Gi}}}`)
	c.wantFits(unknown.pod, 0)
	if got := c.schedulerAsks(unknown, unknown.pod.requirements()); got.Replicas != 4 {
		t.Errorf("%d replicas fit (%v), want the 4 whose requests the quota of limits covers", got.Replicas, got.Limit)
	}
	if got := c.ask(Question{Subject: Subject{Requirements: unknown.pod.requirements()}, FromScheduler: true}); got.Replicas != 5 {
		t.Errorf("%d replicas fit in no namespace, want 5", got.Replicas)
	}
}

func TestReplicasOfTheRunningRevisionGetItsHash(t *testing.T) {
	template := pod("web", 1).with(`affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [
  {topologyKey: %s, labelSelector: {matchLabels: {app: web}}, matchLabelKeys: [pod-template-hash]}]}}`, hostname)
	web := deployment(template, 1)
	running := web
	running.pod = pod("web", 1)
	c := newCluster(t, node("a", 4), node("b", 4), web, web.replicaSet(), running.replica(0).on("a"))
	for revision, want := range map[string]int32{"one": 1, "two": 2} {
		if got := c.ask(Question{Subject: Subject{Manifest: snapshot.WorkloadOf(web.revised(revision).object())}}).Replicas; got != want {
			t.Errorf("%d replicas of revision %s fit, want %d", got, revision, want)
		}
	}
}

func TestAbsurdQuantitiesSaturate(t *testing.T) {
	c := newCluster(t, node("a", 4).has("memory", "9E").has("pods", "9E"), node("b", 4).has("pods", "9E"))
	c.wantFits(pod("web", 0), 1_000_000)
	c.wantFits(pod("web", 0).requests("memory", "9E"), 0)
	c.wantFits(pod("web", 0).requests("cpu", "9E"), 0)
}

func TestTheExplanationAccountsForEveryNode(t *testing.T) {
	c := newCluster(t,
		node("open", 4), node("full", 1), node("port", 4), pod("edge", 0).port(80).on("port"),
		node("tainted", 4).taint("gpu", corev1.TaintEffectNoSchedule), node("leaving", 4).taint("drain", corev1.TaintEffectNoExecute))
	x := c.estimate(pod("web", 2).port(80).with("tolerations: [{key: drain, operator: Exists, effect: NoExecute, tolerationSeconds: 60}]")).Explanation
	shutOut := map[Rule]int32{}
	for _, b := range x.Exclusions {
		shutOut[b.Rule] += b.Count
	}
	if diff := cmp.Diff(map[Rule]int32{"taint": 1, "resource": 1, "host-port": 1}, shutOut); diff != "" {
		t.Errorf("exclusions -want +got:\n%s", diff)
	}
	want := []PartitionShare{
		{Nodes: 3, Replicas: 1, Tolerated: true},
		{Taints: []corev1.Taint{{Key: "drain", Effect: "NoExecute"}}, Nodes: 1, Replicas: 1, Tolerated: true, EvictedAfter: new(int64(60))},
		{Taints: []corev1.Taint{{Key: "gpu", Effect: "NoSchedule"}}, Nodes: 1},
	}
	if diff := cmp.Diff(want, x.Partitions, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("partitions -want +got:\n%s", diff)
	}
}

func TestWithoutTimeTheAnswerIsALowerBoundOrNone(t *testing.T) {
	web := deployment(pod("web", 1).avoids("web", zone), 0)
	c := newCluster(t, node("a", 4).label(zone, "x"), node("b", 4).label(zone, "x"), web)
	c.wantFits(web.pod, 1)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if got, err := c.Estimate(ctx, Question{Subject: web.pod.subject()}); err != nil || got.Exact || got.Limit.Rule != "work-budget" {
		t.Errorf("got %+v and %v, want a lower bound", got, err)
	}
	if _, err := c.Estimate(ctx, Question{Subject: Subject{Workload: web.ref()}, FromScheduler: true}); !errors.Is(err, ErrOutOfTime) {
		t.Errorf("the scheduler got %v, want no answer rather than 0", err)
	}
}

func TestUnschedulableCountsTheCurrentRevisionPastTheThreshold(t *testing.T) {
	old := deployment(pod("web", 1), 3)
	web := old.revised("two")
	c := newCluster(t, web, old.replicaSet(), web.replicaSet(), web.replica(9))
	for i, p := range []podBuilder{old.replica(0), web.replica(1), web.replica(2)} {
		since := metav1.NewTime(time.Now().Add(-time.Duration(3-i) * time.Hour))
		p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable, LastTransitionTime: since}}
		c.put(p)
	}
	for threshold, want := range map[time.Duration]int32{-time.Hour: 2, 90 * time.Minute: 1, 4 * time.Hour: 0} {
		if got, err := c.Unschedulable(t.Context(), web.ref(), threshold); err != nil || got.Replicas != want {
			t.Errorf("past %s: %d and %v, want %d", threshold, got.Replicas, err, want)
		}
	}
}

func TestTheModelGradesNodesByWhatIsLeft(t *testing.T) {
	c := newCluster(t, node("a", 8), node("b", 8).has("memory", "5Gi"), node("over", 2), pod("large", 3).on("over"), pod("waiting", 1).with("nodeSelector: {%s: a}", hostname))
	capacity, err := c.Capacity(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	m := capacity.Of(DefaultGrades(), capacity.Partitions()...)
	if want := (ResourceTotals{Name: "cpu", Allocatable: 18_000, Requested: 3000, Held: 1000, Free: 15_000}); m.Resources[0] != want {
		t.Errorf("got %+v, want %+v", m.Resources[0], want)
	}
	if got, want := fmt.Sprint(m.NodesByGrade), "[1 1 0 1 0 0 0 0 0]"; got != want {
		t.Errorf("nodes by grade are %s, want %s", got, want)
	}
}

func TestReplicasFollowTheVolumeThatTheFirstOneBinds(t *testing.T) {
	c := newCluster(t, node("a1", 2).label(zone, "a"), node("a2", 2).label(zone, "a"), node("b1", 8).label(zone, "b"))
	c.apply(`{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: zonal}, provisioner: disks.example.com, volumeBindingMode: WaitForFirstConsumer}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: shop, name: data}, spec: {storageClassName: zonal, accessModes: [ReadWriteMany]}}`)
	for _, name := range []string{"a1", "a2", "b1"} {
		c.apply("{apiVersion: storage.k8s.io/v1, kind: CSINode, metadata: {name: %s}, spec: {drivers: [{name: disks.example.com, topologyKeys: [%s]}]}}", name, zone)
	}
	c.wantFits(pod("web", 1).with("volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]"), 4)
}
