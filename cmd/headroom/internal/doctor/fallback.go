package doctor

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/headroom-k8s/headroom/snapshot/karmada"
	workloadkinds "github.com/headroom-k8s/headroom/snapshot/kinds"
)

var unusedFallbackCheck = check{
	code:  "unused-fallback",
	title: "Policies whose fallback groups are never used for lack of room",
	cause: "Karmada moves on to the next of the clusterAffinities only when scheduling fails. Duplicated, which " +
		"is also what no replicaScheduling means, never asks whether a cluster has room.",
	remedy: "To spill over when the first group is full, divide the replicas by dynamicWeight or as Aggregated. " +
		"If the later groups are only for outages, use --skip unused-fallback.",
	find: findUnusedFallbacks,
}

func findUnusedFallbacks(e *exam) (found []subject) {
	for r, p := range sorted(e.policies) {
		groups := p.Spec.Placement.ClusterAffinities
		duplicated := p.Spec.Placement.Strategy() == karmada.Duplicated
		if len(groups) < 2 || !duplicated || p.DeletionTimestamp != nil || !maySelectPods(p) {
			continue
		}
		finding := subject{ref: r}
		var names []string
		for _, group := range groups[1:] {
			names = append(names, group.Name)
			finding.Clusters = append(finding.Clusters, group.ClusterNames...)
		}
		finding.Detail = "every replica goes to " + groups[0].Name + ", however full, and none to " + strings.Join(names, " or ")
		found = append(found, finding)
	}
	return found
}

// maySelectPods is false for a policy that is only about kinds such as ConfigMap.
func maySelectPods(p *karmada.PolicyObject) bool {
	return len(p.Spec.ResourceSelectors) == 0 || slices.ContainsFunc(p.Spec.ResourceSelectors, func(s karmada.ResourceSelector) bool {
		kind := schema.FromAPIVersionAndKind(s.APIVersion, s.Kind).GroupKind()
		custom := workloadkinds.IsCustom(kind.Group) && !strings.HasSuffix(kind.Group, ".k8s.io")
		return workloadkinds.Typed(kind) || custom || !(*workloadkinds.Table)(nil).RowOrGuess(kind).Guessed()
	})
}
