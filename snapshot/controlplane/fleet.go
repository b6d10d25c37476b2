package controlplane

import (
	"context"

	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"

	"github.com/headroom-k8s/headroom/snapshot/internal/mirror"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
	"github.com/headroom-k8s/headroom/snapshot/kinds"
)

// Fleet is one reading of the control plane for all its members. It is safe for concurrent use.
type Fleet struct {
	*reading
	registrations *table[[]karmada.Registration]
}

// WatchFleet is Watch for every cluster.
func WatchFleet(config *rest.Config, options Options) (*Fleet, error) {
	options.Cluster = ""
	r, err := newReading(config, options, clock.RealClock{})
	if err != nil {
		return nil, err
	}
	return &Fleet{r, watchRegistrations(r.cache)}, nil
}

// Run follows the control plane until ctx ends, through any outage.
func (f *Fleet) Run(ctx context.Context) { f.run(ctx) }

// Clusters lists the registered members, in no order. If known is false, they have not been read.
func (f *Fleet) Clusters() (clusters []*Cluster, known bool) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	for _, item := range f.clusters.items {
		clusters = append(clusters, item.Value)
	}
	return clusters, f.clusters.mirror.State() == mirror.Synced
}

// ClustersChanged receives when Clusters may have something new. It serves one receiver.
func (f *Fleet) ClustersChanged() <-chan struct{} { return f.clusters.signals }

// Kinds is that of the Options.
func (f *Fleet) Kinds() *kinds.Table { return f.options.Kinds }

// Failure is what keeps the Clusters from being read, or nil.
func (f *Fleet) Failure() error { return f.clusters.mirror.Failure() }

// Join returns a member's view, for one Estimator. It replaces any earlier view of that member.
func (f *Fleet) Join(cluster string) *ControlPlane { return f.join(cluster) }

// Leave stops a view from collecting changes.
func (f *Fleet) Leave(member *ControlPlane) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.members.inboxes[member.cluster] == member.inbox {
		delete(f.members.inboxes, member.cluster)
	}
}
