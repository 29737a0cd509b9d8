package formats

import (
	"math"
	"strings"
)

// Column is a column of a table of no known tool. It stores a cell in 9 bytes, not in the 24 or
// more of a boxed value.
type Column struct {
	Name string

	kinds []cellKind
	bits  []uint64 // an int, a float, or an index into others
	// others are the strings and booleans. Those that repeat soon are stored once.
	others       []any
	otherIndexes map[any]uint64
}

type cellKind uint8

const (
	missingCell cellKind = iota
	intCell
	floatCell
	otherCell
)

// maxIndexedOthers bounds the index of a column whose strings are all different.
const maxIndexedOthers = 4096

func newColumn(values []any) *Column {
	c := &Column{kinds: make([]cellKind, 0, len(values)), bits: make([]uint64, 0, len(values))}
	for row, value := range values {
		c.set(row, value)
	}
	return c
}

// Get returns an int, a float64, a bool, a string or nil.
func (c *Column) Get(row int) any {
	if row >= len(c.kinds) {
		return nil
	}
	switch c.kinds[row] {
	case intCell:
		return int(c.bits[row])
	case floatCell:
		return math.Float64frombits(c.bits[row])
	case otherCell:
		return c.others[c.bits[row]]
	}
	return nil
}

func (c *Column) set(row int, value any) {
	for len(c.kinds) <= row {
		c.kinds = append(c.kinds, missingCell)
		c.bits = append(c.bits, 0)
	}
	switch number := value.(type) {
	case nil:
		c.kinds[row] = missingCell
	case int:
		c.kinds[row], c.bits[row] = intCell, uint64(number)
	case float64:
		c.kinds[row], c.bits[row] = floatCell, math.Float64bits(number)
	default:
		c.kinds[row], c.bits[row] = otherCell, c.intern(value)
	}
}

func (c *Column) intern(value any) uint64 {
	if index, found := c.otherIndexes[value]; found {
		return index
	}
	if c.otherIndexes == nil || len(c.otherIndexes) == maxIndexedOthers {
		c.otherIndexes = map[any]uint64{}
	}
	if text, isText := value.(string); isText {
		value = strings.Clone(text) // a substring would keep its line or its file in memory
	}
	index := uint64(len(c.others))
	c.others = append(c.others, value)
	c.otherIndexes[value] = index
	return index
}
