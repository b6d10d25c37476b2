package manifest

import (
	"fmt"
	"io"
	"reflect"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "sigs.k8s.io/json"

	"github.com/headroom-k8s/headroom/internal/kinds"
)

// Other is a workload that is read by the table of kinds.
//
// Deprecated: It is exported only for Headroom's own packages.
type Other struct {
	Object *unstructured.Unstructured
	// Fault is a slip that keeps it from being counted. It leaves the rest of the file as it is.
	Fault error
}

// ReadAnyWorkloads is ReadWorkloads, and also returns the workloads of other kinds. The file needs
// a workload of either sort.
//
// Deprecated: It is exported only for Headroom's own packages.
func ReadAnyWorkloads(name string, r io.Reader, table *kinds.Table) (Workloads, []Other, error) {
	var others []Other
	found, err := scanWorkloads(name, r, func(e entry, duplicates []string) bool {
		other, isWorkload := decodeOther(e, duplicates, table)
		if other.Fault != nil {
			other.Fault = fileError{name, fmt.Errorf("%v: %w", e, other.Fault)}
		}
		if isWorkload {
			others = append(others, other)
		}
		return isWorkload
	})
	return found, others, err
}

func decodeOther(e entry, duplicates []string, table *kinds.Table) (other Other, isWorkload bool) {
	gvk := schema.FromAPIVersionAndKind(e.APIVersion, e.Kind)
	kind := table.RowOrGuess(gvk.GroupKind())
	if kind.Guessed() && !kinds.IsCustom(gvk.Group) {
		return other, false
	}
	other.Object = &unstructured.Unstructured{}
	other.Fault = kjson.UnmarshalCaseSensitivePreserveInts(e.data, &other.Object.Object)
	other.Object.SetGroupVersionKind(gvk)
	if !kind.HasPods(other.Object) {
		return Other{}, false
	}
	if other.Fault == nil {
		other.Fault = checkOther(e, duplicates, kind, other.Object)
	}
	return other, true
}

func checkOther(e entry, duplicates []string, kind *kinds.Kind, object *unstructured.Unstructured) error {
	if typed, err := scheme().New(object.GroupVersionKind()); err == nil {
		return decodeStrictly(e, duplicates, typed)
	}
	for _, path := range duplicates {
		if path, inside := strings.CutPrefix(path, joinPath(e.path, "")); inside {
			return fmt.Errorf("duplicate field %q", path)
		}
	}
	if _, err := kind.ReplicasOf(object); err != nil {
		return err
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
		return decodeStrictly(entry{data: data}, nil, template)
	}
	_, err := (&fieldChecker{refuseNegative: true}).check(data, reflect.TypeOf(template))
	return err
}
