package display

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"
)

// Format is the value of --output.
type Format string

const (
	formatTable Format = "table"
	formatJSON  Format = "json"
	formatYAML  Format = "yaml"
)

// AddFlag adds --output to a command.
func (f *Format) AddFlag(cmd *cobra.Command) {
	*f = formatTable
	cmd.Flags().VarP(f, "output", "o", "table, json or yaml")
	all := []string{string(formatTable), string(formatJSON), string(formatYAML)}
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(all, cobra.ShellCompDirectiveNoFileComp)))
}

func (f *Format) String() string { return string(*f) }
func (f *Format) Type() string   { return "FORMAT" }

func (f *Format) Set(value string) error {
	*f = Format(value)
	if *f != formatTable && *f != formatJSON && *f != formatYAML {
		return errors.New("use table, json or yaml")
	}
	return nil
}

// Write prints a result: as draw lays it out for people, or as its JSON or YAML for programs.
func Write[Result any](cmd *cobra.Command, f Format, result Result, draw func(*Page)) error {
	out := cmd.OutOrStdout()
	if f == formatTable {
		page := NewPage(out)
		draw(page)
		_, err := io.WriteString(out, page.String())
		return err
	}
	text, err := Marshal(result)
	if err != nil {
		return err
	}
	// JSON escapes only the ASCII control characters.
	data := []byte(Lines(string(text)))
	if f == formatYAML {
		data, err = yaml.JSONToYAML(data)
		if err != nil {
			return err
		}
	}
	_, err = out.Write(data)
	return err
}

// Marshal indents, and leaves signs such as < as they are.
func Marshal[Value any](value Value) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return text.Bytes(), err
}
