package override

import (
	"fmt"
	"maps"
	"slices"

	"github.com/go-openapi/jsonpointer"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

const (
	add     = "add"
	remove  = "remove"
	replace = "replace"
)

// overriders are applied in the order of these fields.
type overriders struct {
	Image       []imageOverrider `json:"imageOverrider"`
	Command     []wordsOverrider `json:"commandOverrider"`
	Args        []wordsOverrider `json:"argsOverrider"`
	Labels      []mapOverrider   `json:"labelsOverrider"`
	Annotations []mapOverrider   `json:"annotationsOverrider"`
	Field       []fieldOverrider `json:"fieldOverrider"`
	Plaintext   []operation      `json:"plaintext"`
}

func (o *overriders) apply(object *unstructured.Unstructured) error {
	var steps []func() error
	for _, image := range o.Image {
		steps = append(steps, func() error { return image.apply(object) })
	}
	for _, command := range o.Command {
		steps = append(steps, func() error { return command.apply(object, "command") })
	}
	for _, args := range o.Args {
		steps = append(steps, func() error { return args.apply(object, "args") })
	}
	for _, labels := range o.Labels {
		steps = append(steps, func() error { return labels.apply(object, "labels") })
	}
	for _, annotations := range o.Annotations {
		steps = append(steps, func() error { return annotations.apply(object, "annotations") })
	}
	for _, field := range o.Field {
		steps = append(steps, func() error { return field.apply(object) })
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return patchObject(object, o.Plaintext)
}

// container is one of an object's containers, and its path.
type container struct {
	path   string
	fields map[string]any
}

// containersOf leaves out init containers. Karmada goes by the kind's name alone, and finds none in
// a CronJob.
func containersOf(object *unstructured.Unstructured) (containers []container) {
	var path string
	switch object.GetKind() {
	case "Pod":
		path = "/spec/containers"
	case "Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job":
		path = "/spec/template/spec/containers"
	default:
		return nil
	}
	list, _ := valueAt[[]any](object, path)
	for i, element := range list {
		if fields, ok := element.(map[string]any); ok {
			containers = append(containers, container{fmt.Sprint(path, "/", i), fields})
		}
	}
	return containers
}

// wordsOverrider changes a container's command or its arguments.
type wordsOverrider struct {
	ContainerName string   `json:"containerName"`
	Operator      string   `json:"operator"`
	Value         []string `json:"value"`
}

func (o wordsOverrider) apply(object *unstructured.Unstructured, field string) error {
	for _, c := range containersOf(object) {
		if c.fields["name"] != o.ContainerName {
			continue
		}
		words, _, err := unstructured.NestedStringSlice(c.fields, field)
		if err != nil {
			return err
		}
		switch o.Operator {
		case add:
			words = append(words, o.Value...)
		case remove:
			words = slices.DeleteFunc(words, func(word string) bool { return slices.Contains(o.Value, word) })
		}
		if err := unstructured.SetNestedStringSlice(c.fields, words, field); err != nil {
			return err
		}
	}
	return nil
}

// mapOverrider changes the object's own labels or annotations, and not its template's.
type mapOverrider struct {
	Operator string            `json:"operator"`
	Value    map[string]string `json:"value"`
}

func (o mapOverrider) apply(object *unstructured.Unstructured, field string) error {
	entries, exists, _ := unstructured.NestedStringMap(object.Object, "metadata", field)
	if !exists && o.Operator != add {
		return nil
	}
	changed := map[string]string{}
	maps.Copy(changed, entries)
	for key, value := range o.Value {
		_, has := changed[key]
		switch {
		case o.Operator == remove:
			delete(changed, key)
		case o.Operator == add || has:
			changed[key] = value
		}
	}
	return unstructured.SetNestedStringMap(object.Object, changed, "metadata", field)
}

// fieldOverrider patches the JSON or YAML inside a string.
type fieldOverrider struct {
	FieldPath string      `json:"fieldPath"`
	JSON      []operation `json:"json"`
	YAML      []operation `json:"yaml"`
}

func (o fieldOverrider) apply(object *unstructured.Unstructured) error {
	text, err := valueAt[string](object, o.FieldPath)
	if err != nil {
		return err
	}
	var patched []byte
	switch {
	case len(o.YAML) > 0:
		patched, err = patchYAML([]byte(text), o.YAML)
	case len(o.JSON) > 0:
		patched, err = patchJSON([]byte(text), o.JSON)
	}
	if err != nil {
		return fmt.Errorf("in %s: %w", o.FieldPath, err)
	}
	return setText(object, o.FieldPath, string(patched))
}

func patchYAML(text []byte, operations []operation) ([]byte, error) {
	data, err := yaml.YAMLToJSON(text)
	if err == nil {
		data, err = patchJSON(data, operations)
	}
	if err != nil {
		return nil, err
	}
	return yaml.JSONToYAML(data)
}

func valueAt[T any](object *unstructured.Unstructured, path string) (value T, err error) {
	pointer, err := jsonpointer.New(path)
	if err != nil {
		return value, err
	}
	found, _, _ := pointer.Get(object.Object)
	value, ok := found.(T)
	if !ok {
		return value, fmt.Errorf("there is no %T at %s", value, path)
	}
	return value, nil
}

func setText(object *unstructured.Unstructured, path, text string) error {
	pointer, err := jsonpointer.New(path)
	if err == nil {
		_, err = pointer.Set(object.Object, text)
	}
	return err
}
