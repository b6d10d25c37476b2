package kinds

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/go-openapi/jsonpointer"
	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Path is a JSON pointer, as in an override policy.
type Path string

// UnmarshalYAML refuses a path that could never be found.
func (p *Path) UnmarshalYAML(node *yaml.Node) error {
	if _, err := jsonpointer.New(node.Value); err != nil || node.Kind != yaml.ScalarNode {
		return fmt.Errorf("line %d: %q is not a path such as /spec/template", node.Line, node.Value)
	}
	*p = Path(node.Value)
	return nil
}

// Fields has the path's steps.
func (p Path) Fields() []string {
	pointer, _ := jsonpointer.New(string(p)) // it was checked when the table was read
	return pointer.DecodedTokens()
}

// place is a part of an object, from which paths go on.
type place struct {
	object *unstructured.Unstructured
	path   Path
}

func (p place) at(path Path) place { return place{p.object, p.path + path} }

// value is nil if nothing is there. An empty path names nothing.
func (p place) value(path Path) any {
	pointer, err := jsonpointer.New(string(p.path + path))
	if err != nil || path == "" {
		return nil
	}
	value, _, _ := pointer.Get(p.object.Object)
	return value
}

// list has the elements of a list, if one is there.
func (p place) list(path Path) []place {
	values, _ := p.value(path).([]any)
	elements := make([]place, len(values))
	for i := range values {
		elements[i] = p.at(path + "/" + Path(strconv.Itoa(i)))
	}
	return elements
}

// firstSet is the first path that a pattern stands for, and that has a value other than false. It is empty if none has.
func (p place) firstSet(pattern Path) Path {
	list, rest, each := strings.Cut(string(pattern), "/*")
	if value := p.text(pattern); !each && !slices.Contains([]string{"", "false", "[]"}, value) {
		return p.path + pattern
	}
	for _, element := range p.list(Path(list)) {
		if path := element.firstSet(Path(rest)); path != "" {
			return path
		}
	}
	return ""
}

// text is empty if nothing is there.
func (p place) text(path Path) string {
	if value := p.value(path); value != nil {
		return fmt.Sprint(value)
	}
	return ""
}

// count returns otherwise if nothing is there.
func (p place) count(path Path, otherwise int32) (int32, error) {
	switch value := p.value(path).(type) {
	case nil:
		return otherwise, nil
	case int64:
		if value >= 0 {
			return int32(min(value, math.MaxInt32)), nil
		}
	}
	return 0, fmt.Errorf("%s must be a whole number, 0 or more, without quotes", p.path+path)
}

// json is nil if nothing is there.
func (p place) json(path Path) (json.RawMessage, error) {
	if value := p.value(path); value != nil {
		return json.Marshal(value)
	}
	return nil, nil
}
