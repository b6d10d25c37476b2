package index

import (
	"iter"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Labels finds the items that a selector may match. To save memory, it indexes only the label keys
// that Cover has been asked for.
type Labels[T comparable] map[string]Multimap[string, T]

// Cover indexes the keys that narrow a selector down. All must yield every item, with its labels.
func (x Labels[T]) Cover(selector labels.Selector, all iter.Seq2[T, map[string]string]) {
	for key := range requiredValues(selector) {
		if x[key] != nil {
			continue
		}
		x[key] = Multimap[string, T]{}
		for item, itemLabels := range all {
			if value, ok := itemLabels[key]; ok {
				x[key].Set(value, item, true)
			}
		}
	}
}

// Set adds an item or, if present is false, removes it.
func (x Labels[T]) Set(item T, itemLabels map[string]string, present bool) {
	for key, byValue := range x {
		if value, ok := itemLabels[key]; ok {
			byValue.Set(value, item, present)
		}
	}
}

// Candidates returns sets that have every item that a selector matches, and maybe others. It
// returns false if no indexed key narrows the selector down.
func (x Labels[T]) Candidates(selector labels.Selector) (best []sets.Set[T], ok bool) {
	fewest := 0
	for key, values := range requiredValues(selector) {
		if x[key] == nil {
			continue
		}
		var found []sets.Set[T]
		size := 0
		for _, value := range values {
			found = append(found, x[key][value])
			size += len(x[key][value])
		}
		if !ok || size < fewest {
			best = found
			fewest = size
			ok = true
		}
	}
	return best, ok
}

// requiredValues yields each key for which a selector lists the values that it accepts.
func requiredValues(selector labels.Selector) iter.Seq2[string, []string] {
	return func(yield func(string, []string) bool) {
		requirements, _ := selector.Requirements()
		for i := range requirements {
			r := &requirements[i]
			listsValues := r.Operator() == selection.In || r.Operator() == selection.Equals || r.Operator() == selection.DoubleEquals
			if listsValues && !yield(r.Key(), r.ValuesUnsorted()) {
				return
			}
		}
	}
}
