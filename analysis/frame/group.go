package frame

import (
	"fmt"
	"slices"
	"strings"
)

// Groups are a frame's rows grouped by the values of some columns, in order of first appearance.
// A missing value is a key like any other.
type Groups struct {
	frame Frame
	keys  []*column
	grouping
}

// GroupBy groups the rows by the named columns. With no names it makes one group.
func (f Frame) GroupBy(names ...string) Groups {
	keys, err := f.findColumns(names)
	if err != nil {
		return Groups{frame: Failed(err)}
	}
	return Groups{f, keys, factorize(f.Len(), keys)}
}

// Frames returns each group's rows.
func (g Groups) Frames() ([]Frame, error) {
	if g.frame.err != nil {
		return nil, g.frame.err
	}
	rows, offsets := g.groupIndices()
	frames := make([]Frame, g.count)
	for i := range frames {
		frames[i] = g.frame.take(rows[offsets[i]:offsets[i+1]])
	}
	return frames, nil
}

func (g Groups) keyFrame() Frame { return Frame{columns: g.keys}.take(g.firstRows()) }

// Aggregate has a row for each group: its keys, then the aggregates.
func (g Groups) Aggregate(aggregates ...Aggregate) Frame {
	if g.frame.err != nil {
		return g.frame
	}
	result := g.keyFrame()
	for _, a := range aggregates {
		source, err := g.frame.findColumn(a.column)
		if err != nil {
			return Failed(err)
		}
		reduced, err := a.reduce(source, g.grouping)
		if err != nil {
			return Failed(err)
		}
		result.appendColumn(reduced.renamed(a.name), nil)
	}
	return result.validated()
}

// Head keeps the first n rows of each group, in the frame's order.
func (g Groups) Head(n int) Frame {
	switch {
	case g.frame.err != nil:
		return g.frame
	case n < 0:
		return errorf("Head: n is %d; expected at least 0", n)
	case g.count == 1:
		return g.frame.take(rowRange(0, min(n, g.frame.Len())))
	}
	counts := make([]int, g.count)
	mask := make([]bool, len(g.codes))
	for row, code := range g.codes {
		counts[code]++
		mask[row] = counts[code] <= n
	}
	return g.frame.take(selectedRows(mask))
}

// Rank adds the column "rank": each row's position by the named column, from 1. "-name" ranks the
// largest value first. Ties share the lowest rank, and a missing value has no rank.
func (f Frame) Rank(name string) Frame { return f.GroupBy().Rank(name) }

// Rank is Frame.Rank within each group.
func (g Groups) Rank(name string) Frame {
	c, descending, err := g.frame.findSortColumn(name)
	if err != nil {
		return Failed(err)
	}
	return g.frame.withColumn("rank", rankColumn(c, descending, g.grouping))
}

func rankColumn(c *column, descending bool, g grouping) *column {
	groupKeys := make([]uint64, c.length)
	for row, code := range g.codes {
		groupKeys[row] = uint64(code)
	}
	keys := append([][]uint64{groupKeys}, sortKeys(c, descending)...)
	order := sortRows(keys)
	result := newIntColumn(make([]int, c.length), make([]bool, c.length))
	groupStart, tieStart := 0, 0
	for i, row := range order {
		if groupKeys[row] != groupKeys[order[groupStart]] {
			groupStart = i
		}
		if precedes(order[tieStart], row, keys) {
			tieStart = i
		}
		if c.isMissing(int(row)) {
			result.missing[row] = true
		} else {
			result.ints[row] = tieStart - groupStart + 1
		}
	}
	return result
}

// Ratio adds the column "ratio": the named column divided by its value in the group's baseline
// row, which is the row that satisfies the Query condition baseline. The ratio is missing in a
// group without a baseline row. It is an error if no group has one, or a group has several.
func (g Groups) Ratio(name, baseline string) Frame {
	c, err := g.frame.findColumn(name)
	if err != nil {
		return Failed(err)
	}
	e := g.newEvaluator()
	mask, err := e.evaluateCondition(baseline)
	if err != nil {
		return errorf("Ratio(%q, %q): %w", name, baseline, err)
	}
	rows, err := g.findBaselineRows(mask)
	if err != nil {
		return errorf("Ratio(%q, %q): %w", name, baseline, err)
	}
	ratio, err := e.applyArithmetic("/", operand{column: c}, operand{column: c.take(rows)})
	if err != nil {
		return errorf("Ratio(%q, %q): %w", name, baseline, err)
	}
	return g.frame.withColumn("ratio", e.materialize(ratio))
}

// findBaselineRows returns, for each row, the one row of its group at which mask is true.
func (g Groups) findBaselineRows(mask []bool) ([]int32, error) {
	candidates := selectedRows(mask)
	if len(candidates) == 0 {
		return nil, fmt.Errorf("none of the %d rows is a baseline", len(mask))
	}
	baselines := slices.Repeat([]int32{noRow}, g.count)
	for _, row := range candidates {
		if previous := baselines[g.codes[row]]; previous != noRow {
			return nil, fmt.Errorf("%s has several baseline rows%s; narrow the condition, or group by more columns",
				g.describeGroup(int(row)), g.frame.describeDifference(int(previous), int(row)))
		}
		baselines[g.codes[row]] = row
	}
	return gather(baselines, g.codes, noRow), nil
}

func (g Groups) describeGroup(row int) string {
	if len(g.keys) == 0 {
		return "the frame"
	}
	var parts []string
	for _, key := range g.keys {
		parts = append(parts, fmt.Sprintf("%s %v", key.name, key.cell(row)))
	}
	return "the group with " + strings.Join(parts, ", ")
}

// describeDifference names the columns, other than measurements, in which two rows differ.
func (f Frame) describeDifference(a, b int) string {
	var names []string
	for _, c := range f.columns {
		if c.kind != floatKind && c.cell(a) != c.cell(b) {
			names = append(names, c.name)
		}
	}
	if names == nil {
		return ""
	}
	return ", which differ in " + strings.Join(names, ", ")
}
