package doctor

import (
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/headroom-k8s/headroom/snapshot/karmada"
	"github.com/headroom-k8s/headroom/snapshot/manifest"
)

// ref names an object.
type ref struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// path is NAMESPACE/NAME, or NAME for a cluster-scoped object.
func (r ref) path() string {
	if r.Namespace == "" {
		return r.Name
	}
	return r.Namespace + "/" + r.Name
}

// fleet is what was read of a control plane. An object that is read twice is kept once.
type fleet struct {
	clusters map[ref]*karmada.Cluster
	policies map[ref]*karmada.PolicyObject
	bindings map[ref]*karmada.BindingObject
	services map[ref]*corev1.Service
	// unread says what could not be read, so that silence about it is not taken for health.
	unread []string
}

func newFleet() *fleet {
	return &fleet{
		clusters: map[ref]*karmada.Cluster{},
		policies: map[ref]*karmada.PolicyObject{},
		bindings: map[ref]*karmada.BindingObject{},
		services: map[ref]*corev1.Service{},
	}
}

// kind is one of the kinds that a fleet is made of.
type kind struct {
	name       string
	resource   schema.GroupVersionResource
	namespaced bool
	add        func(*fleet, ref, []byte) error
}

var kinds = []kind{
	{"Cluster", karmada.ClusterVersion.WithResource("clusters"), false, (*fleet).addCluster},
	{"PropagationPolicy", karmada.PolicyVersion.WithResource("propagationpolicies"), true, (*fleet).addPolicy},
	{"ClusterPropagationPolicy", karmada.PolicyVersion.WithResource("clusterpropagationpolicies"), false, (*fleet).addPolicy},
	{"ResourceBinding", karmada.WorkVersion.WithResource("resourcebindings"), true, (*fleet).addBinding},
	{"ClusterResourceBinding", karmada.WorkVersion.WithResource("clusterresourcebindings"), false, (*fleet).addBinding},
	{"Service", corev1.SchemeGroupVersion.WithResource("services"), true, (*fleet).addService},
}

// add keeps obj if it is of a kind that the checks read.
func (f *fleet) add(obj runtime.Object) error {
	gvk := obj.GetObjectKind().GroupVersionKind()
	i := slices.IndexFunc(kinds, func(k kind) bool { return k.name == gvk.Kind && k.resource.Group == gvk.Group })
	named, ok := obj.(metav1.Object)
	if i < 0 || !ok {
		return nil
	}
	r := ref{Kind: gvk.Kind, Name: named.GetName()}
	if kinds[i].namespaced {
		r.Namespace = cmp.Or(named.GetNamespace(), metav1.NamespaceDefault)
	}
	named.SetManagedFields(nil)
	data, err := json.Marshal(obj)
	if err == nil {
		err = kinds[i].add(f, r, data)
	}
	if err != nil {
		return fmt.Errorf("%s %q: %w", r.Kind, r.path(), err)
	}
	return nil
}

func (f *fleet) addCluster(r ref, data []byte) error {
	var c karmada.ClusterObject
	err := manifest.Unmarshal(data, &c)
	f.clusters[r] = c.Cluster()
	return err
}

// addBinding drops the bulky parts that no check reads.
func (f *fleet) addBinding(r ref, data []byte) error {
	var b karmada.BindingObject
	err := manifest.Unmarshal(data, &b)
	b.Spec.Requirements, b.Spec.Components, b.Status.AggregatedStatus = nil, nil, nil
	f.bindings[r] = &b
	return err
}

func (f *fleet) addPolicy(r ref, data []byte) error  { return decodeInto(f.policies, r, data) }
func (f *fleet) addService(r ref, data []byte) error { return decodeInto(f.services, r, data) }

func decodeInto[T any](objects map[ref]*T, r ref, data []byte) error {
	objects[r] = new(T)
	return manifest.Unmarshal(data, objects[r])
}

// sorted yields objects by namespace, name and kind.
func sorted[T any](objects map[ref]*T) iter.Seq2[ref, *T] {
	refs := slices.SortedFunc(maps.Keys(objects), func(a, b ref) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
	})
	return func(yield func(ref, *T) bool) {
		for _, r := range refs {
			if !yield(r, objects[r]) {
				return
			}
		}
	}
}

// members lists the clusters by name.
func (f *fleet) members() []*karmada.Cluster {
	return slices.SortedFunc(maps.Values(f.clusters), func(a, b *karmada.Cluster) int { return cmp.Compare(a.Name, b.Name) })
}
