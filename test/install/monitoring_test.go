package install

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"sigs.k8s.io/yaml"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	karmadapb "github.com/headroom-k8s/headroom/api/karmada"
	"github.com/headroom-k8s/headroom/test/faults/portrait"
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

// Every series in the queries is selected as NAME{MATCHERS}, since each must name the job.
var (
	selectorPattern = regexp.MustCompile(`(\w+)\{([^}]*)\}`)
	equalityPattern = regexp.MustCompile(`(\w+)="([^"$]*)"`)
)

func TestMonitoringFilesMatchTheServer(t *testing.T) {
	member := etcd(t).StartPlane(t, harness.PlaneOptions{})
	member.InstallReservations(t)
	member.InstallKarmada(t)
	addNodes(t, member)
	data, clientTLS := mutualTLS(t)
	s := harness.Launch(t, harness.ServerOptions{TLS: clientTLS, Flags: []string{
		"--kubeconfig=" + member.Kubeconfig, "--karmada-kubeconfig=" + member.Kubeconfig,
		"--grpc-auth-cert-file=" + harness.WriteFile(t, "tls.crt", data["tls.crt"]),
		"--grpc-auth-key-file=" + harness.WriteFile(t, "tls.key", data["tls.key"]),
		"--grpc-client-ca-file=" + harness.WriteFile(t, "ca.crt", data["ca.crt"]),
	}})
	s.AwaitAnswers(t)
	// Some series appear only after their first event: an error, and a hold that ends.
	if _, err := s.Karmada.MaxAvailableReplicas(t.Context(), &karmadapb.MaxAvailableReplicasRequest{Cluster: "another"}); err == nil {
		t.Error("a call about another cluster succeeded")
	}
	_, err := s.API.Reserve(t.Context(), &headroompb.ReserveRequest{Name: "brief", Replicas: 1, Ttl: durationpb.New(2 * time.Second), Workload: portrait.Manifest(t, web(t))})
	harness.Check(t, err)

	queries := dashboardQueries(t)
	manual := string(readFile(t, harness.Path(t, "docs", "monitoring.md")))
	for _, a := range readAlerts(t) {
		queries = append(queries, a.Expr)
		if !strings.Contains(manual, "`"+a.Alert+"`") {
			t.Errorf("docs/monitoring.md lacks the alert %s", a.Alert)
		}
	}
	for _, query := range queries {
		selectors := selectorPattern.FindAllStringSubmatch(query, -1)
		if len(selectors) == 0 {
			t.Errorf("no series is selected in %s", query)
		}
		for _, selector := range selectors {
			if selector[1] != "up" {
				harness.Eventually(t, func() error { return findSeries(s.Metrics(t), selector[1], selector[2]) })
			}
		}
	}
	for name := range s.Metrics(t) {
		if (strings.HasPrefix(name, "headroom_") || strings.HasPrefix(name, "karmada_")) && !strings.Contains(manual, "`"+name+"`") {
			t.Errorf("docs/monitoring.md lacks the metric %s", name)
		}
	}
}

// findSeries looks for a series with every label that the matchers ask to be equal.
func findSeries(metrics harness.Metrics, name, matchers string) error {
	for _, series := range metrics[strings.TrimSuffix(name, "_bucket")].GetMetric() {
		labels := map[string]string{"job": "headroom"}
		for _, l := range series.GetLabel() {
			labels[l.GetName()] = l.GetValue()
		}
		if !slices.ContainsFunc(equalityPattern.FindAllStringSubmatch(matchers, -1), func(m []string) bool { return labels[m[1]] != m[2] }) {
			return nil
		}
	}
	return fmt.Errorf("the server exposes no %s{%s}", name, matchers)
}
