package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	"github.com/headroom-k8s/headroom/cmd/headroom/internal/display"
	"github.com/headroom-k8s/headroom/estimator/caveat"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

// listedWorkloads is how many a table shows people. The JSON has all.
const listedWorkloads = 50

func remarkOnRest(table *display.Table, all int, noun string) {
	if all > listedWorkloads {
		table.Remark("... ", "and "+display.Plural(all-listedWorkloads, noun)+": see -o json")
	}
}

// drawScenario shows what follows a verdict.
func drawScenario(page *display.Page, s *headroompb.Scenario) {
	if afresh := s.GetAfresh(); afresh != nil {
		page.Gap()
		page.Text(
			display.Plain,
			"With nothing evicted, "+replicasShort(&headroompb.Scenario{Shortfall: s.GetShortfall(), Unknown: s.GetUnknown()})+
				" would stay down until the cluster is back.",
		)
		page.Table(shortfallTable(s.GetWorkloads()))
		page.Gap()
		page.Text(display.Plain, "If its workloads were created afresh meanwhile, "+replicasShort(afresh)+" would not run.")
		s = afresh
	}
	page.Table(usageTable(s.GetClusters()))
	page.Table(shortfallTable(s.GetWorkloads()))
	drawNewNodes(page, s)
	if s.GetShortfall() > 0 {
		page.Gap()
		drawRemedy(page, s)
	}
	if n := s.GetSpilled(); n > 0 {
		page.Gap()
		page.Text(display.Plain, "The commit check would move "+display.Plural(n, "replica")+" off their static weights.")
	}
	if n := s.GetDropped(); n > 0 {
		page.Gap()
		page.Text(
			display.Plain,
			"Duplicated workloads lose "+display.Plural(n, "replica")+". That is no shortfall while another copy runs.",
		)
	}
	for _, c := range s.GetCaveats() {
		page.Gap()
		page.Labelled(display.Yellow, shortfallLabel(c), c.GetMessage())
	}
}

// shortfallLabel turns a direction of the room into one of the result.
func shortfallLabel(c *headroompb.Caveat) string {
	switch caveat.Direction(c.GetDirection()) {
	case caveat.TooHigh:
		return "May be worse: "
	case caveat.TooLow:
		return "May be better: "
	}
	return caveatLabel(c)
}

// usageTable shows, for each partition, the resource that ends up fullest.
func usageTable(clusters []*headroompb.ClusterUsage) *display.Table {
	columns := []display.Column{
		column("CLUSTER"), column("PARTITION"), numbers("NODES"), column("FULLEST"), column("BEFORE"), column("AFTER"),
	}
	skipped := 0
	if len(clusters) == 1 && clusters[0].GetName() == "" {
		skipped = 1
	}
	table := display.NewTable(columns[skipped:]...)
	for _, c := range clusters {
		name := c.GetName()
		if len(c.GetPartitions()) == 0 {
			table.Row([]string{name, "unknown", none}[skipped:]...)
		}
		for _, p := range c.GetPartitions() {
			table.Cells(usageRow(name, p)[skipped:]...)
			name = ""
		}
	}
	return table
}

func usageRow(cluster string, p *headroompb.PartitionUsage) []display.Cell {
	before := p.GetBefore()
	after := p.GetAfter()
	partition := partitionWords(p.GetTaints())
	if p.GetOthers() {
		partition = "all others"
	}
	nodes := display.Count(before.GetNodes())
	fullest := fullestOf(after)
	afterCell := usageBar(fullest)
	switch {
	case after.GetNodes() == 0:
		fullest = fullestOf(before)
		afterCell = display.Cell{Text: "lost", Style: display.Red}
	case after.GetNodes() != before.GetNodes():
		nodes = display.Count(after.GetNodes()) + "/" + nodes
	}
	var beforeCell display.Cell
	for _, r := range before.GetResources() {
		if r.GetName() == fullest.GetName() {
			beforeCell = usageBar(r)
		}
	}
	// A table has no room for the domain of a name such as nvidia.com/gpu.
	resource := fullest.GetName()[strings.LastIndex(fullest.GetName(), "/")+1:]
	return append(display.PlainCells(cluster, partition, nodes, resource), beforeCell, afterCell)
}

// fullestOf is nil if there are no resources.
func fullestOf(model *headroompb.ResourceModel) (fullest *headroompb.ResourceAmounts) {
	share := func(r *headroompb.ResourceAmounts) float64 {
		return (amountOf(r.GetRequested()) + amountOf(r.GetHeld())) / amountOf(r.GetAllocatable())
	}
	for _, r := range model.GetResources() {
		if fullest == nil || share(r) > share(fullest) {
			fullest = r
		}
	}
	return fullest
}

func shortWords(shortfall, unknown int32) string {
	if unknown > 0 {
		return display.Count(shortfall) + " to " + display.Count(int64(shortfall)+int64(unknown))
	}
	return display.Count(shortfall)
}

func shortfallTable(workloads []*headroompb.WorkloadShortfall) *display.Table {
	table := display.NewTable(column("WORKLOAD"), numbers("TO PLACE"), numbers("SHORT"), column("LIMIT"))
	for _, w := range workloads[:min(len(workloads), listedWorkloads)] {
		limit := limitWords(w.GetLimit())
		switch {
		case w.GetShortfall() == 0 && w.GetUnknown() > 0:
			limit = cmp.Or(w.GetDoubt(), "a cluster that cannot be read")
		case w.GetCluster() != "":
			limit += ", in " + w.GetCluster()
		}
		table.Row(workloadWords(w.GetWorkload()), display.Count(w.GetReplicas()), shortWords(w.GetShortfall(), w.GetUnknown()), limit)
		if w.GetRefusal() != "" && w.GetLimit().GetRule() != string(karmada.NotEvicted) {
			table.Remark("  refused: ", w.GetRefusal())
		}
		if slices.ContainsFunc(w.GetCaveats(), func(c *headroompb.Caveat) bool { return c.GetMessage() == caveat.DrillVictims.Message }) {
			table.Remark("  order: ", "in another order, others would fall short instead")
		}
	}
	remarkOnRest(table, len(workloads), "more workload")
	return table
}

func drawRemedy(page *display.Page, s *headroompb.Scenario) {
	remedy := s.GetRemedy()
	switch left := remedy.GetShortfall(); {
	case remedy == nil:
		page.Text(display.Plain, "To see which nodes would close the gap, drill this loss alone with --lose.")
	case remedy.GetOutOfBudget() && len(remedy.GetNodes()) == 0:
		page.Text(display.Plain, "The search for nodes ran out of its budget before it found any that would help.")
	case remedy.GetOutOfBudget() && left > 0:
		page.Text(display.Plain, "The search for nodes ran out of its budget. These would leave "+display.Plural(left, "replica")+" short:")
	case remedy.GetOutOfBudget():
		page.Text(display.Plain, "The search for nodes ran out of its budget. These would close the gap, and fewer may:")
	case len(remedy.GetNodes()) == 0:
		page.Text(display.Plain, "More nodes like those that are left would not help.")
	case left > 0:
		page.Text(
			display.Plain,
			"For "+display.Plural(left, "replica")+" more nodes would not help. These would close the rest of the gap:",
		)
	default:
		page.Text(display.Plain, "These nodes would close the gap:")
	}
	for _, more := range remedy.GetNodes() {
		where := ""
		if more.GetCluster() != "" {
			where = " in " + more.GetCluster()
		}
		page.Labelled(
			display.Plain,
			"  ",
			fmt.Sprintf("%s more%s like %s (%s)", display.Count(more.GetCount()), where, more.GetLike(), poolWords(more)),
		)
	}
}

// poolWords has the labels by which people know a pool, and the size of its nodes.
func poolWords(more *headroompb.MoreNodes) string {
	var words []string
	for key, value := range more.GetLabels() {
		name := strings.ToLower(key[strings.LastIndex(key, "/")+1:])
		namesPool := strings.HasSuffix(name, "pool") || name == "nodegroup"
		if namesPool || key == corev1.LabelInstanceTypeStable || key == corev1.LabelTopologyZone {
			words = append(words, name+"="+value)
		}
	}
	slices.Sort(words)
	words = append(words, sizeWords(more.GetAllocatable()))
	if len(more.GetTaints()) > 0 {
		words = append(words, partitionWords(more.GetTaints()))
	}
	return strings.Join(words, ", ")
}
