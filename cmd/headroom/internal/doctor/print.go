package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/headroom-k8s/headroom/cmd/headroom/internal/display"
)

// Unless all are asked for, a finding shows so many groups, and a group so many names.
const (
	groupsShown = 5
	namesShown  = 6
)

func (r report) draw(page *display.Page, all bool) {
	for _, f := range r.Findings {
		page.Gap()
		page.Labelled(display.Yellow, f.Code+": ", fmt.Sprintf("%s (%s)", f.Title, display.Count(f.Count)))
		drawObjects(page, f.Objects, all)
		page.Labelled(display.Bold, "  Cause:  ", f.Cause)
		page.Labelled(display.Bold, "  Remedy: ", f.Remedy)
	}
	page.Gap()
	verdict := "No findings"
	if len(r.Findings) > 0 {
		verdict = display.Plural(len(r.Findings), "finding")
	}
	e := r.Examined
	page.Text(display.Plain, fmt.Sprintf("%s in %s, %s, %s and %s.", verdict, display.Plural(e.Clusters, "Cluster"),
		strings.Replace(display.Plural(e.Policies, "policy"), "policys", "policies", 1),
		display.Plural(e.Bindings, "binding"), display.Plural(e.Services, "Service")))
	for _, note := range r.Notes {
		page.Text(display.Yellow, note)
	}
	drawLinks(page, r.Install)
}

// drawObjects names together the objects of which the same is said, the largest group first.
func drawObjects(page *display.Page, objects []subject, all bool) {
	names := map[string][]string{}
	var details []string
	for _, o := range objects {
		name := o.path()
		detail := o.Detail
		if o.figure != "" {
			name = name + " (" + o.figure + ")"
			detail = o.shared
		}
		if names[detail] == nil {
			details = append(details, detail)
		}
		names[detail] = append(names[detail], name)
	}
	slices.SortStableFunc(details, func(a, b string) int { return cmp.Compare(len(names[b]), len(names[a])) })

	left := len(objects)
	for i, detail := range details {
		if !all && i == groupsShown {
			page.Labelled(display.Plain, "  - ", fmt.Sprintf("and %s more: --all lists them", display.Count(left)))
			return
		}
		group := names[detail]
		left -= len(group)
		list := strings.Join(group, ", ")
		if !all {
			list = fewOf(group)
		}
		page.Labelled(display.Plain, "  - ", list)
		page.Labelled(display.Plain, "      ", detail)
	}
}
