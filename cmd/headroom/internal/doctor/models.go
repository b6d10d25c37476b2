package doctor

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	corev1helper "k8s.io/kubernetes/pkg/apis/core/v1/helper"

	"github.com/headroom-k8s/headroom/cmd/headroom/internal/display"
	"github.com/headroom-k8s/headroom/server/fleet/shard"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

var resourceModelsCheck = check{
	code:  "resource-models",
	title: "Clusters whose resource models cap or zero Headroom's answers",
	cause: "karmada-scheduler takes the lower of Headroom's answer and its own estimate. With " +
		"resource models that estimate rounds every node down to its grade's floor, and recent " +
		"releases make it 0 for a resource that the models leave out.",
	remedy: "Start karmada-scheduler, and only it, with " +
		"--feature-gates=CustomizedClusterResourceModeling=false. Its flags cannot be seen from " +
		"here: once that is set, say so with the chart's fleet.resourceModels=false, or use --skip resource-models. " +
		"Or lift the cap altogether, with `headroom serve --publish-summary`.",
	find: findResourceModels,
}

var resourceSummaryCheck = check{
	code:  "no-resource-summary",
	title: "Clusters where Karmada's own estimate is always 0",
	cause: "These Clusters report a version but no status.resourceSummary. karmada-scheduler then " +
		"estimates 0, and takes the lower of that and Headroom's answer.",
	remedy: "Start Headroom with --publish-summary. Or remove --enable-cluster-resource-modeling=false from " +
		"karmada-controller-manager, or from karmada-agent for a cluster in pull mode.",
	find: findMissingSummaries,
}

// amount is near enough for a report.
func amount(of map[corev1.ResourceName]karmada.Quantity, name corev1.ResourceName) float64 {
	q := of[name]
	return q.AsApproximateFloat64()
}

func findMissingSummaries(e *exam) []subject {
	var found []subject
	for _, c := range e.members() {
		if c.KubernetesVersion != "" && c.Summary == nil && !c.Deleting {
			found = append(found, aboutCluster(c, "has no resource summary"))
		}
	}
	return found
}

func findResourceModels(e *exam) []subject {
	var found []subject
	for _, c := range e.members() {
		switch service := e.serviceOf(c); {
		case len(c.Models) == 0 || c.Deleting || service != nil && shard.NoModels.In(service.Annotations):
		case c.Summary == nil && c.KubernetesVersion == "":
			found = append(found, aboutCluster(c, "its models will apply once its status has been collected"))
		case c.HasModels():
			found = append(found, aboutCluster(c, describeModels(c.Models, c.Summary)))
		}
	}
	return found
}

// describeModels says how much of the cluster's free room the models let the scheduler see.
func describeModels(models []karmada.Model, summary *karmada.Summary) string {
	nodes := map[int64]float64{}
	for _, m := range summary.Grades {
		nodes[m.Grade] += float64(m.Nodes)
	}
	seen := map[corev1.ResourceName]float64{}
	for _, m := range models {
		for _, r := range m.Ranges {
			seen[r.Name] += nodes[m.Grade] * r.Min.AsApproximateFloat64()
		}
	}
	const cpu = corev1.ResourceCPU
	cpus := display.Decimal(seen[cpu])
	if free := freeOf(summary, cpu) - amount(summary.Allocating, cpu); free > 0 {
		cpus += " of " + display.Decimal(free)
	}
	detail := "the models see " + cpus + " free CPUs"
	var unseen []string
	for _, name := range slices.Sorted(maps.Keys(summary.Allocatable)) {
		if _, modelled := seen[name]; !modelled && amount(summary.Allocatable, name) > 0 && corev1helper.IsExtendedResourceName(name) {
			unseen = append(unseen, string(name))
		}
	}
	if len(unseen) > 0 {
		detail += ", and no " + strings.Join(unseen, " or ")
	}
	return detail
}
