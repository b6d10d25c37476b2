package estimator

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/headroom-k8s/headroom/estimator/internal/fixture"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

const (
	restricted = "{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {pod-security.kubernetes.io/enforce: restricted}}}"
	baseline   = "{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {pod-security.kubernetes.io/enforce: baseline}}}"
	podRule    = `{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}`
	secure     = `securityContext: {runAsNonRoot: true, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault}}`
)

func webhook(fields string) string {
	return "{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: hook}, webhooks: [{name: a.example, " + fields + "}]}"
}

// unrelated shows that a dump has the cluster's webhooks.
var unrelated = webhook(`rules: [{operations: [CREATE], apiGroups: [apps], apiVersions: [v1], resources: ["*"]}]`)

// webPod is a Deployment's pod of one CPU.
func webPod(container, spec string) fixture.Pod {
	return fixture.Pod{Name: "web", CPU: 1, Labels: "app: web", Container: "image: app, " + container, Spec: spec}
}

// withRoomForTen is a cluster of one node, and more objects.
func withRoomForTen(t *testing.T, objects ...string) *cluster {
	c := newCluster(t, node("a", 10))
	fixture.Put(t, c.snapshot, objects...)
	return c
}

func (c *cluster) subjectOf(manifest string) Subject {
	w, err := snapshot.ReadWorkload(fixture.Parse(c.t, manifest), nil)
	if err != nil {
		c.t.Fatalf("%v", err)
	}
	return Subject{Manifest: w, Workload: w.Ref}
}

// verdict is the count, and the codes of its notes.
func (c *cluster) verdict(manifest string) string {
	answer := c.ask(Question{Subject: c.subjectOf(manifest)})
	words := []string{fmt.Sprint(answer.Replicas)}
	for _, note := range answer.Explanation.Notes {
		words = append(words, note.Code)
	}
	return strings.Join(words, " ")
}

func TestAdmissionRefusesOnlyWhatIsCertain(t *testing.T) {
	const (
		badMount = "volumeMounts: [{name: absent, mountPath: /data}]"
		standard = "{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: standard}, value: 5}"
		vm       = "{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: vm}, handler: vm}"
		policy   = "{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingAdmissionPolicy, metadata: {name: p}, spec: {matchConstraints: {resourceRules: [" + podRule + "]}}}"
	)
	binding := func(fields string) string {
		return "{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingAdmissionPolicyBinding, metadata: {name: p}, spec: {policyName: p, " + fields + "}}"
	}
	running := func(container string) string {
		return fixture.Pod{Name: "old", Node: "a", Container: container}.String()
	}
	for name, c := range map[string]struct {
		pod     fixture.Pod
		objects []string
		want    string
	}{
		"valid":                          {webPod("", ""), []string{unrelated}, "10"},
		"privileged":                     {webPod("securityContext: {privileged: true}", ""), []string{unrelated}, "10"},
		"invalid":                        {webPod(badMount, ""), []string{unrelated}, "0"},
		"invalid, webhooks not read":     {webPod(badMount, ""), nil, "10 validation"},
		"invalid, a webhook matches":     {webPod(badMount, ""), []string{webhook("rules: [" + podRule + "]")}, "10 validation"},
		"a webhook for other pods":       {webPod(badMount, ""), []string{webhook("objectSelector: {matchLabels: {app: db}}, rules: [" + podRule + "]")}, "0"},
		"a webhook for other namespaces": {webPod(badMount, ""), []string{webhook("namespaceSelector: {matchLabels: {mesh: a}}, rules: [" + podRule + "]")}, "0"},
		"a policy matches":               {webPod(badMount, ""), []string{policy, binding("")}, "10 validation"},
		"a policy with no binding":       {webPod(badMount, ""), []string{policy, unrelated}, "0"},
		"a policy bound to other pods":   {webPod(badMount, ""), []string{policy, binding("matchResources: {objectSelector: {matchLabels: {app: db}}}")}, "0"},
		"overhead without a class":       {webPod("", "overhead: {cpu: 1}"), []string{unrelated}, "0"},

		"secure":                      {webPod(secure, ""), []string{restricted, unrelated}, "10"},
		"insecure":                    {webPod("", ""), []string{restricted, unrelated, running(secure)}, "0"},
		"insecure, as others are":     {webPod("", ""), []string{restricted, unrelated, running("")}, "10 pod-security"},
		"insecure, a webhook matches": {webPod("", ""), []string{restricted, webhook("rules: [" + podRule + "]")}, "10 pod-security"},
		"a host path at the baseline": {webPod("", "volumes: [{name: a, hostPath: {path: /}}]"), []string{baseline, unrelated, running("")}, "0"},

		"a priority class that exists":    {webPod("", "priorityClassName: standard"), []string{standard}, "10"},
		"an absent priority class":        {webPod("", "priorityClassName: high"), []string{standard}, "0"},
		"priority classes not read":       {webPod("", "priorityClassName: high"), nil, "10 unread"},
		"a class that every cluster has":  {webPod("", "priorityClassName: system-node-critical"), []string{standard}, "10"},
		"another priority than its class": {webPod("", "priorityClassName: standard, priority: 6"), []string{standard}, "0"},
		"an absent runtime class":         {webPod("", "runtimeClassName: wasm"), []string{vm}, "0"},
		"runtime classes not read":        {webPod("", "runtimeClassName: wasm"), nil, "10 unread"},
		"claims not read":                 {webPod("", fixture.Mounts("data")), nil, "10 unread"},
	} {
		if got := withRoomForTen(t, c.objects...).verdict(c.pod.Workload(snapshot.KindDeployment, 1)); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAWorkloadHoldsRoomOnlyWhileItsPodsWouldBeAdmitted(t *testing.T) {
	owing := webPod("", "priorityClassName: high").Workload(snapshot.KindDeployment, 4)
	const high = "{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 5}"
	c := withRoomForTen(t, unrelated, high, owing)
	stranger := strings.Replace(webPod("", "").Workload(snapshot.KindDeployment, 1), "namespace: shop", "namespace: other", 1)
	matching := webhook("rules: [" + podRule + "]")
	for i, step := range []struct {
		change func(fixture.T, *snapshot.Snapshot, ...string)
		object string
		want   string
	}{
		{fixture.Put, baseline, "6"},
		{fixture.Put, restricted, "10"},
		{fixture.Put, matching, "6"},
		{fixture.Delete, high, "10"},
		{fixture.Put, high, "6"},
		{fixture.Delete, matching, "10"},
	} {
		step.change(t, c.snapshot, step.object)
		if got := c.verdict(stranger); got != step.want {
			t.Fatalf("after step %d: got %q, want %q", i, got, step.want)
		}
	}
}

func TestAReservationIsRefusedLikeItsPods(t *testing.T) {
	c := withRoomForTen(t, restricted, unrelated)
	_, err := c.Reserve(t.Context(), Wish{Name: "r", Replicas: 1, Subject: c.subjectOf(webPod("", "").Workload(snapshot.KindDeployment, 1))})
	if refusal, refused := errors.AsType[*Refusal](err); !refused || refusal.Limit.Rule != "admission" {
		t.Fatalf("got %v, want a refusal by admission", err)
	}
	// A stored template has no security settings, and must hold its room all the same.
	subject := c.subjectOf(webPod(secure, "").Workload(snapshot.KindDeployment, 1))
	if _, err := c.Reserve(t.Context(), Wish{Name: "r", Replicas: 3, Subject: subject}); err != nil {
		t.Fatal(err)
	}
	if got := c.ask(Question{Subject: subject}).Replicas; got != 7 {
		t.Errorf("%d fit beside a reservation of 3", got)
	}
}

// runningWeb is the Deployment of a template, and one pod that admission has added to.
func runningWeb(template fixture.Pod, added func(*corev1.PodSpec)) func(*cluster) {
	return func(c *cluster) {
		set := strings.Replace(template.Named("web-abc").Workload(snapshot.KindReplicaSet, 1), "labels: {", "labels: {pod-template-hash: abc, ", 1)
		set = strings.Replace(set, "name: web-abc", "name: web-abc, ownerReferences: [{kind: Deployment, name: web, controller: true}]", 1)
		fixture.Put(c.t, c.snapshot, template.Workload(snapshot.KindDeployment, 1), set)
		template.Labels += ", pod-template-hash: abc"
		template.Owner = fixture.Ref(snapshot.KindReplicaSet, "web-abc")
		pod := fixture.Parse(c.t, template.On("full").String()).(*corev1.Pod)
		added(&pod.Spec)
		c.snapshot.Put(pod)
	}
}

func TestWhatAdmissionAddedIsAddedAgain(t *testing.T) {
	oneCPU := corev1.ResourceRequirements{Requests: corev1.ResourceList{"cpu": cores(1)}}
	sidecar := func(pod *corev1.PodSpec) {
		pod.Containers = append(pod.Containers, corev1.Container{Name: "proxy", Resources: oneCPU})
	}
	nativeSidecar := func(pod *corev1.PodSpec) {
		pod.InitContainers = []corev1.Container{{Name: "proxy", Resources: oneCPU, RestartPolicy: new(corev1.ContainerRestartPolicyAlways)}}
	}
	toleration := func(pod *corev1.PodSpec) { pod.Tolerations = []corev1.Toleration{{Key: "gpu", Operator: "Exists"}} }
	larger := func(pod *corev1.PodSpec) { pod.Containers[0].Resources.Requests["cpu"] = cores(2) }
	web := webPod("", "")
	for name, s := range map[string]struct {
		added   func(*corev1.PodSpec)
		asked   fixture.Pod
		objects []string
		want    string
	}{
		"nothing":                     {func(*corev1.PodSpec) {}, web, nil, "10"},
		"a sidecar":                   {sidecar, web, nil, "5 learned"},
		"a native sidecar":            {nativeSidecar, web, nil, "5 learned"},
		"a sidecar, in an old one":    {sidecar, webPod("args: [new]", ""), nil, "10"},
		"a toleration":                {toleration, web, nil, "14 learned"},
		"a toleration, in an old one": {toleration, webPod("args: [new]", ""), nil, "10"},
		"a resize":                    {larger, web, nil, "10"},
		"an autoscaler's request":     {larger, web, []string{webhook("rules: [" + podRule + "]")}, "5 learned"},
	} {
		c := withRoomForTen(t, s.objects...)
		c.put(node("gpu", 4).taint("gpu", corev1.TaintEffectNoSchedule), node("full", 0))
		runningWeb(web, s.added)(c)
		if got := c.verdict(s.asked.Workload(snapshot.KindDeployment, 1)); got != s.want {
			t.Errorf("%s: got %q, want %q", name, got, s.want)
		}
	}
}

func TestOwedPodsAreHeldWithWhatAdmissionAdds(t *testing.T) {
	web := webPod("", "")
	c := withRoomForTen(t, web.Workload(snapshot.KindDeployment, 4))
	c.wantFits(pod("stranger", 1), 6)
	c.put(node("full", 0))
	runningWeb(web, func(pod *corev1.PodSpec) {
		pod.Containers = append(pod.Containers, pod.Containers[0])
		pod.Containers[1].Name = "proxy"
	})(c)
	fixture.Put(t, c.snapshot, web.Workload(snapshot.KindDeployment, 4))
	c.wantFits(pod("stranger", 1), 4)
}

func TestIgnoredResourcesLimitOnlyByQuota(t *testing.T) {
	shared := pod("shared", 1).requests("nvidia.com/gpumem", "4000")
	for _, ignored := range [][]string{{"nvidia.com/gpumem"}, {"nvidia.com"}, {"nvidia.com/gpu"}} {
		c := newClusterWith(t, Options{IgnoredResources: ignored}, node("a", 10))
		if slices.Contains(ignored, "nvidia.com/gpu") {
			c.wantFits(shared, 0)
			continue
		}
		c.put(shared)
		c.wantFits(shared, 9)
		c.apply("{apiVersion: v1, kind: ResourceQuota, metadata: {namespace: shop, name: q}, status: {hard: {%[1]s: 12k}, used: {%[1]s: 4k}}}", "requests.nvidia.com/gpumem")
		c.wantFits(shared, 2)
	}
}

func TestFractionsOfAByteAreNoStaleTemplate(t *testing.T) {
	c := withRoomForTen(t, `{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: shop, name: web}, spec: {replicas: 0, template: {spec: {
  containers: [{name: a, resources: {requests: {memory: 0.1Gi}}}, {name: b, resources: {requests: {memory: 0.1Gi}}}]}}}}`)
	for bytes, want := range map[int64]string{2 * 107374183: "member", 2*107374183 + 1: "member+request"} {
		requirements := &karmada.Requirements{Requests: corev1.ResourceList{"memory": *resource.NewQuantity(bytes, resource.BinarySI)}}
		subject := Subject{Workload: fixture.Ref(snapshot.KindDeployment, "web"), Requirements: requirements}
		if got := c.ask(Question{Subject: subject, FromScheduler: true}).TemplateSource; got != want {
			t.Errorf("for %d bytes the source is %s, want %s", bytes, got, want)
		}
	}
}
