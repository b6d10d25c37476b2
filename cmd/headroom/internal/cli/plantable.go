package cli

import (
	"fmt"
	"strings"

	"github.com/headroom-k8s/headroom/cmd/headroom/internal/display"
)

func drawPlans(page *display.Page, plans []*plan, without []string) {
	for _, p := range plans {
		page.Gap()
		if p.followed != nil {
			p.drawFollowed(page, without)
			continue
		}
		page.Text(display.Bold, p.verdict(without))
		page.Table(p.table())
		for _, c := range p.Clusters {
			drawCaveats(page, "["+c.Name+"] ", c.estimate.GetCaveats())
		}
		if !p.Fits {
			page.Gap()
			page.Text(display.Plain, "The table fills each cluster. With dynamic weights Karmada would assign none until all fit.")
		}
	}
	if len(plans) > 1 {
		page.Gap()
		page.Text(display.Plain, "Each workload is planned alone: they would share this room.")
	}
	for _, c := range plans[0].Clusters {
		warnIfStale(page, c.Name+"'s", c.estimate.GetFreshness())
	}
}

func (p *plan) verdict(without []string) string {
	fit := "fit"
	notFit := "do not fit"
	if p.Replicas == 1 {
		fit = "fits"
		notFit = "does not fit"
	}
	for _, c := range p.Clusters {
		if !c.Exact {
			notFit = "may not fit"
		}
	}
	condition := withoutWords(without)
	subject := fmt.Sprintf("%v: %s", p.workload, display.Plural(p.Replicas, "replica"))
	if p.Fits {
		return subject + " " + fit + condition
	}
	return fmt.Sprintf("%s %s%s: %s short", subject, notFit, condition, display.Count(p.Shortfall))
}

func (p *plan) table() *display.Table {
	table := display.NewTable(column("CLUSTER"), numbers("ROOM"), numbers("REPLICAS"), column("ROOM USED"), column("LIMIT"))
	for _, c := range p.Clusters {
		room := display.Count(c.MaxReplicas)
		limit := limitWords(c.estimate.GetLimit())
		switch {
		case c.LeftOut:
			room = none
			limit = "left out"
		case !c.Exact:
			room += "+"
		}
		table.Cells(append(display.PlainCells(c.Name, room, display.Count(c.Replicas)),
			display.Bar(float64(c.Replicas), 0, float64(c.MaxReplicas)), display.Cell{Text: limit})...)
		remarkOnMade(table, c.estimate.GetMade())
	}
	return table
}

func withoutWords(without []string) string {
	if len(without) == 0 {
		return ""
	}
	return " without " + strings.Join(without, ", ")
}
