package manifest

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// batchBytes is how much of a List is parsed at once. The parser needs some fifty times as much.
const batchBytes = 1 << 20

var (
	itemsKey = regexp.MustCompile(`^items:\s*(#.*)?\s*$`)
	anchor   = regexp.MustCompile(`[-:,\[] +&[\w-]+\s`)
)

// yamlDocument reads up to the next separator.
func (s *scanner) yamlDocument() error {
	start := s.in.nextLine()
	d := yamlReader{scanner: s, root: node{entry: entry{line: start}}, textLine: start, seen: map[string]bool{}}
	for piece := s.in.peek(); len(piece) > 0; piece = s.in.peek() {
		if !s.in.midLine {
			if d.beginsAnother(piece) {
				break
			}
			if err := d.beginLine(piece); err != nil {
				return err
			}
		}
		d.text = append(d.text, piece...)
		s.in.take(piece)
	}
	if s.in.err != nil {
		return s.in.err
	}
	return d.finish()
}

// yamlReader reads one YAML document. A long List is cut between items into shorter Lists, each
// of them prefix followed by text.
type yamlReader struct {
	*scanner
	root node
	// prefix is the document up to its first item, then the items that were passed on already but
	// define anchors. It is empty until the first item. root.skip counts those items.
	prefix []byte
	// text is what has yet to be parsed, from line textLine on.
	text     []byte
	textLine int

	seen map[string]bool // top-level keys

	section   section
	indent    int   // of the items' dashes
	itemStart []int // offsets in text
}

// section is where in a document the reader is, with regard to a top-level items key.
type section int

const (
	beforeItems section = iota
	atItemsKey
	inItems
	afterItems
)

// beginsAnother reports whether a line repeats one of the keys that a document has once. That is how
// `kubectl get -o yaml >>` appends documents, and the parser would drop the first.
func (d *yamlReader) beginsAnother(line []byte) (repeats bool) {
	for _, key := range []string{"apiVersion:", "kind:", "items:"} {
		if bytes.HasPrefix(line, []byte(key)) {
			repeats = d.seen[key]
			d.seen[key] = true
		}
	}
	return repeats
}

// beginLine follows the document's outline, and passes on a full batch before the next item.
func (d *yamlReader) beginLine(line []byte) error {
	if d.section == beforeItems {
		if bytes.HasPrefix(line, []byte("items:")) && itemsKey.Match(line) {
			d.section = atItemsKey
		}
		return nil
	}
	text := bytes.TrimLeft(line, " ")
	indent := len(line) - len(text)
	text = bytes.TrimSpace(text)
	if d.section == afterItems || len(text) == 0 || text[0] == '#' || d.section == inItems && indent > d.indent {
		return nil
	}
	if isItem := text[0] == '-' && (len(text) == 1 || text[1] == ' '); !isItem || indent < d.indent {
		d.section = afterItems
		return nil
	}
	if d.section == atItemsKey {
		d.section = inItems
		d.indent = indent
		d.prefix = d.text
		d.text = nil
		d.textLine = d.in.nextLine()
	}
	if len(d.text) >= batchBytes && !d.strict {
		if err := d.flush(); err != nil {
			return err
		}
	}
	d.itemStart = append(d.itemStart, len(d.text))
	return nil
}

// flush passes on the items in text.
func (d *yamlReader) flush() error {
	dec, err := d.parse()
	if err != nil {
		return err
	}
	d.root.streams = true
	if err := d.fields(dec, &d.root); err != nil {
		return err
	}
	for i, start := range d.itemStart {
		item := d.text[start:]
		if i+1 < len(d.itemStart) {
			item = d.text[start:d.itemStart[i+1]]
		}
		if len(d.prefix) < batchBytes && bytes.IndexByte(item, '&') >= 0 && anchor.Match(item) {
			d.prefix = append(d.prefix, item...)
			d.root.skip++
		}
	}
	d.text = d.text[:0]
	d.textLine = d.in.nextLine()
	d.itemStart = d.itemStart[:0]
	return nil
}

func (d *yamlReader) finish() error {
	if d.section == inItems && d.seen["apiVersion:"] && !d.seen["kind:"] {
		return fmt.Errorf(
			"the list at line %d ends without the kind that kubectl writes after the items: was the file cut short?",
			d.root.line,
		)
	}
	dec, err := d.parse()
	if err != nil {
		return err
	}
	if d.strict {
		d.duplicates = duplicateKeys(slices.Concat(d.prefix, d.text))
	}
	return d.value(dec, &d.root)
}

// parse returns prefix and text as JSON.
func (d *yamlReader) parse() (*jsontext.Decoder, error) {
	data, err := d.yamlToJSON(slices.Concat(d.prefix, d.text))
	if err == nil {
		return jsontext.NewDecoder(bytes.NewBuffer(data), lenient), nil
	}
	// With blank lines for all that is left out, the parser's line numbers are the file's.
	blank := func(lines int) []byte { return bytes.Repeat([]byte("\n"), max(lines, 0)) }
	gap := d.textLine - d.root.line - bytes.Count(d.prefix, []byte("\n"))
	if _, placed := d.yamlToJSON(slices.Concat(blank(d.root.line-1), d.prefix, blank(gap), d.text)); placed != nil {
		err = placed
	}
	problem := strings.TrimPrefix(err.Error(), "yaml: ")
	switch {
	case bytes.Contains(d.text, []byte("{{")) && bytes.Contains(d.text, []byte(".Values")):
		problem += " (render a Helm chart with `helm template` first)"
	case bytes.Contains(d.text, []byte("\n\t")):
		problem += " (indent with spaces, not tabs)"
	}
	return nil, fmt.Errorf("the document at line %d is not valid YAML: %.300s", d.root.line, problem)
}
