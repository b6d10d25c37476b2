package estimator

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/headroom-k8s/headroom/estimator/internal/fixture"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/controlplane"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

// podSpecOf is a template whose pod has more fields.
func podSpecOf(cpu int, container, spec string) string {
	return fmt.Sprintf(`{spec: {containers: [{name: main, image: app, resources: {requests: {cpu: "%d"}}, %s}], %s}}`, cpu, container, spec)
}

func rayCluster(head, worker string, workers int) string {
	return fmt.Sprintf(`{apiVersion: ray.io/v1, kind: RayCluster, metadata: {namespace: shop, name: ray}, spec: {
  headGroupSpec: {template: %s}, workerGroupSpecs: [{groupName: small, replicas: %d, template: %s}]}}`, head, workers, worker)
}

func zonedCluster(t *testing.T, nodes int) *cluster {
	c := newCluster(t)
	for i := range nodes {
		c.put(node(fmt.Sprint("n", i), 10).label(zone, fmt.Sprint("z", i%2)))
	}
	return c
}

func TestPodSetsObeyTheRulesBetweenThem(t *testing.T) {
	const port = "ports: [{containerPort: 80, hostPort: 80}]"
	plain := podSpecOf(1, "", "")
	for name, s := range map[string]struct {
		manifest string
		want     int32
	}{
		"no rule":               {rayCluster(plain, plain, 3), 10},
		"a rule of one set":     {rayCluster(plain, podSpecOf(1, port, ""), 2), 2},
		"one port for both":     {rayCluster(podSpecOf(1, port, ""), podSpecOf(1, port, ""), 2), 1},
		"no workers":            {rayCluster(podSpecOf(5, "", ""), podSpecOf(99, "", ""), 0), 8},
		"workers follow a head": {rayCluster(podSpecOf(4, "", ""), podSpecOf(3, "", fixture.Follows("ray.io/node-type: head", hostname)), 2), 4},
		"a head follows workers": {
			rayCluster(podSpecOf(2, "", fixture.Follows("ray.io/node-type: worker", hostname)), podSpecOf(8, "", ""), 1), 4},
		"workers follow nobody": {rayCluster(plain, podSpecOf(1, "", fixture.Follows("app: absent", hostname)), 1), 0},
		"the zones are too few": {rayCluster(podSpecOf(1, "", fixture.Avoids("ray.io/cluster: ray", zone)), podSpecOf(10, "", ""), 3), 0},
	} {
		c := zonedCluster(t, 4)
		if got := c.ask(Question{Subject: c.subjectOf(s.manifest)}); got.Replicas != s.want {
			t.Errorf("%s: %d sets fit (%v), want %d", name, got.Replicas, got.Limit, s.want)
		}
	}
}

func TestSetsWithRulesAreCountedInALargeCluster(t *testing.T) {
	c := zonedCluster(t, 600)
	ported := podSpecOf(1, "ports: [{containerPort: 80, hostPort: 80}]", "")
	if got := c.ask(Question{Subject: c.subjectOf(rayCluster(ported, ported, 2))}); got.Replicas != 200 {
		t.Errorf("%d sets fit (%v), want 200", got.Replicas, got.Limit)
	}
}

func TestQuotaCapsWholeSets(t *testing.T) {
	c := zonedCluster(t, 4)
	fixture.Put(t, c.snapshot, fixture.Quota(11, 0))
	if got := c.ask(Question{Subject: c.subjectOf(rayCluster(podSpecOf(1, "", ""), podSpecOf(1, "", ""), 3))}); got.Replicas != 2 {
		t.Errorf("%d sets of 4 fit a quota of 11 pods", got.Replicas)
	}
}

func TestADaemonSetCountsTheNodesThatLackItsPod(t *testing.T) {
	c := zonedCluster(t, 3)
	c.put(node("small", 0), node("cordoned", 10).taint("node.kubernetes.io/unschedulable", "NoSchedule"), node("gpu", 10).taint("gpu", "NoSchedule"))
	fixture.Put(t, c.snapshot, fixture.Pod{Name: "agent-1", CPU: 1, Node: "n0", Owner: fixture.Ref("DaemonSet", "agent")}.String(),
		"{apiVersion: apps/v1, kind: DaemonSet, metadata: {namespace: shop, name: agent}, spec: {template: "+podSpecOf(1, "", "")+"}}")
	subject := Subject{Workload: fixture.Ref("DaemonSet", "agent")}
	if got := c.ask(Question{Subject: subject}); got.Replicas != 3 {
		t.Errorf("%d fit (%v), want one on n1, n2 and the cordoned node", got.Replicas, got.Limit)
	}
	if _, err := c.Reserve(t.Context(), Wish{Name: "r", Replicas: 1, Subject: subject}); !errors.Is(err, ErrUnsupportedKind) {
		t.Errorf("reserving for it gave %v", err)
	}
}

// owned is a bound pod of one CPU, or one in another phase.
func owned(name, phase, apiVersion, kind, owner string, controller bool) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {namespace: shop, name: %s, creationTimestamp: %q,
  ownerReferences: [{apiVersion: %s, kind: %s, name: %s, controller: %t}]},
  spec: {nodeName: a, containers: [{name: main, resources: {requests: {cpu: "1"}}}]}, status: {phase: %s}}`,
		name, time.Now().UTC().Format(time.RFC3339), apiVersion, kind, owner, controller, phase)
}

func oneCPUEach(replicas ...int32) (components []karmada.Component) {
	for i, n := range replicas {
		requirements := &karmada.Requirements{Requests: pod("any", 1).Spec.Containers[0].Resources.Requests}
		components = append(components, karmada.Component{Name: fmt.Sprint("part-", i), Replicas: n, Requirements: requirements})
	}
	return components
}

func TestAJobIsChargedOnceThroughAnyOwners(t *testing.T) {
	const spark = "sparkoperator.k8s.io/v1beta2"
	managers := `{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: shop, name: job,
  ownerReferences: [{apiVersion: flink.apache.org/v1beta1, kind: FlinkDeployment, name: job}]}, spec: {replicas: 1, template: ` + podSpecOf(1, "", "") + "}}"
	ray := `{apiVersion: ray.io/v1, kind: RayCluster, metadata: {namespace: shop, name: x7k2p,
  ownerReferences: [{apiVersion: ray.io/v1, kind: RayJob, name: job, controller: true}]}}`
	finished := "{apiVersion: " + spark + ", kind: SparkApplication, metadata: {namespace: shop, name: job}, status: {applicationState: {state: FAILED}}}"
	for name, s := range map[string]struct {
		kind    string
		objects []string
		free    int32
	}{
		"nothing yet": {"SparkApplication", nil, 7},
		"a driver and one executor": {"SparkApplication", []string{
			owned("executor", "Running", "v1", "Pod", "driver", true), owned("driver", "Running", spark, "SparkApplication", "job", true)}, 7},
		"an owner that is no controller": {"FlinkDeployment", []string{
			managers, owned("task-1", "Running", "apps/v1", "Deployment", "job", true), owned("task-2", "Running", "apps/v1", "Deployment", "job", false)}, 7},
		"a cluster between": {"RayJob", []string{
			owned("head", "Running", "ray.io/v1", "RayCluster", "x7k2p", true), owned("worker", "Running", "ray.io/v1", "RayCluster", "x7k2p", true), ray}, 7},
		"another job's pod":      {"SparkApplication", []string{owned("driver", "Running", spark, "SparkApplication", "other", true)}, 6},
		"a driver that is done":  {"SparkApplication", []string{owned("driver", "Succeeded", spark, "SparkApplication", "job", true)}, 10},
		"a status that says so":  {"SparkApplication", []string{finished}, 10},
		"a namesake's pod":       {"Job", []string{owned("batch", "Running", "batch/v1", "Job", "job", true)}, 6},
		"a pod of Volcano's Job": {"Job", []string{owned("task", "Running", "batch.volcano.sh/v1alpha1", "Job", "job", true)}, 7},
	} {
		ref := fixture.Ref(s.kind, "job")
		if s.kind == snapshot.KindJob {
			ref.Group = "batch.volcano.sh"
		}
		// The decision comes first in a server that runs, and last in one that has just started.
		for _, decisionFirst := range []bool{true, false} {
			c := withRoomForTen(t)
			for i := 0; i <= len(s.objects); i++ {
				if decisionFirst && i == 0 || !decisionFirst && i == len(s.objects) {
					c.decisions.assign(ref, &controlplane.Assignment{Components: oneCPUEach(1, 2), Decided: time.Now()})
				}
				c.estimate(pod("stranger", 1))
				fixture.Put(t, c.snapshot, s.objects[i:min(i+1, len(s.objects))]...)
			}
			if got := c.estimate(pod("stranger", 1)).Replicas; got != s.free {
				t.Errorf("%s, decision first %t: %d CPUs are free, want %d", name, decisionFirst, got, s.free)
			}
		}
	}
}

func TestAHoldThatGrowsHasMadeNoProgress(t *testing.T) {
	inMadeUpTime(t, func(c *cluster) {
		c.put(node("a", 10))
		web := webPod("", "")
		for replicas := 1; replicas <= 5; replicas++ {
			fixture.Put(t, c.snapshot, web.Workload(snapshot.KindDeployment, replicas))
			c.wantFits(pod("stranger", 1), int32(10-replicas))
			time.Sleep(DefaultHoldTTL/5 + time.Second)
		}
		c.wantFits(pod("stranger", 1), 10)
	})
}
