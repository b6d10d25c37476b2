package manifest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"

	"github.com/go-json-experiment/json/jsontext"
)

var (
	errNoObjects = errors.New("the file holds no objects")
	errEmptyList = fmt.Errorf("%w, only an empty list", errNoObjects)

	// jsonStart tells JSON from flow-style YAML by whether the first key is quoted.
	jsonStart = regexp.MustCompile(`^\s*[{\[][{\[\s]*["}\]]`)
)

// scanner cuts a file into entries.
type scanner struct {
	in   *input
	each func(entry) error
	// strict is for a file of workloads, which may neither repeat keys nor grow much by its aliases.
	strict bool
	// duplicates has the paths of the keys that the current YAML document repeats, if strict is set.
	// They do not survive its conversion to JSON.
	duplicates  []string
	aliasMemory float64
	entries     int
	sawList     bool
	// foreign is the first fault of a file in which nothing has looked like a Kubernetes object so far.
	foreign error
}

// foreignError is a file of other data, such as a support bundle has beside the objects.
type foreignError struct{ error }

// putOff takes the fault of a value that is nothing like an object. It returns that if the file has objects too.
func (s *scanner) putOff(fault error) error {
	if s.entries > 0 {
		return fault
	}
	s.foreign = cmp.Or(s.foreign, fault)
	return nil
}

// scan calls each for every object in r. name stands for the file in errors.
func scan(name string, r io.Reader, strict bool, each func(entry) error) (err error) {
	s := &scanner{in: newInput(r), each: each, strict: strict}
	for err == nil && len(s.in.ahead()) > 0 {
		err = s.next()
	}
	switch err = cmp.Or(s.in.err, err); {
	case s.foreign != nil && s.entries == 0:
		return fileError{name, foreignError{s.foreign}}
	case s.foreign != nil || err != nil:
		return fileError{name, cmp.Or(s.foreign, err)}
	case s.entries > 0:
		return nil
	case s.sawList:
		return fileError{name, errEmptyList}
	}
	return fileError{name, errNoObjects}
}

// next reads a document, or passes over a line that comes before one.
func (s *scanner) next() error {
	s.in.objectBytes = 0
	s.duplicates = nil
	line := s.in.peek()
	switch text := bytes.TrimSpace(line); {
	case len(line) == 0:
		s.in.take([]byte("---"))
	case len(text) == 0:
		s.in.take(line)
	case text[0] == '#' || bytes.HasPrefix(line, []byte("%YAML")):
		s.in.skipLine()
	case jsonStart.Match(s.in.ahead()):
		return s.jsonDocument()
	default:
		return s.yamlDocument()
	}
	return nil
}

// jsonDocument reads JSON values until the decoder has no more of their line, so that any form may follow.
func (s *scanner) jsonDocument() (err error) {
	dec := jsontext.NewDecoder(s.in, lenient)
	for more := true; more && err == nil; more = len(bytes.TrimSpace(dec.UnreadBuffer())) > 0 {
		dec.PeekKind() // This reads on to the line where the value starts.
		s.in.objectBytes = 0
		err = s.value(dec, &node{entry: entry{line: s.in.line}, streams: true})
	}
	// The errors of s.each are wrapped, and so are not taken for the decoder's.
	syntax, invalid := err.(*jsontext.SyntacticError) //nolint:errorlint // See above.
	switch {
	case !invalid:
		return err
	case errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("line %d: the file ends in the middle of a JSON value", s.in.line)
	}
	return fmt.Errorf("line %d: invalid JSON: %w", s.in.line, syntax.Err)
}
