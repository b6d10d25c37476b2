package override

import (
	"encoding/json"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
	"github.com/headroom-k8s/headroom/snapshot/manifest"
)

type cases struct {
	Cluster  Cluster
	Workload *unstructured.Unstructured
	Cases    []struct {
		Name     string
		Policies []struct {
			Name        string
			ClusterWide bool
			Spec        Spec
		}
		Want  map[string]json.RawMessage
		Fails string
	}
}

func readCases(t testing.TB) (all cases) {
	data, err := os.ReadFile("testdata/cases.yaml")
	if err == nil {
		err = yaml.Unmarshal(data, &all)
	}
	if err != nil {
		t.Fatal(err)
	}
	all.Cluster.Known = true
	all.Workload.SetNamespace("shop")
	return all
}

func TestPoliciesApplyAsInKarmada(t *testing.T) {
	all := readCases(t)
	for _, c := range all.Cases {
		t.Run(c.Name, func(t *testing.T) {
			var policies []*Policy
			for _, p := range c.Policies {
				policy := &Policy{Namespace: "shop", Name: p.Name, Spec: p.Spec}
				if p.ClusterWide {
					policy.Namespace = ""
				}
				policies = append(policies, policy)
			}
			object := all.Workload.DeepCopy()
			_, err := Apply(object, policies, all.Cluster)
			if (err != nil) != (c.Fails != "") || err != nil && !strings.Contains(err.Error(), c.Fails+": ") {
				t.Fatalf("got the error %v, want one that names %q", err, c.Fails)
			}
			for path, want := range c.Want {
				value, _ := valueAt[any](object, path)
				got, _ := json.Marshal(value)
				if string(got) != string(want) {
					t.Errorf("%s is %s, want %s", path, got, want)
				}
			}
		})
	}
}

func policyOf(t *testing.T, name, spec string) *Policy {
	p := &Policy{Namespace: "shop", Name: name}
	if err := yaml.Unmarshal([]byte(spec), &p.Spec); err != nil {
		t.Fatal(err)
	}
	return p
}

func TestOnlyPoliciesWithARuleForTheClusterAreNamed(t *testing.T) {
	all := readCases(t)
	applied, err := Apply(all.Workload, []*Policy{
		policyOf(t, "there", "overrideRules: [{targetCluster: {clusterNames: [m2]}}]"),
		policyOf(t, "here", "overrideRules: [{targetCluster: {clusterNames: [m1]}}, {}]"),
	}, all.Cluster)
	if diff := cmp.Diff([]string{"OverridePolicy shop/here"}, applied); diff != "" || err != nil {
		t.Errorf("%v, -want +got:\n%s", err, diff)
	}
}

func TestAClusterThatWasNotReadIsKnownOnlyByName(t *testing.T) {
	for target, want := range map[string]error{
		"{clusterNames: [m1]}": nil,
		"{clusterNames: [m2], labelSelector: {matchLabels: {tier: edge}}}":                      nil,
		"{labelSelector: {matchLabels: {tier: edge}}}":                                          ErrClusterUnknown,
		"{fieldSelector: {matchExpressions: [{key: region, operator: NotIn, values: [east]}]}}": ErrClusterUnknown,
	} {
		_, err := Apply(readCases(t).Workload, []*Policy{policyOf(t, "p", "targetCluster: "+target)}, Cluster{Traits: karmada.Traits{Name: "m1"}})
		if !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", target, err, want)
		}
	}
}

// FuzzOverriders checks that any policy fails in words, or leaves an object that can be read again.
func FuzzOverriders(f *testing.F) {
	all := readCases(f)
	data, err := os.ReadFile("testdata/cases.yaml")
	var raw struct {
		Cases []struct {
			Policies []struct{ Spec json.RawMessage }
		}
	}
	if err := errors.Join(err, yaml.Unmarshal(data, &raw)); err != nil {
		f.Fatal(err)
	}
	for _, c := range raw.Cases {
		for _, p := range c.Policies {
			f.Add([]byte(p.Spec))
		}
	}
	f.Fuzz(func(t *testing.T, spec []byte) {
		policy := &Policy{Namespace: "shop", Name: "fuzzed"}
		if json.Unmarshal(spec, &policy.Spec) != nil {
			return
		}
		object := all.Workload.DeepCopy()
		if _, err := Apply(object, []*Policy{policy}, all.Cluster); err != nil {
			if !strings.Contains(err.Error(), "shop/fuzzed") {
				t.Errorf("the error does not name the policy: %v", err)
			}
			return
		}
		patched, err := object.DeepCopy().MarshalJSON()
		if err != nil {
			t.Fatal(err)
		}
		if decoded, err := manifest.Decode(patched); err == nil {
			_, _ = snapshot.ReadWorkload(decoded, nil) // it may be refused, but must not panic or hang
		}
	})
}
