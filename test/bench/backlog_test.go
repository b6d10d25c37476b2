package bench

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	kuberuntime "k8s.io/apimachinery/pkg/runtime"

	"github.com/headroom-k8s/headroom/estimator"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
	"github.com/headroom-k8s/headroom/test/internal/backlog"
	"github.com/headroom-k8s/headroom/test/internal/harness"
)

const poolNodes = 1000

// backlogCosts are those of one backlog.
type backlogCosts struct {
	start time.Duration
	// events has the median for each kind of change.
	events []time.Duration
}

// BenchmarkBacklog feeds a snapshot in process. A question to such a snapshot waits until all holds
// are placed, so a change and the question after it take as long as the writer's whole work.
func BenchmarkBacklog(b *testing.B) {
	names := []string{"waiting pod"}
	for _, change := range backlog.Changes {
		names = append(names, change.Name)
	}
	fmt.Printf("\nIn process, %d nodes: 30,000 waiting pods against 3,000\n", *nodeCount)
	for _, kind := range backlog.Kinds {
		b.Run(kind.Name, func(b *testing.B) {
			small := measureBacklog(b, kind, 3000)
			large := measureBacklog(b, kind, 30_000)
			fmt.Printf("\n %s\n", kind.Name)
			row("placing all at the start", "%v against %v, %s", large.start.Round(time.Millisecond), small.start.Round(time.Millisecond), ratio(large.start, small.start))
			for i, name := range names {
				row("one "+name, "%v against %v, %s", micro(large.events[i]), micro(small.events[i]), ratio(large.events[i], small.events[i]))
			}
		})
	}
}

func measureBacklog(b *testing.B, kind backlog.Kind, pods int) (costs backlogCosts) {
	s := snapshot.New()
	c := cluster{*nodeCount - poolNodes, fivePools}
	for i := range c.nodes {
		s.Put(c.node(i))
	}
	for _, object := range slices.AppendSeq(backlog.Pool(poolNodes), kind.Pods(pods)) {
		s.Put(object)
	}
	// With this budget, the first question waits for the whole backlog.
	e := estimator.New(s, estimator.Options{WorkBudget: time.Hour})
	defer run(b, e)()
	spec := backlog.Spec("1")
	requirements := &karmada.Requirements{Requests: spec.Containers[0].Resources.Requests}
	requirements.NodeSelector = spec.NodeSelector
	requirements.Tolerations = spec.Tolerations
	timed := func(objects []kuberuntime.Object) time.Duration {
		began := time.Now()
		for _, object := range objects {
			s.Put(object)
		}
		answer, err := e.Estimate(b.Context(), estimator.Question{Subject: estimator.Subject{Requirements: requirements}, FromScheduler: true})
		if err != nil || !answer.Exact {
			b.Fatalf("got %+v and %v, want an exact answer", answer, err)
		}
		return time.Since(began)
	}

	runtime.GC()
	costs.start = timed(nil)
	more := backlog.Change{Objects: func(i int) []kuberuntime.Object { return kind.Waiting(pods + i) }}
	for _, change := range append([]backlog.Change{more}, backlog.Changes...) {
		times := make(latencies, 51)
		for i := range times {
			times[i] = timed(change.Objects(i))
		}
		slices.Sort(times)
		costs.events = append(costs.events, times.median())
	}
	return costs
}

// BenchmarkBusy runs Headroom, and then the peer, behind a real API server whose cluster has a
// backlog of every kind and changes five times a second.
func BenchmarkBusy(b *testing.B) {
	etcd := harness.StartEtcd(b)
	member := etcd.StartPlane(b, harness.PlaneOptions{})
	store := etcd.Store(b, member)
	c := cluster{*nodeCount - poolNodes, fivePools}
	member.StopAPIServer()
	store.PutAll(b, c.objects())
	store.PutAll(b, backlog.Mixed())
	member.StartAPIServer(b)
	kubeconfig := "--kubeconfig=" + member.Kubeconfig
	startHeadroom(b, kubeconfig).Kill() // the API server's first reader waits for its caches

	fmt.Printf("\n%d nodes behind a real API server, with a backlog and five changes a second\n", *nodeCount)
	measure := func(name string, s *subject) {
		defer s.Kill()
		time.Sleep(5 * time.Second)
		cores := func(work func()) float64 {
			before := s.cpuTime()
			began := time.Now()
			work()
			return float64(s.cpuTime()-before) / float64(time.Since(began))
		}
		idle := cores(func() { time.Sleep(15 * time.Second) })
		defer backlog.Disturb(b, store, 5)()
		var times latencies
		busy := cores(func() { times = paced(b, s.plain("")) })
		row(name+": start to first answer", "%v", s.ready.Round(time.Millisecond))
		row(name+": plain estimate", "median %v, p99 %v", micro(times.median()), micro(times.p99()))
		row(name+": cores", "%.3f, and %.3f with no change and no call", busy, idle)
	}
	measure("Headroom", startHeadroom(b, kubeconfig))
	if *peer != "" {
		measure("peer", start(b, append(strings.Fields(*peer), kubeconfig)...))
	}
}

// paced makes calls as a busy scheduler would, with pauses between them.
func paced(b testing.TB, kind call) (times latencies) {
	for began := time.Now(); time.Since(began) < 5*span; time.Sleep(20 * time.Millisecond) {
		send := kind(int(calls.Add(1)))
		sent := time.Now()
		harness.Check(b, send())
		times = append(times, time.Since(sent))
	}
	slices.Sort(times)
	return times
}
