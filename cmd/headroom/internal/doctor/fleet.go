package doctor

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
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
	clusters map[ref]*cluster
	policies map[ref]*policy
	bindings map[ref]*binding
	services map[ref]*service
	// unread says what could not be read, so that silence about it is not taken for health.
	unread []string
}

func newFleet() *fleet {
	return &fleet{
		clusters: map[ref]*cluster{},
		policies: map[ref]*policy{},
		bindings: map[ref]*binding{},
		services: map[ref]*service{},
	}
}

// kind is one of the kinds that a fleet is made of.
type kind struct {
	name       string
	resource   schema.GroupVersionResource
	namespaced bool
	add        func(*fleet, ref, []byte) error
}

var (
	clusterAPI = schema.GroupVersion{Group: "cluster.karmada.io", Version: "v1alpha1"}
	policyAPI  = schema.GroupVersion{Group: "policy.karmada.io", Version: "v1alpha1"}
	workAPI    = schema.GroupVersion{Group: "work.karmada.io", Version: "v1alpha2"}
	coreAPI    = schema.GroupVersion{Version: "v1"}

	kinds = []kind{
		{"Cluster", clusterAPI.WithResource("clusters"), false, (*fleet).addCluster},
		{"PropagationPolicy", policyAPI.WithResource("propagationpolicies"), true, (*fleet).addPolicy},
		{"ClusterPropagationPolicy", policyAPI.WithResource("clusterpropagationpolicies"), false, (*fleet).addPolicy},
		{"ResourceBinding", workAPI.WithResource("resourcebindings"), true, (*fleet).addBinding},
		{"ClusterResourceBinding", workAPI.WithResource("clusterresourcebindings"), false, (*fleet).addBinding},
		{"Service", coreAPI.WithResource("services"), true, (*fleet).addService},
	}
)

// add keeps obj if it is of a kind that the checks read.
func (f *fleet) add(obj runtime.Object) error {
	gvk := obj.GetObjectKind().GroupVersionKind()
	for _, k := range kinds {
		if k.name != gvk.Kind || k.resource.Group != gvk.Group {
			continue
		}
		fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
		if err != nil {
			return err
		}
		u := unstructured.Unstructured{Object: fields}
		if k.namespaced && u.GetNamespace() == "" {
			u.SetNamespace(metav1.NamespaceDefault)
		} else if !k.namespaced {
			u.SetNamespace("")
		}
		r := ref{Kind: k.name, Namespace: u.GetNamespace(), Name: u.GetName()}
		data, err := u.MarshalJSON()
		if err == nil {
			err = k.add(f, r, data)
		}
		if err != nil {
			return fmt.Errorf("%s %q: %w", r.Kind, r.path(), err)
		}
	}
	return nil
}

func (f *fleet) addCluster(r ref, data []byte) error { return decodeInto(f.clusters, r, data) }
func (f *fleet) addPolicy(r ref, data []byte) error  { return decodeInto(f.policies, r, data) }
func (f *fleet) addBinding(r ref, data []byte) error { return decodeInto(f.bindings, r, data) }
func (f *fleet) addService(r ref, data []byte) error { return decodeInto(f.services, r, data) }

func decodeInto[T any](objects map[ref]*T, r ref, data []byte) error {
	objects[r] = new(T)
	return json.Unmarshal(data, objects[r])
}

// sorted lists objects by namespace, name and kind.
func sorted[T any](objects map[ref]*T) []*T {
	refs := slices.SortedFunc(maps.Keys(objects), func(a, b ref) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
	})
	list := make([]*T, len(refs))
	for i, r := range refs {
		list[i] = objects[r]
	}
	return list
}
