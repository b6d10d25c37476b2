package manifest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// maxListedBytes bounds what the lists of one object take once they are decoded. An empty container is two
// bytes of text, and some 400 of memory.
const maxListedBytes = 8 << 20

var (
	// ownDecoders stand in for the types' own, which could take for ever over a quantity.
	ownDecoders = json.JoinUnmarshalers(json.UnmarshalFunc(decodeQuantity), json.UnmarshalFunc(decodeMicroTime))
	// lenient accepts what the API server does.
	lenient = json.JoinOptions(
		jsontext.AllowDuplicateNames(true),
		jsontext.AllowInvalidUTF8(true),
		jsonv1.ParseBytesWithLooseRFC4648(true),
		json.WithUnmarshalers(ownDecoders),
	)
)

// Unmarshal decodes JSON that no API server has vetted. It saturates quantities, and names the field at fault.
func Unmarshal(data []byte, into any, options ...json.Options) error {
	err := json.Unmarshal(data, into, lenient, json.JoinOptions(options...))
	if fault, ok := errors.AsType[*json.SemanticError](err); ok {
		return explain(fault, data)
	}
	return err
}

// decodeStrictly also refuses repeated and unknown fields, negative quantities and absurdly long lists.
func decodeStrictly(e entry, into any) error {
	var parts struct {
		Status jsontext.Value `json:"status"`
		Rest   jsontext.Value `json:",embed"`
	}
	err := cmp.Or(e.checkDuplicates(), Unmarshal(e.data, &parts))
	if err == nil && parts.Rest != nil {
		err = Unmarshal(parts.Rest, into, bounded(decodeAmount), json.RejectUnknownMembers(true))
	}
	// Nobody writes a status by hand: its unknown fields come from a newer cluster.
	if err == nil && parts.Status != nil {
		err = Unmarshal(fmt.Appendf(nil, `{"status":%s}`, parts.Status), into, bounded(decodeAmount))
	}
	return err
}

func (e entry) checkDuplicates() error {
	err := jsontext.NewDecoder(bytes.NewBuffer(e.data), jsontext.AllowInvalidUTF8(true)).SkipValue()
	if repeat, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		e.duplicate = fieldPath(repeat.JSONPointer)
	}
	if e.duplicate != "" {
		return fmt.Errorf("duplicate field %.1000q", e.duplicate)
	}
	return nil
}

// bounded keeps one object within maxListedBytes, and reads its quantities with a function.
func bounded(quantity func([]byte, *resource.Quantity) error) json.Options {
	var listedBytes uintptr
	count := func(dec *jsontext.Decoder, into any) error {
		if parent, _ := dec.StackIndex(dec.StackDepth()); parent == '[' {
			listedBytes += reflect.TypeOf(into).Elem().Size()
		}
		if listedBytes > maxListedBytes {
			return fmt.Errorf("the object is too large: its lists would take more than %d MiB", maxListedBytes>>20)
		}
		return errors.ErrUnsupported // This leaves the value to the next decoder.
	}
	return json.WithUnmarshalers(json.JoinUnmarshalers(json.UnmarshalFromFunc(count), json.UnmarshalFunc(quantity), ownDecoders))
}

func decodeQuantity(data []byte, q *resource.Quantity) (err error) {
	if string(data) != "null" {
		*q, err = ParseQuantity(string(bytes.Trim(data, `" `)))
	}
	return err
}

// decodeAmount is decodeQuantity for one that may not be negative.
func decodeAmount(data []byte, q *resource.Quantity) error {
	if err := decodeQuantity(data, q); err != nil || q.Sign() >= 0 {
		return err
	}
	return fmt.Errorf("%.40s is negative", bytes.Trim(data, `" `))
}

// decodeMicroTime lets a time have any number of decimals, as a resource's schema does. Go's type wants six.
func decodeMicroTime(data []byte, t *metav1.MicroTime) error {
	parsed, err := time.Parse(`"`+time.RFC3339+`"`, strings.ToUpper(string(data)))
	if err != nil {
		return t.UnmarshalJSON(data)
	}
	t.Time = parsed.Truncate(time.Microsecond).Local()
	return nil
}

// expected says what a value of each kind of Go type looks like.
var expected = map[reflect.Kind]string{
	reflect.String: "a string in quotes",
	reflect.Bool:   "true or false",
	reflect.Int32:  "a 32-bit whole number",
	reflect.Int64:  "a 64-bit whole number",
	reflect.Map:    "a mapping",
	reflect.Struct: "a mapping",
	reflect.Slice:  "a list",
}

// explain words a decoder's error in the terms of the file, not of Go.
func explain(fault *json.SemanticError, data []byte) error {
	path := fieldPath(fault.JSONPointer)
	switch {
	case errors.Is(fault, json.ErrUnknownName):
		return fmt.Errorf("unknown field %.1000q", path)
	case fault.Err != nil && !errors.Is(fault, strconv.ErrSyntax) && !errors.Is(fault, strconv.ErrRange):
		return fmt.Errorf("%.1000s: %w", path, fault.Err)
	}
	value, _ := jsontext.NewDecoder(bytes.NewBuffer(data[fault.ByteOffset:]), lenient).ReadValue() // It was read a moment ago.
	return fmt.Errorf("%.1000s must be %s, not %.40s", path, cmp.Or(expected[fault.GoType.Kind()], "a number"), value)
}

// fieldPath writes a pointer as Kubernetes does, such as spec.containers[0].name.
func fieldPath(pointer jsontext.Pointer) (path string) {
	for token := range pointer.Tokens() {
		if _, err := strconv.Atoi(token); err == nil {
			path += "[" + token + "]"
		} else {
			path = joinPath(path, token)
		}
	}
	return path
}
