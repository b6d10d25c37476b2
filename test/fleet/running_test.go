package fleet

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/headroom-k8s/headroom/test/internal/harness"
)

// Karmada would leave each of these for five minutes, which is more than the harness's patience.
func TestRefusedWorkloadsAndScaleUpsRunOnceThereIsRoom(t *testing.T) {
	needKarmada(t)
	for _, publish := range []bool{true, false} {
		t.Run(fmt.Sprint("publish=", publish), func(t *testing.T) {
			t.Log("they waited", startPool(t, setup{publish: publish}).wakeInTurn(t, 2))
		})
	}
}

func TestWithOurSummaryPodsGetExactlyTheRoomThereIs(t *testing.T) {
	needKarmada(t)
	p := startPool(t, setup{publish: true})
	p.members[1].Patch(t, harness.Node(t, "n0", "10"), `status: {allocatable: {nvidia.com/gpu: 4}, capacity: {nvidia.com/gpu: 4}}`, "status")
	for _, test := range []struct {
		name, cpu, limits string
		fits, hopeless    int
	}{{"large", "9", "", 6, 0}, {"gpu", "1", "nvidia.com/gpu: 1", 4, 0}, {"beside-a-backlog", "2", "", 30, 5}} {
		t.Run(test.name, func(t *testing.T) {
			for i := range test.hopeless * len(p.members) {
				p.members[i%2].ApplyYAML(t, "{apiVersion: v1, kind: Pod, metadata: {namespace: default, name: hopeless-%d}, spec: %s}", i, podSpec(64))
			}
			w := harness.Deployment(t, "default", test.name, test.fits, test.cpu).
				With(t, "containers: [{name: main, resources: {limits: {"+test.limits+"}}}]")
			stored := p.Apply(t, w.Object)[0]
			p.awaitPods(t, test.name, test.fits)
			p.Patch(t, stored, fmt.Sprintf("spec: {replicas: %d}", test.fits+1))
			p.awaitRefusal(t, stored)
			harness.Stays(t, "its pods", moment, fmt.Sprintf("%d running, 0 pending", test.fits), func() string { return p.count(t, test.name) })
			p.Delete(t, stored)
			p.awaitPods(t, test.name, 0)
		})
	}
}

func TestAQueueOutlastsItsServers(t *testing.T) {
	needKarmada(t)
	for name, test := range map[string]struct {
		replicas int
		fault    func(*testing.T, *harness.Server)
	}{
		"one is restarted":     {1, func(t *testing.T, s *harness.Server) { s.Relaunch(t) }},
		"one of two is killed": {2, func(_ *testing.T, s *harness.Server) { s.Kill() }},
	} {
		t.Run(name, func(t *testing.T) {
			p := startPool(t, setup{publish: true, replicas: test.replicas})
			const jobs = 4 * jobsThatFit
			o := p.runQueue(t, jobs, 8*time.Second, func() { test.fault(t, p.servers[0]) })
			t.Logf("%+v", o)
			if o.pods != jobs*podsOfAJob || o.took > 4*time.Minute || o.unplaced > 4*time.Second {
				t.Errorf("got %+v, want %d pods, none of which waits for another's end or for Karmada's own retry", o, jobs*podsOfAJob)
			}
		})
	}
}

func TestABurstDuringARestartLeavesNoPodPending(t *testing.T) {
	needKarmada(t)
	p := startPool(t, setup{publish: true})
	server := p.servers[0]
	// The new server cannot read a member while its API server stands still.
	for _, m := range p.members {
		m.APIServer.Signal(t, syscall.SIGSTOP)
	}
	server.Relaunch(t)
	server.AwaitState(t, "m2", "reading")
	server.For("m2").AwaitAnswer(t, stranger(t), 0)
	time.Sleep(2 * moment) // the scheduler's connections come back
	var workloads []*harness.Object
	for i := range 30 {
		w := harness.Deployment(t, "default", fmt.Sprint("burst-", i), 3, "1")
		workloads = append(workloads, p.Apply(t, w.Object)...)
	}
	p.awaitRefusal(t, workloads[len(workloads)-1])
	for _, m := range p.members {
		m.APIServer.Signal(t, syscall.SIGCONT)
	}
	p.awaitPods(t, "", 60)
	harness.Stays(t, "the pods", 5*moment, "60 running, 0 pending", func() string { return p.count(t, "") })
}

func TestARefusedSetOfComponentsIsWoken(t *testing.T) {
	needKarmada(t)
	p := startPool(t, setup{publish: true, gates: componentsGate})
	for _, plane := range []*harness.Plane{p.Plane, p.members[0].Plane} {
		defineCustomKinds(t, plane)
	}
	var fillers []*harness.Object
	for i := range 3 {
		fillers = append(fillers, p.members[0].runPod(t, fmt.Sprint("filler-", i), fmt.Sprint("n", i), 10))
	}
	harness.Await(t, "whether Karmada knows that m1 has the kind", true, func() bool {
		return strings.Contains(harness.JSON(t, p.Get(t, harness.NewCluster(t, "m1", "", ""))), jobs["flink"].kind)
	})
	flink := jobs["flink"]
	job := harness.Parse(t, "{apiVersion: %s, kind: %s, metadata: {namespace: default, name: job}, spec: {%s}}", flink.apiVersion, flink.kind, flink.spec)[0]
	p.propagate(t, job, "spreadConstraints: [{spreadByField: cluster, minGroups: 1, maxGroups: 1}], "+byRoom)
	p.awaitRefusal(t, job)
	p.members[0].Delete(t, fillers[0])
	await(t, p.members[0].Plane, job)
}
