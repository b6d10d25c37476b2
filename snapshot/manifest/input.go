package manifest

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxFileBytes   = 16 << 30
	maxObjectBytes = 64 << 20
	// lookAheadBytes is how much of the text can be seen before it is taken. A longer line comes in pieces.
	lookAheadBytes = 4 << 10
)

var (
	errFileTooLarge   = fmt.Errorf("the file is larger than %d GiB: split it", maxFileBytes>>30)
	errObjectTooLarge = fmt.Errorf(
		"one object is larger than %d MiB: if it is a List, write it as kubectl's -o json or -o yaml does",
		maxObjectBytes>>20,
	)
	errLogsAmongObjects = errors.New("`kubectl cluster-info dump` prints logs among the objects: " +
		"run it with --all-namespaces --output-directory=FOLDER, and name that folder")
)

// input hands out a file's text in UTF-8, a line at a time, and keeps it within the limits.
// Once err is set, the text seems to have ended.
type input struct {
	r   *bufio.Reader
	err error
	// line is that of the last piece taken, from 1. midLine says that the piece did not end it.
	line    int
	midLine bool
	// fileBytes and objectBytes count toward the limits. Whoever ends an object resets the second.
	fileBytes, objectBytes int64
}

func newInput(r io.Reader) *input {
	in := &input{r: bufio.NewReaderSize(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), 64<<10)}
	if file, ok := r.(fs.File); ok {
		if info, err := file.Stat(); err == nil && info.Size() > maxFileBytes {
			in.err = errFileTooLarge
		}
	}
	return in
}

// ahead returns the text that comes next, which is valid until the next call.
func (in *input) ahead() []byte {
	text, err := in.r.Peek(lookAheadBytes)
	if in.err == nil && !errors.Is(err, io.EOF) {
		in.err = err
	}
	if in.err != nil {
		return nil
	}
	return text
}

// peek returns the rest of the line, or a piece of it. It is empty at the end of a document.
func (in *input) peek() []byte {
	text := in.ahead()
	if !in.midLine && startsWithSeparator(text) {
		return nil
	}
	// As in YAML, a line ends with LF, CRLF or CR.
	if i := bytes.IndexByte(text, '\n'); i >= 0 {
		text = text[:i+1]
	}
	if i := bytes.IndexByte(text, '\r'); i >= 0 && string(text[i:]) != "\r\n" {
		text = text[:i+1]
	}
	return text
}

// take consumes a piece from the start of what is ahead.
func (in *input) take(piece []byte) {
	if !in.midLine {
		in.line++
	}
	in.fileBytes += int64(len(piece))
	in.objectBytes += int64(len(piece))
	switch {
	case in.fileBytes > maxFileBytes:
		in.err = errFileTooLarge
	case in.objectBytes > maxObjectBytes:
		in.err = fmt.Errorf("line %d: %w", in.line, errObjectTooLarge)
	case !in.midLine && bytes.HasPrefix(piece, []byte("==== START logs for ")):
		in.err = fmt.Errorf("line %d: %w", in.line, errLogsAmongObjects)
	}
	last := piece[len(piece)-1]
	in.midLine = last != '\n' && last != '\r'
	_, _ = in.r.Discard(len(piece)) // It is in the buffer.
}

// nextLine is the line of what is ahead.
func (in *input) nextLine() int {
	if in.midLine {
		return in.line
	}
	return in.line + 1
}

// skipLine consumes the rest of the line.
func (in *input) skipLine() {
	for piece := in.peek(); len(piece) > 0; piece = in.peek() {
		if in.take(piece); !in.midLine {
			return
		}
	}
}

// Read gives the text up to the end of the document. It never reads past a line, so that a decoder's
// error is on the current one.
func (in *input) Read(p []byte) (int, error) {
	piece := in.peek()
	n := copy(p, piece)
	if n == 0 {
		return 0, io.EOF
	}
	in.take(piece[:n])
	return n, nil
}

func startsWithSeparator(text []byte) bool {
	return (bytes.HasPrefix(text, []byte("---")) || bytes.HasPrefix(text, []byte("..."))) && (len(text) == 3 || text[3] <= ' ')
}
