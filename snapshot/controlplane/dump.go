package controlplane

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/headroom-k8s/headroom/snapshot/controlplane/internal/override"
	"github.com/headroom-k8s/headroom/snapshot/internal/mirror"
	"github.com/headroom-k8s/headroom/snapshot/karmada"
	"github.com/headroom-k8s/headroom/snapshot/kinds"
	"github.com/headroom-k8s/headroom/snapshot/manifest"
)

// loadable is a table that can be filled from a dump.
type loadable interface {
	load(runtime.Object)
	// fix ends the loading. If the dump had none of the table's objects, none says that there are none.
	fix(none bool)
}

func (t *table[T]) load(object runtime.Object) {
	m := object.(metav1.Object)
	item := &mirror.Item[T]{Value: t.trim(object, true)}
	item.Namespace = m.GetNamespace()
	item.Name = m.GetName()
	t.Put(item)
}

func (t *table[T]) fix(none bool) { t.mirror.Fix(none || len(t.items) > 0) }

// LoadFleet returns a control plane that has the objects of a dump, which it may change, and that stays as it is.
func LoadFleet(objects []runtime.Object, table *kinds.Table) (*Fleet, error) {
	f, err := WatchFleet(&rest.Config{}, Options{Templates: true, Assignments: true, Kinds: table, everyKind: true}) // it is never run
	if err != nil {
		return nil, err
	}
	// The bindings say which custom kinds are workloads.
	isBinding := func(o runtime.Object) bool {
		return o.GetObjectKind().GroupVersionKind().Group == karmada.WorkVersion.Group
	}
	others := slices.DeleteFunc(slices.Clone(objects), isBinding)
	bindings := slices.DeleteFunc(objects, func(o runtime.Object) bool { return !isBinding(o) })
	for _, object := range slices.Concat(bindings, others) {
		if err := f.load(object); err != nil {
			return nil, fmt.Errorf("%s %q: %w", object.GetObjectKind().GroupVersionKind().Kind, object.(metav1.Object).GetName(), err)
		}
	}
	for resource, t := range f.tables {
		t.fix(resource.Group == karmada.WorkVersion.Group || resource.Group == karmada.PolicyVersion.Group)
	}
	for _, t := range f.workloads.custom {
		t.fix(false)
	}
	if len(f.clusters.items) == 0 {
		return nil, errors.New("found no Cluster: dump Clusters, bindings and workloads from the Karmada API server, not from a member")
	}
	f.settled.Store(true)
	f.dumped = true
	return f, nil
}

// clusterScoped has the kinds of a control plane's that are read and have no namespace.
var clusterScoped = []string{
	"Cluster", "ClusterResourceBinding", "ClusterOverridePolicy", "ClusterPropagationPolicy",
	"Namespace", "PriorityClass", "RuntimeClass", "StorageClass", "MutatingWebhookConfiguration",
}

func (f *Fleet) load(object runtime.Object) (err error) {
	kind := object.GetObjectKind().GroupVersionKind()
	resource, _ := meta.UnsafeGuessKindToResource(kind)
	t := f.tables[resource]
	if custom := f.workloads.custom[kind]; custom != nil {
		t = custom
	}
	m, named := object.(metav1.Object)
	switch {
	case t == nil || !named:
		return nil
	case m.GetName() == "":
		return errors.New("metadata.name is missing")
	case slices.Contains(clusterScoped, kind.Kind):
		m.SetNamespace("")
	default:
		m.SetNamespace(cmp.Or(m.GetNamespace(), metav1.NamespaceDefault))
	}
	if wire := wireTypeOf(kind); wire != nil {
		object, err = wire, decodeWire(object.(*unstructured.Unstructured), wire)
	}
	if err == nil {
		t.load(object)
	}
	return err
}

// wireTypeOf is nil for a kind that is not Karmada's.
func wireTypeOf(kind schema.GroupVersionKind) runtime.Object {
	switch kind.GroupVersion() {
	case karmada.WorkVersion:
		return &karmada.BindingObject{}
	case karmada.PolicyVersion:
		if strings.HasSuffix(kind.Kind, "PropagationPolicy") {
			return &karmada.PolicyObject{}
		}
		return &override.Object{}
	case karmada.ClusterVersion:
		return &karmada.ClusterObject{}
	}
	return nil
}

// decodeWire bounds the quantities, since no API server has vetted them.
func decodeWire(object *unstructured.Unstructured, wire runtime.Object) error {
	data, err := object.MarshalJSON()
	return cmp.Or(err, manifest.Unmarshal(data, wire))
}
