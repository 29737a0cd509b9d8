// Package frame is an immutable table of named columns.
//
// Operations chain, and the first error is carried to the end of the chain. Err returns it, and
// so does displaying or writing the frame. Len, Names, Has and Rows have no error result, so
// they panic with it rather than describe an empty table.
package frame

import (
	"cmp"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Frame is a table. A cell is an int, a float64, a string, a bool, or nil for a missing value.
// As in pandas, NaN and the string "NaN" are missing.
//
// A numeric column may contain status markers, such as "OOM". They are displayed, written and
// returned as strings, sort after the numbers, and count as missing in calculations.
type Frame struct {
	columns []*column
	err     error
}

// New builds a frame from rows of cells. It accepts any Go integer or float type. A column with
// both ints and floats becomes a column of floats.
func New(names []string, rows [][]any) Frame {
	for r, row := range rows {
		if len(row) != len(names) {
			return errorf("row %d has %d cells for %d columns", r, len(row), len(names))
		}
	}
	var f Frame
	cells := make([]any, len(rows))
	for c, name := range names {
		for r, row := range rows {
			cells[r] = row[c]
		}
		f.appendCells(name, cells)
	}
	return f.validated()
}

// FromStructs has a row for each struct and a column for each exported field. The tag
// `frame:"name"` renames a column, and `frame:"-"` omits it. A nil pointer is missing, and a
// time.Duration is in seconds.
func FromStructs[T any](items []T) Frame {
	itemType := reflect.TypeFor[T]()
	if itemType.Kind() != reflect.Struct {
		return errorf("FromStructs takes a slice of structs, not of %v", itemType)
	}
	var f Frame
	for _, field := range reflect.VisibleFields(itemType) {
		name := cmp.Or(field.Tag.Get("frame"), field.Name)
		if !field.IsExported() || field.Anonymous || name == "-" {
			continue
		}
		cells := make([]any, len(items))
		for i := range items {
			value, err := reflect.ValueOf(items[i]).FieldByIndexErr(field.Index)
			if err == nil && reflect.Indirect(value).IsValid() {
				cells[i] = reflect.Indirect(value).Interface()
			}
		}
		f.appendCells(name, cells)
	}
	return f.validated()
}

// appendCells adds a column to a frame that is under construction, and keeps the first error.
func (f *Frame) appendCells(name string, cells []any) {
	f.appendColumn(newColumn(name, cells))
}

func (f *Frame) appendColumn(c *column, err error) {
	f.err = cmp.Or(f.err, err)
	f.columns = append(f.columns, c)
}

// validated ends the construction of a frame.
func (f Frame) validated() Frame {
	if f.err != nil {
		return Failed(f.err)
	}
	seen := make(map[string]bool, len(f.columns))
	for _, c := range f.columns {
		if seen[c.name] {
			return errorf("two columns are named %q", c.name)
		}
		seen[c.name] = true
	}
	return Frame{columns: slices.Clip(f.columns)} // so that appendColumn on a copy reallocates
}

func fromColumns(columns []*column) Frame { return Frame{columns: columns}.validated() }

// Failed returns a frame that carries err.
func Failed(err error) Frame { return Frame{err: err} }

func errorf(format string, args ...any) Frame { return Failed(fmt.Errorf(format, args...)) }

// Err returns the first error among the operations that produced the frame.
func (f Frame) Err() error { return f.err }

func (f Frame) panicIfFailed() {
	if f.err != nil {
		panic(f.err)
	}
}

// Len returns the row count. It panics if Err is not nil.
func (f Frame) Len() int {
	f.panicIfFailed()
	if len(f.columns) == 0 {
		return 0
	}
	return f.columns[0].length
}

// Names returns the column names. It panics if Err is not nil.
func (f Frame) Names() []string {
	f.panicIfFailed()
	names := make([]string, len(f.columns))
	for i, c := range f.columns {
		names[i] = c.name
	}
	return names
}

// Has reports whether the frame has the named column. It panics if Err is not nil.
func (f Frame) Has(name string) bool {
	f.panicIfFailed()
	return f.columnIndex(name) >= 0
}

// Rows returns each row's cells by column name. It panics if Err is not nil.
func (f Frame) Rows() []map[string]any {
	rows := make([]map[string]any, f.Len())
	for r := range rows {
		rows[r] = f.row(r)
	}
	return rows
}

func (f Frame) row(r int) map[string]any {
	cells := make(map[string]any, len(f.columns))
	for _, c := range f.columns {
		cells[c.name] = c.cell(r)
	}
	return cells
}

// Values returns a column's cells.
func (f Frame) Values(name string) ([]any, error) {
	c, err := f.findColumn(name)
	if err != nil {
		return nil, err
	}
	return c.cells(), nil
}

// Floats returns a numeric column, with NaN for a missing value or a status marker.
func (f Frame) Floats(name string) ([]float64, error) {
	c, err := f.findColumn(name)
	if err != nil {
		return nil, err
	}
	if !c.isNumeric() && !c.isEmpty() {
		return nil, newNotNumericError(c)
	}
	return slices.Clone(c.asFloats()), nil
}

func newNotNumericError(c *column) error {
	return fmt.Errorf("column %q is not numeric; it has %s values", c.name, c.kind)
}

// Number converts a cell to a float. It returns NaN if the cell is missing or not a number.
func Number(cell any) float64 {
	switch cell := cell.(type) {
	case int:
		return float64(cell)
	case float64:
		return cell
	}
	return math.NaN()
}

func (f Frame) columnIndex(name string) int {
	return slices.IndexFunc(f.columns, func(c *column) bool { return c.name == name })
}

func (f Frame) findColumn(name string) (*column, error) {
	if f.err != nil {
		return nil, f.err
	}
	index := f.columnIndex(name)
	if index < 0 {
		return nil, f.newUnknownColumnError(name)
	}
	return f.columns[index], nil
}

func (f Frame) findColumns(names []string) ([]*column, error) {
	columns := make([]*column, len(names))
	for i, name := range names {
		c, err := f.findColumn(name)
		if err != nil {
			return nil, err
		}
		columns[i] = c
	}
	return columns, f.err
}

func (f Frame) newUnknownColumnError(name string) error {
	if len(f.columns) == 0 {
		return fmt.Errorf("no column %q; the frame is empty", name)
	}
	distance := func(other string) int {
		edits := levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(other))
		if strings.Contains(strings.ToLower(other), strings.ToLower(name)) { // "decode" means decode_tokens_per_s
			return min(edits, 2)
		}
		return edits
	}
	nearest := slices.MinFunc(f.Names(), func(a, b string) int { return distance(a) - distance(b) })
	return fmt.Errorf("no column %q; the nearest is %q", name, nearest)
}
