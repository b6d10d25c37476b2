package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"sigs.k8s.io/yaml"

	"github.com/headroom-k8s/headroom/cmd/headroom/internal/display"
)

// format is the value of --output.
type format string

const (
	formatTable format = "table"
	formatJSON  format = "json"
	formatYAML  format = "yaml"
)

func (f *format) addFlag(cmd *cobra.Command) {
	*f = formatTable
	cmd.Flags().VarP(f, "output", "o", "table, json or yaml")
}

func (f *format) String() string { return string(*f) }
func (f *format) Type() string   { return "FORMAT" }

func (f *format) Set(value string) error {
	*f = format(value)
	if *f != formatTable && *f != formatJSON && *f != formatYAML {
		return errors.New("use table, json or yaml")
	}
	return nil
}

// write prints a result: as draw lays it out for people, or as its JSON or YAML for programs.
func write[Result any](cmd *cobra.Command, f format, result Result, draw func(*display.Page)) error {
	out := cmd.OutOrStdout()
	if f == formatTable {
		page := display.NewPage(out)
		draw(page)
		_, err := io.WriteString(out, page.String())
		return err
	}
	text, err := marshal(result)
	if err != nil {
		return err
	}
	// JSON escapes only the ASCII control characters.
	var data []byte
	for line := range strings.Lines(string(text)) {
		data = append(data, display.Clean(strings.TrimSuffix(line, "\n"))+"\n"...)
	}
	if f == formatYAML {
		data, err = yaml.JSONToYAML(data)
		if err != nil {
			return err
		}
	}
	_, err = out.Write(data)
	return err
}

// marshal indents, and leaves signs such as < as they are.
func marshal[Value any](value Value) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return text.Bytes(), err
}

// message makes a protobuf message a result, with its zeros included.
type message struct{ proto.Message }

// messages does the same for several. Its JSON is a list even if it is nil.
type messages[M proto.Message] []M

func (all messages[M]) MarshalJSON() ([]byte, error) {
	list := make([]message, len(all))
	for i, m := range all {
		list[i] = message{m}
	}
	return marshal(list)
}

func (m message) MarshalJSON() ([]byte, error) {
	if !m.ProtoReflect().IsValid() {
		return []byte("null"), nil
	}
	return protojson.MarshalOptions{EmitUnpopulated: true}.Marshal(m.Message)
}

// column is a table's column of words, and numbers one that is aligned to the right.
func column(title string) display.Column  { return display.Column{Title: title} }
func numbers(title string) display.Column { return display.Column{Title: title, Number: true} }
