// Package check is the commit check: a mutating webhook on the Karmada API server, which sees each of the scheduler's
// decisions before it takes effect.
//
// A call arrives (http.go), and goes on to the replica that leads (leader.go). That decodes it (admission.go), reviews
// one write at a time (check.go), and says what it did (report.go). Whatever goes wrong, the write is allowed.
package check

import (
	"context"
	"crypto/tls"
	"net/netip"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/semaphore"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/headroom-k8s/headroom/server/fleet"
	"github.com/headroom-k8s/headroom/server/forecast"
	"github.com/headroom-k8s/headroom/snapshot/controlplane"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

// Config says where a Checker stands.
type Config struct {
	// Karmada reaches the control plane.
	Karmada *rest.Config
	// Address is the listener's, and TLS has its certificate.
	Address netip.AddrPort
	TLS     *tls.Config
	// The replicas of one server have the same Lease.
	LeaseNamespace, Lease string
	// Observe is told of each write that was reviewed, but for dry runs.
	Observe func(*controlplane.Write, forecast.Checked)
}

// Checker serves the check for one fleet. It is safe for concurrent use.
type Checker struct {
	config   Config
	fleet    *fleet.Fleet
	election *election
	reporter *reporter
	// turn is had from a write's count until its room is held.
	turn *semaphore.Weighted
}

// New registers the check's metrics.
func New(f *fleet.Fleet, config Config, registry prometheus.Registerer) (*Checker, error) {
	karmada := rest.CopyConfig(config.Karmada)
	karmada.UserAgent = "headroom"
	karmada.Timeout = renewDeadline / 2
	kube, err := kubernetes.NewForConfig(karmada)
	if err != nil {
		return nil, err
	}
	c := &Checker{config: config, fleet: f, reporter: newReporter(kube, registry), turn: semaphore.NewWeighted(1)}
	c.election, err = newElection(kube, config, registry)
	return c, err
}

// Run writes events and stands for election, until ctx ends. It is for a server that is ready, since a leader that has
// not read the members would let everything pass.
func (c *Checker) Run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { c.reporter.run(ctx) })
	c.election.run(ctx)
}

// review holds the room for what it allows, unless that is a dry run.
func (c *Checker) review(ctx context.Context, w *controlplane.Write, dryRun bool) (forecast.Checked, error) {
	clusters, err := w.Confirm(ctx)
	if err != nil {
		return forecast.Checked{}, err
	}
	checked := forecast.Checked{Review: karmada.Review{Outcome: karmada.Unchecked, Asked: w.Asked, Shares: w.Asked}}
	if c.turn.Acquire(ctx, 1) == nil {
		defer c.turn.Release(1)
		if !dryRun {
			w.Withdraw()
		}
		checked = forecast.Check(ctx, c.fleet, w, clusters)
	}
	if !dryRun && checked.Outcome != karmada.Denied {
		w.Promise(checked.Shares)
	}
	return checked, nil
}

// budgetOf leaves a quarter of the API server's patience for the reply.
func budgetOf(timeout string) time.Duration {
	const longest = 1500 * time.Millisecond
	if theirs, err := time.ParseDuration(timeout); err == nil && theirs > 0 {
		return min(longest, theirs*3/4)
	}
	return longest
}
