package manifest

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/transform"
)

func TestOnlyALoneCRBecomesLF(t *testing.T) {
	text := strings.Repeat("a\r\nb\rc\r\r\n", 2000) + "\r"
	want := strings.Repeat("a\r\nb\nc\n\r\n", 2000) + "\n"
	for name, r := range map[string]io.Reader{"at once": strings.NewReader(text), "byte by byte": iotest.OneByteReader(strings.NewReader(text))} {
		if got, err := io.ReadAll(transform.NewReader(r, lineEnds{})); err != nil || string(got) != want {
			t.Errorf("read %s: got %.40q and %v, want %.40q", name, got, err, want)
		}
	}
}
