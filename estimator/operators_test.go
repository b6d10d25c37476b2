package estimator

import (
	"fmt"
	"testing"
	"time"

	"github.com/headroom-k8s/headroom/estimator/internal/fixture"
	"github.com/headroom-k8s/headroom/snapshot/controlplane"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

func custom(apiVersion, kind, spec string, args ...any) string {
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {namespace: shop, name: app}, spec: {%s}}", apiVersion, kind, fmt.Sprintf(spec, args...))
}

func sized(cpu int) string { return podSpecOf(cpu, "", "") }

func rayJob(job, cluster string) string {
	return custom("ray.io/v1", "RayJob", "rayClusterSpec: {headGroupSpec: {template: %s}, %s}, %s", sized(2), cluster, job)
}

func jobSet(jobs ...string) string {
	list := ""
	for _, job := range jobs {
		list += job + ","
	}
	return custom("jobset.x-k8s.io/v1alpha2", "JobSet", "replicatedJobs: [%s]", list)
}

func step(name, template, dependsOn string) string {
	return fmt.Sprintf("{name: %s, template: {spec: {template: %s}}, dependsOn: [%s]}", name, template, dependsOn)
}

func volcano(fields, pod string) string {
	return custom("batch.volcano.sh/v1alpha1", "Job", "tasks: [{replicas: 1, template: %s}], %s", podSpecOf(1, "", pod), fields)
}

func TestWhatOperatorsAddIsCounted(t *testing.T) {
	const afterA, besideA, besideB = "{name: a, status: Complete}", "{name: a, status: Ready}", "{name: b, status: Ready}"
	for name, test := range map[string]struct{ manifest, want string }{
		"a RayJob's submitter":   {rayJob("", ""), "4 []"},
		"its own template":       {rayJob("submitterPodTemplate: "+sized(3), ""), "2 []"},
		"as a sidecar":           {rayJob("submissionMode: SidecarMode", ""), "4 []"},
		"no submitter":           {rayJob("submissionMode: HTTPMode", ""), "5 []"},
		"Ray's autoscaler":       {rayJob("", "enableInTreeAutoscaling: true"), "3 []"},
		"a larger autoscaler":    {rayJob("submissionMode: HTTPMode", "enableInTreeAutoscaling: true, autoscalerOptions: {resources: {limits: {cpu: 3}}}"), "2 []"},
		"jobs in turn":           {jobSet(step("a", sized(3), ""), step("b", sized(5), afterA)), "2 []"},
		"jobs that overlap":      {jobSet(step("a", sized(3), ""), step("b", sized(5), besideA)), "1 []"},
		"a turn that is implied": {jobSet(step("a", sized(9), ""), step("b", sized(2), afterA), step("c", sized(2), besideB)), "1 []"},
		"a job beside a chain":   {jobSet(step("a", sized(3), ""), step("b", sized(4), afterA), step("c", sized(1), "")), "2 []"},
		"a small job that cannot run": {
			jobSet(step("a", sized(3), ""), step("b", podSpecOf(1, "", "nodeSelector: {pool: none}"), afterA)), "0 []"},
		"Volcano's scheduler":     {volcano("", ""), "10 [other-scheduler]"},
		"a task's own scheduler":  {volcano("schedulerName: volcano", "schedulerName: default-scheduler"), "10 []"},
		"Volcano's class":         {volcano("priorityClassName: absent", ""), "0 []"},
		"a task's own class":      {volcano("priorityClassName: absent", "priorityClassName: high"), "10 [other-scheduler]"},
		"Volcano's claim":         {volcano("volumes: [{volumeClaimName: absent}]", ""), "0 []"},
		"a template further down": {custom("keda.sh/v1alpha1", "ScaledJob", "jobTargetRef: {template: %s}", sized(3)), "3 [kind]"},
		"a bare spec":             {custom("example.com/v1", "Runner", "podSpec: {containers: [{name: a, image: a, resources: {limits: {cpu: 2}}}]}"), "5 [kind]"},
		"several templates": {
			custom("example.com/v1", "Farm", "roles: {chief: {template: %s}, hands: {replicas: 2, template: %s}}", sized(1), sized(2)), "2 [kind]"},
	} {
		c := withRoomForTen(t)
		fixture.Put(t, c.snapshot, "{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 1}",
			"{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: shop, name: other}}")
		answer := c.ask(Question{Subject: c.subjectOf(test.manifest)})
		if got := fmt.Sprint(answer.Replicas, codes(answer)); got != test.want {
			t.Errorf("%s: got %s (%v), want %s", name, got, answer.Limit, test.want)
		}
	}
}

func TestKarmadasComponentsLeaveTheAutoscalerInPlace(t *testing.T) {
	c := withRoomForTen(t)
	fixture.Put(t, c.snapshot, rayJob("submissionMode: HTTPMode", "enableInTreeAutoscaling: true"))
	head := karmada.Component{Name: "ray-head", Replicas: 1, Requirements: pod("head", 2).requirements()}
	q := Question{Subject: Subject{Workload: fixture.Ref("RayJob", "app")}, Components: []karmada.Component{head}, FromScheduler: true}
	if got := c.ask(q); got.Replicas != 4 || got.TemplateSource != "member" {
		t.Errorf("%d sets fit, by the template of %q; want 4, by the member's", got.Replicas, got.TemplateSource)
	}
}

func TestOfJobsInTurnOnlyTheLargestHoldsRoom(t *testing.T) {
	c := withRoomForTen(t)
	fixture.Put(t, c.snapshot, jobSet(step("a", sized(3), ""), step("b", sized(5), "{name: a, status: Complete}")))
	c.decisions.assign(fixture.Ref("JobSet", "app"), &controlplane.Assignment{Decided: time.Now()})
	c.wantFits(probe, 5)
}

func TestARayServiceIsCountedAndHeldByPods(t *testing.T) {
	c := withRoomForTen(t)
	ref := fixture.Ref("RayService", "app")
	fixture.Put(t, c.snapshot, custom("ray.io/v1", "RayService",
		"rayClusterConfig: {headGroupSpec: {template: %s}, workerGroupSpecs: [{replicas: 0, template: %s}]}", sized(4), sized(1)))
	largest := pod("largest", 4).requirements()
	c.decisions.assign(ref, &controlplane.Assignment{Components: []karmada.Component{{Replicas: 3, Requirements: largest}}, Decided: time.Now()})
	c.wantFits(probe, 4)
	if got := c.ask(Question{Subject: Subject{Workload: ref, Requirements: largest}, FromScheduler: true}); got.Replicas != 4 {
		t.Errorf("beside a head and two workers, %d more pods fit (%v), want 4 workers", got.Replicas, got.Limit)
	}
}

func TestARolloutRunsThePodOfTheWorkloadThatItNames(t *testing.T) {
	c := withRoomForTen(t)
	subject := c.subjectOf(custom("argoproj.io/v1alpha1", "Rollout", "workloadRef: {apiVersion: apps/v1, kind: Deployment, name: web}"))
	if _, err := c.Estimate(t.Context(), Question{Subject: subject}); fmt.Sprint(err) != `its pod is that of Deployment "web" in namespace "shop": not found` {
		t.Errorf("without the Deployment, got %v", err)
	}
	c.put(deployment(pod("web", 3), 0))
	if got := c.ask(Question{Subject: subject}); got.Replicas != 3 {
		t.Errorf("%d fit (%v), want 3", got.Replicas, got.Limit)
	}
}
