package harness

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/yaml"
)

// appliedObject is an object that Apply created.
type appliedObject struct {
	resource              schema.GroupVersionResource
	kind, namespace, name string
	uid                   types.UID
}

// Apply creates objects in order, as a dump shows them: with their status, with their owners'
// new UIDs, and being deleted if they have a deletion timestamp. A namespace that exists already
// gets the new labels. It returns the objects as stored.
func (p *Plane) Apply(t testing.TB, objects ...*Object) []*Object {
	t.Helper()
	stored := make([]*Object, len(objects))
	for i, o := range objects {
		switch o.GetKind() {
		case "Namespace":
			stored[i] = p.applyNamespace(t, o)
		case "CustomResourceDefinition":
			stored[i] = p.applyDefinition(t, o)
		default:
			stored[i] = p.create(t, o.DeepCopy())
		}
	}
	return stored
}

// ApplyYAML applies what [Parse] reads.
func (p *Plane) ApplyYAML(t testing.TB, format string, args ...any) []*Object {
	t.Helper()
	return p.Apply(t, Parse(t, format, args...)...)
}

// ApplyFile applies a YAML file.
func (p *Plane) ApplyFile(t testing.TB, path string) []*Object {
	t.Helper()
	return p.Apply(t, ParseFile(t, path)...)
}

// InstallReservations applies the definitions in deploy/crds.
func (p *Plane) InstallReservations(t testing.TB) {
	t.Helper()
	paths, err := filepath.Glob(Path(t, "deploy", "crds", "*.yaml"))
	Check(t, err)
	if len(paths) == 0 {
		t.Fatal("deploy/crds has no definitions")
	}
	for _, path := range paths {
		p.ApplyFile(t, path)
	}
}

// Client returns a client for the objects of o's kind in o's namespace.
func (p *Plane) Client(t testing.TB, o *Object) dynamic.ResourceInterface {
	t.Helper()
	mapping := p.mapping(t, o.GroupVersionKind())
	if mapping.Scope.Name() == meta.RESTScopeNameRoot {
		return p.Dynamic.Resource(mapping.Resource)
	}
	if o.GetNamespace() == "" {
		return p.Dynamic.Resource(mapping.Resource).Namespace(metav1.NamespaceDefault)
	}
	return p.Dynamic.Resource(mapping.Resource).Namespace(o.GetNamespace())
}

// Get returns o as it is stored now.
func (p *Plane) Get(t testing.TB, o *Object) *Object {
	t.Helper()
	stored, err := p.Client(t, o).Get(t.Context(), o.GetName(), metav1.GetOptions{})
	Check(t, err)
	return stored
}

// Patch merges YAML into o or its subresource, and returns the result.
func (p *Plane) Patch(t testing.TB, o *Object, patch string, subresource ...string) *Object {
	t.Helper()
	body, err := yaml.YAMLToJSON([]byte(patch))
	Check(t, err)
	stored, err := p.Client(t, o).Patch(t.Context(), o.GetName(), types.MergePatchType, body, metav1.PatchOptions{}, subresource...)
	Check(t, err)
	return stored
}

// Delete removes objects without a grace period. Their dependents stay, unless a garbage collector
// runs. It works in a clean-up.
func (p *Plane) Delete(t testing.TB, objects ...*Object) {
	t.Helper()
	for _, o := range objects {
		Check(t, p.Client(t, o).Delete(context.Background(), o.GetName(), atOnce))
	}
}

func (p *Plane) mapping(t testing.TB, kind schema.GroupVersionKind) (mapping *meta.RESTMapping) {
	t.Helper()
	Eventually(t, func() (err error) {
		mapping, err = p.mapper.RESTMapping(kind.GroupKind(), kind.Version)
		if err != nil {
			p.mapper.Reset()
		}
		return err
	})
	return mapping
}

// admissionLag covers the time that admission's caches take to see an earlier write.
var admissionLag = wait.Backoff{Duration: 50 * time.Millisecond, Steps: 200}

func (p *Plane) create(t testing.TB, o *Object) (stored *Object) {
	t.Helper()
	client := p.Client(t, o)
	deleting := o.GetDeletionTimestamp() != nil
	o.SetUID("")
	o.SetResourceVersion("")
	o.SetOwnerReferences(p.liveOwners(o))
	err := retry.OnError(admissionLag, func(err error) bool {
		return apierrors.IsForbidden(err) || apierrors.IsNotFound(err) || apierrors.IsConflict(err)
	}, func() (err error) {
		stored, err = client.Create(t.Context(), o, metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict})
		return err
	})
	if err != nil {
		t.Fatalf("creating %s %s: %v", o.GetKind(), o.GetName(), err)
	}
	created := appliedObject{
		p.mapping(t, o.GroupVersionKind()).Resource,
		o.GetKind(),
		stored.GetNamespace(),
		stored.GetName(),
		stored.GetUID(),
	}
	p.mu.Lock()
	p.applied = append(p.applied, created)
	p.mu.Unlock()

	// Only a node keeps the status that it is created with.
	if status, _, _ := unstructured.NestedMap(o.Object, "status"); len(status) > 0 && o.GetKind() != "Node" {
		patch, err := json.Marshal(map[string]any{"status": status})
		Check(t, err)
		stored = p.Patch(t, stored, string(patch), "status")
	}
	if deleting {
		Check(t, client.Delete(t.Context(), stored.GetName(), metav1.DeleteOptions{GracePeriodSeconds: new(int64(86400))}))
	}
	return stored
}

func (p *Plane) liveOwners(o *Object) []metav1.OwnerReference {
	p.mu.Lock()
	defer p.mu.Unlock()
	owners := o.GetOwnerReferences()
	for i, owner := range owners {
		for _, a := range slices.Backward(p.applied) {
			if a.kind == owner.Kind && a.name == owner.Name && (a.namespace == "" || a.namespace == o.GetNamespace()) {
				owners[i].UID = a.uid
				break
			}
		}
	}
	return owners
}

func (p *Plane) applyNamespace(t testing.TB, o *Object) *Object {
	t.Helper()
	client := p.Client(t, o)
	stored, err := client.Create(t.Context(), o, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		stored = p.Get(t, o)
		stored.SetLabels(o.GetLabels())
		stored, err = client.Update(t.Context(), stored, metav1.UpdateOptions{})
	}
	Check(t, err)
	return stored
}

// applyDefinition returns once the new resource is served.
func (p *Plane) applyDefinition(t testing.TB, o *Object) *Object {
	t.Helper()
	stored, err := p.Client(t, o).Apply(t.Context(), o.GetName(), o, metav1.ApplyOptions{FieldManager: "test"})
	Check(t, err)
	group, _, _ := unstructured.NestedString(o.Object, "spec", "group")
	kind, _, _ := unstructured.NestedString(o.Object, "spec", "names", "kind")
	resource := p.mapping(t, schema.GroupVersionKind{Group: group, Kind: kind}).Resource
	Eventually(t, func() error {
		_, err := p.Dynamic.Resource(resource).List(t.Context(), metav1.ListOptions{})
		return err
	})
	return stored
}

var atOnce = metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), PropagationPolicy: new(metav1.DeletePropagationBackground)}

// generated lists what controllers, tests and Headroom create without Apply, owners first.
var generated = []schema.GroupVersionResource{
	{Group: "apps", Version: "v1", Resource: "replicasets"},
	{Group: "apps", Version: "v1", Resource: "controllerrevisions"},
	{Group: "batch", Version: "v1", Resource: "jobs"},
	{Version: "v1", Resource: "pods"},
	{Version: "v1", Resource: "persistentvolumeclaims"},
	{Group: "resource.k8s.io", Version: "v1", Resource: "resourceclaims"},
	{Group: "headroom-k8s.io", Version: "v1alpha1", Resource: "reservations"},
}

// Wipe deletes what Apply created, and all pods, claims, reservations and objects that
// controllers make. Custom resource definitions stay, and so do namespaces, without their labels.
// It works in a clean-up.
func (p *Plane) Wipe(t testing.TB) {
	t.Helper()
	ctx := context.Background() // A test's own context has ended by its clean-ups.
	p.mu.Lock()
	applied := p.applied
	p.applied = nil
	p.mu.Unlock()
	for _, a := range slices.Backward(applied) {
		if !slices.Contains(generated, a.resource) {
			Check(t, ignoreNotFound(p.Dynamic.Resource(a.resource).Namespace(a.namespace).Delete(ctx, a.name, atOnce)))
		}
	}
	p.unlabelNamespaces(ctx, t)
	// A running controller may put something back before it sees that the owner is gone.
	Eventually(t, func() (unfinished error) {
		for _, resource := range generated {
			found, err := p.deleteAll(ctx, resource)
			if err != nil {
				return err
			}
			if found {
				unfinished = fmt.Errorf("%s keep coming back", resource.Resource)
			}
		}
		return unfinished
	})
}

func (p *Plane) unlabelNamespaces(ctx context.Context, t testing.TB) {
	t.Helper()
	namespaces, err := p.Kube.CoreV1().Namespaces().List(ctx, metav1.ListOptions{})
	Check(t, err)
	for _, namespace := range namespaces.Items {
		if len(namespace.Labels) > 1 { // the API server keeps one
			namespace.Labels = nil
			_, err := p.Kube.CoreV1().Namespaces().Update(ctx, &namespace, metav1.UpdateOptions{})
			Check(t, err)
		}
	}
}

func (p *Plane) deleteAll(ctx context.Context, resource schema.GroupVersionResource) (found bool, err error) {
	client := p.Dynamic.Resource(resource)
	list, err := client.List(ctx, metav1.ListOptions{})
	if err != nil {
		return false, ignoreNotFound(err)
	}
	namespaces := map[string]bool{}
	for _, o := range list.Items {
		namespaces[o.GetNamespace()] = true
		if len(o.GetFinalizers()) > 0 {
			_, err := client.Namespace(o.GetNamespace()).Patch(ctx, o.GetName(), types.MergePatchType,
				[]byte(`{"metadata": {"finalizers": null}}`), metav1.PatchOptions{})
			if ignoreNotFound(err) != nil {
				return true, err
			}
		}
	}
	for namespace := range namespaces {
		if err := client.Namespace(namespace).DeleteCollection(ctx, atOnce, metav1.ListOptions{}); err != nil {
			return true, err
		}
	}
	return len(list.Items) > 0, nil
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
