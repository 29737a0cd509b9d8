package frame

import (
	"slices"

	"github.com/decodelab/decodelab/analysis/internal/csvtable"
)

// Select keeps the named columns, in that order.
func (f Frame) Select(names ...string) Frame {
	columns, err := f.findColumns(names)
	if err != nil {
		return Failed(err)
	}
	return fromColumns(columns)
}

// Drop removes the named columns.
func (f Frame) Drop(names ...string) Frame {
	if _, err := f.findColumns(names); err != nil {
		return Failed(err)
	}
	return f.dropColumns(func(c *column) bool { return slices.Contains(names, c.name) })
}

// DropEmpty removes the columns that have no value.
func (f Frame) DropEmpty() Frame { return f.dropColumns((*column).isEmpty) }

func (f Frame) dropColumns(predicate func(*column) bool) Frame {
	f.columns = slices.Clip(slices.DeleteFunc(slices.Clone(f.columns), predicate))
	return f
}

// Rename changes the name of a column.
func (f Frame) Rename(from, to string) Frame {
	c, err := f.findColumn(from)
	if err != nil {
		return Failed(err)
	}
	columns := slices.Clone(f.columns)
	columns[f.columnIndex(from)] = c.renamed(to)
	return fromColumns(columns)
}

// ParseNumbers converts each named string column to numbers if ReadCSV would read it as numeric.
// It leaves other columns unchanged.
func (f Frame) ParseNumbers(names ...string) Frame {
	columns, err := f.findColumns(names)
	if err != nil {
		return Failed(err)
	}
	result := slices.Clone(f.columns)
	for _, c := range columns {
		if c.kind != stringKind {
			continue
		}
		values, err := csvtable.InferValues(c.dictionary)
		if err != nil {
			continue // a cell such as "1,234" is ambiguous, so the column stays text
		}
		if parsed, err := newColumn(c.name, values); err == nil && parsed.isNumeric() && !parsed.isEmpty() {
			result[f.columnIndex(c.name)] = parsed.take(c.codes)
		}
	}
	return fromColumns(result)
}

// Filter keeps the rows for which predicate is true. Query is shorter, and checks column names.
func (f Frame) Filter(predicate func(row map[string]any) bool) Frame {
	if f.err != nil {
		return f
	}
	mask := make([]bool, f.Len())
	for row := range mask {
		mask[row] = predicate(f.row(row))
	}
	return f.take(selectedRows(mask))
}

// With adds or replaces a column, computed from each row's cells by column name. Eval is shorter,
// and checks column names.
//
// A misspelled name reads as nil. So if every result is missing, and stays missing for a row
// without missing cells, With fails. To check that, it calls compute once more.
func (f Frame) With(name string, compute func(row map[string]any) any) Frame {
	if f.err != nil {
		return f
	}
	cells := make([]any, f.Len())
	for row := range cells {
		cells[row] = compute(f.row(row))
	}
	c, err := newColumn(name, cells)
	if err != nil {
		return Failed(err)
	}
	if c.length > 0 && c.isEmpty() && f.isMissingForCompleteRow(compute) {
		return errorf("With(%q): the result is missing in all %d rows; check the column names that the function reads",
			name, c.length)
	}
	return f.withColumn(name, c)
}

// isMissingForCompleteRow calls compute on the first row, with its missing cells filled in.
func (f Frame) isMissingForCompleteRow(compute func(row map[string]any) any) (isMissing bool) {
	placeholders := [...]any{floatKind: 1.0, intKind: 1, boolKind: true, stringKind: "1"}
	row := f.row(0)
	for _, c := range f.columns {
		if c.isMissing(0) {
			row[c.name] = placeholders[c.kind]
		}
	}
	// A type assertion that fails on a placeholder shows that compute reads an existing column.
	defer func() { _ = recover() }()
	result, err := newColumn("", []any{compute(row)})
	return err == nil && result.isEmpty()
}

// withColumn adds c as a derived column, or replaces the column of that name.
func (f Frame) withColumn(name string, c *column) Frame {
	c = c.renamed(name)
	columns := slices.Clone(f.columns)
	if index := f.columnIndex(name); index >= 0 {
		c.derived = columns[index].derived
		columns[index] = c
	} else {
		c.derived = true
		columns = append(columns, c)
	}
	return fromColumns(columns)
}

// Head keeps the first n rows.
func (f Frame) Head(n int) Frame { return f.GroupBy().Head(n) }

// Tail keeps the last n rows.
func (f Frame) Tail(n int) Frame {
	switch {
	case f.err != nil:
		return f
	case n < 0:
		return errorf("Tail: n is %d; expected at least 0", n)
	}
	return f.take(rowRange(max(f.Len()-n, 0), f.Len()))
}

// Take keeps the rows at the given indices, in that order.
func (f Frame) Take(indices ...int) Frame {
	if f.err != nil {
		return f
	}
	rows := make([]int32, len(indices))
	for i, index := range indices {
		if index < 0 || index >= f.Len() {
			return errorf("Take: the index is %d; expected 0 to %d", index, f.Len()-1)
		}
		rows[i] = int32(index)
	}
	return f.take(rows)
}

// Where keeps the rows whose cell compares with value as operator says: one of == != < <= > >=.
// A missing cell satisfies only !=.
func (f Frame) Where(name, operator string, value any) Frame {
	c, err := f.findColumn(name)
	if err != nil {
		return Failed(err)
	}
	if !slices.Contains(comparisonOperators, operator) {
		return errorf("unknown comparison %q; use one of == != < <= > >=, or Query", operator)
	}
	target, err := newScalar(value)
	if err != nil || target.isEmpty() {
		return errorf("column %q (%s) cannot be compared with %#v", name, c.kind, value)
	}
	e := evaluator{frame: f}
	mask, err := e.compare(operator, operand{column: c}, target)
	if err != nil {
		return Failed(err)
	}
	return f.take(selectedRows(mask.bools))
}

// Distinct keeps the first row for each combination of values in the named columns, or in all
// columns if none is named.
func (f Frame) Distinct(names ...string) Frame {
	columns, err := f.findColumns(names)
	if err != nil {
		return Failed(err)
	}
	if len(names) == 0 {
		columns = f.columns
	}
	return f.take(factorize(f.Len(), columns).firstRows())
}

// selectedRows returns the indices at which mask is true. Its loops have no data-dependent branch.
func selectedRows(mask []bool) []int32 {
	count := 0
	for _, selected := range mask {
		count += boolToInt(selected)
	}
	rows := make([]int32, count+1)
	next := 0
	for row, selected := range mask {
		rows[next] = int32(row)
		next += boolToInt(selected)
	}
	return rows[:count]
}

func (f Frame) take(rows []int32) Frame {
	columns := make([]*column, len(f.columns))
	for i, c := range f.columns {
		columns[i] = c.take(rows)
	}
	return Frame{columns: columns, err: f.err}
}
