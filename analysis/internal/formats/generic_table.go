package formats

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/decodelab/decodelab/analysis/internal/csvtable"
	"github.com/decodelab/decodelab/analysis/internal/schema"
)

// MaxTableCells bounds the memory that rows with different columns can take.
const MaxTableCells = 100_000_000

// ErrTooManyCells is the error for a table of more than MaxTableCells.
var ErrTooManyCells = fmt.Errorf("the table would have over %d cells, the limit", MaxTableCells)

// sharedColumns maps the normalized names of the columns that every table has to their names.
var sharedColumns = mapSharedColumns()

func mapSharedColumns() map[string]string {
	names := slices.Concat(schema.SetupColumns, []string{
		"source", "profile", "arm", "samples", "decode_tokens_per_s_low", "decode_tokens_per_s_high", "memory_mb", "note",
	})
	for _, metric := range schema.Metrics {
		names = append(names, metric.Column())
	}
	columns := map[string]string{}
	for _, name := range names {
		columns[csvtable.NormalizeColumnName(name)] = name
	}
	delete(columns, "")
	return columns
}

// genericTable keeps every column of a table of no known tool. Columns named like the shared ones
// fill them, so a saved table reads back.
type genericTable struct {
	columns    []*Column
	indexes    map[string]int
	rowCount   int
	hasNumbers bool
	hasMetric  bool
	// err is the first invalid value. It matters only if the table is the file's result.
	err error

	header        *header
	columnIndexes []int // for each of the header's names, or -1
}

func (t *genericTable) mapHeader(h *header) {
	if t.indexes == nil {
		t.indexes = map[string]int{}
	}
	t.header, t.columnIndexes = h, make([]int, len(h.names))
	for i, name := range h.names {
		name = cmp.Or(sharedColumns[csvtable.NormalizeColumnName(name)], name)
		if name == "" {
			t.columnIndexes[i] = -1
			continue
		}
		if _, found := t.indexes[name]; !found {
			t.indexes[name] = len(t.columns)
			t.columns = append(t.columns, &Column{Name: name})
		}
		t.columnIndexes[i] = t.indexes[name]
	}
}

func (t *genericTable) addRow(r *row) error {
	if r.header != t.header {
		t.mapHeader(r.header)
	}
	if len(t.columns)*(t.rowCount+1) > MaxTableCells {
		return ErrTooManyCells
	}
	for i, columnIndex := range t.columnIndexes {
		if columnIndex < 0 {
			continue
		}
		column := t.columns[columnIndex]
		value := r.value(i)
		if value == nil {
			continue
		}
		if column.kinds == nil && r.table != nil { // a CSV's typed column is used, not copied
			typed := r.csvColumn(i)
			typed.Name = column.Name
			column, t.columns[columnIndex] = typed, typed
		}
		if strings.HasSuffix(column.Name, "_s") && sharedColumns[column.Name] != "" && !isStatusMarker(value) {
			t.hasMetric = true
			value = schema.NilIfZero(r.positive(r.names[i]))
			column.set(t.rowCount, value)
		} else if r.table == nil {
			column.set(t.rowCount, value)
		}
		switch value.(type) {
		case int, float64:
			t.hasNumbers = true
		}
	}
	t.rowCount++
	t.err = cmp.Or(t.err, r.err)
	return nil
}

// isStatusMarker is true for a word in place of a number, such as OOM.
func isStatusMarker(value any) bool {
	text, isText := value.(string)
	return isText && !strings.ContainsAny(text, "0123456789")
}

// setGenericTable keeps the columns that have a value.
func (p *parser) setGenericTable(t *genericTable) error {
	p.Columns = slices.DeleteFunc(t.columns, func(column *Column) bool { return column.kinds == nil })
	p.RowCount = t.rowCount
	return t.err
}

// parseGenericCSV reads a table with a header and numbers.
func (p *parser) parseGenericCSV(table *csvtable.Table) error {
	var generic genericTable
	err := forEachCSVRow(table, func(r *row) { r.err = cmp.Or(generic.addRow(r), r.err) })
	if err != nil {
		return err
	}
	if !generic.hasNumbers {
		return ErrUnknownFormat
	}
	return p.setGenericTable(&generic)
}
