package snapshot

import (
	"path"
	"reflect"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	reservationv1 "github.com/headroom-k8s/headroom/api/reservation/v1alpha1"
	"github.com/headroom-k8s/headroom/snapshot/internal/mirror"
)

// feed is the way into the snapshot for one kind, from a watch or from a caller.
type feed struct {
	resource    schema.GroupVersionResource
	namespaced  bool
	put, delete func(runtime.Object)
	watch       func(_ *mirror.Set, _ rest.Interface, only fields.Selector)
}

// newFeed takes a store that expects the snapshot to be locked for it.
func newFeed[T any](w *Writer, resource schema.GroupVersionResource, namespaced bool, loss string, store mirror.Store[T]) feed {
	direct := func(apply func(*mirror.Item[T])) func(runtime.Object) {
		return func(object runtime.Object) {
			item := mirror.ItemOf(store, object)
			w.applyNow(func() {
				w.s.given.Insert(resource.Resource)
				apply(item)
			})
		}
	}
	return feed{
		resource:   resource,
		namespaced: namespaced,
		put:        direct(store.Put),
		delete:     direct(store.Delete),
		watch: func(mirrors *mirror.Set, client rest.Interface, only fields.Selector) {
			// Requests that start together would each make a connection. After one short list, all share the first.
			first := resource.Resource == "priorityclasses"
			options := mirror.Options{Resource: resource.Resource, Loss: loss, Vital: loss == "", First: first, Only: only}
			mirror.Add(mirrors, client, options, watchedStore[T]{w, store})
		},
	}
}

func (s *Snapshot) newFeeds() map[string]feed {
	core := corev1.SchemeGroupVersion.WithResource
	apps := appsv1.SchemeGroupVersion.WithResource
	batch := batchv1.SchemeGroupVersion.WithResource
	reservations := reservationv1.GroupVersion.WithResource(reservationResource)
	feeds := map[string]feed{
		"Node":        newFeed(s.writer, core("nodes"), false, "", s.nodes),
		KindPod:       newFeed(s.writer, core("pods"), true, "", s.pods),
		"Event":       newFeed(s.writer, core("events"), true, "only a Deployment's refused pods are noticed", s.refusals),
		kindConfigMap: newFeed(s.writer, core("configmaps"), true, noGrowth, s.autoscalers.storeOf(kindConfigMap)),
		"Reservation": newFeed(s.writer, reservations, false, "reservations are off", s.reservations),
	}
	for kind, resource := range map[string]schema.GroupVersionResource{
		KindDeployment: apps("deployments"), KindReplicaSet: apps("replicasets"), KindStatefulSet: apps("statefulsets"),
		kindDaemonSet: apps("daemonsets"), KindJob: batch("jobs"), KindCronJob: batch("cronjobs"),
	} {
		feeds[kind] = newFeed(s.writer, resource, true, "their templates and missing pods are not known", workloadStore{s.workloads, kind})
	}
	for _, kind := range objectKinds() {
		feeds[kind.kind] = newFeed(s.writer, kind.resource, kind.namespaced, kind.loss, s.newObjectStore(kind))
	}
	return feeds
}

// Put adds or updates an object, as a watch event would, and takes ownership of it. An object with
// no namespace is in "default". Kinds and API versions that the snapshot does not keep are ignored.
func (s *Snapshot) Put(object runtime.Object) {
	if f, ok := s.feedFor(object); ok {
		f.put(object)
	}
}

// Delete removes an object, as a watch event would.
func (s *Snapshot) Delete(object runtime.Object) {
	if f, ok := s.feedFor(object); ok {
		f.delete(object)
	}
}

func (s *Snapshot) feedFor(object runtime.Object) (feed, bool) {
	goType := reflect.TypeOf(object).Elem()
	f, ok := s.feeds[goType.Name()]
	if !ok || path.Base(goType.PkgPath()) != f.resource.Version {
		f, ok = s.customFeedFor(object)
	}
	if !ok {
		return feed{}, false
	}
	if meta := object.(metav1.Object); !f.namespaced {
		meta.SetNamespace("")
	} else if meta.GetNamespace() == "" {
		meta.SetNamespace(metav1.NamespaceDefault)
	}
	return f, true
}
