package storage

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

// Demand is what a pod's replicas attach to a node through one driver.
type Demand struct {
	Driver string
	// Each is the volumes that every replica has for itself.
	Each int32
	// Shared has the handles of the volumes that are attached once for all replicas on the node.
	Shared []string
}

// Demands has one entry for each driver, in order.
type Demands []Demand

// Add counts one of a pod's volumes.
func (d *Demands) Add(a Attachment, perReplica bool) {
	if a.Driver == "" {
		return
	}
	i, found := slices.BinarySearchFunc(*d, a.Driver, func(d Demand, driver string) int { return cmp.Compare(d.Driver, driver) })
	if !found {
		*d = slices.Insert(*d, i, Demand{Driver: a.Driver})
	}
	demand := &(*d)[i]
	switch {
	case perReplica:
		demand.Each++
	case !slices.Contains(demand.Shared, a.Handle):
		demand.Shared = append(demand.Shared, a.Handle)
	}
}

func (d Demands) of(driver string) Demand {
	for _, demand := range d {
		if demand.Driver == driver {
			return demand
		}
	}
	return Demand{}
}

// Attached is what the nodes have attached, as it bears on one demand.
type Attached struct {
	Demand
	counts []int32                    // by node
	inUse  map[string]sets.Set[int32] // the nodes where a pod uses each handle
}

// Allows is how many replicas a node's limit leaves room for. It returns most if they need no slot.
func (a *Attached) Allows(node, limit, most int32) int32 {
	var more int32
	for _, handle := range a.Shared {
		if !a.inUse[handle].Has(node) {
			more++
		}
	}
	left := limit - a.counts[node] - more
	switch {
	case a.Each > 0:
		return left / a.Each
	case more > 0 && left < 0:
		return 0
	}
	return most
}

// Clone returns a copy that Add can change.
func (a *Attached) Clone() Attached {
	inUse := map[string]sets.Set[int32]{}
	for handle, nodes := range a.inUse {
		inUse[handle] = nodes.Clone()
	}
	return Attached{a.Demand, slices.Clone(a.counts), inUse}
}

// Add counts one more replica on a node.
func (a *Attached) Add(demands Demands, node int32) {
	demand := demands.of(a.Driver)
	a.counts[node] += demand.Each
	for _, handle := range demand.Shared {
		if !a.inUse[handle].Has(node) {
			a.use(handle, node)
			a.counts[node]++
		}
	}
}

func (a *Attached) use(handle string, node int32) {
	if a.inUse[handle] == nil {
		a.inUse[handle] = sets.Set[int32]{}
	}
	a.inUse[handle].Insert(node)
}
