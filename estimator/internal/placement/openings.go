package placement

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/headroom-k8s/headroom/estimator/internal/devices"
	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/snapshot"
)

// openings gathers, during one step, whatever may let a waiting hold in.
type openings struct {
	nodes map[string]*nodeOpening
	// arrivals and departures are the shapes of the pods and replicas that came and went.
	arrivals, departures sets.Set[*snapshot.Shape]
	// quotas has the namespaces whose quotas may have more left.
	quotas sets.Set[string]
	// claims have got their first user, or lost their last.
	claims sets.Set[objectName]
	// storageClasses have a new free volume, or more capacity.
	storageClasses sets.Set[string]
	// These say that something changed which may open any node: the nodes' domains, what decides
	// where volumes can be, and devices that are not one node's own.
	topology, volumes, devices bool
}

// nodeOpening is what has happened on one node.
type nodeOpening struct {
	// changed says that the node itself is new or different.
	changed bool
	// newlyReachedBy is set if just its labels are.
	newlyReachedBy func(*pod) bool
	// freed is the resources of the pods and replicas that left, and departures their shapes.
	freed      map[corev1.ResourceName]int64
	departures sets.Set[*snapshot.Shape]
	// volumes and devices say that attach slots or devices may have come free.
	volumes, devices bool
}

func newOpenings() *openings {
	return &openings{
		nodes:          map[string]*nodeOpening{},
		arrivals:       sets.Set[*snapshot.Shape]{},
		departures:     sets.Set[*snapshot.Shape]{},
		quotas:         sets.Set[string]{},
		claims:         sets.Set[objectName]{},
		storageClasses: sets.Set[string]{},
	}
}

func (o *openings) on(node string) *nodeOpening {
	if o.nodes[node] == nil {
		o.nodes[node] = &nodeOpening{freed: map[corev1.ResourceName]int64{}, departures: sets.Set[*snapshot.Shape]{}}
	}
	return o.nodes[node]
}

func (o *openings) arrived(shape *snapshot.Shape) { o.arrivals.Insert(shape) }

func (o *openings) departed(shape *snapshot.Shape, node string) {
	o.departures.Insert(shape)
	n := o.on(node)
	n.departures.Insert(shape)
	n.volumes = n.volumes || len(shape.Volumes) > 0
	for _, a := range shape.Cost {
		n.freed[a.Name] = fit.Sum(n.freed[a.Name], a.Value, 1)
	}
}

func (o *openings) devicesFreed(pools *devices.Pools, a devices.Allocation) {
	for id := range devices.PoolsOf(a) {
		o.poolChanged(pools.NodeOf(id))
	}
}

// poolChanged takes the pool's node, which is empty if the pool is not one node's own.
func (o *openings) poolChanged(node string) {
	if node == "" {
		o.devices = true
	} else {
		o.on(node).devices = true
	}
}

// admits reports whether the opening may have let in a pod that the node refused before.
func (n *nodeOpening) admits(p *pod, resources fit.Resources, node int32) bool {
	changed := n.changed || n.newlyReachedBy != nil && n.newlyReachedBy(p)
	if changed && p.shape.Nominated == resources.Nodes.List[node].Name {
		return true // a nominated pod takes its node even if it does not fit yet
	}
	fittedBefore := true
	for _, a := range p.Cost {
		if p.GetsFromDevices(a.Name, resources.Nodes, node) {
			continue
		}
		left := resources.Left(a.Name, node)
		if left < a.Value {
			return false
		}
		fittedBefore = fittedBefore && left-n.freed[a.Name] >= a.Value
	}
	if changed || !fittedBefore || n.volumes && p.usesVolumes() || n.devices && p.usesDevices() {
		return true
	}
	return slices.ContainsFunc(n.departures.UnsortedList(), p.Concerns)
}
