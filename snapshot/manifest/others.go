package manifest

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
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
	kind := table.RowOrGuess(gvk.GroupKind())
	other.Object = &unstructured.Unstructured{}
	other.Fault = kjson.UnmarshalCaseSensitivePreserveInts(e.data, &other.Object.Object)
	other.Object.SetGroupVersionKind(gvk)
	if kind.Guessed() && !kinds.IsCustom(gvk.Group) || !kind.HasPods(other.Object) {
		other.Fault = whyUncounted(kind, other.Object)
		return other, false
	}
	if other.Fault == nil {
		other.Fault = checkOther(e, kind, other.Object)
	}
	return other, true
}

// whyUncounted is nil for an object that brings about no pods.
func whyUncounted(kind *kinds.Kind, object *unstructured.Unstructured) error {
	// A policy only describes pods, and a revision only remembers them.
	if name := object.GetKind(); strings.HasSuffix(name, "Policy") || name == "ControllerRevision" {
		return nil
	}
	switch path := findContainers("", object.Object); {
	case !kind.Guessed() && len(kind.PodSets) == 0:
		return errors.New("its pods have no whole template, and only Karmada knows their size")
	case path == "":
		return nil
	case !kinds.IsCustom(object.GroupVersionKind().Group):
		return fmt.Errorf("apiVersion %s does not serve this kind today", object.GetAPIVersion())
	default:
		return fmt.Errorf("it has a pod template, with %.200s, that the table of kinds does not describe: add a row with --kinds", path)
	}
}

// podContainers matches the paths at which custom resources keep the containers of a pod.
var podContainers = regexp.MustCompile(`(?i)^(.*spec|.*(template|pod).*)\.containers$`)

// findContainers returns the first such path below a JSON value that has any, or nothing.
func findContainers(path string, value any) string {
	const maxPathBytes = 1000
	if len(path) > maxPathBytes || path == "status" {
		return ""
	}
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if found := findContainers(joinPath(path, key), value[key]); found != "" {
				return found
			}
		}
	case []any:
		if len(value) > 0 && podContainers.MatchString(path) {
			return path
		}
		for i, element := range value {
			if found := findContainers(fmt.Sprintf("%s[%d]", path, i), element); found != "" {
				return found
			}
		}
	}
	return ""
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
