package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// startsJSON tells JSON from flow-style YAML by whether the first key is quoted. text is the
// first line of a document, trimmed.
func (s *scanner) startsJSON(text []byte) bool {
	if text[0] != '{' && text[0] != '[' {
		return false
	}
	const opening = "{[ \t\r\n"
	rest := bytes.TrimLeft(text, opening)
	if len(rest) == 0 {
		// Looking ahead may move the buffer that the chunk lies in.
		s.in.chunk = bytes.Clone(s.in.chunk)
		ahead, _ := s.in.r.Peek(256) // Fewer bytes will do; an error comes again on reading.
		rest = bytes.TrimLeft(ahead, opening)
	}
	return len(rest) == 0 || rest[0] == '"' || rest[0] == '}' || rest[0] == ']'
}

// jsonDocument reads one JSON value, and leaves the input just after it.
func (s *scanner) jsonDocument() error {
	d := jsonReader{scanner: s, dec: json.NewDecoder(s.in), list: list{line: s.in.line}}
	err := d.read()
	var syntax *json.SyntaxError
	switch {
	case errors.As(err, &syntax):
		return fmt.Errorf("line %d: invalid JSON: %w", s.in.line, err)
	case err == io.EOF || err == io.ErrUnexpectedEOF: //nolint:errorlint // As the decoder returns them.
		return fmt.Errorf("line %d: the file ends in the middle of a JSON value", s.in.line)
	case err != nil:
		return err
	}
	unread, _ := io.Copy(io.Discard, d.dec.Buffered())
	s.in.used -= int(unread)
	return nil
}

// jsonReader reads one JSON value, passing on the items of a list as they come.
type jsonReader struct {
	*scanner
	dec    *json.Decoder
	list   list
	header header
}

func (d *jsonReader) read() error {
	open, err := d.dec.Token()
	if err != nil {
		return err
	}
	if open == json.Delim('[') {
		d.list.complete = true
		d.sawList = true
		return d.items()
	}
	isList := false
	data := []byte{'{'} // the object without its items
	for d.dec.More() {
		key, err := d.dec.Token()
		if err != nil {
			return err
		}
		if key == "items" && mayBeList(d.header.Kind) {
			isList = true
			err = d.itemsField()
		} else {
			data, err = d.field(data, key)
		}
		if err != nil {
			return err
		}
	}
	if _, err := d.dec.Token(); err != nil {
		return err
	}
	if isList {
		return d.list.finish(d.scanner, d.header)
	}
	return d.object(entry{data: append(data, '}'), line: d.list.line}, nil)
}

// field appends the key and the value that comes next to an open JSON object.
func (d *jsonReader) field(object []byte, key json.Token) ([]byte, error) {
	var value json.RawMessage
	if err := d.dec.Decode(&value); err != nil {
		return nil, err
	}
	// A value of the wrong type is reported when the object is decoded.
	switch key {
	case "apiVersion":
		_ = json.Unmarshal(value, &d.header.APIVersion)
	case "kind":
		_ = json.Unmarshal(value, &d.header.Kind)
	}
	quoted, err := json.Marshal(key)
	if len(object) > 1 {
		object = append(object, ',')
	}
	return fmt.Appendf(object, "%s:%s", quoted, []byte(value)), err
}

func (d *jsonReader) itemsField() error {
	open, err := d.dec.Token()
	switch {
	case err != nil || open == nil:
		return err
	case open != json.Delim('['):
		return fmt.Errorf("line %d: items is not an array", d.in.line)
	}
	return d.items()
}

// items reads the rest of an array.
func (d *jsonReader) items() error {
	for d.dec.More() {
		one := d.header
		one.Items = make([]json.RawMessage, 1)
		if err := d.dec.Decode(&one.Items[0]); err != nil {
			return err
		}
		if err := d.list.add(d.scanner, one); err != nil {
			return err
		}
	}
	_, err := d.dec.Token()
	return err
}
