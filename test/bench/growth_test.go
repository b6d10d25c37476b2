package bench

import (
	"fmt"
	"strings"
	"testing"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	"github.com/headroom-k8s/headroom/test/internal/harness"
)

// BenchmarkGrowth asks Headroom's own API, which always counts the room that can be made.
func BenchmarkGrowth(b *testing.B) {
	fmt.Printf("\nAn estimate with 50 pools against one with none, on %d nodes\n", *nodeCount)
	var pools strings.Builder
	for i := range 50 {
		fmt.Fprintf(&pools, "- {name: p%d, labels: {pool: p%[1]d, topology.kubernetes.io/zone: z%d}, allocatable: {cpu: %d, memory: 64Gi}, maxNodes: 100}\n", i, i%3, 4+i)
	}
	nodes := "--from-file=" + cluster{*nodeCount, fivePools}.dumpNodes(b)
	with, without := harness.Serve(b, nodes, "--node-pools="+harness.WriteFile(b, "pools.yaml", []byte(pools.String()))), harness.Serve(b, nodes)
	for name, spec := range map[string]string{
		"a plain pod": "{}",
		"a spread over zones": "topologySpreadConstraints: [{maxSkew: 1, whenUnsatisfiable: DoNotSchedule, " +
			"topologyKey: topology.kubernetes.io/zone, labelSelector: {matchLabels: {app: web}}}]",
	} {
		manifest := &headroompb.Workload_Manifest{Manifest: harness.JSON(b, harness.Deployment(b, "default", "web", 1, "1").With(b, spec).Object)}
		ask := func(s *harness.Server) call {
			send := func() error {
				_, err := s.API.Estimate(b.Context(), &headroompb.EstimateRequest{Workload: &headroompb.Workload{Source: manifest}})
				return err
			}
			return func(int) func() error { return send }
		}
		times := alternate(b, ask(without), ask(with))
		row(name, "%v, %s the %v with none", micro(times[1].median()), ratio(times[1].median(), times[0].median()), micro(times[0].median()))
	}
}
