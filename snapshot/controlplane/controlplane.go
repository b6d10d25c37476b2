// Package controlplane follows the Karmada control plane: what its scheduler has assigned to a
// member cluster, and the workloads as it will deliver them there. One reading serves any number of members.
package controlplane

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"

	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/internal/mirror"
	"github.com/headroom-k8s/headroom/snapshot/kinds"
)

// startTimeout is how long start-up waits for a control plane that sends nothing.
const startTimeout = 5 * time.Second

// Options says what to follow.
type Options struct {
	// Cluster is the name in Karmada of the only member. If it is empty, members join and leave.
	Cluster string
	// Templates also follows workloads, the objects that their pods name, and override policies.
	Templates bool
	// Assignments reports what is assigned to the cluster. Without it, bindings serve only to tell
	// whether a template is current.
	Assignments bool
	// MaxStaleness is the age past which the bindings count as out of date.
	MaxStaleness time.Duration
	// SpillStaticWeights is for the bindings whose policy does not say.
	SpillStaticWeights bool
	// Kinds replaces the built-in table of kinds.
	Kinds *kinds.Table

	// everyKind also reads the objects of custom kinds that nothing shows to have pods. That costs a dump nothing.
	everyKind bool
}

// reading is the one cache of the control plane, which all members share. Each part keeps some of its objects.
// The reading passes a change in one part on to the others that it bears on.
type reading struct {
	*cache
	options Options
	started time.Time
	settled atomic.Bool

	bindings     *bindings
	clusters     *clusters
	workloads    *workloads
	dependencies dependencies
	overrides    *overrides
	policies     *policies
	members      *members
	reader       *reader
	rounds       *rounds
	newsfeed     *Newsfeed // nil until somebody subscribes
	toPatch      workqueue.TypedInterface[deliveryKey]
	// dumped says that the objects came from files, and never change.
	dumped bool
}

func newReading(config *rest.Config, options Options, clock clock.WithDelayedExecution) (*reading, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1 // Karmada's scheduler waits on these reads
	r := &reading{options: options, started: clock.Now(), toPatch: workqueue.NewTyped[deliveryKey]()}
	mirrors, err := mirror.Connect(config, mirror.Settings{
		Name: "control plane", MaxStaleness: options.MaxStaleness, Clock: clock, OnStateChange: r.availabilityChanged,
	})
	if err != nil {
		return nil, err
	}
	r.cache = &cache{mirrors: mirrors, tables: map[schema.GroupVersionResource]loadable{}}
	r.bindings = watchBindings(r.cache, options, r.bindingChanged)
	r.clusters = watchClusters(r.cache, options.Cluster, r.clusterChanged)
	r.members = &members{bindings: r.bindings, clock: clock, inboxes: map[string]*inbox{}, promises: map[snapshot.Ref]*binding{}}
	r.workloads = watchWorkloads(r.cache, options, r.bindings, r.workloadChanged)
	r.overrides = watchOverrides(r.cache, options, r.clusters, r.reconsider)
	r.reader = &reader{
		mirrors:   mirrors,
		options:   options,
		bindings:  r.bindings,
		workloads: r.workloads,
		members:   r.members,
		breaker:   breaker{clock: clock},
	}
	r.rounds = &rounds{bindings: r.bindings, clock: clock}
	if options.Templates {
		changed := func() { r.newsfeed.dependencyChanged() }
		r.dependencies = watchDependencies(r.cache, changed)
		r.policies = watchPolicies(r.cache, changed)
	}
	return r, nil
}

// bindingChanged is called under mu.
func (r *reading) bindingChanged(before, after *binding, first bool) {
	r.members.bindingChanged(before, after, first)
	r.newsfeed.bindingChanged(before, after)
	if after != nil {
		r.workloads.follow(after)
	}
	if after != nil && (!after.hasReplicas || before != nil && before.propagatesDeps != after.propagatesDeps) {
		r.newsfeed.dependencyChanged()
	}
}

// workloadChanged is called under mu. One of the entries may be nil.
func (r *reading) workloadChanged(before, after *entry) {
	r.members.workloadChanged(before, after)
	r.newsfeed.bindingChanged(nil, r.bindings.get(cmp.Or(after, before).workload.Ref))
}

// reconsider is for workloads whose pods may have changed. It is called under mu.
func (r *reading) reconsider(affected func(snapshot.Ref) bool) {
	r.members.reconsider(affected)
	r.newsfeed.reconsider(affected)
}

// clusterChanged is called under mu. With other traits, overrides may pick the cluster, or pick it no longer.
func (r *reading) clusterChanged(name string, after *Cluster, sameTraits bool) {
	r.newsfeed.clusterChanged(name, after)
	if !sameTraits {
		r.overrides.noteChange("")
		r.members.noteAll(name)
	}
}

// availabilityChanged follows a resource that has become readable, or has stopped being so.
func (r *reading) availabilityChanged() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.clusters.signal()
	r.overrides.noteChange("")
	r.reconsider(func(snapshot.Ref) bool { return true })
}

func (r *reading) run(ctx context.Context) {
	var completing sync.WaitGroup
	defer completing.Wait()
	completing.Go(func() { r.workloads.completeAssigned(ctx) })
	completing.Go(func() { r.patchForHolds(ctx) })
	r.mirrors.Run(ctx)
}

// Settled reports that the first reading has ended, well or badly, or is no longer worth waiting for.
func (r *reading) Settled() bool {
	m := r.mirrors
	if !r.settled.Load() && (!m.Any(mirror.Waiting) || m.Clock.Since(r.started) > startTimeout && !m.Listing(startTimeout)) {
		r.settled.Store(true)
	}
	return r.settled.Load()
}

// Available says for each watched resource whether it can be read.
func (r *reading) Available() map[string]bool { return r.mirrors.Available() }

// Stale lists the resources that have not been readable for longer than MaxStaleness, and are still in use.
func (r *reading) Stale() []string { return r.mirrors.Stale() }

// Workload is a workload before overrides, or nil if the control plane is not known to have it.
func (r *reading) Workload(ref snapshot.Ref) *snapshot.Workload { return r.workloads.find(ref) }

// ControlPlane is the control plane as one member sees it. It is safe for concurrent use.
type ControlPlane struct {
	*reading
	cluster  string
	inbox    *inbox
	patching bool
}

// Patching returns the ControlPlane for a caller that holds no lock. It applies overrides, which can take long, where
// any other makes do with what they last came to. It is nil for nil.
func (c *ControlPlane) Patching() *ControlPlane {
	if c != nil {
		c = new(*c)
		c.patching = true
	}
	return c
}

// Watch returns a ControlPlane for the Cluster of the options, that follows the API server while it is Run.
func Watch(config *rest.Config, options Options) (*ControlPlane, error) {
	r, err := newReading(config, options, clock.RealClock{})
	if err != nil {
		return nil, err
	}
	return r.join(options.Cluster), nil
}

// join returns a member's view, whose first changes are all that is assigned to it.
func (r *reading) join(cluster string) *ControlPlane {
	r.mu.Lock()
	defer r.mu.Unlock()
	return &ControlPlane{reading: r, cluster: cluster, inbox: r.members.join(cluster), patching: r.dumped}
}

// Run follows the control plane until ctx ends, through any outage. For a member of a fleet, whose
// reading is run for all, it does nothing.
func (c *ControlPlane) Run(ctx context.Context) {
	if c.options.Cluster != "" {
		c.run(ctx)
	}
}

// Identify adds the group, which Karmada's calls leave out and the workload's binding has.
func (c *ControlPlane) Identify(ref snapshot.Ref) snapshot.Ref { return c.bindings.identify(ref) }

// ReadWhole reads a workload from the API server unless the cache has it whole, and as new as its
// binding says that it is.
func (c *ControlPlane) ReadWhole(ctx context.Context, ref snapshot.Ref) error {
	return c.workloads.readWhole(ctx, ref)
}
