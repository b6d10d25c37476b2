package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	"github.com/headroom-k8s/headroom/cmd/headroom/internal/display"
	"github.com/headroom-k8s/headroom/server/forecast"
)

// detailedScenarios is how many of several scenarios are shown in full, the worst first.
const detailedScenarios = 3

func (r *drillResult) draw(page *display.Page) {
	page.Text(display.Bold, upperFirst(r.verdictWords())+".")
	for _, u := range r.Unread {
		page.Labelled(display.Red, "  "+u.GetName()+": ", u.GetCause())
	}
	if len(r.Scenarios) == 1 {
		drawScenario(page, r.Scenarios[0])
	} else {
		r.drawSeveral(page)
	}
	if losesCluster := !r.losesNodes || len(r.Scenarios[0].GetLost()) > 1; losesCluster && !r.noEviction {
		page.Gap()
		page.Text(display.Plain, "The drill takes a lost cluster to be evicted. By default Karmada moves nothing: that takes the "+
			"Failover gate, --enable-no-execute-taint-eviction, and a NoExecute taint on the cluster. See the default with --no-eviction.")
		page.Table(r.tolerantTable())
	}
}

func upperFirst(sentence string) string { return strings.ToUpper(sentence[:1]) + sentence[1:] }

func (r *drillResult) lostWords(s *headroompb.Scenario) string {
	lost := slices.Clone(s.GetLost())
	if last := len(lost) - 1; r.losesNodes && last >= 0 {
		lost[last] = "the nodes with " + lost[last]
	}
	return strings.Join(lost, " and ")
}

// verdictWords names every cluster that cannot be read.
func (r *drillResult) verdictWords() string {
	short := r.having(forecast.FallsShort)
	loss := "any one cluster"
	if len(r.Scenarios) == 1 {
		loss = r.lostWords(r.Scenarios[0])
	}
	var words string
	switch {
	case len(short) == 1:
		words = fmt.Sprintf("the fleet does not survive losing %s: %s would not run",
			r.lostWords(short[0]), replicasShort(short[0]))
	case len(short) > 1:
		words = fmt.Sprintf("the fleet does not survive the loss of %d of its %d clusters: up to %s would not run",
			len(short), len(r.Scenarios), display.Plural(mostShort(slices.MinFunc(short, worseFirst)), "replica"))
	case r.Verdict == forecast.Unknown:
		words = "it is not known whether the fleet survives losing " + loss
		if worst := slices.MinFunc(r.Scenarios, worseFirst); len(r.Unread) == 0 {
			words += ": " + replicasShort(worst) + " would not run"
		}
	case slices.ContainsFunc(r.Scenarios, func(s *headroompb.Scenario) bool { return len(s.GetCaveats()) > 0 }):
		words = "the fleet survives losing " + loss + ", with caveats"
	default:
		words = "the fleet survives losing " + loss
	}
	var unread []string
	for _, u := range r.Unread {
		unread = append(unread, u.GetName())
	}
	if len(unread) > 0 {
		words += "; " + strings.Join(unread, ", ") + " cannot be read"
	}
	return words
}

// worsePart is what comes of creating a scenario's workloads afresh, if only that falls short.
func worsePart(s *headroompb.Scenario) *headroompb.Scenario {
	if s.GetShortfall() == 0 && s.GetAfresh().GetShortfall()+s.GetAfresh().GetUnknown() > 0 {
		return s.GetAfresh()
	}
	return s
}

func mostShort(s *headroompb.Scenario) int32 {
	return worsePart(s).GetShortfall() + worsePart(s).GetUnknown()
}

func replicasShort(s *headroompb.Scenario) string {
	if s = worsePart(s); s.GetUnknown() > 0 {
		return shortWords(s.GetShortfall(), s.GetUnknown()) + " replicas"
	}
	return display.Plural(s.GetShortfall(), "replica")
}

func worseFirst(a, b *headroompb.Scenario) int {
	return cmp.Or(cmp.Compare(b.GetShortfall(), a.GetShortfall()), cmp.Compare(b.GetUnknown(), a.GetUnknown()),
		cmp.Compare(len(b.GetCaveats()), len(a.GetCaveats())))
}

func (r *drillResult) drawSeveral(page *display.Page) {
	all := slices.Clone(r.Scenarios)
	slices.SortStableFunc(all, worseFirst)
	table := display.NewTable(column("LOST"), column("VERDICT"), numbers("DISPLACED"), numbers("SHORT"), column(""))
	for _, s := range all {
		cells := display.PlainCells(r.lostWords(s), strings.ReplaceAll(s.GetVerdict(), "-", " "), display.Count(s.GetDisplaced()),
			shortWords(s.GetShortfall(), s.GetUnknown()), "")
		if s.GetVerdict() != string(forecast.Survives) {
			cells[1].Style = display.Red
		}
		if n := len(s.GetCaveats()); n > 0 {
			cells[4] = display.Cell{Text: display.Plural(n, "caveat"), Style: display.Yellow}
		}
		table.Cells(cells...)
	}
	page.Table(table)

	noteworthy := slices.DeleteFunc(slices.Clone(all), func(s *headroompb.Scenario) bool {
		return s.GetVerdict() == string(forecast.Survives) && len(s.GetCaveats()) == 0
	})
	if len(noteworthy) == 0 {
		noteworthy = append(
			noteworthy,
			slices.MaxFunc(all, func(a, b *headroompb.Scenario) int { return cmp.Compare(a.GetDisplaced(), b.GetDisplaced()) }),
		)
	}
	for _, s := range noteworthy[:min(len(noteworthy), detailedScenarios)] {
		page.Gap()
		page.Text(display.Bold, "Without "+r.lostWords(s))
		drawScenario(page, s)
	}
	if len(noteworthy) > detailedScenarios {
		page.Gap()
		page.Text(display.Plain, "See any other loss in full with --lose NAME, or all with -o json.")
	}
}

// tolerantTable lists each binding once.
func (r *drillResult) tolerantTable() *display.Table {
	table := display.NewTable(column("TOLERATES EVICTION"), column("BY THE TAINT"), column("MOVES"))
	listed := map[string]bool{}
	for _, s := range r.Scenarios {
		for _, b := range s.GetTolerantBindings() {
			name := workloadWords(b.GetWorkload())
			if listed[name] {
				continue
			}
			listed[name] = true
			for i := 0; i < len(b.GetTolerations()) && len(listed) <= listedWorkloads; i++ {
				t := b.GetTolerations()[i]
				moves := "never"
				if t.TolerationSeconds != nil {
					moves = "after " + display.Count(t.GetTolerationSeconds()) + "s"
				}
				table.Row(name, cmp.Or(t.GetKey(), "any"), moves)
				name = ""
			}
		}
	}
	remarkOnRest(table, len(listed), "more binding")
	return table
}
