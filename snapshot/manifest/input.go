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
)

var (
	errFileTooLarge   = fmt.Errorf("the file is larger than %d GiB: split it", maxFileBytes>>30)
	errObjectTooLarge = fmt.Errorf(
		"one object is larger than %d MiB: if it is a List, write it as kubectl's -o json or -o yaml does",
		maxObjectBytes>>20,
	)
)

// input hands out a file's text in UTF-8, a line at a time. A very long line comes in chunks.
type input struct {
	r     *bufio.Reader
	chunk []byte // valid until the next chunk is read
	used  int    // bytes of chunk that were consumed
	line  int    // the line that chunk is on, from 1
	// continued says that chunk is not the first of its line.
	continued bool
	// fileBytes and objectBytes count toward the limits. Whoever ends an object resets the second.
	fileBytes, objectBytes int64
}

func newInput(r io.Reader) (*input, error) {
	if file, ok := r.(fs.File); ok {
		if info, err := file.Stat(); err == nil && info.Size() > maxFileBytes {
			return nil, errFileTooLarge
		}
	}
	text := transform.NewReader(r, transform.Chain(unicode.BOMOverride(transform.Nop), lineEnds{}))
	return &input{r: bufio.NewReaderSize(text, 64<<10)}, nil
}

// lineEnds turns a lone CR into LF. YAML takes either for a line's end, and documents are cut by line.
type lineEnds struct{ transform.NopResetter }

func (lineEnds) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	n := copy(dst, src)
	if n < len(src) {
		err = transform.ErrShortDst
	} else if !atEOF && bytes.HasSuffix(src, []byte("\r")) {
		n--
		err = transform.ErrShortSrc
	}
	for i := bytes.IndexByte(src[:n], '\r'); i >= 0 && i < n; i++ {
		if src[i] == '\r' && !bytes.HasPrefix(src[i:], []byte("\r\n")) {
			dst[i] = '\n'
		}
	}
	return n, n, err
}

// peek returns what is left of the current chunk, or else the next one. It is never empty.
func (in *input) peek() ([]byte, error) {
	if in.used < len(in.chunk) {
		return in.chunk[in.used:], nil
	}
	in.continued = len(in.chunk) > 0 && in.chunk[len(in.chunk)-1] != '\n'
	chunk, err := in.r.ReadSlice('\n')
	in.chunk = chunk
	in.used = 0
	if len(chunk) == 0 || err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull) {
		return nil, err
	}
	if !in.continued {
		in.line++
	}
	in.fileBytes += int64(len(chunk))
	in.objectBytes += int64(len(chunk))
	switch {
	case in.fileBytes > maxFileBytes:
		return nil, errFileTooLarge
	case in.objectBytes > maxObjectBytes:
		return nil, fmt.Errorf("line %d: %w", in.line, errObjectTooLarge)
	}
	return chunk, nil
}

// skip consumes what peek returned.
func (in *input) skip() { in.used = len(in.chunk) }

// atLineStart reports whether what peek returned begins a line.
func (in *input) atLineStart() bool { return in.used == 0 && !in.continued }

// Read never reads across chunks, so a caller that read too far can step back within the last.
func (in *input) Read(p []byte) (int, error) {
	rest, err := in.peek()
	n := copy(p, rest)
	in.used += n
	return n, err
}
