package manifest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// maxListedBytes bounds what the lists of one object take once they are decoded. An empty container is two
// bytes of text, and some 400 of memory.
const maxListedBytes = 8 << 20

var (
	microTimeType   = reflect.TypeFor[metav1.MicroTime]()
	quantityType    = reflect.TypeFor[resource.Quantity]()
	unmarshalerType = reflect.TypeFor[json.Unmarshaler]()
)

// fieldChecker walks an object's JSON beside the Go type that it is meant for. It does what the
// decoder cannot: saturate a quantity before it is parsed, and say exactly where a bad value is.
type fieldChecker struct {
	refuseNegative bool

	listedBytes int
	mendedTime  bool
}

// check returns data with its extreme quantities saturated, and its times as precise as their types demand.
func (c *fieldChecker) check(data []byte, t reflect.Type) ([]byte, error) {
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.UseNumber()
	var root any
	if err := dec.Decode(&root); err != nil {
		return nil, err
	}
	if _, err := c.value("", root, t); err != nil {
		return nil, err
	}
	// Writing it anew also drops the first value of a repeated key, which the walk has not seen.
	if !mayHoldExtreme(data) && !c.mendedTime {
		return data, nil
	}
	return json.Marshal(root)
}

// value checks v, and returns what is to stand in its place.
func (c *fieldChecker) value(path string, v any, t reflect.Type) (_ any, err error) {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch {
	case v == nil:
		return nil, nil
	case t == quantityType:
		return c.quantity(path, v)
	case t == microTimeType:
		return c.microTime(v), nil
	case reflect.PointerTo(t).Implements(unmarshalerType):
		return v, nil
	}
	if want := mismatch(v, t); want != "" {
		text, _ := json.Marshal(v) // It was JSON a moment ago.
		return nil, fmt.Errorf("%s must be %s, not %.40s", path, want, text)
	}
	switch v := v.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			if field := fieldType(t, key); field != nil {
				v[key], err = c.value(joinPath(path, key), v[key], field)
				if err != nil {
					return nil, err
				}
			}
		}
	case []any:
		if t.Kind() == reflect.Slice {
			c.listedBytes += len(v) * int(t.Elem().Size())
		}
		if c.listedBytes > maxListedBytes {
			return nil, fmt.Errorf("%s makes the object too large: its lists would take more than %d MiB", path, maxListedBytes>>20)
		}
		for i := 0; i < len(v) && t.Kind() == reflect.Slice; i++ {
			v[i], err = c.value(fmt.Sprintf("%s[%d]", path, i), v[i], t.Elem())
			if err != nil {
				return nil, err
			}
		}
	}
	return v, nil
}

// mismatch says what a value of type t looks like, if v does not.
func mismatch(v any, t reflect.Type) string {
	var ok bool
	var want string
	switch t.Kind() {
	case reflect.String:
		_, ok = v.(string)
		want = "a string in quotes"
	case reflect.Bool:
		_, ok = v.(bool)
		want = "true or false"
	case reflect.Int32, reflect.Int64:
		number, _ := v.(json.Number)
		_, err := strconv.ParseInt(string(number), 10, t.Bits())
		ok = err == nil
		want = fmt.Sprintf("a %d-bit whole number", t.Bits())
	case reflect.Map, reflect.Struct:
		_, ok = v.(map[string]any)
		want = "a mapping"
	case reflect.Slice:
		_, ok = v.([]any)
		ok = ok || t.Elem().Kind() == reflect.Uint8
		want = "a list"
	}
	if ok {
		return ""
	}
	return want
}

func (c *fieldChecker) quantity(path string, v any) (any, error) {
	text := strings.TrimSpace(fmt.Sprint(v))
	q, err := ParseQuantity(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if c.refuseNegative && q.Sign() < 0 {
		return nil, fmt.Errorf("%s: %.40s is negative", path, text)
	}
	if n, _ := splitNumber(text); n.extreme() {
		return q.String(), nil
	}
	return v, nil
}

// microTime lets a time have any number of decimals, as a resource's schema does. Go's type wants six.
func (c *fieldChecker) microTime(v any) any {
	text, _ := v.(string)
	parsed, err := time.Parse(time.RFC3339, strings.ToUpper(text))
	if err != nil {
		return v
	}
	c.mendedTime = true
	return parsed.Format(metav1.RFC3339Micro)
}

// fieldType returns the type of the value under a JSON key of t, or nil if t has no such key.
func fieldType(t reflect.Type, key string) reflect.Type {
	if t.Kind() == reflect.Map {
		return t.Elem()
	}
	if t.Kind() != reflect.Struct {
		return nil
	}
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" && field.Anonymous {
			if inline := fieldType(field.Type, key); inline != nil {
				return inline
			}
		} else if name == key {
			return field.Type
		}
	}
	return nil
}
