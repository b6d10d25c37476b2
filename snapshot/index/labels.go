package index

import (
	"hash/maphash"
	"iter"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// Labels finds the items that a selector may match. Its size follows the items' labels, whatever is asked of it.
type Labels[T any] Sparse[uint64, T]

var labelSeed = maphash.MakeSeed()

func hashOf(key, value string) uint64 { return maphash.Comparable(labelSeed, [2]string{key, value}) }

// Set adds an item or, if present is false, removes it. Either may be repeated.
func (x Labels[T]) Set(item *T, itemLabels map[string]string, present bool) {
	for key, value := range itemLabels {
		Sparse[uint64, T](x).Set(hashOf(key, value), item, present)
	}
}

// Candidates yields every item that a selector matches, and maybe others. It returns false unless the selector
// narrows them down to fewer than some number.
func (x Labels[T]) Candidates(selector labels.Selector, fewerThan int) (_ iter.Seq[*T], narrowed bool) {
	var best []Items[T]
	for key, values := range requiredValues(selector) {
		found := make([]Items[T], len(values))
		size := 0
		for i, value := range values {
			found[i] = x[hashOf(key, value)]
			size += max(1, found[i].Len())
		}
		if size < fewerThan {
			best, fewerThan, narrowed = found, size, true
		}
	}
	return func(yield func(*T) bool) {
		for _, items := range best {
			for item := range items.All() {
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
