package bench

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/headroom-k8s/headroom/test/internal/harness"
)

// checkRounds are taken in turn with and without the check, so that a machine's drift bears on both.
const checkRounds = 3

// BenchmarkCheck has a real karmada-scheduler spread bursts over a fleet.
func BenchmarkCheck(b *testing.B) {
	if os.Getenv("KARMADA_BIN") == "" {
		b.Skip("set KARMADA_BIN to a folder with karmada-scheduler")
	}
	m := newMembers(b, *nodeCount/10, *nodeCount)
	address := harness.FreeAddress(b)
	server, _ := m.start(b, *memberCount, m.karmada.CheckFlags(b, address)...)
	for i := range *memberCount {
		m.karmada.Patch(b, harness.NewCluster(b, fmt.Sprint("member", i), "", ""), "status: "+harness.RoomyStatus, "status")
	}
	registration := checkRegistration(b, m.karmada, address)

	var with, without []float64
	for range checkRounds {
		without = append(without, pace(b, m.karmada, byRoom, func() *harness.Process { return m.karmada.RunKarmadaScheduler(b) }))
		m.karmada.Apply(b, registration)
		with = append(with, pace(b, m.karmada, byRoom, func() *harness.Process { return m.karmada.RunKarmadaScheduler(b) }))
		m.karmada.Delete(b, registration)
	}
	if fits := server.Metric(b, "headroom_checks_total", "outcome=fits"); fits < checkRounds*burstBindings {
		b.Errorf("only %v writes were found to fit", fits)
	}
	fmt.Printf("\n%d members, and bursts of %d bindings\n", *memberCount, burstBindings)
	row("bindings a second", "%.1f with the check, %.1f without", with, without)
	slices.Sort(with)
	slices.Sort(without)
	row("the medians", "%.2f of the pace", with[checkRounds/2]/without[checkRounds/2])
	row("one check", "%v", micro(meanCheck(b, server)))
}

func checkRegistration(b *testing.B, karmada *harness.Plane, address string) *harness.Object {
	chart := harness.Render(b, "home=fleet,part=control-plane,"+karmada.CheckValues(address))
	return chart[slices.IndexFunc(chart, func(o *harness.Object) bool { return o.GetKind() == "MutatingWebhookConfiguration" })]
}

func meanCheck(b *testing.B, server *harness.Server) time.Duration {
	checks := server.Metrics(b)["headroom_check_duration_seconds"].GetMetric()[0].GetHistogram()
	if checks.GetSampleCount() == 0 {
		b.Fatal("no write was checked")
	}
	return time.Duration(checks.GetSampleSum() / float64(checks.GetSampleCount()) * 1e9)
}

// byRoom sends each of a binding's replicas to another member.
const byRoom = "spec: {placement: {replicaScheduling: {replicaDivisionPreference: Weighted, weightPreference: {dynamicWeight: AvailableReplicas}}}}"
