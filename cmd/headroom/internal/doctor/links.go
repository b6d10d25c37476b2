package doctor

import "github.com/headroom-k8s/headroom/cmd/headroom/internal/display"

// state is that of a link. The names are part of the JSON.
type state string

// A link that is off was not asked for, and of one that is unknown nothing can be seen from here.
const (
	works   state = "ok"
	broken  state = "broken"
	off     state = "off"
	unknown state = "unknown"
)

// link is one part of an install, on the way from a member's room to Karmada's decision.
type link struct {
	Name   string `json:"name"`
	State  state  `json:"state"`
	Detail string `json:"detail"`
	// Remedy is a command, or empty.
	Remedy string `json:"remedy"`
}

func drawLinks(page *display.Page, links []link) {
	styles := map[state]display.Style{broken: display.Red, unknown: display.Yellow}
	table := display.NewTable(display.Column{Title: "INSTALL"}, display.Column{Title: "STATE"}, display.Column{Title: "DETAIL"})
	for _, l := range links {
		table.Cells(display.Cell{Text: l.Name}, display.Cell{Text: string(l.State), Style: styles[l.State]}, display.Cell{Text: l.Detail})
		if l.Remedy != "" {
			table.Command(map[bool]string{true: "  mend: ", false: "  try:  "}[l.State == broken], l.Remedy)
		}
	}
	page.Table(table)
}
