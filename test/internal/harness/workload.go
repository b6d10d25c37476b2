package harness

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"sigs.k8s.io/yaml"
)

// Workload is a Pod, a CronJob or an object that has a spec.template, with its pod template.
type Workload struct {
	*Object
	Template corev1.PodTemplateSpec
}

// NewWorkload finds the pod template in o.
func NewWorkload(t testing.TB, o *Object) Workload {
	t.Helper()
	template, found, err := unstructured.NestedMap(o.Object, templatePath(o)...)
	if err != nil || !found {
		t.Fatalf("%s %s has no pod template: %v", o.GetKind(), o.GetName(), err)
	}
	return Workload{o, *FromObject[corev1.PodTemplateSpec](t, &Object{Object: template})}
}

func templatePath(o *Object) []string {
	switch o.GetKind() {
	case "Pod":
		return nil
	case "CronJob":
		return []string{"spec", "jobTemplate", "spec", "template"}
	default:
		return []string{"spec", "template"}
	}
}

// ParseWorkload returns the first object that [Parse] reads.
func ParseWorkload(t testing.TB, format string, args ...any) Workload {
	t.Helper()
	return NewWorkload(t, Parse(t, format, args...)[0])
}

// ReadWorkload returns the first object in a file.
func ReadWorkload(t testing.TB, path string) Workload {
	t.Helper()
	return NewWorkload(t, ParseFile(t, path)[0])
}

// Deployment returns a Deployment whose pods are labelled app=name and request only CPU.
func Deployment(t testing.TB, namespace, name string, replicas int, cpu string) Workload {
	t.Helper()
	return ParseWorkload(t, `
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: %[1]q, name: %[2]q}
spec:
  replicas: %[3]d
  selector: {matchLabels: {app: %[2]q}}
  template:
    metadata: {labels: {app: %[2]q}}
    spec:
      containers: [{name: main, image: app, resources: {requests: {cpu: %[4]q}}}]
`, namespace, name, replicas, cpu)
}

// Job returns a Job that runs so many pods once, all together, each requesting only CPU.
func Job(t testing.TB, namespace, name string, pods int, cpu string) Workload {
	t.Helper()
	return ParseWorkload(t, `
apiVersion: batch/v1
kind: Job
metadata: {namespace: %[1]q, name: %[2]q}
spec:
  parallelism: %[3]d
  completions: %[3]d
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: app, resources: {requests: {cpu: %[4]q}}}]
`, namespace, name, pods, cpu)
}

// With returns a copy of the workload with a strategic merge patch, in YAML, on its pod spec.
func (w Workload) With(t testing.TB, patch string) Workload {
	t.Helper()
	patchJSON, err := yaml.YAMLToJSON([]byte(patch))
	Check(t, err)
	merged, err := strategicpatch.StrategicMergePatch([]byte(JSON(t, w.Template.Spec)), patchJSON, corev1.PodSpec{})
	Check(t, err)
	var spec map[string]any
	Check(t, json.Unmarshal(merged, &spec))
	o := w.DeepCopy()
	Check(t, unstructured.SetNestedMap(o.Object, spec, append(templatePath(o), "spec")...))
	return NewWorkload(t, o)
}

// Node returns an untainted node with so much CPU, and ample memory and pod slots.
func Node(t testing.TB, name, cpu string) *Object {
	t.Helper()
	return Parse(t, `
apiVersion: v1
kind: Node
metadata: {name: %[1]q, labels: {kubernetes.io/hostname: %[1]q}}
status:
  allocatable: {cpu: %[2]q, memory: 256Gi, pods: "250"}
  capacity: {cpu: %[2]q, memory: 256Gi, pods: "250"}
`, name, cpu)[0]
}

// Idle returns a copy of the workload's object that wants no pods, and so takes no room.
// A Pod cannot be idle.
func (w Workload) Idle(t testing.TB) *Object {
	t.Helper()
	o := w.DeepCopy()
	switch o.GetKind() {
	case "Job", "CronJob":
		Check(t, unstructured.SetNestedField(o.Object, true, "spec", "suspend"))
	case "Pod":
		t.Fatalf("Pod %s cannot be idle", o.GetName())
	default:
		Check(t, unstructured.SetNestedField(o.Object, int64(0), "spec", "replicas"))
	}
	return o
}

// Metadata is the value of the "object" metadata in Karmada's calls about the workload.
func (w Workload) Metadata() string {
	return fmt.Sprintf("kind=%s, name=%s/%s", w.GetKind(), w.GetNamespace(), w.GetName())
}
