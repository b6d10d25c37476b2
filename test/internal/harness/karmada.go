package harness

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/kubernetes/scheme"
)

// InstallKarmada makes the plane stand in for a Karmada control plane: it serves, without
// schemas, the resources that Headroom and karmada-scheduler read.
func (p *Plane) InstallKarmada(t testing.TB) {
	t.Helper()
	p.Define(t, "Namespaced", "work.karmada.io/v1alpha2", "ResourceBinding", "resourcebindings")
	p.Define(t, "Cluster", "work.karmada.io/v1alpha2", "ClusterResourceBinding", "clusterresourcebindings")
	p.Define(t, "Namespaced", "work.karmada.io/v1alpha1", "Work", "works")
	p.Define(t, "Cluster", "cluster.karmada.io/v1alpha1", "Cluster", "clusters")
	p.Define(t, "Namespaced", "policy.karmada.io/v1alpha1", "OverridePolicy", "overridepolicies")
	p.Define(t, "Cluster", "policy.karmada.io/v1alpha1", "ClusterOverridePolicy", "clusteroverridepolicies")
	p.Define(t, "Namespaced", "policy.karmada.io/v1alpha1", "PropagationPolicy", "propagationpolicies")
	p.Define(t, "Cluster", "policy.karmada.io/v1alpha1", "ClusterPropagationPolicy", "clusterpropagationpolicies")
	p.ApplyYAML(t, KarmadaNamespaces)
}

// DefineKindOf makes the plane serve an object's kind, if that is a custom one. It returns the resource's name.
func (p *Plane) DefineKindOf(t testing.TB, o *Object) string {
	t.Helper()
	resource, _ := meta.UnsafeGuessKindToResource(o.GroupVersionKind())
	if !scheme.Scheme.Recognizes(o.GroupVersionKind()) {
		p.Define(t, "Namespaced", o.GetAPIVersion(), o.GetKind(), resource.Resource)
	}
	return resource.Resource
}

// Override returns an OverridePolicy, of the object's own name, with one rule of plaintext operations.
func Override(t testing.TB, o *Object, targetCluster string, operations ...string) *Object {
	t.Helper()
	return Parse(t, `
apiVersion: policy.karmada.io/v1alpha1
kind: OverridePolicy
metadata: {namespace: %q, name: %q}
spec:
  resourceSelectors: [{apiVersion: %q, kind: %q, name: %[2]q}]
  overrideRules: [{targetCluster: %[5]s, overriders: {plaintext: [%[6]s]}}]
`, o.GetNamespace(), o.GetName(), o.GetAPIVersion(), o.GetKind(), targetCluster, strings.Join(operations, ", "))[0]
}

// Define makes the plane serve another project's resource, with no schema.
func (p *Plane) Define(t testing.TB, scope, groupVersion, kind, plural string) {
	t.Helper()
	group, version, _ := strings.Cut(groupVersion, "/")
	p.ApplyYAML(t, `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[5]s.%[1]s, annotations: {api-approved.kubernetes.io: "unapproved, for a test"}}
spec:
  group: %[1]s
  names: {kind: %[3]s, plural: %[5]s}
  scope: %[4]s
  versions:
  - name: %[2]s
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
`, group, version, kind, scope, plural)
}

// BindingName is the name that Karmada gives the binding of an object.
func BindingName(o *Object) string {
	return strings.ToLower(strings.ReplaceAll(o.GetName(), ":", ".") + "-" + o.GetKind())
}

// Bind creates the binding of a workload that this plane has stored. The binding wants so many
// replicas, divided by available room, and is not scheduled yet.
func (p *Plane) Bind(t testing.TB, workload *Object, replicas int) *Object {
	t.Helper()
	return p.BindWith(
		t,
		workload,
		fmt.Sprintf("replicas: %d, replicaRequirements: %s", replicas, JSON(t, NewWorkload(t, workload).Requirements())),
	)
}

// BindWith is Bind with the fields that say what the workload needs, in YAML's flow style.
func (p *Plane) BindWith(t testing.TB, workload *Object, needs string) *Object {
	t.Helper()
	return p.ApplyYAML(t, `
apiVersion: work.karmada.io/v1alpha2
kind: ResourceBinding
metadata:
  namespace: %q
  name: %q
  labels: {propagationpolicy.karmada.io/permanent-id: test}
spec: {
  resource: %s,
  schedulerName: default-scheduler,
  placement: {replicaScheduling: {replicaSchedulingType: Divided, replicaDivisionPreference: Aggregated}},
  %s}
`, workload.GetNamespace(), BindingName(workload), reference(workload), needs)[0]
}

// Submit stores a workload in this plane and binds it. It returns the binding.
func (p *Plane) Submit(t testing.TB, w Workload, replicas int) *Object {
	t.Helper()
	return p.Bind(t, p.Apply(t, w.Object)[0], replicas)
}

// Rebind updates a binding after its workload has changed, as Karmada's detector does.
func (p *Plane) Rebind(t testing.TB, binding, workload *Object, replicas int) *Object {
	t.Helper()
	return p.Patch(t, binding, fmt.Sprintf("spec: {resource: %s, replicas: %d, replicaRequirements: %s}",
		reference(workload), replicas, JSON(t, NewWorkload(t, workload).Requirements())))
}

// Assign writes a decision as karmada-scheduler does: first the replicas that [Cluster] gets, then
// the status. With no replicas, the binding names no cluster.
func (p *Plane) Assign(t testing.TB, binding *Object, replicas int) *Object {
	t.Helper()
	clusters := "null"
	if replicas > 0 {
		clusters = fmt.Sprintf("[{name: %s, replicas: %d}]", Cluster, replicas)
	}
	return p.MarkScheduled(t, p.Patch(t, binding, "spec: {clusters: "+clusters+"}"), time.Now())
}

// MarkScheduled writes the status of a binding whose present spec was scheduled at the given time.
func (p *Plane) MarkScheduled(t testing.TB, binding *Object, when time.Time) *Object {
	t.Helper()
	return p.Patch(t, binding, fmt.Sprintf(`
status:
  schedulerObservedGeneration: %d
  lastScheduledTime: %[2]q
  conditions: [{type: Scheduled, status: "True", reason: Success, message: scheduled, lastTransitionTime: %[2]q}]
`, binding.GetGeneration(), when.UTC().Format(time.RFC3339)), "status")
}

// Refuse writes the status of a binding that has found no room since the given time.
func (p *Plane) Refuse(t testing.TB, binding *Object, since time.Time) *Object {
	t.Helper()
	return p.Patch(t, binding, fmt.Sprintf(
		`status: {conditions: [{type: Scheduled, status: "False", reason: Unschedulable, message: no room, lastTransitionTime: %q}]}`,
		since.UTC().Format(time.RFC3339)), "status")
}

// Delivered returns the workload's object as Karmada writes it to a member: naming its binding.
func (w Workload) Delivered() *Object {
	o := w.DeepCopy()
	annotations := map[string]string{
		"resourcebinding.karmada.io/namespace": o.GetNamespace(),
		"resourcebinding.karmada.io/name":      BindingName(o),
	}
	maps.Copy(annotations, o.GetAnnotations())
	o.SetAnnotations(annotations)
	return o
}

func reference(o *Object) string {
	return fmt.Sprintf("{apiVersion: %q, kind: %q, namespace: %q, name: %q, uid: %q, resourceVersion: %q}",
		o.GetAPIVersion(), o.GetKind(), o.GetNamespace(), o.GetName(), o.GetUID(), o.GetResourceVersion())
}

// JSON serializes a value, for use inside YAML.
func JSON[T any](t testing.TB, value T) string {
	t.Helper()
	text, err := json.Marshal(value)
	Check(t, err)
	return string(text)
}
