package mirror

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
)

// Item is the trimmed form of one object.
type Item[T any] struct {
	types.NamespacedName
	Version string
	Value   T
	bytes   int
}

// Store receives a resource's items, one call at a time and in the API server's order.
type Store[T any] interface {
	// Trim reduces an object to what the store keeps. It may reuse the object's memory.
	Trim(runtime.Object) T
	Put(*Item[T])
	Delete(*Item[T])
	// Replace makes items the whole content, as of a resource version. Whatever else the store
	// has was deleted while no watch was looking.
	Replace(items []*Item[T], version string)
}

// ItemOf trims an object for a store.
func ItemOf[T any](store Store[T], object runtime.Object) *Item[T] {
	meta := object.(metav1.Object)
	name := types.NamespacedName{Namespace: meta.GetNamespace(), Name: meta.GetName()}
	return &Item[T]{NamespacedName: name, Version: meta.GetResourceVersion(), Value: store.Trim(object)}
}

// Reached reports whether a watch that is at one resource version has seen another.
func Reached(at, version string) bool {
	order, err := resourceversion.CompareResourceVersion(at, version)
	return err == nil && order >= 0
}

// GetObjectMeta lets the reflector read an item's name and version.
func (i *Item[T]) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{Namespace: i.Namespace, Name: i.Name, ResourceVersion: i.Version}
}

// GetObjectKind implements runtime.Object.
func (*Item[T]) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }

// DeepCopyObject implements runtime.Object. Items are never changed.
func (i *Item[T]) DeepCopyObject() runtime.Object { return i }

// reflected adapts a mirror to the reflector's untyped store.
type reflected[T any] struct {
	mirror *Mirror
	store  Store[T]
}

func (r reflected[T]) Add(item any) error {
	r.apply(r.store.Put, item.(*Item[T]), added)
	return nil
}

func (r reflected[T]) Update(item any) error {
	r.apply(r.store.Put, item.(*Item[T]), changed)
	return nil
}

func (r reflected[T]) Delete(item any) error {
	r.apply(r.store.Delete, item.(*Item[T]), deleted)
	return nil
}

func (r reflected[T]) apply(to func(*Item[T]), item *Item[T], event int) {
	r.mirror.weigh(item.NamespacedName, item.bytes, event)
	to(item)
	r.mirror.confirm()
}

func (r reflected[T]) Replace(listed []any, version string) error {
	items := make([]*Item[T], len(listed))
	for i, item := range listed {
		items[i] = item.(*Item[T])
	}
	r.store.Replace(items, version)
	r.mirror.listed()
	return nil
}

func (reflected[T]) Resync() error { return nil }
