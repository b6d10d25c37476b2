package install

import (
	"encoding/json"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/headroom-k8s/headroom/test/internal/harness"
)

type alert struct{ Alert, Expr string }

func readAlerts(t *testing.T) []alert {
	t.Helper()
	var rules struct{ Groups []struct{ Rules []alert } }
	harness.Check(t, yaml.Unmarshal(readFile(t, harness.Path(t, chart, "files", "alerts.yaml")), &rules))
	return rules.Groups[0].Rules
}

func dashboardQueries(t *testing.T) (queries []string) {
	t.Helper()
	var dashboard struct {
		Panels     []struct{ Targets []struct{ Expr string } }
		Templating struct {
			List []struct{ Type, Query string }
		}
	}
	harness.Check(t, json.Unmarshal(readFile(t, harness.Path(t, chart, "files", "dashboard.json")), &dashboard))
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, target.Expr)
		}
	}
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			queries = append(queries, variable.Query)
		}
	}
	return queries
}

func wantDocumented(t *testing.T, s *harness.Server) {
	manual := string(readFile(t, harness.Path(t, "docs", "monitoring.md")))
	for _, a := range readAlerts(t) {
		if !strings.Contains(manual, "`"+a.Alert+"`") {
			t.Errorf("docs/monitoring.md lacks the alert %s", a.Alert)
		}
	}
	for name := range s.Metrics(t) {
		if (strings.HasPrefix(name, "headroom_") || strings.HasPrefix(name, "karmada_")) && !strings.Contains(manual, "`"+name+"`") {
			t.Errorf("docs/monitoring.md lacks the metric %s", name)
		}
	}
}
