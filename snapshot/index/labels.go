package index

import (
	"hash/maphash"
	"iter"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Labels finds the items that a selector may match. Its size follows the items' labels, whatever is asked of it.
type Labels[T any] map[uint64]labelled[T]

// labelled is the items that have one label. Most labels have only one, which needs no set.
type labelled[T any] struct {
	only *T
	many sets.Set[*T]
}

var labelSeed = maphash.MakeSeed()

func hashOf(key, value string) uint64 { return maphash.Comparable(labelSeed, [2]string{key, value}) }

// Set adds an item or, if present is false, removes it. Either may be repeated.
func (x Labels[T]) Set(item *T, itemLabels map[string]string, present bool) {
	for key, value := range itemLabels {
		id := hashOf(key, value)
		switch l := x[id]; {
		case present && l.many != nil:
			l.many.Insert(item)
		case present && (l.only == nil || l.only == item):
			x[id] = labelled[T]{only: item}
		case present:
			x[id] = labelled[T]{many: sets.New(l.only, item)}
		case l.only == item, l.many != nil && l.many.Delete(item).Len() == 0:
			delete(x, id)
		}
	}
}

// Candidates yields every item that a selector matches, and maybe others. It returns false unless the selector
// narrows them down to fewer than some number.
func (x Labels[T]) Candidates(selector labels.Selector, fewerThan int) (_ iter.Seq[*T], narrowed bool) {
	var best []labelled[T]
	for key, values := range requiredValues(selector) {
		found := make([]labelled[T], len(values))
		size := 0
		for i, value := range values {
			found[i] = x[hashOf(key, value)]
			size += max(1, len(found[i].many))
		}
		if size < fewerThan {
			best, fewerThan, narrowed = found, size, true
		}
	}
	return func(yield func(*T) bool) {
		for _, l := range best {
			if l.only != nil && !yield(l.only) {
				return
			}
			for item := range l.many {
				if !yield(item) {
					return
				}
			}
		}
	}, narrowed
}

// requiredValues yields each key for which a selector lists the values that it accepts.
func requiredValues(selector labels.Selector) iter.Seq2[string, []string] {
	return func(yield func(string, []string) bool) {
		requirements, _ := selector.Requirements()
		for i := range requirements {
			r := &requirements[i]
			if r.Operator() != selection.In && r.Operator() != selection.Equals && r.Operator() != selection.DoubleEquals {
				continue
			}
			values := r.ValuesUnsorted()
			slices.Sort(values)
			if !yield(r.Key(), slices.Compact(values)) {
				return
			}
		}
	}
}
