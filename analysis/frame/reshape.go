package frame

import (
	"fmt"
	"slices"
)

// Pivot has a row for each value of rows and a column for each value of columns. A cell is the
// aggregate of the source rows that have both values.
func (f Frame) Pivot(rows, columns string, a Aggregate) Frame {
	const valueName = "\x00value" // cannot collide with a key's name
	long := f.GroupBy(rows, columns).Aggregate(a.As(valueName))
	if long.err != nil {
		return long
	}
	byRow, byColumn := long.GroupBy(rows), long.GroupBy(columns)
	if byRow.count*byColumn.count > maxCells {
		return errorf("the pivot would have over %d cells", maxCells)
	}
	sources := slices.Repeat([]int32{noRow}, byRow.count*byColumn.count)
	for row := range long.Len() {
		sources[int(byColumn.codes[row])*byRow.count+int(byRow.codes[row])] = int32(row)
	}
	wide := byRow.keyFrame()
	keys, values := long.columns[1], long.columns[2]
	for code, firstRow := range byColumn.firstRows() {
		name := "missing"
		if key := keys.cell(int(firstRow)); key != nil {
			name = fmt.Sprint(key)
		}
		wide.appendColumn(values.take(sources[code*byRow.count:(code+1)*byRow.count]).renamed(name), nil)
	}
	return wide.validated()
}

// Melt is the inverse of Pivot. It keeps idColumns, and stacks every other column into "variable",
// the column's name, and "value", its cell.
func (f Frame) Melt(idColumns ...string) Frame {
	ids := f.Select(idColumns...)
	if ids.err != nil {
		return ids
	}
	melted := f.Drop(idColumns...)
	if len(melted.columns) == 0 {
		return errorf("Melt: every column is an ID column, so none is left to stack")
	}
	if f.Len()*len(melted.columns)*(len(idColumns)+2) > maxCells {
		return errorf("Melt: the result would have over %d cells", maxCells)
	}
	reference := melted.columns[0]
	variable := &column{name: "variable", kind: stringKind, codes: []int32{}, dictionary: []string{""}}
	for _, c := range melted.columns {
		if !areCompatible(reference, c) {
			return errorf("Melt: %q has %s values and %q has %s values; make one an ID column, or Drop it",
				reference.name, reference.kind, c.name, c.kind)
		}
		if reference.isEmpty() {
			reference = c
		}
		variable.codes = append(variable.codes, slices.Repeat([]int32{int32(len(variable.dictionary))}, c.length)...)
		variable.dictionary = append(variable.dictionary, c.name)
	}
	variable.length = len(variable.codes)
	long := ids.take(slices.Repeat(rowRange(0, f.Len()), len(melted.columns)))
	long.appendColumn(variable, nil)
	long.appendColumn(concatColumns("value", melted.columns...))
	return long.validated()
}

// ValueCounts has a row for each combination of values in the named columns, with its number of
// rows in "count". The most frequent is first. A missing value is counted like any other.
func (f Frame) ValueCounts(name string, moreNames ...string) Frame {
	g := f.GroupBy(append([]string{name}, moreNames...)...)
	if g.frame.err != nil {
		return g.frame
	}
	counts := make([]int, g.count)
	for _, code := range g.codes {
		counts[code]++
	}
	result := g.keyFrame()
	result.appendColumn(newIntColumn(counts, nil).renamed("count"), nil)
	return result.validated().Sort("-count")
}

// Describe has a row of summary statistics for each numeric column.
func (f Frame) Describe() Frame {
	if f.err != nil {
		return f
	}
	all := f.GroupBy()
	var rows []Frame
	for _, c := range f.columns {
		if !c.isNumeric() || c.isEmpty() {
			continue
		}
		name := c.name
		summary := all.Aggregate(Count(name).As("count"), Mean(name).As("mean"), Std(name).As("std"),
			Min(name).As("min"), Quantile(name, 0.25).As("p25"), Median(name).As("median"),
			Quantile(name, 0.75).As("p75"), Max(name).As("max"))
		label := New([]string{"column"}, [][]any{{name}})
		rows = append(rows, fromColumns(slices.Concat(label.columns, summary.columns)))
	}
	return Concat(rows...)
}
