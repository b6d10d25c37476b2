package forecast

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// crowd is larger workloads than a test's own, which are so placed first, on a node that takes only them.
func crowd(workloads int) (objects []string) {
	objects = []string{strings.Replace(node("hall", 3*workloads, "hall"), "status:", "spec: {taints: [{key: hall, effect: NoSchedule}]}, status:", 1)}
	for i := range workloads {
		objects = append(objects, app{fmt.Sprint("crowd", i), 3, "nodeSelector: {zone: hall}, tolerations: [{operator: Exists}]"}.on("old"))
	}
	return objects
}

func TestRulesHoldAmongManyPlacedWorkloads(t *testing.T) {
	term := func(kind, selector string) string {
		return fmt.Sprintf("affinity: {%s: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone, labelSelector: {%s}}]}}", kind, selector)
	}
	const port = "initContainers: [{name: proxy, image: app, restartPolicy: Always, ports: [{containerPort: 80, hostPort: 80}]}]"
	for name, c := range map[string]struct {
		first, second string
		shortfall     int32
	}{
		"no rule":                        {"", "", 0},
		"the first repels the second":    {term("podAntiAffinity", "matchLabels: {app: second}"), "", 1},
		"the second repels the first":    {"", term("podAntiAffinity", "matchLabels: {app: first}"), 1},
		"the second repels any app":      {"", term("podAntiAffinity", "matchExpressions: [{key: app, operator: Exists}]"), 1},
		"the second follows the first":   {"", term("podAffinity", "matchLabels: {app: first}"), 0},
		"the second follows one not met": {"", term("podAffinity", "matchLabels: {app: third}"), 1},
		"both use one port":              {port, port, 1},
	} {
		t.Run(name, func(t *testing.T) {
			own := []string{node("old", 200, "lost"), node("new", 3, "kept"), app{"first", 2, c.first}.on("old"), app{"second", 1, c.second}.on("old")}
			if r := newWorld(t).member("a", append(own, crowd(40)...)...).drill(losingZone, Options{}); r.Shortfall != c.shortfall || r.Unknown != 0 {
				t.Errorf("got %s, want a shortfall of %d", r.short(), c.shortfall)
			}
		})
	}
}

func TestManyWorkloadsFillALargeMemberToTheLastNode(t *testing.T) {
	const nodes, workloads, each = 800, 81, 10
	objects := []string{node("old", workloads*each, "lost")}
	for i := range nodes {
		objects = append(objects, node(fmt.Sprint("n", i), 1, "kept"))
	}
	for i := range workloads {
		objects = append(objects, app{fmt.Sprint("app", i), 1, ""}.on(slices.Repeat([]string{"old"}, each)...))
	}
	r := newWorld(t).member("a", objects...).drill(losingZone, Options{})
	const missing = workloads*each - nodes
	if r.Shortfall != missing || r.Unknown != 0 || r.Remedy.OutOfBudget || len(r.Remedy.Growth) != 1 || r.Remedy.Growth[0].Nodes != missing {
		t.Errorf("got %s with %+v, want a shortfall of %d, and as many nodes", r.short(), r.Remedy, missing)
	}
}
