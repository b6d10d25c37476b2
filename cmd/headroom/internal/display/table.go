package display

import (
	"strings"
)

const columnGap = 2

// Column describes a table's column.
type Column struct {
	Title string
	// Number aligns the column to the right, and keeps it from being narrowed.
	Number bool
}

// Cell is text in a style.
type Cell struct {
	Text  string
	Style Style
	whole bool // it must not be wrapped
}

// Table is rows of cells under titles. Where a page is too narrow, the widest columns wrap.
type Table struct {
	columns []Column
	rows    []row
}

// row has a cell for each column, or else a single one that spans them all after its label.
type row struct {
	cells []Cell
	spans bool
	label string
}

// NewTable returns a table with no rows.
func NewTable(columns ...Column) *Table {
	titles := make([]Cell, len(columns))
	for i, column := range columns {
		titles[i] = Cell{Text: column.Title, Style: Faint, whole: true}
	}
	return &Table{columns: columns, rows: []row{{cells: titles}}}
}

// Cells adds a row. There must be no more cells than columns.
func (t *Table) Cells(cells ...Cell) { t.rows = append(t.rows, row{cells: cells}) }

// Row adds a row of plain cells.
func (t *Table) Row(texts ...string) { t.Cells(PlainCells(texts...)...) }

// Heading adds a line across all columns.
func (t *Table) Heading(text string) {
	t.rows = append(t.rows, row{cells: []Cell{{Text: text, Style: Bold}}, spans: true})
}

// Remark adds a paragraph across all columns, hanging from a label.
func (t *Table) Remark(label, text string) {
	t.rows = append(t.rows, row{cells: []Cell{{Text: text}}, spans: true, label: label})
}

// Command is a Remark that stays on one line, so that it can be pasted.
func (t *Table) Command(label, text string) {
	t.rows = append(t.rows, row{cells: []Cell{{Text: text, whole: true}}, spans: true, label: label})
}

// PlainCells makes a cell of each text.
func PlainCells(texts ...string) []Cell {
	cells := make([]Cell, len(texts))
	for i, text := range texts {
		cells[i].Text = text
	}
	return cells
}

// Table adds a table after a gap, unless it has no rows.
func (p *Page) Table(t *Table) {
	if len(t.rows) == 1 {
		return
	}
	p.Gap()
	widths := t.widths(p.width, p.splitWords)
	for _, r := range t.rows {
		switch {
		case !r.spans:
			p.row(t.columns, widths, r.cells)
		case r.cells[0].whole:
			p.line(Clean(r.label + r.cells[0].Text))
		case r.label == "":
			p.Text(r.cells[0].Style, r.cells[0].Text)
		default:
			p.Labelled(Plain, r.label, r.cells[0].Text)
		}
	}
}

func (p *Page) row(columns []Column, widths []int, cells []Cell) {
	wrapped := make([][]string, len(cells))
	height := 0
	for i, cell := range cells {
		wrapped[i] = wrap(cell.Text, widths[i], p.splitWords)
		height = max(height, len(wrapped[i]))
	}
	for y := range height {
		var line strings.Builder
		for i, cell := range cells {
			text := ""
			if y < len(wrapped[i]) {
				text = wrapped[i][y]
			}
			padding := spaces(widths[i] - length(text))
			text = p.paint(cell.Style, text)
			if columns[i].Number {
				line.WriteString(padding + text)
			} else {
				line.WriteString(text + padding)
			}
			line.WriteString(spaces(columnGap))
		}
		p.line(line.String())
	}
}

// widths narrows the columns until they fit: first to their longest words, then further if words
// may be split.
func (t *Table) widths(total int, splitWords bool) []int {
	n := len(t.columns)
	widths := make([]int, n)
	byWord := make([]int, n)
	least := make([]int, n)
	for _, r := range t.rows {
		for i := 0; i < len(r.cells) && !r.spans; i++ {
			text := Clean(r.cells[i].Text)
			widths[i] = max(widths[i], length(text))
			if r.cells[i].whole || t.columns[i].Number {
				least[i] = max(least[i], length(text))
			}
			indent := len(text) - len(strings.TrimLeft(text, " "))
			for word := range strings.FieldsSeq(text) {
				byWord[i] = max(byWord[i], least[i], indent+length(word))
			}
		}
	}
	narrow(widths, byWord, total)
	if splitWords {
		narrow(widths, least, total)
	}
	return widths
}

// narrow takes from the widest column that is above its floor until all fit, or none is.
func narrow(widths, floors []int, total int) {
	excess := columnGap*(len(widths)-1) - total
	for _, width := range widths {
		excess += width
	}
	for ; excess > 0; excess-- {
		widest := -1
		for i, width := range widths {
			if width > max(floors[i], 1) && (widest < 0 || width > widths[widest]) {
				widest = i
			}
		}
		if widest < 0 {
			return
		}
		widths[widest]--
	}
}
