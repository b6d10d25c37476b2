package manifest

import (
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	kjson "sigs.k8s.io/json"

	"github.com/headroom-k8s/headroom/snapshot/kinds"
)

// Other is a workload that is read by the table of kinds.
type Other struct {
	Object *unstructured.Unstructured
	// Fault is a slip that keeps it from being counted. It leaves the rest of the file as it is.
	Fault error
}

// decodeOther gives an object that is no workload a Fault if it has pods nonetheless.
func decodeOther(e entry, table *kinds.Table) (other Other, isWorkload bool) {
	gvk := e.GroupVersionKind()
	other.Object = &unstructured.Unstructured{}
	other.Fault = kjson.UnmarshalCaseSensitivePreserveInts(e.data, &other.Object.Object)
	other.Object.SetGroupVersionKind(gvk)
	switch kind := table.Of(other.Object); {
	case len(kind.PodSets) == 0 && kind.Guessed():
		other.Fault = nil
	case len(kind.PodSets) == 0:
		other.Fault = errors.New("its pods have no whole template, and only Karmada knows their size")
	case kind.Guessed() && !kinds.IsCustom(gvk.Group):
		other.Fault = fmt.Errorf("apiVersion %s does not serve this kind today", gvk.GroupVersion())
	case other.Fault == nil:
		other.Fault = checkOther(e, kind, other.Object)
		return other, true
	default:
		return other, true
	}
	return other, false
}

// borrowPods gives each workload that runs another's pod that pod, if the files have it.
func (set *Set) borrowPods() {
	byName := map[[3]string]runtime.Object{}
	for _, item := range set.Items {
		meta := item.(metav1.Object)
		byName[[3]string{item.GetObjectKind().GroupVersionKind().Kind, meta.GetNamespace(), meta.GetName()}] = item
	}
	for _, other := range set.Others {
		row := set.Kinds.Of(other.Object)
		kind, name := row.Source(other.Object)
		if template, _ := podTemplate(byName[[3]string{kind, other.Object.GetNamespace(), name}]); template != nil {
			fields, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(template) // it was decoded a moment ago
			_ = unstructured.SetNestedField(other.Object.Object, fields, (row.Root + row.PodSets[0].Template[0]).Fields()...)
		}
	}
}

func checkOther(e entry, kind *kinds.Kind, object *unstructured.Unstructured) error {
	if typed, err := scheme().New(object.GroupVersionKind()); err == nil {
		return decodeStrictly(e, typed)
	}
	if err := e.checkDuplicates(); err != nil {
		return err
	}
	if _, err := kind.ReplicasOf(object); err != nil {
		return err
	}
	if _, borrowed := kind.Source(object); borrowed != "" {
		return nil
	}
	sets, err := kind.Sets(object)
	for _, set := range sets {
		if err := checkTemplate(set.Template, kind.Guessed()); err != nil {
			return fmt.Errorf("in %s: %w", set.Path, err)
		}
	}
	return err
}

// checkTemplate lets a kind that has no row add fields of its own to the template.
func checkTemplate(data []byte, guessed bool) error {
	template := &corev1.PodTemplateSpec{}
	if !guessed {
		return decodeStrictly(entry{data: data}, template)
	}
	return Unmarshal(data, template, bounded(decodeAmount))
}
