package bench

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	karmadapb "github.com/headroom-k8s/headroom/api/karmada"
	"github.com/headroom-k8s/headroom/test/internal/harness"
)

const (
	drilledBindings = 10_000
	// karmadasPatience is how long its scheduler waits for an answer.
	karmadasPatience = 3 * time.Second
)

// spreadBinding has three clusters of five candidates, which differ from one app to the next. A quarter have static
// weights, a quarter are Aggregated, and the rest have dynamic weights.
func spreadBinding(b *testing.B, app int) []runtime.Object {
	const each = 2
	d := deployment(fmt.Sprint("spread-", app), app, 3*each)
	var names, shares []string
	for i := range 5 {
		names = append(names, fmt.Sprint("member", (app+i*(1 + app / *memberCount % (*memberCount/5)))%*memberCount))
		shares = append(shares, fmt.Sprintf("{name: %s, replicas: %d}", names[i], each))
	}
	strategy := [...]string{"", "replicaDivisionPreference: Aggregated", "weightPreference: {dynamicWeight: AvailableReplicas}"}[min(app/3%4, 2)]
	binding := harness.Parse(b, `{apiVersion: work.karmada.io/v1alpha2, kind: ResourceBinding,
 metadata: {namespace: %[1]s, name: %[2]s-deployment, uid: binding-%[2]s, generation: 2},
 spec: {resource: {apiVersion: apps/v1, kind: Deployment, namespace: %[1]s, name: %[2]s}, replicas: %d, replicaRequirements: %s,
  clusters: [%s], placement: {clusterAffinity: {clusterNames: [%s]}, replicaScheduling: {replicaSchedulingType: Divided, %s}}},
 status: {schedulerObservedGeneration: 2, lastScheduledTime: "2026-01-01T00:00:00Z"}}`,
		d.Namespace, d.Name, 3*each, harness.JSON(b, harness.Reduce(&d.Spec.Template.Spec)), strings.Join(shares[:3], ", "), strings.Join(names, ", "), strategy)[0]
	return []runtime.Object{d, binding}
}

// BenchmarkDrill loses each member in turn, with a tenth of the bindings and then with all.
func BenchmarkDrill(b *testing.B) {
	m := newMembers(b, *nodeCount/10, *nodeCount)
	fmt.Printf("\nLosing each of %d members of %d nodes and %d pods\n", *memberCount, *nodeCount/10, *nodeCount)
	var times []time.Duration
	for _, bindings := range []int{drilledBindings / 10, drilledBindings} {
		m.karmada.StopAPIServer()
		m.etcd.Store(b, m.karmada).PutAll(b, func(yield func(runtime.Object) bool) {
			for app := 0; app < bindings && !slices.ContainsFunc(spreadBinding(b, app), func(o runtime.Object) bool { return !yield(o) }); app++ {
			}
		})
		m.karmada.StartAPIServer(b)
		server, reading := m.start(b, *memberCount, "--drill-interval=0")
		took := timeDrill(b, server, bindings)
		row(fmt.Sprint("with ", bindings, " bindings"), "%v, %s the %v of reading", took.Round(time.Second/10), ratio(took, reading), reading.Round(time.Second/10))
		times = append(times, took)
		if bindings == drilledBindings {
			row("against a tenth of them", "%s", ratio(times[1], times[0]))
			drillBesideKarmada(b, server, bindings)
			stopDrill(b, server)
			row("peak memory", "%.0f MB", server.PeakMegabytes(b))
		}
		server.Kill()
	}
}

func timeDrill(b *testing.B, server *harness.Server, bindings int) time.Duration {
	began := time.Now()
	scenarios := server.Drill(b, &headroompb.DrillRequest{})
	took := time.Since(began)
	displaced := 0
	for _, s := range scenarios {
		displaced += int(s.GetDisplaced())
		if s.GetVerdict() != "survives" {
			b.Fatalf("losing %v: %v", s.GetLost(), s.GetWorkloads())
		}
	}
	if len(scenarios) != *memberCount || displaced != 6*bindings {
		b.Fatalf("%d scenarios displaced %d replicas", len(scenarios), displaced)
	}
	return took
}

// drillBesideKarmada asks five members at once, twenty times a second, first with no drill and then during one.
func drillBesideKarmada(b *testing.B, server *harness.Server, bindings int) {
	var unanswered atomic.Int32
	ask := func(ctx context.Context) (all latencies) {
		for app := 0; ctx.Err() == nil; app++ {
			w := harness.NewWorkload(b, harness.ToObject(b, deployment(fmt.Sprint("spread-", app%bindings), app%bindings, 1)))
			requirements := w.Requirements().Encode(b, harness.New)
			call, cancel := context.WithTimeout(harness.About(b.Context(), w.Metadata()), karmadasPatience)
			began := time.Now()
			var asking sync.WaitGroup
			for i := range 5 {
				asking.Go(func() {
					request := &karmadapb.MaxAvailableReplicasRequest{Cluster: fmt.Sprint("member", (app+i)%*memberCount), ReplicaRequirements: requirements}
					if reply, err := server.Karmada.MaxAvailableReplicas(call, request); err != nil || reply.GetMaxReplicas() < 0 {
						unanswered.Add(1)
					}
				})
			}
			asking.Wait()
			cancel()
			all = append(all, time.Since(began))
			time.Sleep(50 * time.Millisecond)
		}
		slices.Sort(all)
		return all
	}
	quietly, cancel := context.WithTimeout(b.Context(), 2*span)
	defer cancel()
	quiet := ask(quietly)
	drilling, stop := context.WithCancel(b.Context())
	during := make(chan latencies)
	go func() { during <- ask(drilling) }()
	took := timeDrill(b, server, bindings)
	stop()
	busy := <-during
	row("beside Karmada's calls", "%v; %d of %d unanswered", took.Round(time.Second/10), unanswered.Load(), 5*len(busy))
	row("their median and p99", "%v and %v; %v and %v with no drill", micro(busy.median()), micro(busy.p99()), micro(quiet.median()), micro(quiet.p99()))
}

// stopDrill leaves after the first scenario.
func stopDrill(b *testing.B, server *harness.Server) {
	ctx, cancel := context.WithCancel(b.Context())
	stream, err := server.Drills.Drill(ctx, &headroompb.DrillRequest{})
	for i := 0; i < 2 && err == nil; i++ {
		_, err = stream.Recv()
	}
	cancel()
	harness.Check(b, err)
	s := subject{Process: server.Process, b: b}
	before := s.cpuTime()
	time.Sleep(span)
	row("cores once its caller has gone", "%.3f", (s.cpuTime()-before).Seconds()/span.Seconds())
}
