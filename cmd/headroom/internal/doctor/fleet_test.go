package doctor

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

// This file builds dumps and runs the command on them.

func clusterDoc(name, rest string) string {
	return fmt.Sprintf("apiVersion: cluster.karmada.io/v1alpha1\nkind: Cluster\nmetadata: {name: %q, labels: {name: %[1]q}}\n%s", name, rest)
}

func policyDoc(name, placement string) string {
	return fmt.Sprintf("apiVersion: policy.karmada.io/v1alpha1\nkind: PropagationPolicy\nmetadata: {name: %q}\nspec: {placement: {%s}}", name, placement)
}

// bindingDoc assigns the replicas to the clusters a, b, c and so on.
func bindingDoc(name, placement string, replicas ...int) string {
	var clusters []string
	total := 0
	for i, n := range replicas {
		total += n
		if n > 0 {
			clusters = append(clusters, fmt.Sprintf("{name: %c, replicas: %d}", 'a'+i, n))
		}
	}
	return fmt.Sprintf("apiVersion: work.karmada.io/v1alpha2\nkind: ResourceBinding\nmetadata: {name: %q}\nspec: {replicas: %d, clusters: [%s], placement: {%s}}",
		name, total, strings.Join(clusters, ", "), placement)
}

// weighted gives static weights to the clusters a, b, c and so on.
func weighted(weights ...int) string {
	var rules []string
	for i, w := range weights {
		rules = append(rules, fmt.Sprintf("{targetCluster: {clusterNames: [%c]}, weight: %d}", 'a'+i, w))
	}
	return divided("staticWeightList: [" + strings.Join(rules, ", ") + "]")
}

func divided(preference string) string {
	return "replicaScheduling: {replicaSchedulingType: Divided, replicaDivisionPreference: Weighted, weightPreference: {" + preference + "}}"
}

func dump(docs ...string) string { return strings.Join(docs, "\n---\n") + "\n" }

var twoClusters = dump(clusterDoc("a", ""), clusterDoc("b", ""))

func execute(t *testing.T, stdin string, args ...string) (string, error) {
	t.Helper()
	var out strings.Builder
	cmd := Command()
	cmd.SilenceErrors = true
	cmd.SetIn(strings.NewReader(stdin))
	cmd.SetOut(&out)
	cmd.SetErr(&out)
	cmd.SetArgs(args)
	err := cmd.ExecuteContext(t.Context())
	return out.String(), err
}

// doctor runs the command on a dump.
func doctor(t *testing.T, dump string, args ...string) string {
	t.Helper()
	out, err := execute(t, dump, append(args, "--from-file", "-")...)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

// wantDetails checks what one finding says of each object, by name.
func wantDetails(t *testing.T, code, dump string, want map[string]string, args ...string) {
	t.Helper()
	var r report
	if err := json.Unmarshal([]byte(doctor(t, dump, append(args, "-o", "json")...)), &r); err != nil {
		t.Fatal(err)
	}
	got := map[string]string{}
	for _, f := range r.Findings {
		for _, o := range f.Objects {
			if f.Code == code {
				got[o.Name] = o.Detail
			}
		}
	}
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", code, diff)
	}
}
