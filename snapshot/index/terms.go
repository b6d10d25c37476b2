package index

import (
	"iter"
	"maps"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
)

// Terms finds the affinity terms that select a pod. Equal terms are kept once, with all their owners.
type Terms[T comparable] struct {
	covers       func(term *fwk.AffinityTerm, namespace string) bool
	byID         map[string]*Term[T]
	byAnchor     Multimap[anchor, *Term[T]]
	topologyKeys map[string]int // how many terms have each
}

// Term is an affinity term, and all that have it.
type Term[T comparable] struct {
	*fwk.AffinityTerm
	ID     string
	Owners sets.Set[T]
}

// anchor is something that a pod must have for a term to select it. An empty namespace or key stands for any.
type anchor struct {
	namespace, key, value string
}

// anyValue is no label's value.
const anyValue = "*"

// NewTerms takes a function that says whether a term looks in a namespace.
func NewTerms[T comparable](covers func(term *fwk.AffinityTerm, namespace string) bool) *Terms[T] {
	return &Terms[T]{covers: covers, byID: map[string]*Term[T]{}, byAnchor: Multimap[anchor, *Term[T]]{}, topologyKeys: map[string]int{}}
}

// TermID is the same for equal terms, and differs for all others.
func TermID(term *fwk.AffinityTerm) string {
	parts := []string{term.TopologyKey, selectorID(term.Selector), selectorID(term.NamespaceSelector)}
	return strings.Join(append(parts, sets.List(term.Namespaces)...), "\x00")
}

func selectorID(selector labels.Selector) string {
	if labels.MatchesNothing(selector) {
		return "<none>"
	}
	return selector.String()
}

// Set adds an owner to some terms or, if present is false, removes it.
func (x *Terms[T]) Set(terms []fwk.AffinityTerm, owner T, present bool) {
	for i := range terms {
		id := TermID(&terms[i])
		term := x.byID[id]
		switch {
		case term == nil && present:
			x.setTerm(&Term[T]{&terms[i], id, sets.New(owner)}, true)
		case term == nil:
		case present:
			term.Owners.Insert(owner)
		case term.Owners.Delete(owner).Len() == 0:
			x.setTerm(term, false)
		}
	}
}

func (x *Terms[T]) setTerm(term *Term[T], present bool) {
	for _, a := range anchorsOf(term.AffinityTerm) {
		x.byAnchor.Set(a, term, present)
	}
	if present {
		x.byID[term.ID] = term
		x.topologyKeys[term.TopologyKey]++
		return
	}
	delete(x.byID, term.ID)
	x.topologyKeys[term.TopologyKey]--
	if x.topologyKeys[term.TopologyKey] == 0 {
		delete(x.topologyKeys, term.TopologyKey)
	}
}

// anchorsOf lists anchors of which every pod that a term selects has exactly one. They are no more than the term's
// namespaces or values, and never one for each pair of those.
func anchorsOf(term *fwk.AffinityTerm) (anchors []anchor) {
	key, values := requiredLabel(term.Selector)
	namespaces := []string{""}
	named := labels.MatchesNothing(term.NamespaceSelector) && !term.Namespaces.Has("")
	if named && min(len(term.Namespaces), len(values)) <= 1 {
		namespaces = term.Namespaces.UnsortedList()
	}
	for _, namespace := range namespaces {
		for _, value := range values {
			anchors = append(anchors, anchor{namespace, key, value})
		}
	}
	return anchors
}

// requiredLabel returns a key that a selector requires, if there is one, and the values that it may have.
func requiredLabel(selector labels.Selector) (key string, values []string) {
	for key, values := range requiredValues(selector) {
		return key, values
	}
	requirements, _ := selector.Requirements()
	for i := range requirements {
		if requirements[i].Operator() == selection.Exists {
			key = requirements[i].Key()
		}
	}
	return key, []string{anyValue}
}

// Selecting yields the terms that select a pod.
func (x *Terms[T]) Selecting(namespace string, podLabels map[string]string) iter.Seq[*Term[T]] {
	return func(yield func(*Term[T]) bool) {
		if len(x.byID) == 0 || !x.selectingIn("", namespace, podLabels, yield) || namespace == "" {
			return
		}
		x.selectingIn(namespace, namespace, podLabels, yield)
	}
}

// selectingIn returns false once yield has.
func (x *Terms[T]) selectingIn(anchorNamespace, namespace string, podLabels labels.Set, yield func(*Term[T]) bool) bool {
	try := func(key, value string) bool {
		for term := range x.byAnchor[anchor{anchorNamespace, key, value}] {
			if term.Selector.Matches(podLabels) && x.covers(term.AffinityTerm, namespace) && !yield(term) {
				return false
			}
		}
		return true
	}
	for key, value := range podLabels {
		if !try(key, value) || value != anyValue && !try(key, anyValue) {
			return false
		}
	}
	return try("", anyValue)
}

// UsesTopologyKey reports whether any term has a topology key.
func (x *Terms[T]) UsesTopologyKey(key string) bool { return x.topologyKeys[key] > 0 }

// TopologyKeys yields each topology key that some term has.
func (x *Terms[T]) TopologyKeys() iter.Seq[string] { return maps.Keys(x.topologyKeys) }
