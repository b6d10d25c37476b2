package fleet

import (
	"flag"
	"fmt"
	"syscall"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headroom-k8s/headroom/test/internal/harness"
)

var quietSpan = flag.Duration("quiet", 25*time.Second, "how long no binding may be written once the commit check's stories have settled")

// settles waits for the pods, and checks that no binding is written from then on.
func (p pool) settles(t *testing.T, workloads []*harness.Object, want string) {
	t.Helper()
	for _, w := range workloads {
		p.awaitVerdict(t, p.bindingOf(t, w))
	}
	pods := func() string { return p.count(t, "") }
	harness.Await(t, "the pods", want, pods)
	harness.Stays(t, "the pods", 25*time.Second, want, pods) // Karmada's summaries catch up, and change its refusals
	versions := func() (all string) {
		list, err := p.Client(t, p.bindingOf(t, workloads[0])).List(t.Context(), metav1.ListOptions{})
		harness.Check(t, err)
		for _, b := range list.Items {
			all += b.GetName() + "@" + b.GetResourceVersion() + " "
		}
		return all
	}
	before := versions()
	if time.Sleep(*quietSpan); versions() != before || pods() != want {
		t.Errorf("the bindings went from %s to %s, and the pods are %s", before, versions(), pods())
	}
}

func TestABurstWithoutEstimatorsRunsExactlyWhatFits(t *testing.T) {
	needKarmada(t)
	for _, replicas := range []int{1, 2} {
		t.Run(fmt.Sprint("replicas=", replicas), func(t *testing.T) {
			t.Parallel()
			p := startPool(t, setup{check: true, noEstimators: true, replicas: replicas})
			p.settles(t, p.submitAll(t, "burst", 30, 6, byRoom), "60 running, 0 pending")
		})
	}
}

func TestStaticWeightsAreSpilledOnlyIfAsked(t *testing.T) {
	needKarmada(t)
	for spill, want := range map[bool]string{true: "60 running, 0 pending", false: "50 running, 10 pending"} {
		t.Run(fmt.Sprint("spill=", spill), func(t *testing.T) {
			t.Parallel()
			p := startPool(t, setup{check: true, flags: []string{fmt.Sprint("--spill-static-weights=", spill)}})
			p.runAlone(t, "descheduler", "--descheduling-interval=5s", "--unschedulable-threshold=5s")
			p.settles(t, p.submitAll(t, "even", 10, 6, evenly), want)
		})
	}
}

func TestASurvivorGetsNoMoreThanItCanRun(t *testing.T) {
	needKarmada(t)
	t.Parallel()
	p := startPool(t, setup{check: true, flags: []string{"--spill-static-weights"}})
	m1 := p.Patch(t, harness.NewCluster(t, "m1", "", ""), "spec: {taints: [{key: outage, effect: NoSchedule}]}")
	workloads := p.submitAll(t, "even", 5, 6, evenly)
	p.settles(t, workloads, "18 running, 0 pending")
	p.Patch(t, m1, "spec: {taints: null}")
	p.awaitPods(t, "", 30)
}

func TestSchedulingGoesOnWithoutTheCheck(t *testing.T) {
	needKarmada(t)
	p := startPool(t, setup{check: true, noEstimators: true})
	running := 0
	decide := func(state string) {
		workloads := p.submitAll(t, state, 3, 6, byRoom)
		began := time.Now()
		for _, w := range workloads {
			p.awaitVerdict(t, p.bindingOf(t, w))
		}
		t.Logf("%s: %v for each decision", state, time.Since(began)/3)
		running += 18
		p.awaitPods(t, "", running)
	}
	p.servers[0].Signal(t, syscall.SIGSTOP)
	decide("frozen")
	p.servers[0].Kill()
	decide("killed")
}
