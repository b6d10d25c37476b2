package controlplane

import (
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
)

// News is what has changed on the control plane that bears on refused bindings.
type News struct {
	// Refused has nil for a binding that no longer is, and Clusters for one that is gone.
	Refused  map[snapshot.Ref]*Refused
	Clusters map[string]*karmada.Cluster
	// Dependencies says that a claim or a class has changed.
	Dependencies bool
}

// Newsfeed gathers News for one subscriber. The cache's lock guards it. A nil one gathers none.
type Newsfeed struct {
	reading *reading
	news    News
	arrived chan struct{}
}

// Subscribe comes before the control plane is run.
func (r *reading) Subscribe() *Newsfeed {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.newsfeed = &Newsfeed{reading: r, news: noNews(), arrived: make(chan struct{}, 1)}
	for b := range r.bindings.each {
		r.newsfeed.bindingChanged(nil, b)
	}
	for _, item := range r.clusters.items {
		r.newsfeed.clusterChanged(item.Name, item.Value)
	}
	return r.newsfeed
}

func noNews() News {
	return News{Refused: map[snapshot.Ref]*Refused{}, Clusters: map[string]*karmada.Cluster{}}
}

// Arrived receives when a binding has been refused.
func (n *Newsfeed) Arrived() <-chan struct{} { return n.arrived }

// Take returns what has changed since the last call.
func (n *Newsfeed) Take() (taken News) {
	n.reading.mu.Lock()
	defer n.reading.mu.Unlock()
	taken, n.news = n.news, noNews()
	return taken
}

// Current reports that the Clusters and the bindings have been read, and are up to date.
func (n *Newsfeed) Current() bool { return n.reading.Settled() && n.reading.schedulingIsCurrent() }

// Covers reports that they are, and have a cluster, or else that their first reading has not ended.
func (n *Newsfeed) Covers(cluster string) bool {
	return !n.reading.Settled() || n.reading.schedulingIsCurrent() && n.reading.Cluster(cluster) != nil
}

// HasBinding reports that a workload's binding has been seen.
func (n *Newsfeed) HasBinding(workload snapshot.Ref) bool {
	n.reading.mu.RLock()
	defer n.reading.mu.RUnlock()
	return n.reading.bindings.get(workload) != nil
}

// bindingChanged takes nil for either.
func (n *Newsfeed) bindingChanged(before, after *binding) {
	if n == nil {
		return
	}
	if before != nil && before.refused != nil {
		n.news.Refused[before.workload] = nil
	}
	if after != nil && after.refused != nil {
		n.news.Refused[after.workload] = after.refused
		select {
		case n.arrived <- struct{}{}:
		default:
		}
	}
}

func (n *Newsfeed) clusterChanged(name string, after *Cluster) {
	switch {
	case n == nil:
	case after == nil:
		n.news.Clusters[name] = nil
	default:
		n.news.Clusters[name] = after.Cluster
	}
}

func (n *Newsfeed) dependencyChanged() {
	if n != nil {
		n.news.Dependencies = true
	}
}

// reconsider notes the refused workloads whose pods may have changed.
func (n *Newsfeed) reconsider(affected func(snapshot.Ref) bool) {
	if n == nil {
		return
	}
	for b := range n.reading.bindings.each {
		if b.refused != nil && affected(b.workload) {
			n.bindingChanged(nil, b)
		}
	}
}
