package admission

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/estimator/internal/fixture"
	"github.com/headroom-k8s/headroom/estimator/internal/template"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

func admitTemplate(t *testing.T, tmpl template.Template, objects ...string) Pod {
	s := snapshot.New()
	fixture.Put(t, s, objects...)
	view := s.View()
	defer view.Close()
	return New(s, Config{ApplyQuota: true}).Admit(view, tmpl)
}

func templateOf(t *testing.T, p fixture.Pod) template.Template {
	p.Name = "web"
	return template.Template{Namespace: fixture.Namespace, Pod: fixture.Parse(t, p.String()).(*corev1.Pod)}
}

func limitRange(limits string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: LimitRange, metadata: {namespace: shop, name: sizes}, spec: {limits: [%s]}}", limits)
}

func quotaOf(hard, used string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ResourceQuota, metadata: {namespace: shop, name: team}, spec: {hard: {%[1]s}}, status: {hard: {%[1]s}, used: {%[2]s}}}", hard, used)
}

func TestAdmissionAddsToTheCost(t *testing.T) {
	for _, c := range []struct {
		name, object string
		pod          fixture.Pod
		want         string
	}{
		{"a default request", limitRange("{type: Container, defaultRequest: {memory: 1Gi}}"), fixture.Pod{CPU: 1}, "[1 1Gi 1]"},
		{"a runtime's overhead", "{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: vm}, handler: vm, overhead: {podFixed: {cpu: 250m}}}",
			fixture.Pod{CPU: 1, Spec: "runtimeClassName: vm"}, "[1250m 1]"},
		{"a runtime that may still come", fixture.Node("a", 1), fixture.Pod{CPU: 1, Spec: "runtimeClassName: vm"}, "[1 1]"},
	} {
		admitted := admitTemplate(t, templateOf(t, c.pod), c.object)
		if admitted.Replica == nil || fmt.Sprint(admitted.Cost) != c.want {
			t.Errorf("%s: got %+v, want a cost of %s", c.name, admitted, c.want)
		}
	}
}

func TestARefusalNamesItsCause(t *testing.T) {
	for _, c := range []struct {
		object string
		pod    fixture.Pod
		rule   fit.Rule
		detail string
	}{
		{"{apiVersion: v1, kind: Namespace, metadata: {name: shop}, status: {phase: Terminating}}", fixture.Pod{}, fit.Admission, "is being deleted"},
		{limitRange("{type: Container, min: {cpu: 2}}"), fixture.Pod{CPU: 1}, fit.Admission, "LimitRange sizes"},
		{limitRange("{type: Container, default: {cpu: 1}}"), fixture.Pod{CPU: 2}, fit.Admission, "above its limit"},
		{quotaOf("limits.memory: 1Gi", `limits.memory: "0"`), fixture.Pod{CPU: 1}, fit.Quota, "must specify limits.memory"},
		{"{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: other}}", fixture.Pod{Spec: fixture.Mounts("data")}, fit.Volume, "data does not exist"},
		{"{apiVersion: resource.k8s.io/v1, kind: ResourceClaimTemplate, metadata: {name: other}}",
			fixture.Pod{Spec: "resourceClaims: [{name: gpu, resourceClaimTemplateName: gpus}]"}, fit.Device, "gpus does not exist"},
	} {
		admitted := admitTemplate(t, templateOf(t, c.pod), c.object)
		if admitted.Replica != nil || admitted.Refusal.Rule != c.rule || !strings.Contains(admitted.Refusal.Detail, c.detail) {
			t.Errorf("got %+v, want a refusal by %s that says %q", admitted.Refusal, c.rule, c.detail)
		}
	}
}

func TestOnlyAWholeTemplateIsRefusedForWhatItLeavesOut(t *testing.T) {
	strict := []string{quotaOf("limits.memory: 1Gi", `limits.memory: "0"`), limitRange("{type: Container, min: {cpu: 2}}")}
	bare := template.OfRequirements(fixture.Namespace, &karmada.Requirements{Requests: corev1.ResourceList{"cpu": resource.MustParse("1")}})
	if admitted := admitTemplate(t, bare, strict...); admitted.Replica == nil {
		t.Errorf("bare requirements were refused: %v", admitted.Refusal)
	}
	accepted := templateOf(t, fixture.Pod{CPU: 1})
	accepted.Fidelity = template.Admitted
	if admitted := admitTemplate(t, accepted, strict...); admitted.Replica == nil || len(admitted.Charges) > 0 {
		t.Errorf("a pod that exists was refused, or charged to the quota again: %+v", admitted)
	}
}

func TestQuotaChargesEachReplicaAndASharedClaimOnce(t *testing.T) {
	tmpl := templateOf(t, fixture.Pod{CPU: 2, Spec: fixture.Mounts("shared")})
	claim := fixture.Parse(t, "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: shared}, spec: {resources: {requests: {storage: 3}}}}")
	tmpl.Claims.Volumes = []corev1.PersistentVolumeClaim{*claim.(*corev1.PersistentVolumeClaim)}
	admitted := admitTemplate(t, tmpl, quotaOf("requests.cpu: 10, requests.storage: 4", "requests.cpu: 3, requests.storage: 0"))
	want := []Charge{
		{Account: Account{"shop", "team", "requests.cpu"}, Each: 2000, Left: 7000},
		{Account: Account{"shop", "team", "requests.storage"}, Once: 3000, Left: 4000},
	}
	if diff := cmp.Diff(want, admitted.Charges); diff != "" {
		t.Fatalf("-want +got:\n%s", diff)
	}
	got := []int32{want[0].Replicas(0), want[0].Replicas(2000), want[0].Replicas(9000), want[1].Replicas(1000), want[1].Replicas(1001)}
	if diff := cmp.Diff([]int32{3, 2, 0, fit.Max, 0}, got); diff != "" {
		t.Errorf("replicas beside what is held, -want +got:\n%s", diff)
	}
}

func TestADefaultTolerationGivesWayToThePodsOwn(t *testing.T) {
	admitted := admitTemplate(t, templateOf(t, fixture.Pod{Spec: "tolerations: [{key: node.kubernetes.io/not-ready, operator: Exists}]"}))
	var got []string
	for _, toleration := range admitted.Pod.Spec.Tolerations {
		got = append(got, fmt.Sprint(toleration.Key, " ", toleration.TolerationSeconds != nil))
	}
	if diff := cmp.Diff([]string{"node.kubernetes.io/not-ready false", "node.kubernetes.io/unreachable true"}, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}
