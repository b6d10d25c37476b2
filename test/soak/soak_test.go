// Package soak churns a cluster and a control plane under one server for as long as HEADROOM_SOAK
// says, such as 10m. The server's heap must end flat, and its answers equal to a fresh process's.
package soak

import (
	"context"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/headroom-k8s/headroom/test/faults/portrait"
	"github.com/headroom-k8s/headroom/test/internal/harness"
)

// phases is how many times the heap is measured. The first third is for warming up, while the
// server's bounded buffers fill.
const phases = 12

func TestSoak(t *testing.T) {
	setting := os.Getenv("HEADROOM_SOAK")
	if setting == "" {
		t.Skip("set HEADROOM_SOAK to a duration, such as 10m")
	}
	duration, err := time.ParseDuration(setting)
	harness.Check(t, err)

	store := harness.StartEtcd(t)
	member := store.StartPlane(t, harness.PlaneOptions{})
	karmada := store.StartPlane(t, harness.PlaneOptions{})
	member.InstallReservations(t)
	karmada.InstallKarmada(t)
	c := newChurn(t, member, karmada)
	// The work budget and the TTL are the defaults. The churn replaces every hold long before it would expire.
	flags := []string{"--kubeconfig=" + member.Kubeconfig, "--karmada-kubeconfig=" + karmada.Kubeconfig}
	profiles := harness.FreeAddress(t)
	s := harness.Serve(t, append(flags, "--enable-pprof", "--profiling-bind-address="+profiles)...)

	var heap, goroutines []float64
	for phase := range phases {
		ctx, cancel := context.WithTimeout(t.Context(), duration/phases)
		for ctx.Err() == nil {
			c.step(s)
		}
		cancel()
		heap = append(heap, portrait.LiveHeap(t, profiles))
		goroutines = append(goroutines, s.Metric(t, "go_goroutines"))
		t.Logf("phase %2d: %7d changes, live heap %5.2f MiB, %3.0f goroutines", phase+1, c.changes, heap[phase]/(1<<20), goroutines[phase])
	}

	// Medians, since a measurement can catch a burst of events in its buffers.
	if middle, last := median(heap[phases/3:2*phases/3]), median(heap[2*phases/3:]); last > middle+allowedGrowth {
		t.Errorf("the live heap grew from %.0f to %.0f bytes", middle, last)
	}
	if middle, last := median(goroutines[phases/3:2*phases/3]), median(goroutines[2*phases/3:]); last > middle+10 {
		t.Errorf("goroutines grew from %.0f to %.0f", middle, last)
	}
	portrait.AwaitEqual(t, harness.Serve(t, flags...), s, c.questions...)
	for _, w := range c.questions {
		if s.Ask(t, w) <= 0 {
			t.Errorf("nothing of %s fits, so equal answers prove little", w.GetName())
		}
	}
}

// allowedGrowth is in bytes. Over ten minutes it is a few dozen for each change.
const allowedGrowth = 1 << 20

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
