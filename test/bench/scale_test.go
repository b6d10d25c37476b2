package bench

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/headroom-k8s/headroom/estimator"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

// costs are those of one cluster in this process.
type costs struct {
	load, estimate, event time.Duration
	megabytes             float64
}

// BenchmarkScale feeds a snapshot in process, at the usual size and at ten times that.
func BenchmarkScale(b *testing.B) {
	small := measureCosts(b, cluster{*nodeCount, fivePools})
	large := measureCosts(b, cluster{*nodeCount * 10, fivePools})
	fmt.Printf("\nIn process, %d nodes and %d pods against a tenth of that\n", *nodeCount*10, *nodeCount*10*replicas)
	row("load", "%v against %v, %s", large.load.Round(time.Millisecond), small.load.Round(time.Millisecond), ratio(large.load, small.load))
	row("live heap", "%.0f MB against %.0f MB, %s", large.megabytes, small.megabytes, ratio(large.megabytes, small.megabytes))
	row("plain estimate", "%v against %v, %s", micro(large.estimate), micro(small.estimate), ratio(large.estimate, small.estimate))
	row("one pod event", "%v against %v, %s", large.event, small.event, ratio(large.event, small.event))
}

func liveMegabytes() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / (1 << 20)
}

func measureCosts(b *testing.B, c cluster) (m costs) {
	before := liveMegabytes()
	s := snapshot.New()
	e := estimator.New(s, estimator.Options{})
	estimate := func(i int) func() error {
		pod := requests(i)
		r := &karmada.Requirements{Requests: pod.Containers[0].Resources.Requests}
		r.NodeSelector = pod.NodeSelector
		r.Tolerations = pod.Tolerations
		return func() error {
			_, err := e.Estimate(b.Context(), estimator.Question{Subject: estimator.Subject{Requirements: r}, FromScheduler: true})
			return err
		}
	}
	// Making the objects is not timed. The first answer is, since it arranges the nodes.
	for object := range c.objects() {
		began := time.Now()
		s.Put(object)
		m.load += time.Since(began)
	}
	began := time.Now()
	defer run(b, e)()
	if err := estimate(0)(); err != nil {
		b.Fatal(err)
	}
	m.load += time.Since(began)
	m.megabytes = liveMegabytes() - before

	// The four kinds of request differ fivefold, so they are timed together.
	m.estimate = alternate(b, func(i int) func() error {
		four := [...]func() error{estimate(4 * i), estimate(4*i + 1), estimate(4*i + 2), estimate(4*i + 3)}
		return func() error { return errors.Join(four[0](), four[1](), four[2](), four[3]()) }
	})[0].median() / 4
	m.event = alternate(b, func(i int) func() error {
		pod := c.pod(i*7919%c.nodes, replicas)
		return func() error {
			s.Put(pod)
			s.Delete(pod)
			return nil
		}
	})[0].median() / 2
	return m
}

// run has an estimator answer until stop is called.
func run(b *testing.B, e *estimator.Estimator) (stop func()) {
	ctx, cancel := context.WithCancel(b.Context())
	var running sync.WaitGroup
	running.Go(func() { e.Run(ctx) })
	return func() {
		cancel()
		running.Wait()
	}
}
