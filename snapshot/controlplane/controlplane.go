// Package controlplane follows the Karmada control plane: what its scheduler has assigned to a
// member cluster, and the workloads as it will deliver them there. One reading serves any number of members.
package controlplane

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"

	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/internal/mirror"
	"github.com/headroom-k8s/headroom/snapshot/kinds"
)

// startTimeout is how long start-up waits for a control plane that sends nothing.
const startTimeout = 5 * time.Second

// Options says what to follow.
type Options struct {
	// Cluster is the member's name in Karmada.
	Cluster string
	// Templates also follows workloads, the objects that their pods name, and override policies.
	Templates bool
	// Assignments reports what is assigned to the cluster. Without it, bindings serve only to tell
	// whether a template is current.
	Assignments bool
	// MaxStaleness is the age past which the bindings count as out of date.
	MaxStaleness time.Duration
	// Kinds replaces the built-in table of kinds.
	Kinds *kinds.Table
}

// ControlPlane is the control plane as one member sees it. It is safe for concurrent use.
type ControlPlane struct {
	*hub
	cluster string

	// The hub's lock guards these.
	changes  map[snapshot.Ref]*Assignment
	onChange func() // may be nil

	hasChanges atomic.Bool
}

// hub is the one reading of the control plane, which its members share.
type hub struct {
	options Options
	// fleet says that members join and leave. If not, the only one is that of the options.
	fleet   bool
	mirrors mirror.Set
	started time.Time
	settled atomic.Bool
	breaker breaker

	bindings, clusterBindings *table[*binding]
	clusters                  *table[*Cluster]
	workloads                 map[string]*table[*entry] // the built-in kinds
	dependencies
	tables map[schema.GroupVersionResource]loadable // all of those

	incomplete      workqueue.TypedInterface[snapshot.Ref] // for completeAssigned
	clustersChanged chan struct{}

	mu         sync.RWMutex // guards the tables' content and what follows
	members    map[string]*ControlPlane
	onDecision func(Decision) // may be nil
	undecided  []*asked
	round      *round // nil before the first question
	overrides  overrides
	// customWorkloads has the other kinds that bindings have named.
	customWorkloads map[schema.GroupVersionKind]*table[*entry]
}

// Watch returns a ControlPlane that follows the API server while it is Run.
func Watch(config *rest.Config, options Options) (*ControlPlane, error) {
	h, err := newHub(config, options, false)
	if err != nil {
		return nil, err
	}
	h.clusters.mirror.OnlyName = options.Cluster
	return h.join(options.Cluster), nil
}

func newHub(config *rest.Config, options Options, fleet bool) (*hub, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1 // Karmada's scheduler waits on these reads
	connection, err := mirror.Connect("control plane", config, options.MaxStaleness)
	if err != nil {
		return nil, err
	}
	c := &hub{
		options:         options,
		fleet:           fleet,
		mirrors:         mirror.Set{Connection: connection},
		started:         time.Now(),
		incomplete:      workqueue.NewTyped[snapshot.Ref](),
		clustersChanged: make(chan struct{}, 1),
		tables:          map[schema.GroupVersionResource]loadable{},
		members:         map[string]*ControlPlane{},
		customWorkloads: map[schema.GroupVersionKind]*table[*entry]{},
	}
	connection.OnStateChange = c.availabilityChanged
	work, err := connection.Custom(workVersion, addBindingTypes)
	if err != nil {
		return nil, err
	}
	const noBindings = "these bindings hold nothing"
	c.bindings = newTable(c, work, "resourcebindings", noBindings, c.trimBinding, c.bindingChanged)
	c.clusterBindings = newTable(c, work, "clusterresourcebindings", noBindings, c.trimBinding, c.bindingChanged)
	// The bindings say which workloads to keep whole.
	c.mirrors.First = []*mirror.Mirror{c.bindings.mirror}
	c.bindings.mirror.Vital = true
	err = c.watchClusters()
	if options.Templates {
		err = cmp.Or(err, c.watchWorkloads(), c.watchDependencies(), c.watchOverrides())
	}
	return c, err
}

// join returns a member's view, whose first changes are all that is assigned to it.
func (c *hub) join(cluster string) *ControlPlane {
	member := &ControlPlane{hub: c, cluster: cluster}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.members[cluster] = member
	member.noteAll()
	return member
}

func (c *hub) watchWorkloads() error {
	c.workloads = map[string]*table[*entry]{}
	for _, kind := range []schema.GroupVersionKind{
		appsv1.SchemeGroupVersion.WithKind(snapshot.KindDeployment),
		appsv1.SchemeGroupVersion.WithKind(snapshot.KindReplicaSet),
		appsv1.SchemeGroupVersion.WithKind(snapshot.KindStatefulSet),
		batchv1.SchemeGroupVersion.WithKind(snapshot.KindJob),
		batchv1.SchemeGroupVersion.WithKind(snapshot.KindCronJob),
		corev1.SchemeGroupVersion.WithKind(snapshot.KindPod),
	} {
		client, err := c.mirrors.BuiltIn(kind.GroupVersion(), nil)
		if err != nil {
			return err
		}
		resource, _ := meta.UnsafeGuessKindToResource(kind)
		c.workloads[kind.Kind] = c.newWorkloadTable(kind).watch(c, client, resource.Resource, noTemplates)
	}
	return nil
}

// availabilityChanged follows a resource that has become readable, or has stopped being so.
func (c *hub) availabilityChanged() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.signalClusters()
	c.overrides.version++
	c.reconsider(func(snapshot.Ref) bool { return true })
}

// Run follows the control plane until ctx ends, through any outage. For a member of a fleet, whose
// reading is run for all, it does nothing.
func (c *ControlPlane) Run(ctx context.Context) {
	if !c.fleet {
		c.run(ctx)
	}
}

func (c *hub) run(ctx context.Context) {
	var completing sync.WaitGroup
	defer completing.Wait()
	completing.Go(func() { c.completeAssigned(ctx) })
	c.mirrors.Run(ctx)
}

// Settled reports that the first reading has ended, well or badly, or is no longer worth waiting for.
func (c *hub) Settled() bool {
	if !c.settled.Load() && (!c.mirrors.Any(mirror.Waiting) || time.Since(c.started) > startTimeout && !c.mirrors.Listing(startTimeout)) {
		c.settled.Store(true)
	}
	return c.settled.Load()
}

// Available says for each watched resource whether it can be read.
func (c *hub) Available() map[string]bool { return c.mirrors.Available() }

// Stale lists the resources that have not been readable for longer than MaxStaleness, and are still in use.
func (c *hub) Stale() []string { return c.mirrors.Stale() }
