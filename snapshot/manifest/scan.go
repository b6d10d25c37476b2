package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"

	kjson "sigs.k8s.io/json"
)

const maxListDepth = 16

var (
	errNoObjects = errors.New("the file holds no objects")
	errEmptyList = fmt.Errorf("%w, only an empty list", errNoObjects)
)

// entry is one object of a file, as JSON, with what is needed to point at it.
type entry struct {
	header
	data []byte
	line int    // where its document starts
	path string // its place in the document, such as "items[3]"; empty for the document itself
}

// header is the part of an object that can be read without knowing its kind.
type header struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   struct {
		Name      string `json:"name"`
		Namespace string `json:"namespace"`
	} `json:"metadata"`
	Items []json.RawMessage `json:"items"`
}

// mayBeList reports whether a kind is that of a list, or is not known yet.
func mayBeList(kind string) bool { return kind == "" || strings.HasSuffix(kind, "List") }

func (e entry) String() string {
	place := fmt.Sprintf("the document at line %d", e.line)
	if e.path != "" {
		place = e.path + " of " + place
	}
	name := strings.TrimPrefix(e.Metadata.Namespace+"/"+e.Metadata.Name, "/")
	if what := strings.TrimSpace(e.Kind + " " + name); what != "" {
		return fmt.Sprintf("%.400s (%s)", what, place)
	}
	return place
}

// scanner cuts a file into entries.
type scanner struct {
	in   *input
	each func(entry) error
	// findDuplicates asks for duplicates, the paths of the keys that the current YAML document
	// repeats. They do not survive its conversion to JSON.
	findDuplicates bool
	duplicates     []string
	aliasMemory    float64
	entries        int
	sawList        bool
}

// scan calls s.each for every object in r.
func (s *scanner) scan(r io.Reader) (err error) {
	s.in, err = newInput(r)
	if err != nil {
		return err
	}
	for err == nil {
		err = s.document()
	}
	switch {
	case err != io.EOF: //nolint:errorlint // A wrapped EOF is a caller's own error.
		return err
	case s.entries == 0 && s.sawList:
		return errEmptyList
	case s.entries == 0:
		return errNoObjects
	}
	return nil
}

// document reads the next document. It returns io.EOF if there is none.
func (s *scanner) document() error {
	s.in.objectBytes = 0
	s.duplicates = nil
	for inComment := false; ; s.in.skip() {
		line, err := s.in.peek()
		if err != nil {
			return err
		}
		if inComment && !s.in.atLineStart() {
			continue
		}
		if s.in.atLineStart() && isSeparator(line) {
			s.in.used += len("---")
			line = line[len("---"):]
		}
		text := bytes.TrimSpace(line)
		inComment = len(text) > 0 && (text[0] == '#' || bytes.HasPrefix(line, []byte("%YAML")))
		switch {
		case len(text) == 0 || inComment:
		case s.startsJSON(text):
			return s.jsonDocument()
		default:
			return s.yamlDocument()
		}
	}
}

func isSeparator(line []byte) bool {
	return (bytes.HasPrefix(line, []byte("---")) || bytes.HasPrefix(line, []byte("..."))) &&
		(len(line) == 3 || unicode.IsSpace(rune(line[3])))
}

// object passes on the object in e.data, or the items if it is a list. The item of a typed list
// may leave its kind to that list.
func (s *scanner) object(e entry, in *list) error {
	items := list{line: e.line, path: e.path}
	if in != nil {
		items.depth = in.depth + 1
	}
	if items.depth > maxListDepth {
		return fmt.Errorf("%v: lists are nested more than %d deep", e, maxListDepth)
	}
	var err error
	switch e.data[0] {
	case 'n':
		return nil
	case '[':
		err = json.Unmarshal(e.data, &e.Items)
	case '{':
		// A field of the wrong type is left empty here, and reported when the object is decoded.
		_ = kjson.UnmarshalCaseSensitivePreserveInts(e.data, &e.header)
	default:
		err = fmt.Errorf("%.60s is not a Kubernetes object", e.data)
	}
	if err != nil {
		return fmt.Errorf("%v: %w", e, err)
	}
	if mayBeList(e.Kind) && (e.Items != nil || isEmptyList(e)) {
		return items.finish(s, e.header)
	}
	if e.Kind == "" && in != nil {
		if in.kind == "" && !in.complete {
			in.waiting = append(in.waiting, e)
			return nil
		}
		e.Kind = strings.TrimSuffix(in.kind, "List")
		if e.APIVersion == "" && e.Kind != "" {
			e.APIVersion = in.apiVersion
		}
	}
	if len(e.data) == len("{}") {
		return nil
	}
	s.entries++
	if err := s.each(e); err != nil {
		return fmt.Errorf("%v: %w", e, err)
	}
	return nil
}

// isEmptyList tells a list without items from a custom resource whose kind ends in "List".
func isEmptyList(e entry) bool { return e.Kind != "" && e.Metadata.Name == "" }

// list is a list whose items are being read. kubectl writes a list's kind after its items.
type list struct {
	apiVersion, kind string
	line             int
	path             string
	depth            int
	items            int     // how many were added
	waiting          []entry // items that need the list's kind, which is not known yet
	complete         bool    // nothing more will be learnt about the kind
}

// add passes on h.Items.
func (l *list) add(s *scanner, h header) error {
	l.apiVersion = h.APIVersion
	l.kind = h.Kind
	for _, data := range h.Items {
		path := joinPath(l.path, fmt.Sprintf("items[%d]", l.items))
		l.items++
		if err := s.object(entry{data: data, line: l.line, path: path}, l); err != nil {
			return err
		}
	}
	s.in.objectBytes = 0
	return nil
}

// finish passes on the waiting items, and the last ones.
func (l *list) finish(s *scanner, h header) error {
	l.apiVersion = h.APIVersion
	l.kind = h.Kind
	l.complete = true
	s.sawList = true
	for _, e := range l.waiting {
		if err := s.object(e, l); err != nil {
			return err
		}
	}
	return l.add(s, h)
}

func joinPath(parent, field string) string {
	if parent == "" {
		return field
	}
	return parent + "." + field
}

// fileError names the file at fault. Its text is one printable line, whatever the file held.
type fileError struct {
	name string
	err  error
}

func (e fileError) Unwrap() error { return e.err }

func (e fileError) Error() string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}, e.name+": "+e.err.Error())
}
