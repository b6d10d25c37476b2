package placement

import (
	"iter"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	storagehelpers "k8s.io/component-helpers/storage/volume"

	"github.com/headroom-k8s/headroom/estimator/internal/fit"
	"github.com/headroom-k8s/headroom/snapshot"
	"github.com/headroom-k8s/headroom/snapshot/index"
)

// wakers indexes the classes by what could let them in.
type wakers struct {
	// byReach groups classes that reach the same nodes, under the node that they are pinned to, if any.
	byReach map[string]index.Multimap[fit.Fingerprint, *class]
	// byArrival and byDeparture have the terms for which it matters that a pod comes, or goes.
	byArrival, byDeparture *index.Terms[*class]
	// byRepeller is by the anti-affinity of others that selects them.
	byRepeller  index.Multimap[string, *class]
	byNamespace index.Multimap[string, *class] // only those that take from a quota
	// byStorageClass is by the classes of their claims that have no volume yet.
	byStorageClass index.Multimap[string, *class]
	// withTerms has the classes that are in any of the three indexes of terms.
	withTerms, withVolumes, withDevices sets.Set[*class]
}

func newWakers(cluster *fit.Cluster) *wakers {
	return &wakers{
		byReach:        map[string]index.Multimap[fit.Fingerprint, *class]{},
		byArrival:      index.NewTerms[*class](cluster.Covers),
		byDeparture:    index.NewTerms[*class](cluster.Covers),
		byRepeller:     index.Multimap[string, *class]{},
		byNamespace:    index.Multimap[string, *class]{},
		byStorageClass: index.Multimap[string, *class]{},
		withTerms:      sets.Set[*class]{},
		withVolumes:    sets.Set[*class]{},
		withDevices:    sets.Set[*class]{},
	}
}

// set adds a class or, if present is false, removes it.
func (w *wakers) set(c *class, present bool) {
	p := c.pod
	pinned := p.PinnedNode()
	if w.byReach[pinned] == nil {
		w.byReach[pinned] = index.Multimap[fit.Fingerprint, *class]{}
	}
	w.byReach[pinned].Set(p.reach(), c, present)
	if len(w.byReach[pinned]) == 0 {
		delete(w.byReach, pinned)
	}

	terms := p.Terms(false)
	w.byArrival.Set(slices.Concat(p.Attracts, p.Spreads()), c, present)
	w.byDeparture.Set(terms, c, present)
	if c.key.repellers != "" {
		for id := range strings.SplitSeq(c.key.repellers, termSeparator) {
			w.byRepeller.Set(id, c, present)
		}
	}
	for i := range p.Repels {
		// The class's key leaves its own terms out, but others may have them too.
		if term := &p.Repels[i]; p.SelectedBy(term) {
			w.byRepeller.Set(index.TermID(term), c, present)
		}
	}
	if len(p.Charges) > 0 {
		w.byNamespace.Set(p.namespace, c, present)
	}
	for _, claim := range p.Volumes {
		if claim.Origin == fit.Existing && claim.Object.Spec.VolumeName == "" {
			w.byStorageClass.Set(storagehelpers.GetPersistentVolumeClaimClass(claim.Object), c, present)
		}
	}
	for _, class := range p.StockClasses() {
		w.byStorageClass.Set(class, c, present)
	}
	setIn(w.withTerms, c, present && (len(terms) > 0 || c.key.repellers != ""))
	setIn(w.withVolumes, c, present && p.usesVolumes())
	setIn(w.withDevices, c, present && p.usesDevices())
}

func setIn[T comparable](set sets.Set[T], value T, present bool) {
	if present {
		set.Insert(value)
	} else {
		set.Delete(value)
	}
}

// reaching yields the classes whose tolerations and node affinity allow a node.
func (w *wakers) reaching(nodes *snapshot.Nodes, node int32) iter.Seq[*class] {
	return func(yield func(*class) bool) {
		for _, pinned := range []string{"", nodes.List[node].Name} {
			for _, classes := range w.byReach[pinned] {
				asked := false
				for c := range classes {
					if !asked && !c.pod.Reaches(nodes, node) {
						break
					}
					asked = true
					if !yield(c) {
						return
					}
				}
			}
		}
	}
}

// wakeFor wakes the classes that some openings may let in.
func (q *queue) wakeFor(view snapshot.View, o *openings) {
	if len(q.classes) == 0 {
		return
	}
	q.wakeOnNodes(o)
	q.wakeForPods(o)
	w := q.wakers
	for namespace := range o.quotas {
		for c := range w.byNamespace[namespace] {
			if c.lacksQuota && q.occupancy.quota.Allow(withQuotaLeft(view, c.pod).chargesAfter(c.first.placed())) > 0 {
				q.wake(c)
			}
		}
	}
	for class := range o.storageClasses {
		q.wakeIfRuledOut(w.byStorageClass[class])
	}
	if o.topology {
		for c := range w.withTerms {
			if c.ruledOut() && q.readsBeyondNode(c) {
				q.wake(c)
			}
		}
	}
	if o.volumes {
		q.wakeIfRuledOut(w.withVolumes)
	}
	if o.devices {
		q.wakeIfRuledOut(w.withDevices)
	}
}

func (q *queue) wakeOnNodes(o *openings) {
	resources := q.occupancy.Resources
	for name, opening := range o.nodes {
		node, exists := resources.Nodes.Index(name)
		if !exists {
			continue
		}
		for c := range q.wakers.reaching(resources.Nodes, node) {
			if !q.awake(c) && opening.admits(c.pod, resources, node) {
				q.wakeOn(c, name)
			}
		}
	}
}

// wakeForPods is for the pods whose coming or going bears on other nodes than their own.
func (q *queue) wakeForPods(o *openings) {
	w := q.wakers
	if len(w.withTerms) == 0 {
		return
	}
	for shape := range o.arrivals {
		for term := range w.byArrival.Selecting(shape.Namespace, shape.Labels) {
			q.wakeIfRuledOut(term.Owners)
		}
	}
	for shape := range o.departures {
		for term := range w.byDeparture.Selecting(shape.Namespace, shape.Labels) {
			for c := range term.Owners {
				if c.ruledOut() && (c.pod.NodesDependOnEachOther() || q.spansNodes(term.TopologyKey)) {
					q.wake(c)
				}
			}
		}
		for i := range shape.Repels {
			if term := &shape.Repels[i]; len(w.byRepeller) > 0 && q.spansNodes(term.TopologyKey) {
				q.wakeIfRuledOut(w.byRepeller[index.TermID(term)])
			}
		}
	}
}

// ruledOut reports that some node had the resources for a class, and a rule kept it off. Otherwise
// only more resources or more quota can help it.
func (c *class) ruledOut() bool {
	return !c.lacksQuota && (!c.lacksResources || c.onlyOn != nil)
}

func (q *queue) wakeIfRuledOut(classes sets.Set[*class]) {
	for c := range classes {
		if c.ruledOut() {
			q.wake(c)
		}
	}
}

// spansNodes reports whether any two nodes are in one domain of a topology key.
func (q *queue) spansNodes(key string) bool { return !q.occupancy.Nodes.Domains(key).Single }

// readsBeyondNode reports whether a change of one node can let a class in on another.
func (q *queue) readsBeyondNode(c *class) bool {
	if c.pod.NodesDependOnEachOther() || c.key.repellers != "" {
		return true
	}
	for _, term := range c.pod.Repels {
		if term.TopologyKey != corev1.LabelHostname || q.spansNodes(term.TopologyKey) {
			return true
		}
	}
	return false
}

// mayFit yields the open classes with the only nodes that they may fit on, if not all. It goes on to
// the blocked classes that placing those would wake, such as pods that wait for a partner.
func (q *queue) mayFit() iter.Seq2[*class, []int32] {
	return func(yield func(*class, []int32) bool) {
		todo := q.open.UnsortedList()
		followers := sets.Set[*class]{}
		for i := 0; i < len(todo); i++ {
			c := todo[i]
			if !yield(c, c.only(q.occupancy.Nodes)) {
				return
			}
			for term := range q.wakers.byArrival.Selecting(c.pod.namespace, c.pod.shape.Labels) {
				for other := range term.Owners {
					if !q.open.Has(other) && other.ruledOut() && !followers.Has(other) {
						followers.Insert(other)
						todo = append(todo, other)
					}
				}
			}
		}
	}
}
