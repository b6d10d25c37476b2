package display

import (
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestNumbers(t *testing.T) {
	got := []string{
		Count(0), Count(-100), Count(1234567), Plural(1, "node"), Plural(2000, "node"),
		Decimal(0.25), Decimal(100), Decimal(31999.6), Bytes(512), Bytes(1.5 * (1 << 30)), Bytes(10 << 40),
		Bar(4, 2, 10).Text, Bar(30, 0, 10).Text, Bar(1, 0, 0).Text,
	}
	want := []string{
		"0", "-100", "1,234,567", "1 node", "2,000 nodes",
		"0.25", "100", "32,000", "512", "1.5Gi", "10Ti",
		"████▒▒░░░░  60%", "██████████ 300%", "",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestTableFitsThePage(t *testing.T) {
	table := NewTable(Column{Title: "NAME"}, Column{Title: "N", Number: true}, Column{Title: "WHY"})
	table.Row("a-very-long-name-indeed", "1,000", "no room at all")
	table.Row("  indented/and-too-long", "2")
	table.Remark("  see: ", "the long remark that hangs from its label")
	for _, c := range []struct {
		page *Page
		want string
	}{
		{&Page{width: 38}, `
NAME                         N  WHY
a-very-long-name-indeed  1,000  no
                                room
                                at all
  indented/and-too-long      2
  see: the long remark that hangs from
       its label
`},
		{&Page{width: 30, splitWords: true}, `
NAME                   N  WHY
a-very-long-name-  1,000  no
indeed                    room
                          at
                          all
  indented/and-        2
  too-long
  see: the long remark that
       hangs from its label
`},
	} {
		c.page.Table(table)
		if diff := cmp.Diff(c.want, "\n"+c.page.String()); diff != "" {
			t.Error(diff)
		}
	}
}

func TestOnlyThePageSendsEscapes(t *testing.T) {
	const hostile = "a\x1b[2J\u009b\u202eb\r\nc"
	for page, want := range map[*Page]string{
		NewPage(io.Discard):       "a[2Jb  c\n",
		{width: 80, colour: true}: "\x1b[31ma[2Jb  c\x1b[0m\n",
	} {
		page.Text(Red, hostile)
		if got := page.String(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	page := NewPage(io.Discard)
	table := NewTable(Column{Title: hostile})
	table.Row(hostile)
	table.Heading(hostile)
	table.Remark(hostile, hostile)
	page.Table(table)
	if got := page.String(); strings.ContainsAny(got, "\x1b\u009b\u202e\r") {
		t.Errorf("control character in %q", got)
	}
}
