package cli

import (
	"fmt"
	"strings"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	"github.com/headroom-k8s/headroom/cmd/headroom/internal/display"
)

// This file shows the room that can be made.

// madeWords is empty if there is none.
func madeWords(made *headroompb.MadeRoom) string {
	var words []string
	if n := made.GetExpendableReplicas(); n > 0 {
		words = append(words, display.Count(n)+" more in place of expendable pods")
	}
	if n := made.GetGrowthReplicas(); n > 0 {
		words = append(words, display.Count(n)+" more on new nodes")
	}
	return strings.Join(words, ", and ")
}

// madeWithNodes is madeWords with the nodes that it takes.
func madeWithNodes(made *headroompb.MadeRoom) string {
	if nodes := nodesWords(made.GetNodes()); nodes != "" {
		return madeWords(made) + ": " + nodes
	}
	return madeWords(made)
}

func nodesWords(all []*headroompb.NewNodes) string {
	var words []string
	for _, nodes := range all[:min(len(all), tableRows)] {
		words = append(
			words,
			fmt.Sprintf("%s in %s (%s)", display.Count(nodes.GetCount()), nodes.GetPool(), sizeWords(nodes.GetAllocatable())),
		)
	}
	if rest := len(all) - tableRows; rest > 0 {
		words = append(words, "and "+display.Plural(rest, "more pool"))
	}
	return strings.Join(words, ", ")
}

func sizeWords(allocatable map[string]string) string {
	var words []string
	for _, name := range []string{"cpu", "memory"} {
		if quantity, offered := allocatable[name]; offered {
			words = append(words, name+"="+amountWords(name, quantity))
		}
	}
	return strings.Join(words, ", ")
}

// remarkOnMade adds a line under a cluster's row, if it can make room.
func remarkOnMade(table *display.Table, made *headroompb.MadeRoom) {
	if words := madeWithNodes(made); words != "" {
		table.Remark("  can make room: ", words)
	}
}

// drawMeans shows how some clusters can make room, and what they keep free.
func drawMeans(page *display.Page, models ...*headroompb.GetResourceModelResponse) {
	table := display.NewTable(column("POOL"), column("SOURCE"), numbers("NODES"), numbers("COMING"), numbers("MORE"), column("EACH"))
	var facts [][2]string
	for _, model := range models {
		where := ""
		if len(models) > 1 {
			where = model.GetCluster() + ": "
		}
		for _, p := range model.GetPools() {
			table.Row(where+p.GetName(), p.GetSource(), display.Count(p.GetNodes()), display.Count(p.GetComingNodes()),
				display.Count(p.GetMore().GetCount()), sizeWords(p.GetMore().GetAllocatable()))
			if p.GetProblem() != "" {
				table.Remark("  offers none: ", p.GetProblem())
			}
		}
		if taken := model.GetExpendable(); len(taken) > 0 {
			facts = append(facts, [2]string{"Expendable pods: ", where + taken["pods"] + ", with " + sizeWords(taken)})
		}
		if margin := model.GetMargin(); margin > 0 {
			facts = append(facts, [2]string{"Margin: ", where + display.Decimal(100*margin) + "% is kept free"})
		}
	}
	page.Table(table)
	for _, fact := range facts {
		page.Gap()
		page.Labelled(display.Plain, fact[0], fact[1])
	}
}

// drawNewNodes names those that a scenario relies on.
func drawNewNodes(page *display.Page, s *headroompb.Scenario) {
	if len(s.GetNewNodes()) == 0 {
		return
	}
	page.Gap()
	page.Text(display.Plain, "This relies on autoscalers to add these nodes:")
	for _, nodes := range s.GetNewNodes() {
		pool := strings.TrimPrefix(nodes.GetCluster()+": "+nodes.GetPool(), ": ")
		page.Labelled(
			display.Plain,
			"  ",
			fmt.Sprintf("%s in %s (%s)", display.Count(nodes.GetCount()), pool, sizeWords(nodes.GetAllocatable())),
		)
	}
}
