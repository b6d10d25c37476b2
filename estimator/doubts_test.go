package estimator

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/headroom-k8s/headroom/estimator/caveat"
	"github.com/headroom-k8s/headroom/estimator/internal/fixture"
)

// codes leaves out that a test's cluster has no pods.
func codes(a Answer) []string {
	return slices.DeleteFunc(a.Caveats.Codes(), func(code string) bool { return code == caveat.NoPods.Code })
}

func TestACaveatComesOnlyWithItsCause(t *testing.T) {
	const (
		gpu     = "example.com/gpu"
		webhook = `{apiVersion: admissionregistration.k8s.io/v1, kind: %sWebhookConfiguration, metadata: {name: hook}, webhooks: [{name: hook.example.com,
  rules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [%s]}], objectSelector: {matchLabels: {app: %s}}}]}`
		policy = `
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: rules},
  spec: {matchConstraints: {resourceRules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}]}}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: rules}, spec: {policyName: rules, validationActions: [%s]}}`
		namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: %s, annotations: {scheduler.alpha.kubernetes.io/node-selector: pool=a}}}"
		// neighbour runs on a, with some affinity.
		neighbour = "{apiVersion: v1, kind: Pod, metadata: {namespace: shop, name: near}, spec: {nodeName: a, containers: [{name: a}], affinity: {%s}}}\n---\n"
		byTeam    = "podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, " +
			"labelSelector: {matchLabels: {app: %s}}, namespaceSelector: {matchLabels: {team: a}}}]}"
		draws = "podAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 100, podAffinityTerm: " +
			"{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: %s}}}}]}"
		waiting = "{apiVersion: v1, kind: Pod, metadata: {namespace: shop, name: w, labels: {app: w}}, " +
			"spec: {containers: [{name: a, image: big, resources: {requests: {cpu: 1}}}]}}\n---\n"
		hasImage = "{apiVersion: v1, kind: Node, metadata: {name: c}, status: {allocatable: {cpu: 2, pods: 9}, images: [{names: [%s], sizeBytes: 900000000}]}}" +
			"\n---\n{apiVersion: v1, kind: Node, metadata: {name: d}}"
		urgent = "{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: urgent}, value: 10, preemptionPolicy: %s}"
	)
	web := pod("web", 2)
	big := pod("big", 4).with("priorityClassName: urgent")
	gpus := func(taint string) []builder {
		return []builder{node("gpus", 4).has(gpu, "2").taint(taint, corev1.TaintEffectNoSchedule)}
	}
	for name, test := range map[string]struct {
		pod      podBuilder
		objects  []builder
		yaml     string
		want     string
		wantRule Rule
	}{
		"a plain pod":                          {pod: web},
		"a mutating webhook":                   {pod: web, yaml: fmt.Sprintf(webhook, "Mutating", "pods", "web"), want: "admission either"},
		"a validating webhook":                 {pod: web, yaml: fmt.Sprintf(webhook, "Validating", "pods", "web"), want: "admission either"},
		"a webhook for other pods":             {pod: web, yaml: fmt.Sprintf(webhook, "Mutating", "pods", "db")},
		"a webhook for other kinds":            {pod: web, yaml: fmt.Sprintf(webhook, "Validating", "services", "web")},
		"a policy that denies":                 {pod: web, yaml: fmt.Sprintf(policy, "Deny"), want: "admission either"},
		"a policy that warns":                  {pod: web, yaml: fmt.Sprintf(policy, "Warn")},
		"a taint named after the resource":     {pod: web.requests(gpu, "1"), objects: gpus(gpu), want: "admission-plugin too-low", wantRule: "taint"},
		"another taint on the resource":        {pod: web.requests(gpu, "1"), objects: gpus("ml"), wantRule: "taint"},
		"a taint on another resource":          {pod: web, objects: gpus(gpu), wantRule: "resource"},
		"the namespace's selector":             {pod: web, yaml: fmt.Sprintf(namespace, shop), want: "admission-plugin either"},
		"another namespace's selector":         {pod: web, yaml: fmt.Sprintf(namespace, "other")},
		"another scheduler":                    {pod: web.with("schedulerName: volcano"), want: "other-scheduler either"},
		"the default scheduler":                {pod: web.with("schedulerName: default-scheduler")},
		"another scheduler's pending pod":      {pod: web, objects: []builder{pod("job", 2).with("schedulerName: volcano")}, want: "other-scheduler either"},
		"another scheduler's bound pod":        {pod: web, objects: []builder{pod("job", 2).with("schedulerName: volcano").on("a")}},
		"a gate":                               {pod: web.with("schedulingGates: [{name: example.com/queue}]"), want: "scheduling-gate too-high"},
		"pending pods of the same size":        {pod: web, objects: []builder{deployment(pod("api", 2), 2)}},
		"a pod that may split a node":          {pod: pod("whole", 3), objects: []builder{node("c", 5), deployment(pod("api", 1).with(prefersItself), 2)}, want: "order either"},
		"a pod that fits nowhere":              {pod: web, objects: []builder{pod("huge", 9)}},
		"domains of different sizes":           {pod: pod("web", 1).with("%s", fixture.Follows("app: web", hostname)), objects: []builder{node("c", 9)}, want: "order too-low"},
		"pods that could be preempted":         {pod: big, yaml: fmt.Sprintf(urgent, "PreemptLowerPriority"), want: "preemption too-low"},
		"a class that never preempts":          {pod: big, yaml: fmt.Sprintf(urgent, "Never")},
		"a pod larger than any node":           {pod: big.requests("cpu", "5"), yaml: fmt.Sprintf(urgent, "PreemptLowerPriority")},
		"a neighbour that picks namespaces":    {pod: web, yaml: fmt.Sprintf(neighbour, fmt.Sprintf(byTeam, "web")), want: "unread either"},
		"one that is about other pods":         {pod: web, yaml: fmt.Sprintf(neighbour, fmt.Sprintf(byTeam, "db"))},
		"a pod that picks namespaces":          {pod: web.with("affinity: {"+byTeam+"}", "db"), want: "unread either"},
		"a neighbour that draws a waiting pod": {pod: web, yaml: waiting + fmt.Sprintf(neighbour, fmt.Sprintf(draws, "w")), want: "order either"},
		"one that draws others":                {pod: web, yaml: waiting + fmt.Sprintf(neighbour, fmt.Sprintf(draws, "db"))},
		"a node with a waiting pod's image":    {pod: web, yaml: waiting + fmt.Sprintf(hasImage, "'big:latest'"), want: "order either"},
		"a node with another image":            {pod: web, yaml: waiting + fmt.Sprintf(hasImage, "other")},
		"a kind that the dump lacks":           {pod: web.with("%s", fixture.Mounts("data")), want: "unread too-high"},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, append(test.objects, node("a", 4), node("b", 4), pod("one", 1).on("a"), pod("two", 1).on("b"))...)
			if test.yaml != "" {
				c.apply("%s", test.yaml)
			}
			answer := c.estimate(test.pod)
			var got []string
			for _, found := range answer.Caveats {
				got = append(got, found.Code+" "+string(found.Direction))
				if !slices.Contains(caveat.Codes(), found.Code) || strings.Contains(found.Message, "%s") {
					t.Errorf("%+v is unlisted or unfinished", found)
				}
			}
			if strings.Join(got, ", ") != test.want || test.wantRule != "" && answer.Limit.Rule != test.wantRule {
				t.Errorf("%d replicas fit (%v) with the caveats %q, want %q", answer.Replicas, answer.Limit, got, test.want)
			}
		})
	}
}

const prefersItself = `affinity: {podAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [
  {weight: 100, podAffinityTerm: {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: api}}}}]}}`

func TestOnlyKarmadasRequestAndADumpWithoutPods(t *testing.T) {
	c := newCluster(t, node("a", 4))
	got := c.schedulerAsks(deployment(probe, 0), probe.requirements()).Caveats.Codes()
	if want := []string{"request-only", "no-pods"}; !slices.Equal(got, want) {
		t.Errorf("the caveats are %v, want %v", got, want)
	}
}

func TestInALargeClusterOnlyManyOddHoldsAreACaveat(t *testing.T) {
	c := newCluster(t)
	for i := range 200 {
		c.put(node(fmt.Sprint("n", i), 8))
	}
	for _, test := range []struct {
		held workload
		want int
	}{{deployment(pod("api", 4), 100), 0}, {deployment(pod("api", 1), 5), 0}, {deployment(pod("api", 1), 100), 1}} {
		c.put(test.held)
		if got := codes(c.estimate(pod("web", 2))); len(got) != test.want {
			t.Errorf("beside %d replicas of %v, the caveats are %v", test.held.replicas, test.held.pod.requirements().Requests, got)
		}
	}
}

func (b podBuilder) unschedulable() podBuilder {
	b.Status.Conditions = []corev1.PodCondition{
		{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable, LastTransitionTime: metav1.Now()},
	}
	return b
}

func TestKarmadaIsToldZeroWhileSomethingUnseenRefusesThePods(t *testing.T) {
	inMadeUpTime(t, func(c *cluster) {
		web := deployment(pod("web", 1), 1)
		want := func(when string, w workload, answer string) {
			c.t.Helper()
			got := c.schedulerAsks(w, w.pod.requirements())
			if text := fmt.Sprint(got.Replicas, codes(got)); text != answer {
				c.t.Fatalf("%s, Karmada is told %s, want %s", when, text, answer)
			}
		}
		blocker := pod("blocker", 8).on("a")
		api := deployment(pod("api", 1), 0)
		c.put(node("a", 8), blocker, api, web, web.replicaSet(), web.replica(0).unschedulable())
		time.Sleep(time.Hour)
		want("while the node is full", web, "0 []")
		c.delete(blocker)
		want("when room has just come free", web, "7 [unschedulable]")
		time.Sleep(2 * time.Minute)
		want("after a minute", web, "0 []")
		want("about another workload", api, "7 []")
		if got := c.ask(Question{Subject: Subject{Workload: web.ref()}}); got.Limit.Rule != "unschedulable" {
			c.t.Fatalf("a person is told %d (%v), want the same", got.Replicas, got.Limit)
		}
		time.Sleep(time.Hour)
		want("after the hold has expired", web, "0 []")
		c.put(web.revised("two").scaled(0))
		want("about the next revision", web.revised("two"), "8 []")
		c.put(web, web.replica(0).on("a"))
		want("once the pod has a node", web, "7 []")
	})
}

func TestARolloutThatMayMovePodsIsACaveat(t *testing.T) {
	for name, test := range map[string]struct {
		asked podBuilder
		want  int
	}{
		"a larger pod":                 {pod("web", 3), 1},
		"a pod that divides their own": {pod("web", 1), 0},
		"a pod for one of their nodes": {pod("web", 1).with("nodeSelector: {%s: a}", hostname), 1},
		"a pod that no node matches":   {pod("web", 3).with("nodeSelector: {pool: none}"), 0},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, node("a", 8), node("b", 8))
			old := deployment(pod("api", 2), 2)
			c.running(old)
			next := old.revised("two").object().(*appsv1.Deployment)
			next.Spec.Strategy.RollingUpdate.MaxSurge = new(intstr.FromInt32(0))
			next.Spec.Strategy.RollingUpdate.MaxUnavailable = new(intstr.FromInt32(1))
			c.snapshot.Put(next)
			if got := codes(c.estimate(test.asked)); len(got) != test.want {
				t.Errorf("during the rollout the caveats are %v, want %d", got, test.want)
			}
			c.put(old)
			if got := codes(c.estimate(test.asked)); len(got) != 0 {
				t.Errorf("once it is undone the caveats are %v", got)
			}
		})
	}
}
