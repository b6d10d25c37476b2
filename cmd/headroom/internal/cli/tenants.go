package cli

import (
	"cmp"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom-k8s/headroom/cmd/headroom/internal/display"
)

// listedTenants is how many namespaces of one partition a table shows people. The JSON has all.
const listedTenants = 20

// tenantTable has no rows unless the models were asked for by namespace.
func tenantTable(models ...*headroompb.GetResourceModelResponse) *display.Table {
	table := display.NewTable(
		column("NAMESPACE"),
		column("RESOURCE"),
		numbers("RUNNING"),
		numbers("HELD"),
		numbers("RESERVED"),
		column("SHARE"),
	)
	for _, model := range models {
		for _, p := range model.GetPartitions() {
			tenants := p.GetNamespaces()
			if len(tenants) == 0 {
				continue
			}
			heading := partitionWords(p.GetTaints())
			if len(models) > 1 {
				heading = model.GetCluster() + ": " + heading
			}
			table.Heading(heading)
			for _, t := range tenants[:min(len(tenants), listedTenants)] {
				addTenant(table, t, p.GetModel())
			}
			if more := len(tenants) - listedTenants; more > 0 {
				table.Remark("  ... ", "and "+display.Plural(more, "more namespace")+": see -o json")
			}
		}
	}
	return table
}

// addTenant has a row for each resource that a namespace takes. Pod slots show only if it takes nothing else.
func addTenant(table *display.Table, t *headroompb.NamespaceUsage, partition *headroompb.ResourceModel) {
	label := "  " + cmp.Or(t.GetName(), none)
	for _, r := range partition.GetResources() {
		name := r.GetName()
		running, held, reserved := t.GetRunning()[name], t.GetHeld()[name], t.GetReserved()[name]
		if running+held+reserved == "" || name == string(corev1.ResourcePods) && label == "" {
			continue
		}
		cells := display.PlainCells(label, name, amountWords(name, running), amountWords(name, held), amountWords(name, reserved))
		table.Cells(append(cells, display.Bar(amountOf(running), amountOf(held)+amountOf(reserved), amountOf(r.GetAllocatable())))...)
		label = ""
	}
}
