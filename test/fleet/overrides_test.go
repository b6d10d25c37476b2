package fleet

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/go-openapi/jsonpointer"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/headroom-k8s/headroom/test/internal/harness"
)

const doubleCPU = `{operator: replace, path: /spec/template/spec/containers/0/resources/requests/cpu, value: "2"}`

func TestAnOverrideDoublesTheRequest(t *testing.T) {
	tell(t, func(s story) {
		web := harness.Deployment(s, s.namespace, "web", 8, "1")
		s.deploy(web, harness.Deployment(s, s.namespace, "web", 8, "2"), 8, doubleCPU)
		s.settles(8, 24)
		s.m1.server.AwaitAnswer(s, web, 12)
	})
}

// By the request alone, Karmada would give m1 two thirds of the replicas, and ten would stay pending.
func TestKarmadaDividesByTheOverriddenRequest(t *testing.T) {
	w := wholeKarmada(t)
	s := newStory(t, w.Plane, w.m1)
	web := harness.Deployment(t, s.namespace, "web", 40, "1")
	s.override(web, doubleCPU)
	w.propagate(t, web.Object, byRoom)
	defer w.Delete(t, web.Object)
	s.settles(20, 0)
	harness.Await(t, "m2", "20 bound, 0 pending", func() string { return w.m2.pods(t, s.namespace) })
}

func TestAnOverrideNamesEachClustersClaim(t *testing.T) {
	tell(t, func(s story) {
		s.bindClaim("data-m1")
		mounting := func(claim string) harness.Workload {
			return harness.Deployment(s, s.namespace, "web", 3, "1").With(s, "volumes: [{name: data, persistentVolumeClaim: {claimName: "+claim+"}}]")
		}
		s.deploy(mounting("data"), mounting("data-m1"), 3,
			"{operator: replace, path: /spec/template/spec/volumes/0/persistentVolumeClaim/claimName, value: data-m1}")
		s.settles(3, 37)
		s.m1.server.AwaitAnswer(s, mounting("data"), 37)
	})
}

func TestAnOverrideSetsTheReplicas(t *testing.T) {
	tell(t, func(s story) {
		s.deploy(harness.Deployment(s, s.namespace, "web", 30, "1"), harness.Deployment(s, s.namespace, "web", 2, "1"), 30,
			"{operator: replace, path: /spec/replicas, value: 2}")
		s.settles(2, 38)
		s.m1.server.Restart(s)
		s.settles(2, 38)
	})
}

func TestAnOverrideChangesOnlyTheRegistry(t *testing.T) {
	tell(t, func(s story) {
		web := harness.Deployment(s, s.namespace, "web", 4, "1").With(s, `affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [
  {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}, matchLabelKeys: [pod-template-hash]}]}}`)
		s.apply(s.controlPlane, harness.Parse(s, `{apiVersion: policy.karmada.io/v1alpha1, kind: OverridePolicy, metadata: {namespace: %s, name: mirror},
  spec: {overrideRules: [{overriders: {imageOverrider: [{component: Registry, operator: replace, value: mirror.example}]}}]}}`, s.namespace)[0])
		s.awaitPolicy(web)
		s.submitDeployment(web, web.With(s, "containers: [{name: main, image: mirror.example/app}]"), 4)
		s.settles(4, 36)
		s.m1.server.AwaitAnswer(s, web, 0)
	})
}

// overrideCases is the file that the unit tests of our own overriding go by.
type overrideCases struct {
	Workload *harness.Object
	Cases    []struct {
		Name     string
		Policies []struct {
			Name        string
			ClusterWide bool
			Spec        json.RawMessage
		}
		Want  map[string]json.RawMessage
		Fails string
	}
}

func TestKarmadaConfirmsTheOverrideCases(t *testing.T) {
	w := wholeKarmada(t)
	text, err := os.ReadFile(harness.Path(t, "snapshot", "controlplane", "internal", "override", "testdata", "cases.yaml"))
	harness.Check(t, err)
	var all overrideCases
	harness.Check(t, yaml.Unmarshal(text, &all))
	for _, c := range all.Cases {
		t.Run(c.Name, func(t *testing.T) {
			s := newStory(t, w.Plane, w.m1)
			for _, p := range c.Policies {
				kind := "kind: OverridePolicy, metadata: {namespace: " + s.namespace + ","
				if p.ClusterWide {
					kind = "kind: ClusterOverridePolicy, metadata: {"
				}
				s.apply(w.Plane, harness.Parse(t, "{apiVersion: policy.karmada.io/v1alpha1, %s name: %s}, spec: %s}", kind, p.Name, p.Spec)[0])
			}
			workload := all.Workload.DeepCopy()
			workload.SetNamespace(s.namespace)
			w.propagate(t, workload, "clusterAffinity: {clusterNames: [m1]}") // duplicated, whatever Headroom says
			defer w.Delete(t, workload)
			if c.Fails != "" {
				s.awaitFailure(workload, c.Fails)
				return
			}
			harness.Eventually(t, func() error { return differences(t, await(t, w.m1.Plane, workload), c.Want) })
		})
	}
}

func differences(t *testing.T, delivered *harness.Object, want map[string]json.RawMessage) error {
	for path, value := range want {
		pointer, err := jsonpointer.New(path)
		harness.Check(t, err)
		if got, _, _ := pointer.Get(delivered.Object); harness.JSON(t, got) != string(value) {
			return fmt.Errorf("%s is %s, want %s", path, harness.JSON(t, got), value)
		}
	}
	return nil
}

// awaitFailure waits until both Karmada and Headroom blame a policy.
func (s story) awaitFailure(workload *harness.Object, policy string) {
	harness.Eventually(s, func() error {
		events, err := s.controlPlane.Kube.CoreV1().Events(s.namespace).List(s.Context(), metav1.ListOptions{FieldSelector: "reason=ApplyOverridePolicyFailed"})
		harness.Check(s, err)
		if len(events.Items) == 0 || !strings.Contains(events.Items[0].Message, policy) {
			return fmt.Errorf("the control plane's failures are %v", events.Items)
		}
		return nil
	})
	if limit := s.estimate(harness.Workload{Object: workload}).GetLimit(); limit.GetRule() != "override" || !strings.Contains(limit.GetDetail(), policy) {
		s.Errorf("the limit is %v", limit)
	}
}
