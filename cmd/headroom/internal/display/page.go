// Package display lays out text for people: paragraphs, tables and usage bars. All text that goes
// through it is made printable first, so a name from a cluster cannot drive the terminal.
package display

import (
	"io"
	"os"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
)

// Style is a terminal's code for a way of showing text.
type Style string

// The styles. They show only on a terminal.
const (
	Plain  Style = ""
	Bold   Style = "1"
	Faint  Style = "2"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
)

// Page collects the output of one command.
type Page struct {
	width int
	// splitWords lets a long name be broken. It is off in a pipe, where a name must stay
	// whole for grep.
	splitWords bool
	colour     bool
	text       strings.Builder
}

// NewPage returns a page that suits w: as wide as its terminal and in colour, unless NO_COLOR is
// set, or else plain and 80 columns wide.
func NewPage(w io.Writer) *Page {
	width, ok := TerminalWidth(w)
	if !ok {
		return &Page{width: 80}
	}
	return &Page{width: width, splitWords: true, colour: os.Getenv("NO_COLOR") == ""}
}

// TerminalWidth reports false unless w is a terminal that understands escape sequences.
func TerminalWidth(w io.Writer) (int, bool) {
	file, ok := w.(*os.File)
	if !ok || os.Getenv("TERM") == "dumb" {
		return 0, false
	}
	width, _, err := term.GetSize(int(file.Fd()))
	if width == 0 {
		width = 80
	}
	return max(width, 40), err == nil
}

// Clean turns white space into spaces, and drops whatever else is not printable.
func Clean(s string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case !unicode.IsPrint(r):
			return -1
		}
		return r
	}, s)
}

// Lines is Clean for text that keeps its line breaks.
func Lines(s string) string {
	lines := strings.Split(s, "\n")
	for i := range lines {
		lines[i] = Clean(lines[i])
	}
	return strings.Join(lines, "\n")
}

// String returns all that was added.
func (p *Page) String() string { return p.text.String() }

// Gap adds an empty line, unless the page is empty or ends with one.
func (p *Page) Gap() {
	if p.text.Len() > 0 && !strings.HasSuffix(p.text.String(), "\n\n") {
		p.text.WriteByte('\n')
	}
}

// Text adds a paragraph.
func (p *Page) Text(style Style, text string) {
	for _, line := range wrap(text, p.width, p.splitWords) {
		p.line(p.paint(style, line))
	}
}

// Labelled adds a paragraph that hangs from a label.
func (p *Page) Labelled(style Style, label, text string) {
	label = Clean(label)
	lead := p.paint(style, label)
	for _, line := range wrap(text, p.width-length(label), false) {
		p.line(lead + line)
		lead = spaces(length(label))
	}
}

func (p *Page) line(text string) {
	p.text.WriteString(strings.TrimRight(text, " "))
	p.text.WriteByte('\n')
}

func (p *Page) paint(style Style, text string) string {
	if !p.colour || style == Plain || text == "" {
		return text
	}
	return "\x1b[" + string(style) + "m" + text + "\x1b[0m"
}

// wrap cleans text and breaks it into at least one line, each indented as the first. A word that is
// longer than width overflows, unless splitWords is set.
func wrap(text string, width int, splitWords bool) []string {
	text = Clean(text)
	if length(text) <= width {
		return []string{text}
	}
	if rest := strings.TrimLeft(text, " "); rest != text && width > len(text)-len(rest) {
		indent := text[:len(text)-len(rest)]
		lines := wrap(rest, width-len(indent), splitWords)
		for i := range lines {
			lines[i] = indent + lines[i]
		}
		return lines
	}
	var lines []string
	var line []rune
	for word := range strings.FieldsSeq(text) {
		if len(line) > 0 && len(line)+1+length(word) > width {
			lines = append(lines, string(line))
			line = nil
		} else if len(line) > 0 {
			line = append(line, ' ')
		}
		line = append(line, []rune(word)...)
		for splitWords && len(line) > width {
			cut := cutAt(line[:width])
			lines = append(lines, string(line[:cut]))
			line = line[cut:]
		}
	}
	return append(lines, string(line))
}

// cutAt says how much of a name stays on its line: up to the last punctuation, or else all.
func cutAt(name []rune) int {
	for i := len(name); i > len(name)/2; i-- {
		if strings.ContainsRune("/-.=:", name[i-1]) {
			return i
		}
	}
	return len(name)
}

func length(s string) int { return utf8.RuneCountInString(s) }

func spaces(n int) string { return strings.Repeat(" ", max(n, 0)) }
