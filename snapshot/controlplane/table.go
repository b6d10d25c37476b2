package controlplane

import (
	"context"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/headroom-k8s/headroom/snapshot/internal/mirror"
)

// cache is what the tables of one reading share.
type cache struct {
	mirrors *mirror.Set
	tables  map[schema.GroupVersionResource]loadable // all but those of custom workloads
	// mu guards the content of the tables, and all that is worked out from their changes.
	mu sync.RWMutex
}

// table holds one resource, fed by a watch and by direct reads that overtake it.
// A late event never undoes a newer read, nor a slow read a newer event.
type table[T any] struct {
	keeper[T]
	mirror *mirror.Mirror

	mu      *sync.RWMutex
	items   map[types.NamespacedName]*mirror.Item[T]
	ahead   sets.Set[types.NamespacedName] // items that came from a read, not from the watch
	version string                         // where the watch is
}

// keeper says what a table keeps of an object, and who hears of it. Only trim must be set.
type keeper[T any] struct {
	// trim is told whether the object came from a direct read, and not from the watch.
	trim func(object runtime.Object, read bool) T
	// improves reports that a read has more than the table kept of the same version.
	improves func(read, stored T) bool
	// changed is called under mu. Either value may be zero. first marks the first list.
	changed func(before, after T, first bool)
}

func newTable[T any](c *cache, k keeper[T], feed func(mirror.Store[T]) *mirror.Mirror) *table[T] {
	t := &table[T]{keeper: k, mu: &c.mu, items: map[types.NamespacedName]*mirror.Item[T]{}, ahead: sets.Set[types.NamespacedName]{}}
	t.mirror = feed(t)
	return t
}

// watchTable is newTable for a resource that is known from the start.
func watchTable[T any](c *cache, client rest.Interface, options mirror.Options, k keeper[T]) *table[T] {
	t := newTable(c, k, func(store mirror.Store[T]) *mirror.Mirror { return mirror.Add(c.mirrors, client, options, store) })
	c.tables[client.APIVersion().WithResource(options.Resource)] = t
	return t
}

// watchBuiltIn is watchTable for one of Kubernetes' own kinds.
func watchBuiltIn[T any](c *cache, kind schema.GroupVersionKind, loss string, k keeper[T]) *table[T] {
	resource, _ := meta.UnsafeGuessKindToResource(kind)
	return watchTable(c, c.mirrors.BuiltIn(kind.GroupVersion(), scheme.Codecs), mirror.Options{Resource: resource.Resource, Loss: loss}, k)
}

// find returns the zero value if there is no such item, and then known says whether that is certain.
// A nil table has nothing, for certain.
func (t *table[T]) find(name types.NamespacedName) (value T, known bool) {
	if t == nil {
		return value, true
	}
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.get(name), t.mirror.State() == mirror.Synced
}

func (t *table[T]) get(name types.NamespacedName) (value T) {
	if item := t.items[name]; item != nil {
		return item.Value
	}
	return value
}

// read fetches one object from the API server. That it does not exist is no error.
func (t *table[T]) read(ctx context.Context, name types.NamespacedName) error {
	if t.mirror.State() == mirror.Missing {
		return nil
	}
	object, err := t.mirror.Get(ctx, name)
	if apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return err
	}
	item := &mirror.Item[T]{NamespacedName: name, Version: object.(metav1.Object).GetResourceVersion(), Value: t.trim(object, true)}
	t.mu.Lock()
	defer t.mu.Unlock()
	stored := t.items[name]
	switch {
	case !mirror.Reached(t.version, item.Version) && !t.overtakes(name, item.Version):
		t.set(name, item, t.version == "")
		t.ahead.Insert(name)
	case t.improves != nil && stored != nil && stored.Version == item.Version && t.improves(item.Value, stored.Value):
		t.set(name, item, false)
	}
	return nil
}

// overtakes reports whether a read has brought a later version of an item.
func (t *table[T]) overtakes(name types.NamespacedName, version string) bool {
	return t.ahead.Has(name) && version != "" && !mirror.Reached(version, t.items[name].Version)
}

func (t *table[T]) set(name types.NamespacedName, item *mirror.Item[T], first bool) {
	before := t.get(name)
	t.ahead.Delete(name)
	if item == nil {
		delete(t.items, name)
	} else {
		t.items[name] = item
	}
	if t.changed != nil {
		t.changed(before, t.get(name), first)
	}
}

func (t *table[T]) Trim(object runtime.Object) T { return t.trim(object, false) }

func (t *table[T]) Put(item *mirror.Item[T]) { t.event(item.NamespacedName, item, item.Version) }

func (t *table[T]) Delete(item *mirror.Item[T]) { t.event(item.NamespacedName, nil, item.Version) }

func (t *table[T]) event(name types.NamespacedName, item *mirror.Item[T], version string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.version = version
	if !t.overtakes(name, version) {
		t.set(name, item, false)
	}
}

func (t *table[T]) Replace(items []*mirror.Item[T], version string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	first := t.version == ""
	gone := sets.KeySet(t.items)
	if restored := !mirror.Reached(version, t.version); restored && !first {
		clear(t.ahead)
	}
	t.version = version
	for _, item := range items {
		gone.Delete(item.NamespacedName)
		if !t.overtakes(item.NamespacedName, version) {
			t.set(item.NamespacedName, item, first)
		}
	}
	for name := range gone {
		if !t.overtakes(name, version) {
			t.set(name, nil, first)
		}
	}
}
