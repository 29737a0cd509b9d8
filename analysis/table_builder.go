package analysis

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/decodelab/decodelab/analysis/frame"
	"github.com/decodelab/decodelab/analysis/internal/formats"
)

// batchRowCount is the number of rows that are held as boxed cells, which take three times the
// memory of a frame's.
const batchRowCount = 4096

// tableBuilder collects a table row by row. Rows may have different columns.
type tableBuilder struct {
	// isSummary leaves out the tool-specific columns, and the profile keys that have a column in a summary.
	isSummary bool

	columns       []*builderColumn
	columnsByName map[string]*builderColumn
	batches       []frame.Frame
	rowCount      int // in all batches, including the current one
	batchRows     int
	err           error
}

type builderColumn struct {
	name  string
	cells []any // of the current batch. Those past its end are missing.
	kinds cellKinds
	// batchKinds are the kinds of the cells that are in finished batches.
	batchKinds cellKinds
}

// buildTable calls addRows once, or twice if a column changes its type after the first batch.
func buildTable(isSummary bool, addRows func(*tableBuilder)) frame.Frame {
	b := &tableBuilder{isSummary: isSummary, columnsByName: map[string]*builderColumn{}}
	for _, name := range sharedColumns {
		b.getColumn(name)
	}
	addRows(b)
	if slices.ContainsFunc(b.columns,
		func(c *builderColumn) bool { return c.kinds.isMixed() && c.batchKinds&^textCells != 0 }) {
		for _, column := range b.columns {
			column.cells = nil
		}
		b.batches = nil
		b.rowCount, b.batchRows = 0, 0
		addRows(b)
	}
	if b.err != nil {
		return frame.Failed(b.err)
	}
	table := b.concatenate()
	if table.Err() != nil {
		return table
	}
	names := table.Names()
	// Tools write some numbers as strings, such as "inf" and "0.00", and some as markers, such as OOM.
	return table.ParseNumbers(slices.DeleteFunc(names, textColumnPattern.MatchString)...)
}

// concatenate lets the empty columns of a large table share one column's storage.
func (b *tableBuilder) concatenate() frame.Frame {
	if len(b.batches) == 0 {
		b.finishBatch(true)
		return b.batches[0]
	}
	b.finishBatch(false)
	var names, emptyNames []string
	for _, column := range b.columns {
		names = append(names, column.name)
		if column.kinds == 0 {
			emptyNames = append(emptyNames, column.name)
		}
	}
	table := frame.Concat(append(b.batches, frame.New(emptyNames[:min(1, len(emptyNames))], nil))...)
	b.batches = nil
	for i := 1; i < len(emptyNames); i++ {
		table = table.Eval(emptyNames[i] + " = " + emptyNames[0])
	}
	return table.Select(names...)
}

// textColumnPattern matches the columns that stay strings even if they look like numbers.
var textColumnPattern = regexp.MustCompile(
	`^(source|model|profile|arm|case|note|hardware|dtype|quantization|section|build)$` +
		`|commit|version|date|hash|digest|(id|name)$`)

// startRow returns false if the table is too large.
func (b *tableBuilder) startRow() bool {
	if len(b.columns)*b.rowCount > formats.MaxTableCells {
		b.err = formats.ErrTooManyCells
		return false
	}
	if b.batchRows == batchRowCount {
		b.finishBatch(false)
	}
	b.rowCount++
	b.batchRows++
	return true
}

// set fills a cell of the current row, unless it has a value already.
func (b *tableBuilder) set(name string, value any) {
	if value == nil {
		return
	}
	column := b.getColumn(name)
	if len(column.cells) == b.batchRows {
		return
	}
	for len(column.cells) < b.batchRows-1 {
		column.cells = append(column.cells, nil)
	}
	column.cells = append(column.cells, value)
	column.kinds |= getKind(value)
}

func (b *tableBuilder) getColumn(name string) *builderColumn {
	column := b.columnsByName[name]
	if column == nil {
		column = &builderColumn{name: name}
		b.columnsByName[name] = column
		b.columns = append(b.columns, column)
	}
	return column
}

func (b *tableBuilder) finishBatch(includeEmpty bool) {
	var names []string
	var columns [][]any
	for _, column := range b.columns {
		if len(column.cells) == 0 && !includeEmpty {
			continue
		}
		if column.kinds.isMixed() {
			convertToText(column.cells)
		} else {
			column.batchKinds |= column.kinds
		}
		names = append(names, column.name)
		columns = append(columns, column.cells)
		column.cells = column.cells[:0]
	}
	b.batches = append(b.batches, newFrame(names, columns, b.batchRows))
	b.batchRows = 0
}

// newFrame treats the cells past the end of a short column as missing.
func newFrame(names []string, columns [][]any, rowCount int) frame.Frame {
	rows := make([][]any, rowCount)
	for r := range rows {
		rows[r] = make([]any, len(names))
		for c, column := range columns {
			if r < len(column) {
				rows[r][c] = column[r]
			}
		}
	}
	return frame.New(names, rows)
}

// cellKinds is a set of types. A column that one tool fills with numbers and another with words becomes text.
type cellKinds uint8

const (
	numberCells cellKinds = 1 << iota
	booleanCells
	textCells
)

func (k cellKinds) isMixed() bool { return k&(k-1) != 0 }

func getKind(cell any) cellKinds {
	switch cell.(type) {
	case nil:
		return 0
	case int, float64:
		return numberCells
	case bool:
		return booleanCells
	}
	return textCells
}

func convertToText(cells []any) {
	for i, cell := range cells {
		if cell != nil {
			cells[i] = fmt.Sprint(cell)
		}
	}
}

// unifyTypes converts cells to text if they are of several kinds.
func unifyTypes(cells []any) []any {
	var kinds cellKinds
	for _, cell := range cells {
		kinds |= getKind(cell)
	}
	if kinds.isMixed() {
		convertToText(cells)
	}
	return cells
}
