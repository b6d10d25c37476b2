package harness

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/kubernetes/scheme"
)

// Object is an API object of any kind.
type Object = unstructured.Unstructured

// Parse reads YAML documents, each an object or a List. The text is a format if there are args.
func Parse(t testing.TB, format string, args ...any) []*Object {
	t.Helper()
	if len(args) > 0 {
		format = fmt.Sprintf(format, args...)
	}
	var objects []*Object
	decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(format))
	for {
		var doc runtime.RawExtension
		err := decoder.Decode(&doc)
		if errors.Is(err, io.EOF) {
			return objects
		}
		Check(t, err)
		if len(doc.Raw) == 0 {
			continue
		}
		o := &Object{}
		Check(t, o.UnmarshalJSON(doc.Raw))
		if !o.IsList() {
			objects = append(objects, o)
			continue
		}
		list, err := o.ToList()
		Check(t, err)
		for i := range list.Items {
			objects = append(objects, &list.Items[i])
		}
	}
}

// ParseFile is [Parse] for a file.
func ParseFile(t testing.TB, path string) []*Object {
	t.Helper()
	text, err := os.ReadFile(path)
	Check(t, err)
	return Parse(t, "%s", text)
}

// ToObject converts one of Kubernetes' built-in types, and fills in its kind.
func ToObject(t testing.TB, typed runtime.Object) *Object {
	t.Helper()
	o := &Object{}
	Check(t, scheme.Scheme.Convert(typed, o, nil))
	return o
}

// FromObject converts an object to a Go type.
func FromObject[T any](t testing.TB, o *Object) *T {
	t.Helper()
	typed := new(T)
	Check(t, runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, typed))
	return typed
}
