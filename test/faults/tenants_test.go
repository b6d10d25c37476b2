package faults

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/headroom-k8s/headroom/test/internal/harness"
)

// listOf is the elements of a YAML list or map, each with its number in a format.
func listOf(n int, format string) string {
	return strings.Join(times(n, func(i int) string { return fmt.Sprintf(format, i) }), ",")
}

func repelling(terms string) string {
	return "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [" + terms + "]}}"
}

func wideTerm(namespaces, values int) string {
	return fmt.Sprintf("{topologyKey: kubernetes.io/hostname, namespaces: [%s], labelSelector: {matchExpressions: [{key: app, operator: In, values: [%s]}]}}",
		listOf(namespaces, "n%d"), listOf(values, "v%d"))
}

// tenant makes objects in a namespace of its own. They request no CPU, so no answer about another workload may change.
type tenant struct {
	testing.TB
	member, karmada *harness.Plane
}

func (t tenant) pod(name, labels, spec string) *harness.Object {
	return t.member.ApplyYAML(t, "{apiVersion: v1, kind: Pod, metadata: {namespace: tenant, name: %s, labels: {%s}}, spec: {containers: [{name: a, image: a}], %s}}",
		name, labels, spec)[0]
}

// everywhere has a pod run, wait, be owed by a controller, and be assigned by Karmada.
func (t tenant) everywhere(spec string) *harness.Object {
	w := harness.Deployment(t, "tenant", "app", 3, "0").With(t, spec)
	t.karmada.Assign(t, t.karmada.Submit(t, w, 5), 5)
	t.member.Apply(t, w.Object)
	t.pod("waiting", "", spec)
	return t.pod("running", "", "nodeName: a, "+spec)
}

// overridden assigns a Deployment with a long annotation, which a policy patches so many times.
func (t tenant) overridden(rules, annotationBytes int) *harness.Object {
	w := harness.Deployment(t, "tenant", "app", 3, "0")
	w.SetAnnotations(map[string]string{"long": strings.Repeat("x", annotationBytes)})
	t.karmada.Assign(t, t.karmada.Submit(t, w, 3), 3)
	return t.karmada.ApplyYAML(t, `{apiVersion: policy.karmada.io/v1alpha1, kind: OverridePolicy, metadata: {namespace: tenant, name: many},
  spec: {resourceSelectors: [{apiVersion: apps/v1, kind: Deployment}], overrideRules: [%s]}}`,
		listOf(rules, "{overriders: {plaintext: [{operator: add, path: /metadata/annotations/a%d, value: b}]}}"))[0]
}

// tenants each return the object that they then keep changing.
var tenants = map[string]func(tenant) *harness.Object{
	"one term of many namespaces and values": func(t tenant) *harness.Object { return t.everywhere(repelling(wideTerm(2500, 2500))) },
	"such a term within the limits":          func(t tenant) *harness.Object { return t.everywhere(repelling(wideTerm(500, 500))) },
	"many terms": func(t tenant) *harness.Object {
		return t.everywhere(repelling(listOf(3000, "{topologyKey: k%d, namespaceSelector: {}, labelSelector: {}}")))
	},
	"many tolerations": func(t tenant) *harness.Object {
		return t.everywhere("tolerations: [" + listOf(10_000, "{key: k%d, operator: Exists}") + "]")
	},
	"many labels": func(t tenant) *harness.Object { return t.pod("labelled", listOf(20_000, "k%d: v"), "nodeName: a") },
	"many resources": func(t tenant) *harness.Object {
		return t.pod("greedy", "", "nodeName: a, initContainers: [{name: b, image: b, resources: {limits: {"+listOf(5000, "example.com/r%d: 1")+"}}}]")
	},
	"many overrides":                  func(t tenant) *harness.Object { return t.overridden(3000, 200_000) },
	"many overrides within the limit": func(t tenant) *harness.Object { return t.overridden(200, 20_000) },
}

// askForAWhile returns how long each call took, in order. It calls between, unless that is nil, ten times a second.
func askForAWhile(t *testing.T, s *harness.Server, span time.Duration, between func()) (took []time.Duration) {
	w := web(t)
	for began, last := time.Now(), time.Now(); time.Since(began) < span; time.Sleep(time.Millisecond) {
		if between != nil && time.Since(last) > 100*time.Millisecond {
			between()
			last = time.Now()
		}
		asked := time.Now()
		if got, err := askInTime(t, s.Karmada, w); got != room {
			t.Fatalf("call %d gave %d (%v), want %d", len(took), got, err, room)
		}
		took = append(took, time.Since(asked))
	}
	slices.Sort(took)
	return took
}

func TestNoTenantChangesAnothersAnswer(t *testing.T) {
	member, karmada := newMember(t), newControlPlane(t)
	for _, plane := range []*harness.Plane{member, karmada} {
		plane.ApplyYAML(t, "{apiVersion: v1, kind: Namespace, metadata: {name: tenant}}")
	}
	for name, move := range tenants {
		t.Run(name, func(t *testing.T) {
			defer member.Apply(t, harness.Node(t, "a", "4"), harness.Node(t, "b", "4"))
			defer member.Wipe(t)
			defer karmada.Wipe(t)
			karmada.Submit(t, web(t), 1)
			s := serve(t, "--kubeconfig="+member.Kubeconfig, "--karmada-kubeconfig="+karmada.Kubeconfig)
			usual := askForAWhile(t, s, *tenantSpan/2, nil)
			before := s.PeakMegabytes(t)

			object := move(tenant{t, member, karmada})
			plane := map[bool]*harness.Plane{true: member, false: karmada}[object.GetKind() == "Pod"]
			beside := askForAWhile(t, s, *tenantSpan/2, nil)
			step := 0
			askForAWhile(t, s, *tenantSpan/2, func() {
				step++
				plane.Patch(t, object, fmt.Sprintf("metadata: {labels: {step: s%d}}", step))
			})

			grown := s.PeakMegabytes(t) - before
			t.Logf("p99 %v beside it, %v without; %.0f MB more", beside[len(beside)*99/100], usual[len(usual)*99/100], grown)
			if grown > 100 && !hasRaceDetector(t) {
				t.Errorf("the server has grown by %.0f MB", grown)
			}
		})
	}
}

var tenantSpan = flag.Duration("tenant-span", 2*time.Second, "how long to ask beside each tenant's objects; 30s gives a steady p99")
