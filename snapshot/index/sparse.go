package index

import (
	"iter"

	"k8s.io/apimachinery/pkg/util/sets"
)

// Sparse is a Multimap for keys that mostly have only one item, which then needs no set. It has no empty Items.
type Sparse[K comparable, T any] map[K]Items[T]

// Items is what one key has. The zero value has none.
type Items[T any] struct {
	only *T
	many sets.Set[*T]
}

// Set adds an item under a key or, if present is false, removes it. Either may be repeated.
func (s Sparse[K, T]) Set(key K, item *T, present bool) {
	switch items := s[key]; {
	case present && items.many != nil:
		items.many.Insert(item)
	case present && (items.only == nil || items.only == item):
		s[key] = Items[T]{only: item}
	case present:
		s[key] = Items[T]{many: sets.New(items.only, item)}
	case items.only == item, items.many != nil && items.many.Delete(item).Len() == 0:
		delete(s, key)
	}
}

// Len returns the number of items.
func (i Items[T]) Len() int {
	if i.only != nil {
		return 1
	}
	return len(i.many)
}

// All yields the items in no order.
func (i Items[T]) All() iter.Seq[*T] {
	return func(yield func(*T) bool) {
		if i.only != nil && !yield(i.only) {
			return
		}
		for item := range i.many {
			if !yield(item) {
				return
			}
		}
	}
}
