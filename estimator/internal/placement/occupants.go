package placement

import (
	"iter"
	"maps"
	"math"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/estimator/internal/storage"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/index"
)

// occupant is either a group of bound pods, or a hold that has replicas on nodes.
type occupant struct {
	group     *snapshot.Group
	placement *placement
}

func (o occupant) shape() *snapshot.Shape {
	if o.group != nil {
		return o.group.Shape
	}
	return o.placement.pod.shape
}

// nodes yields the node of each pod.
func (o occupant) nodes(yield func(int32) bool) {
	if o.group != nil {
		o.group.Nodes()(yield)
		return
	}
	for _, r := range o.placement.replicas {
		if !yield(r.node.index) {
			return
		}
	}
}

// occupants finds the pods and holds that bear on a pod, without going through the others.
type occupants struct {
	cluster *fit.Cluster

	byClaim   index.Multimap[objectName, occupant]
	byPort    index.Multimap[int32, occupant]
	withDisks sets.Set[occupant]
	// placed has the holds by namespace, and byLabel by their pods' labels. The snapshot has the groups.
	placed  index.Multimap[string, *placement]
	byLabel index.Labels[placement]

	// repellers has everybody's required anti-affinity. followers and spreaders have the holds'
	// required affinity and spread constraints.
	repellers            *index.Terms[occupant]
	followers, spreaders *index.Terms[*placement]
}

func newOccupants(cluster *fit.Cluster) *occupants {
	return &occupants{
		cluster:   cluster,
		byClaim:   index.Multimap[objectName, occupant]{},
		byPort:    index.Multimap[int32, occupant]{},
		withDisks: sets.Set[occupant]{},
		byLabel:   index.Labels[placement]{},
		placed:    index.Multimap[string, *placement]{},
		repellers: index.NewTerms[occupant](cluster.Covers),
		followers: index.NewTerms[*placement](cluster.Covers),
		spreaders: index.NewTerms[*placement](cluster.Covers),
	}
}

// set adds an occupant or, if present is false, removes it. Either may be repeated. It returns the
// claims that have got their first user, or lost their last.
func (x *occupants) set(o occupant, present bool) (claims []objectName) {
	shape := o.shape()
	x.repellers.Set(shape.Repels, o, present)
	for _, port := range shape.Ports {
		x.byPort.Set(port.HostPort, o, present)
	}
	setIn(x.withDisks, o, present && slices.ContainsFunc(shape.Volumes, storage.IsDisk))

	named := volumeClaimsOf(shape.Namespace, shape.Volumes)
	if p := o.placement; p != nil {
		named = p.pod.claims
		x.placed.Set(shape.Namespace, p, present)
		x.byLabel.Set(p, shape.Labels, present)
		x.followers.Set(p.pod.Attracts, p, present)
		x.spreaders.Set(p.pod.Spreads(), p, present)
	}
	for _, claim := range named {
		wasUsed := x.inUse(claim)
		x.byClaim.Set(claim, o, present)
		if x.inUse(claim) != wasUsed {
			claims = append(claims, claim)
		}
	}
	return claims
}

func (x *occupants) inUse(claim objectName) bool { return len(x.byClaim[claim]) > 0 }

// selectedBy yields the occupants that a term selects.
func (x *occupants) selectedBy(view snapshot.View, term *fwk.AffinityTerm) iter.Seq[occupant] {
	return func(yield func(occupant) bool) {
		groups, narrowed := view.ByLabel().Candidates(term.Selector, inNamespacesOf(term, view.GroupCount))
		if !narrowed {
			groups = eachIn(x.namespacesOf(view, term), view.Groups)
		}
		for g := range groups {
			if g.OnNode() && x.cluster.Selects(term, g.Namespace, g.Labels) && !yield(occupant{group: g}) {
				return
			}
		}
		for p := range x.holdsSelectedBy(view, term) {
			if !yield(occupant{placement: p}) {
				return
			}
		}
	}
}

// holdsSelectedBy is selectedBy without the bound pods.
func (x *occupants) holdsSelectedBy(view snapshot.View, term *fwk.AffinityTerm) iter.Seq[*placement] {
	return func(yield func(*placement) bool) {
		held, narrowed := x.byLabel.Candidates(term.Selector, inNamespacesOf(term, func(name string) int { return len(x.placed[name]) }))
		if !narrowed {
			held = eachIn(x.namespacesOf(view, term), func(name string) iter.Seq[*placement] { return maps.Keys(x.placed[name]) })
		}
		for p := range held {
			if x.cluster.Selects(term, p.pod.shape.Namespace, p.pod.shape.Labels) && !yield(p) {
				return
			}
		}
	}
}

// inNamespacesOf is how many items the namespaces that a term looks in may have.
func inNamespacesOf(term *fwk.AffinityTerm, count func(namespace string) int) (items int) {
	if !labels.MatchesNothing(term.NamespaceSelector) {
		return math.MaxInt
	}
	for namespace := range term.Namespaces {
		items += count(namespace)
	}
	return items
}

func eachIn[T any](namespaces []string, items func(namespace string) iter.Seq[T]) iter.Seq[T] {
	return func(yield func(T) bool) {
		for _, namespace := range namespaces {
			for item := range items(namespace) {
				if !yield(item) {
					return
				}
			}
		}
	}
}

// namespacesOf lists the namespaces that a term looks in.
func (x *occupants) namespacesOf(view snapshot.View, term *fwk.AffinityTerm) []string {
	if labels.MatchesNothing(term.NamespaceSelector) {
		return term.Namespaces.UnsortedList()
	}
	occupied := sets.KeySet(x.placed).Insert(slices.Collect(view.Namespaces())...)
	return slices.DeleteFunc(occupied.UnsortedList(), func(namespace string) bool { return !x.cluster.Covers(term, namespace) })
}

// repellersOf names the anti-affinity terms that select a pod, apart from those that it has itself.
func (x *occupants) repellersOf(p *fit.Replica) string {
	var ids []string
	for term := range x.repellers.Selecting(p.Pod.Namespace, p.Pod.Labels) {
		isOwn := slices.ContainsFunc(p.Repels, func(own fwk.AffinityTerm) bool { return index.TermID(&own) == term.ID })
		if !isOwn {
			ids = append(ids, term.ID)
		}
	}
	slices.Sort(ids)
	return strings.Join(ids, termSeparator)
}

const termSeparator = "\x01"

// usesTopologyKey reports whether a rule of any occupant's has a topology key.
func (x *occupants) usesTopologyKey(key string) bool {
	return x.repellers.UsesTopologyKey(key) || x.followers.UsesTopologyKey(key) || x.spreaders.UsesTopologyKey(key)
}
