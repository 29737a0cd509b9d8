package frame

import (
	"fmt"
	"slices"
)

// Join pairs each row with every row of right that has the same values in the named columns, in
// the order of f. A missing key matches nothing. If both frames have another column of the same
// name, the right one gets the suffix "_right".
func (f Frame) Join(right Frame, on ...string) Frame { return f.join(right, on, innerJoin) }

// LeftJoin is Join, but keeps the rows that have no match.
func (f Frame) LeftJoin(right Frame, on ...string) Frame { return f.join(right, on, leftJoin) }

// OuterJoin is LeftJoin, followed by the rows of right that have no match.
func (f Frame) OuterJoin(right Frame, on ...string) Frame { return f.join(right, on, outerJoin) }

type joinType int

const (
	innerJoin joinType = iota
	leftJoin
	outerJoin
)

// maxCells stops an operation that multiplies rows before it exhausts memory.
const maxCells = 100_000_000

func (f Frame) join(right Frame, on []string, how joinType) Frame {
	leftKeys, err := f.findColumns(on)
	if err != nil {
		return Failed(err)
	}
	rightKeys, err := right.findColumns(on)
	if err != nil {
		return errorf("right side of the join: %w", err)
	}
	if len(on) == 0 {
		return errorf("a join needs the name of a column to match on")
	}
	leftCodes, rightGroups, err := factorizeJoinKeys(leftKeys, rightKeys)
	if err != nil {
		return Failed(err)
	}
	maxRows := max(maxCells/(len(f.columns)+len(right.columns)), f.Len())
	leftRows, rightRows, err := matchRows(leftCodes, rightGroups, how, maxRows)
	if err != nil {
		return Failed(err)
	}
	for _, name := range right.Names() {
		if f.Has(name) && !slices.Contains(on, name) {
			right = right.Rename(name, name+"_right")
		}
	}
	if right.err != nil {
		return right
	}
	left := f
	if leftRows != nil {
		left = f.take(leftRows)
	}
	joined := fromColumns(slices.Concat(left.columns, right.Drop(on...).take(rightRows).columns))
	if how != outerJoin {
		return joined
	}
	unmatched := slices.Repeat([]bool{true}, right.Len())
	for _, row := range rightRows {
		if row != noRow {
			unmatched[row] = false
		}
	}
	return Concat(joined, right.take(selectedRows(unmatched)))
}

// factorizeJoinKeys numbers the keys of both sides together.
func factorizeJoinKeys(left, right []*column) (leftCodes []int32, rightGroups grouping, err error) {
	stacked := make([]*column, len(left))
	for k := range left {
		if !areCompatible(left[k], right[k]) {
			return nil, grouping{}, fmt.Errorf("join on %q: %s and %s values do not mix",
				left[k].name, left[k].kind, right[k].kind)
		}
		stacked[k], err = concatColumns(left[k].name, right[k], left[k])
		if err != nil {
			return nil, grouping{}, err
		}
	}
	all := factorize(stacked[0].length, stacked)
	rightCount := right[0].length
	for _, key := range right {
		for row := range rightCount {
			if key.isMissing(row) && !key.hasString(row) {
				all.codes[row] = int32(all.count) // a group that no left row is in
			}
		}
	}
	return all.codes[rightCount:], grouping{all.codes[:rightCount], all.count + 1}, nil
}

func areCompatible(a, b *column) bool {
	return a.kind == b.kind || a.isNumeric() && b.isNumeric() || a.isEmpty() || b.isEmpty()
}

// matchRows returns the row pairs of a join. leftRows is nil if it is every left row once.
func matchRows(leftCodes []int32, right grouping, how joinType, maxRows int) (leftRows, rightRows []int32, err error) {
	members, offsets := right.groupIndices()
	// Gathering has no data-dependent branch, so its cache misses overlap.
	starts, ends := gather(offsets, leftCodes, 0), gather(offsets[1:], leftCodes, 0)
	minMatches := int32(boolToInt(how != innerJoin))
	rowCount, isOneToOne := 0, true
	for row, start := range starts {
		matchCount := max(ends[row]-start, minMatches)
		rowCount += int(matchCount)
		isOneToOne = isOneToOne && matchCount == 1
	}
	if rowCount > maxRows {
		return nil, nil, fmt.Errorf("the join would have over %d cells; its keys repeat on both sides", maxCells)
	}
	if !isOneToOne {
		leftRows = make([]int32, 0, rowCount)
	}
	positions := make([]int32, 0, rowCount)
	for row, start := range starts {
		if start == ends[row] && how != innerJoin {
			positions = append(positions, noRow)
		}
		for position := start; position < ends[row]; position++ {
			positions = append(positions, position)
		}
		for !isOneToOne && len(leftRows) < len(positions) {
			leftRows = append(leftRows, int32(row))
		}
	}
	return leftRows, gather(members, positions, noRow), nil
}

// Concat stacks frames. A column that a frame lacks is missing in that frame's rows.
func Concat(frames ...Frame) Frame {
	var names []string
	parts := map[string][]*column{}
	for i, f := range frames {
		if f.err != nil {
			return f
		}
		for _, c := range f.columns {
			if parts[c.name] == nil {
				names = append(names, c.name)
				parts[c.name] = make([]*column, len(frames))
			}
			parts[c.name][i] = c
		}
	}
	var result Frame
	for _, name := range names {
		for i, part := range parts[name] {
			if part == nil {
				parts[name][i] = newMissingColumn(frames[i].Len())
			}
		}
		result.appendColumn(concatColumns(name, parts[name]...))
	}
	return result.validated()
}
