package fit

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/headroom-k8s/headroom/snapshot"
)

// Neighbours is some pods of one shape, or the replicas of one hold, and where they are.
type Neighbours struct {
	Shape *snapshot.Shape
	// Nodes has an entry for each pod.
	Nodes []int32
	// Held and Devices are set for a hold: its replica, and the devices that it was given.
	Held    *Replica
	Devices []Allocation
	// Unallocated says that the hold needs more devices than there was time to find.
	Unallocated bool
}

// Needs reports whether counting the replica, or placing it, must know of these neighbours.
func (r *Replica) Needs(n *Neighbours, placing bool) bool {
	return r.Concerns(n.Shape) ||
		len(r.Pod.Spec.Volumes) > 0 && len(n.Shape.Volumes) > 0 || // for attach limits
		len(r.Devices) > 0 && (len(n.Devices) > 0 || n.Unallocated) ||
		placing && slices.ContainsFunc(r.preferredSpreads, func(c constraint) bool { return c.counts(r, n.Shape) })
}

// Neighbours copies from a view the pods that the replica Needs. For most replicas there are none.
func (r *Replica) Neighbours(view snapshot.View, placing bool) (found []Neighbours) {
	var seen sets.Set[*snapshot.Group]
	consider := func(g *snapshot.Group) {
		n := Neighbours{Shape: g.Shape}
		if !g.OnNode() || !r.Needs(&n, placing) || seen.Has(g) {
			return
		}
		if seen == nil {
			seen = sets.Set[*snapshot.Group]{}
		}
		seen.Insert(g)
		n.Nodes = slices.AppendSeq(make([]int32, 0, g.Len()), g.Nodes())
		found = append(found, n)
	}
	considerAll := func(groups sets.Set[*snapshot.Group]) {
		for g := range groups {
			consider(g)
		}
	}

	for _, repellers := range view.Repellers(r.Pod.Namespace) {
		considerAll(repellers)
	}
	for _, port := range r.ports {
		considerAll(view.PortUsers(port.HostPort))
	}
	if len(r.Pod.Spec.Volumes) > 0 {
		considerAll(view.VolumeUsers())
	}
	for _, namespace := range r.selectedNamespaces(view, placing) {
		for g := range view.Groups(namespace) {
			consider(g)
		}
	}
	return found
}

// selectedNamespaces is where the replica's own selectors look.
func (r *Replica) selectedNamespaces(view snapshot.View, placing bool) (namespaces []string) {
	if len(r.spreads) > 0 || placing && len(r.preferredSpreads) > 0 {
		namespaces = append(namespaces, r.Pod.Namespace)
	}
	for _, terms := range [...][]fwk.AffinityTerm{r.attracts, r.repels} {
		for i := range terms {
			namespaces = append(namespaces, terms[i].Namespaces.UnsortedList()...)
			if labels.MatchesNothing(terms[i].NamespaceSelector) {
				continue
			}
			for namespace := range view.Namespaces() {
				if r.cluster.covers(&terms[i], namespace) {
					namespaces = append(namespaces, namespace)
				}
			}
		}
	}
	slices.Sort(namespaces)
	return slices.Compact(namespaces)
}
