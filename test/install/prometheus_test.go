package install

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	karmadapb "github.com/headroom-k8s/headroom/api/karmada"
	"github.com/headroom-k8s/headroom/test/faults/portrait"
	"github.com/headroom-k8s/headroom/test/internal/harness"
)

// prometheus is the address of one that has the chart's rules, and labels its targets as the chart does.
type prometheus string

func startPrometheus(t *testing.T, targets map[string]string) prometheus {
	program, err := exec.LookPath(harness.Path(t, "bin", "tools", "prometheus"))
	if err != nil {
		t.Skip("`make test-tools` found no way to install Prometheus here")
	}
	var static []string
	for member, address := range targets {
		static = append(static, fmt.Sprintf("{targets: [%q], labels: {member: %s}}", address, member))
	}
	config := fmt.Appendf(nil, `
global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: [%q]
scrape_configs: [{job_name: headroom, honor_labels: true, static_configs: [%s]}]`, harness.Path(t, chart, "files", "alerts.yaml"), strings.Join(static, ", "))
	address := harness.FreeAddress(t)
	harness.Start(t, program, "--config.file="+harness.WriteFile(t, "prometheus.yaml", config), "--storage.tsdb.path="+t.TempDir(), "--web.listen-address="+address)
	awaitOK(t, address, "/-/ready")
	return prometheus(address)
}

func get[T any](t *testing.T, p prometheus, path string) T {
	t.Helper()
	_, body, err := harness.HTTPGet("http://" + string(p) + "/api/v1/" + path)
	harness.Check(t, err)
	var reply struct {
		Data  T
		Error string
	}
	harness.Check(t, json.Unmarshal([]byte(body), &reply))
	if reply.Error != "" {
		t.Fatalf("%s: %s", path, reply.Error)
	}
	return reply.Data
}

func (p prometheus) awaitData(t *testing.T, query string) {
	t.Helper()
	harness.Await(t, "whether there is data for "+query, true, func() bool {
		return len(get[struct{ Result []json.RawMessage }](t, p, "query?query="+url.QueryEscape(query)).Result) > 0
	})
}

var (
	// threshold is the comparison that decides an alert. Without it, the alert has data if it can fire at all.
	threshold = regexp.MustCompile(`\s(>|<|==) [0-9.]+( \* [0-9]+)?`)
	// labelValues is Grafana's own function for a variable.
	labelValues = regexp.MustCompile(`^label_values\((.*), \w+\)$`)
)

func TestRulesAndDashboardWorkInPrometheus(t *testing.T) {
	member := etcd(t).StartPlane(t, harness.PlaneOptions{})
	member.InstallReservations(t)
	member.InstallKarmada(t)
	addNodes(t, member)
	member.StoreCredentials(t, "joined", member)
	member.Apply(t, harness.NewCluster(t, harness.Cluster, member.Config.Host, "joined"))
	data, clientTLS := mutualTLS(t)
	for target, options := range map[string]harness.ServerOptions{
		harness.Cluster: {Flags: []string{"--kubeconfig=" + member.Kubeconfig}},
		"fleet":         {Fleet: true},
	} {
		t.Run(target, func(t *testing.T) {
			options.TLS = clientTLS
			options.Flags = append(options.Flags, "--karmada-kubeconfig="+member.Kubeconfig,
				"--grpc-auth-cert-file="+harness.WriteFile(t, "tls.crt", data["tls.crt"]),
				"--grpc-auth-key-file="+harness.WriteFile(t, "tls.key", data["tls.key"]),
				"--grpc-client-ca-file="+harness.WriteFile(t, "ca.crt", data["ca.crt"]))
			s := harness.Launch(t, options)
			s.AwaitAnswers(t)
			// Some series appear only after their first event: an error, and a hold that ends.
			_, err := s.Karmada.MaxAvailableReplicas(t.Context(), &karmadapb.MaxAvailableReplicasRequest{Cluster: harness.Cluster,
				ReplicaRequirements: &karmadapb.ReplicaRequirements{ResourceRequestBytes: map[string][]byte{"cpu": {0xff}}}})
			if err == nil {
				t.Error("a call that cannot be decoded succeeded")
			}
			_, err = s.API.Reserve(t.Context(), &headroompb.ReserveRequest{Name: "brief", Replicas: 1, Ttl: durationpb.New(time.Second), Workload: portrait.Manifest(t, web(t))})
			harness.Check(t, err)
			p := startPrometheus(t, map[string]string{target: s.MetricsAddress, "dead": harness.FreeAddress(t)})

			variables := strings.NewReplacer("$member", target+"|"+harness.Cluster, "$resource", "cpu", "$__rate_interval", "1m")
			applies := func(query string) bool { return options.Fleet || !strings.Contains(query, "headroom_drill_") }
			for _, query := range dashboardQueries(t) {
				if applies(query) {
					p.awaitData(t, variables.Replace(labelValues.ReplaceAllString(query, "$1")))
				}
			}
			p.awaitData(t, `ALERTS{alertname="HeadroomDown", member="dead"}`)
			for _, a := range readAlerts(t) {
				if a.Alert != "HeadroomDown" && applies(a.Expr) {
					p.awaitData(t, threshold.ReplaceAllString(a.Expr, ""))
				}
			}
			wantHealthyRules(t, p)
			wantDocumented(t, s)
		})
	}
}

func wantHealthyRules(t *testing.T, p prometheus) {
	type rule struct{ Name, Health, LastError string }
	loaded := get[struct{ Groups []struct{ Rules []rule } }](t, p, "rules").Groups[0].Rules
	if len(loaded) != len(readAlerts(t)) {
		t.Errorf("Prometheus has %d rules of %d", len(loaded), len(readAlerts(t)))
	}
	for _, r := range loaded {
		if r.Health != "ok" {
			t.Errorf("%+v", r)
		}
	}
}
