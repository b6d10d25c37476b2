package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	kjson "sigs.k8s.io/json"
)

// batchBytes is how much of a List is parsed at once. The parser needs some fifty times as much.
const batchBytes = 1 << 20

var (
	itemsKey = regexp.MustCompile(`^items:\s*(#.*)?\s*$`)
	anchor   = regexp.MustCompile(`[-:,\[] +&[\w-]+\s`)
)

// yamlDocument reads up to the next separator.
func (s *scanner) yamlDocument() error {
	d := yamlReader{scanner: s, list: list{line: s.in.line}, textLine: s.in.line}
	for first := true; ; first = false {
		line, err := s.in.peek()
		if errors.Is(err, io.EOF) || err == nil && !first && s.in.atLineStart() && isSeparator(line) {
			return d.finish()
		}
		if err != nil {
			return err
		}
		if s.in.atLineStart() && bytes.HasPrefix(line, []byte("==== START logs for ")) {
			return fmt.Errorf("line %d: `kubectl cluster-info dump` prints logs among the objects: "+
				"run it with --all-namespaces --output-directory=FOLDER, and name that folder", s.in.line)
		}
		if s.in.atLineStart() && !s.findDuplicates {
			if d.repeatsType(line) {
				return d.finish()
			}
			if err := d.beginLine(line); err != nil {
				return err
			}
		}
		d.text = append(d.text, line...)
		s.in.skip()
	}
}

// yamlReader reads one YAML document. A long List is cut between items into shorter Lists, each
// of them prefix followed by text.
type yamlReader struct {
	*scanner
	list list
	// prefix is the document up to its first item, then the items that were passed on already but
	// define anchors. It is empty until the first item. prefixItems counts those items.
	prefix      []byte
	prefixItems int
	// text is what has yet to be parsed, from line textLine on.
	text     []byte
	textLine int

	hasAPIVersion, hasKind bool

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

// repeatsType reports whether line is a second top-level apiVersion or kind. That begins another
// document, as `kubectl get -o yaml >>` appends them, where the parser would drop the first.
func (d *yamlReader) repeatsType(line []byte) (repeats bool) {
	switch {
	case bytes.HasPrefix(line, []byte("apiVersion:")):
		repeats = d.hasAPIVersion
		d.hasAPIVersion = true
	case bytes.HasPrefix(line, []byte("kind:")):
		repeats = d.hasKind
		d.hasKind = true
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
		d.textLine = d.in.line
	}
	if len(d.text) >= batchBytes {
		if err := d.flush(); err != nil {
			return err
		}
	}
	d.itemStart = append(d.itemStart, len(d.text))
	return nil
}

// flush passes on the items in text.
func (d *yamlReader) flush() error {
	h, err := d.batch()
	if err != nil {
		return err
	}
	for i, start := range d.itemStart {
		item := d.text[start:]
		if i+1 < len(d.itemStart) {
			item = d.text[start:d.itemStart[i+1]]
		}
		if len(d.prefix) < batchBytes && bytes.IndexByte(item, '&') >= 0 && anchor.Match(item) {
			d.prefix = append(d.prefix, item...)
			d.prefixItems++
		}
	}
	d.text = d.text[:0]
	d.textLine = d.in.line
	d.itemStart = d.itemStart[:0]
	return d.list.add(d.scanner, h)
}

func (d *yamlReader) finish() error {
	if d.section == inItems && d.hasAPIVersion && !d.hasKind {
		return fmt.Errorf(
			"the list at line %d ends without the kind that kubectl writes after the items: was the file cut short?",
			d.list.line,
		)
	}
	if d.list.items > 0 {
		h, err := d.batch()
		if err != nil {
			return err
		}
		return d.list.finish(d.scanner, h)
	}
	data, err := d.toJSON()
	if err != nil {
		return err
	}
	if d.findDuplicates {
		d.duplicates = duplicateKeys(d.text)
	}
	return d.object(entry{data: data, line: d.list.line}, nil)
}

// batch parses a part of a List, and leaves out the items that were passed on before.
func (d *yamlReader) batch() (header, error) {
	var h header
	data, err := d.toJSON()
	if err != nil {
		return h, err
	}
	if err := kjson.UnmarshalCaseSensitivePreserveInts(data, &h); err != nil {
		return h, fmt.Errorf("the list at line %d: %w", d.list.line, err)
	}
	h.Items = h.Items[min(d.prefixItems, len(h.Items)):]
	return h, nil
}

func (d *yamlReader) toJSON() ([]byte, error) {
	data, err := d.yamlToJSON(slices.Concat(d.prefix, d.text))
	if err == nil {
		return data, nil
	}
	// With blank lines for all that is left out, the parser's line numbers are the file's.
	blank := func(lines int) []byte { return bytes.Repeat([]byte("\n"), max(lines, 0)) }
	gap := d.textLine - d.list.line - bytes.Count(d.prefix, []byte("\n"))
	if _, placed := d.yamlToJSON(slices.Concat(blank(d.list.line-1), d.prefix, blank(gap), d.text)); placed != nil {
		err = placed
	}
	problem := strings.TrimPrefix(err.Error(), "yaml: ")
	switch {
	case bytes.Contains(d.text, []byte("{{")) && bytes.Contains(d.text, []byte(".Values")):
		problem += " (render a Helm chart with `helm template` first)"
	case bytes.Contains(d.text, []byte("\n\t")):
		problem += " (indent with spaces, not tabs)"
	}
	return nil, fmt.Errorf("the document at line %d is not valid YAML: %.300s", d.list.line, problem)
}
