package karmada

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/headroom-k8s/headroom/snapshot"
)

const (
	dynamic    = "replicaScheduling: {weightPreference: {dynamicWeight: AvailableReplicas}}"
	aggregated = "replicaScheduling: {replicaDivisionPreference: Aggregated}"
	equal      = "replicaScheduling: {replicaSchedulingType: Divided}"
	oneToThree = "replicaScheduling: {weightPreference: {staticWeightList: [{targetCluster: {clusterNames: [a, x]}, weight: 1}, {targetCluster: {clusterNames: [b]}, weight: 3}]}}"
	fallback   = ", clusterAffinities: [{affinityName: main, clusterNames: [a, x]}, {affinityName: spare, clusterNames: [b, c]}]"
	overflow   = ", clusterAffinities: [{affinityName: main, clusterNames: [a, x], overflowAffinities: [{clusterNames: [c]}, {clusterNames: [b]}]}]"
)

func parse[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := yaml.Unmarshal([]byte("{"+text+"}"), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func (d Decision) String() string {
	var words []string
	for _, s := range d.Shares {
		words = append(words, fmt.Sprint(s.Cluster, "=", s.Replicas))
	}
	slices.Sort(words)
	if d.Refusal != nil {
		words = append(words, string(d.Refusal.Rule))
	}
	return strings.Join(words, " ")
}

// TestLosingACluster has 10 replicas, of which a has 4 and x had 6.
func TestLosingACluster(t *testing.T) {
	clusters := []*Cluster{
		{Traits: Traits{Name: "a", Region: "east"}}, {Traits: Traits{Name: "b", Region: "east"}}, {Traits: Traits{Name: "c", Region: "west"}},
		{Traits: Traits{Name: "tainted"}, Taints: []corev1.Taint{{Key: "old", Effect: corev1.TaintEffectNoSchedule}}},
		{Traits: Traits{Name: "leaving"}, Deleting: true},
		{Traits: Traits{Name: "bare"}, Status: Status{APIs: []API{{GroupVersion: "v1"}}}},
		{Traits: Traits{Name: "x"}},
	}
	for _, c := range []struct {
		name, placement string
		a, b, c         int32
		uid             types.UID
		want            string
	}{
		{"dynamic weights place only what was lost", dynamic, 10, 20, 0, "", "a=6 b=4"},
		{"and that wholly or not at all", dynamic, 2, 2, 1, "", "a=4 room"},
		{"Aggregated prefers the cluster in use", aggregated, 6, 50, 50, "", "a=10"},
		{"and then the roomiest", aggregated, 1, 5, 12, "", "a=4 c=6"},
		{"static weights divide all again, and ignore room", oneToThree, 0, 0, 0, "", "a=3 b=7"},
		{"a tie goes by name", equal, 0, 0, 0, "b", "a=3 b=3 c=4"},
		{"in the order that the UID picks", equal, 0, 0, 0, "a", "a=4 b=3 c=3"},
		{"Duplicated goes to every candidate", "", 0, 0, 0, "", "a=10 b=10 c=10"},
		{"a toleration adds a cluster", "clusterTolerations: [{key: old, operator: Exists}]", 0, 0, 0, "", "a=10 b=10 c=10 tainted=10"},
		{"a spread picks the roomiest", "spreadConstraints: [{minGroups: 2, maxGroups: 2}]", 0, 1, 2, "", "a=10 c=10"},
		{"or fails", "spreadConstraints: [{minGroups: 4, maxGroups: 4}]", 9, 9, 9, "", "a=4 cluster-spread"},
		{"it gives up a cluster for one with room", dynamic + ", spreadConstraints: [{maxGroups: 1}]", 5, 9, 10, "", "c=10"},
		{"static weights skip it", oneToThree + ", spreadConstraints: [{maxGroups: 1}]", 0, 0, 0, "", "a=3 b=7"},
		{"two regions", "spreadConstraints: [{spreadByField: region, minGroups: 2, maxGroups: 2}, {maxGroups: 2}]", 0, 9, 0, "", "a=10 c=10"},
		{"the group in use comes first", dynamic + fallback, 6, 50, 50, "", "a=10"},
		{"the next takes all the replicas", dynamic + fallback, 5, 10, 10, "", "b=5 c=5"},
		{"if none can, nothing changes", dynamic + fallback, 5, 4, 5, "", "a=4 room"},
		{"overflow fills tier by tier", dynamic + overflow, 1, 50, 2, "", "a=5 b=3 c=2"},
		{"or not at all", dynamic + overflow, 1, 2, 2, "", "a=4 room"},
		{"no candidate empties the binding", dynamic + ", clusterAffinity: {clusterNames: [x]}", 9, 9, 9, "", "no-cluster"},
	} {
		b := Binding{
			Kind: schema.GroupVersionKind{Group: "apps", Version: "v1", Kind: "Deployment"}, UID: c.uid, Replicas: 10, Estimated: true,
			Placement: parse[Placement](t, c.placement), Shares: Shares{{"a", 4}, {"x", 6}},
		}
		room := map[string]int32{"a": c.a, "b": c.b, "c": c.c, "x": 99, "tainted": 99, "leaving": 99, "bare": 99}
		got := b.Evicted([]string{"x"}).Schedule(clusters, func(c *Cluster) int32 { return room[c.Name] })
		if got.String() != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestTheSchedulersOwnEstimate(t *testing.T) {
	c := Cluster{Status: parse[Status](t, `kubernetesVersion: v1.34.0, resourceSummary: {
  allocatable: {cpu: 30, pods: 330, example.com/gpu: 4}, allocated: {cpu: 6500m, pods: 9}, allocating: {cpu: 2, pods: 1},
  allocatableModelings: [{grade: 1, count: 2}, {grade: 2, count: 1}]}`)}
	c.Models = []Model{parse[Model](t, "grade: 1, ranges: [{name: cpu, min: 4}]"), parse[Model](t, "grade: 2, ranges: [{name: cpu, min: 8}]")}
	slot := snapshot.Amount{Name: corev1.ResourcePods, Value: 1}
	for _, want := range []struct {
		need              snapshot.Amount
		added             Added
		summary, byModels int32
	}{
		{snapshot.Amount{Name: "cpu", Value: 3000}, nil, 7, 4},
		{snapshot.Amount{Name: "cpu", Value: 3000}, Added{"cpu": 9000}, 4, 2},
		{snapshot.Amount{Name: "cpu", Value: 1}, nil, 320, 320},
		{snapshot.Amount{Name: "example.com/gpu", Value: 1}, nil, 4, 0},
		{snapshot.Amount{Name: "memory", Value: 1}, nil, 0, 0},
	} {
		request := snapshot.Amounts{want.need, slot}
		if summary, byModels := c.BySummary(request, want.added), c.ByModels(request, want.added); summary != want.summary || byModels != want.byModels {
			t.Errorf("%+v: got %d and %d", want, summary, byModels)
		}
	}
	c.Summary = nil
	if got := c.BySummary(snapshot.Amounts{slot}, nil); got != 0 {
		t.Errorf("without a summary: got %d, want 0", got)
	}
}
