package manifest

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const maxListDepth = 16

// entry is one object of a file, as JSON, with what is needed to point at it.
type entry struct {
	metav1.TypeMeta
	data      []byte // good only until the next entry is read
	line      int    // where its document starts
	path      string // its place in the document, such as "items[3]"; empty for the document itself
	duplicate string // the path of a key that it repeated when it was YAML
}

// name is NAMESPACE/NAME, as far as the object has them.
func (e entry) name() string {
	var object struct {
		Metadata struct {
			Name      string `json:"name"`
			Namespace string `json:"namespace"`
		} `json:"metadata"`
	}
	_ = json.Unmarshal(e.data, &object, lenient) // A field of the wrong type is reported when the object is decoded.
	return strings.TrimPrefix(object.Metadata.Namespace+"/"+object.Metadata.Name, "/")
}

func (e entry) String() string {
	place := fmt.Sprintf("the document at line %d", e.line)
	if e.path != "" {
		place = e.path + " of " + place
	}
	if what := strings.TrimSpace(e.Kind + " " + e.name()); what != "" {
		return fmt.Sprintf("%.400s (%s)", what, place)
	}
	return place
}

// node is a value that is being read, and may turn out to be a list: kubectl writes a list's kind after its items.
type node struct {
	entry
	depth int
	// streams says that items are passed on as they come. Otherwise they stay in unread until the kind is known.
	streams bool
	unread  jsontext.Value
	isList  bool
	// items counts those that were read. skip is how many at the start of the next array are among them.
	items, skip int
	// waiting has the items that leave their kind to the list, which has not said it yet.
	waiting []entry
	// spare is the memory of the last item, for the next.
	spare []byte
}

func (n *node) mayBeList() bool { return n.Kind == "" || strings.HasSuffix(n.Kind, "List") }

// value reads a whole document, and passes on its objects.
func (s *scanner) value(dec *jsontext.Decoder, n *node) error {
	isObject, err := s.read(dec, n)
	if !isObject {
		return err
	}
	return s.pass(n.entry, &node{})
}

// read passes on the items of the next value if it is a list, and otherwise leaves the object in n.
func (s *scanner) read(dec *jsontext.Decoder, n *node) (isObject bool, err error) {
	switch dec.PeekKind() {
	case '[':
		err = s.items(dec, n)
	case '{':
		err = s.fields(dec, n)
	default:
		scalar, err := dec.ReadValue()
		if err == nil && scalar.Kind() != 'n' {
			err = s.putOff(fmt.Errorf("%v: %.60s is not a Kubernetes object", n.entry, scalar))
		}
		return false, err
	}
	switch {
	case err != nil:
		return false, err
	case n.mayBeList() && n.unread != nil:
		err = s.items(jsontext.NewDecoder(bytes.NewBuffer(n.unread), lenient), n)
	case n.isList:
	// A custom resource whose kind ends in "List" has a name, which a list without items lacks.
	case n.Kind == "" || !n.mayBeList() || n.name() != "":
		return len(n.data) > len("{}"), nil
	}
	s.sawList = true
	for i := 0; i < len(n.waiting) && err == nil; i++ {
		err = s.pass(n.waiting[i], n)
	}
	return false, err
}

// fields copies an object to n.data, without the items that it streams.
func (s *scanner) fields(dec *jsontext.Decoder, n *node) error {
	n.data = append(n.data[:0], '{')
	_, err := dec.ReadToken()
	for err == nil && dec.PeekKind() != '}' {
		err = s.field(dec, n)
	}
	if err == nil {
		_, err = dec.ReadToken()
	}
	n.data = append(bytes.TrimSuffix(n.data, []byte(",")), '}')
	return err
}

func (s *scanner) field(dec *jsontext.Decoder, n *node) error {
	token, err := dec.ReadToken()
	if err != nil {
		return err
	}
	key := token.String()
	if key == "items" && n.streams && n.mayBeList() && dec.PeekKind() == '[' {
		return s.items(dec, n)
	}
	value, err := dec.ReadValue()
	if err != nil {
		return err
	}
	// A value of the wrong type is reported when the object is decoded.
	switch {
	case key == "apiVersion":
		_ = json.Unmarshal(value, &n.APIVersion)
	case key == "kind":
		_ = json.Unmarshal(value, &n.Kind)
	case key == "items" && value.Kind() != 'n':
		n.unread = value.Clone()
	}
	n.data, _ = jsontext.AppendQuote(n.data, key) // Invalid UTF-8 is replaced.
	n.data = append(append(append(n.data, ':'), value...), ',')
	return nil
}

// items reads the array of a list's items.
func (s *scanner) items(dec *jsontext.Decoder, list *node) error {
	list.isList = true
	switch {
	case dec.PeekKind() != '[':
		return fmt.Errorf("%v: items is not an array", list.entry)
	case list.depth >= maxListDepth:
		return fmt.Errorf("%v: lists are nested more than %d deep", list.entry, maxListDepth)
	}
	_, err := dec.ReadToken()
	for i := 0; err == nil && dec.PeekKind() != ']'; i++ {
		if i < list.skip {
			err = dec.SkipValue()
		} else {
			err = s.item(dec, list)
		}
	}
	if err == nil {
		_, err = dec.ReadToken()
	}
	return err
}

func (s *scanner) item(dec *jsontext.Decoder, list *node) error {
	path := joinPath(list.path, "items["+strconv.Itoa(list.items)+"]")
	item := &node{entry: entry{line: list.line, path: path, data: list.spare[:0]}, depth: list.depth + 1}
	defer func() { list.spare = item.data }()
	list.items++
	s.in.objectBytes = 0
	switch isObject, err := s.read(dec, item); {
	case !isObject:
		return err
	case item.Kind == "" && (list.Kind == "" || list.APIVersion == ""):
		list.waiting = append(list.waiting, item.entry)
		item.data = nil
		return nil
	}
	return s.pass(item.entry, list)
}

// pass hands an object on. The item of a typed list may leave its kind to that list.
func (s *scanner) pass(e entry, list *node) error {
	if e.Kind == "" {
		e.Kind = strings.TrimSuffix(list.Kind, "List")
		if e.APIVersion == "" && e.Kind != "" {
			e.APIVersion = list.APIVersion
		}
	}
	for _, path := range s.duplicates {
		if path, inside := strings.CutPrefix(path, joinPath(e.path, "")); inside && e.duplicate == "" {
			e.duplicate = path
		}
	}
	err := s.each(e)
	if err != nil {
		err = fmt.Errorf("%v: %w", e, err)
		if e.isForeign() {
			return s.putOff(err)
		}
	}
	s.entries++
	return err
}

// isForeign reports that an entry has nothing that Kubernetes' objects have, beyond perhaps a kind.
func (e entry) isForeign() bool {
	var object struct {
		Metadata jsontext.Value `json:"metadata"`
		Spec     jsontext.Value `json:"spec"`
	}
	return json.Unmarshal(e.data, &object, lenient) == nil && object.Metadata == nil && object.Spec == nil
}

func joinPath(parent, field string) string {
	if parent == "" {
		return field
	}
	return parent + "." + field
}
