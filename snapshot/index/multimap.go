// Package index has the lookups that let work follow a change instead of scanning the cluster.
package index

import "k8s.io/apimachinery/pkg/util/sets"

// Multimap is a set of values for each key. It has no empty sets.
type Multimap[K, V comparable] map[K]sets.Set[V]

// Set adds a value under a key or, if present is false, removes it.
func (m Multimap[K, V]) Set(key K, value V, present bool) {
	values := m[key]
	switch {
	case present && values == nil:
		m[key] = sets.New(value)
	case present:
		values.Insert(value)
	case values.Delete(value).Len() == 0:
		delete(m, key)
	}
}
