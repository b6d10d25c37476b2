package server

import (
	"cmp"
	"fmt"
	"sync"

	"github.com/headroom-k8s/headroom/server/fleet"
	"github.com/headroom-k8s/headroom/server/fleet/shard"
)

// member is one cluster, with the metrics of Karmada's calls about it.
type member struct {
	*fleet.Member
	metrics *callMetrics
}

// members follows a fleet.
type members struct {
	*fleet.Fleet
	metrics *metrics
	// These tell doctor that Karmada calls, and that it has gone beyond an answer.
	called, ignored *stamp

	mu     sync.RWMutex
	byName map[string]*member
}

func newMembers(f *fleet.Fleet, m *metrics) *members {
	all := &members{Fleet: f, metrics: m, byName: map[string]*member{}}
	all.called, all.ignored = newStamp(f, shard.CalledAnnotation), newStamp(f, shard.IgnoredAnnotation)
	f.Observe(all.set)
	return all
}

func (all *members) set(m *fleet.Member, present bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if present {
		all.byName[m.Name] = &member{m, all.metrics.add(m, all.FollowsClusters())}
	} else {
		delete(all.byName, m.Name)
		all.metrics.remove(m)
	}
}

// forKarmada finds the cluster that Karmada names. A server whose one member has no name answers for any.
func (all *members) forKarmada(cluster string) (*member, error) {
	all.mu.RLock()
	defer all.mu.RUnlock()
	if m := cmp.Or(all.byName[cluster], all.byName[""]); m != nil {
		return m, nil
	}
	if all.FollowsClusters() {
		return nil, fmt.Errorf("%w %.253q", fleet.ErrUnknownCluster, cluster)
	}
	return nil, invalidf(
		"cluster",
		"%.253q is not served here: this estimator was started with --cluster-name=%s",
		cluster,
		all.Members()[0].Name,
	)
}

// named is forKarmada for our own API, whose callers need not name a server's only cluster.
func (all *members) named(cluster string) (*member, error) {
	if cluster == "" {
		present := all.Members()
		if len(present) == 0 {
			return nil, invalidf("cluster", "the fleet has no clusters")
		} else if len(present) > 1 {
			return nil, invalidf("cluster", "this server has %d clusters: name one, with --cluster on the command line", len(present))
		}
		cluster = present[0].Name
	}
	return all.forKarmada(cluster)
}
