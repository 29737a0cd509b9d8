package frame

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
)

// grouping assigns each row a group number, from 0 in order of first appearance.
type grouping struct {
	codes []int32
	count int
}

// factorize groups rows whose cells are equal in all the columns. Missing cells are equal.
func factorize(rowCount int, columns []*column) grouping {
	if len(columns) == 0 {
		return grouping{make([]int32, rowCount), min(rowCount, 1)}
	}
	result := factorizeColumn(columns[0])
	for _, c := range columns[1:] {
		result = result.refine(factorizeColumn(c))
	}
	return result
}

func factorizeColumn(c *column) grouping {
	var result grouping
	switch c.kind {
	case stringKind:
		return factorizeIntegers(c.codes)
	case intKind:
		result = factorizeIntegers(c.ints)
	default:
		keys := make([]int, c.length)
		for row, value := range c.asFloats() {
			if math.IsNaN(value) {
				value = math.NaN() // one bit pattern
			}
			keys[row] = int(math.Float64bits(value + 0)) // adding 0 converts -0 to 0
		}
		result = factorizeIntegers(keys)
	}
	if c.kind == intKind && c.missing != nil {
		isMissing := grouping{make([]int32, c.length), 2}
		for row, missing := range c.missing {
			isMissing.codes[row] = int32(boolToInt(missing))
		}
		result = result.refine(isMissing)
	}
	if c.codes != nil {
		result = result.refine(grouping{c.codes, len(c.dictionary)})
	}
	return result
}

// refine splits the groups of g by the groups of other.
func (g grouping) refine(other grouping) grouping {
	keys := make([]int, len(g.codes))
	for row, code := range g.codes {
		keys[row] = int(code)*other.count + int(other.codes[row])
	}
	return factorizeIntegers(keys)
}

// hashMultiplier is odd, and random so that no input can cause systematic collisions.
var hashMultiplier = rand.Uint64() | 1

// factorizeIntegers indexes a table directly if the keys span a small range. Otherwise it uses
// open addressing, which is three times as fast as a map.
func factorizeIntegers[T int | int32](keys []T) grouping {
	result := grouping{codes: make([]int32, len(keys))}
	if len(keys) == 0 {
		return result
	}
	low, high := keys[0], keys[0]
	for _, key := range keys {
		low, high = min(low, key), max(high, key)
	}
	tableBits := bits.Len(uint(len(keys))) + 1
	if span := uint64(high) - uint64(low); span < 1<<tableBits {
		slots := make([]int32, span+1) // a code plus one
		count := int32(0)
		for row, key := range keys {
			slot := &slots[key-low]
			if *slot == 0 {
				count++
				*slot = count
			}
			result.codes[row] = *slot - 1
		}
		result.count = int(count)
		return result
	}
	slots := make([]int32, 1<<tableBits)
	var distinct []T
	for row, key := range keys {
		index := uint64(key) * hashMultiplier >> (64 - tableBits)
		for slots[index] != 0 && distinct[slots[index]-1] != key {
			index = (index + 1) & uint64(len(slots)-1)
		}
		if slots[index] == 0 {
			distinct = append(distinct, key)
			slots[index] = int32(len(distinct))
		}
		result.codes[row] = slots[index] - 1
	}
	result.count = len(distinct)
	return result
}

// firstRows returns the first row of each group.
func (g grouping) firstRows() []int32 {
	rows := make([]int32, 0, g.count)
	for row, code := range g.codes {
		if int(code) == len(rows) {
			rows = append(rows, int32(row))
			if len(rows) == g.count {
				break
			}
		}
	}
	return rows
}

// offsets returns where each group starts when the rows are ordered by group, then the row count.
func (g grouping) offsets() []int32 {
	offsets := make([]int32, g.count+1)
	for _, code := range g.codes {
		offsets[code+1]++
	}
	for code := range g.count {
		offsets[code+1] += offsets[code]
	}
	return offsets
}

// partition orders one value per row by group, stably. Group i is ordered[offsets[i]:offsets[i+1]].
func partition[T any](g grouping, values []T) (ordered []T, offsets []int32) {
	offsets = g.offsets()
	next := slices.Clone(offsets)
	ordered = make([]T, len(values))
	for row, code := range g.codes {
		ordered[next[code]] = values[row]
		next[code]++
	}
	return ordered, offsets
}

// groupIndices partitions the row indices.
func (g grouping) groupIndices() (rows, offsets []int32) {
	return partition(g, rowRange(0, len(g.codes)))
}

func rowRange(start, end int) []int32 {
	rows := make([]int32, end-start)
	for i := range rows {
		rows[i] = int32(start + i)
	}
	return rows
}
