package frame

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"time"
)

type kind uint8

const (
	floatKind kind = iota
	intKind
	boolKind
	stringKind
)

func (k kind) String() string { return [...]string{"float", "int", "bool", "string"}[k] }

// column is immutable once built, so frames share its slices.
type column struct {
	name   string
	kind   kind
	length int
	// derived marks a column that the user computed, which a wide table displays early.
	derived bool

	floats  []float64 // NaN is missing
	ints    []int
	bools   []bool
	missing []bool // of ints or bools, whose value is then zero; may be nil

	// Strings are dictionary-encoded. Entries are distinct, and code 0 means no string. A
	// numeric column has codes if it has status markers, such as OOM, which count as missing.
	codes      []int32
	dictionary []string
}

// noRow is a row index that yields a missing value.
const noRow = -1

func newFloatColumn(values []float64) *column {
	return &column{kind: floatKind, length: len(values), floats: values}
}

func newIntColumn(values []int, missing []bool) *column {
	return &column{kind: intKind, length: len(values), ints: values, missing: missing}
}

func newBoolColumn(values []bool) *column {
	return &column{kind: boolKind, length: len(values), bools: values}
}

// newColumn infers the column's kind from cells, which it normalizes in place.
func newColumn(name string, cells []any) (*column, error) {
	var present [stringKind + 1]bool
	hasNaN := false
	for row, cell := range cells {
		value, err := normalizeValue(cell)
		if err != nil {
			return nil, fmt.Errorf("column %q, row %d: %w", name, row, err)
		}
		if number, isFloat := value.(float64); isFloat && math.IsNaN(number) {
			hasNaN = true
			value = nil
		}
		cells[row] = value
		if value != nil {
			present[kindOf(value)] = true
		}
	}
	c := &column{name: name, length: len(cells)}
	switch {
	case present[floatKind] || present[intKind] && hasNaN:
		c.kind = floatKind
	case present[intKind]:
		c.kind = intKind
	case present[stringKind]:
		c.kind = stringKind
	case present[boolKind]:
		c.kind = boolKind
	}
	if present[boolKind] && c.kind != boolKind {
		return nil, fmt.Errorf("column %q: bool and %s values do not mix", name, c.kind)
	}
	c.fillValues(cells)
	if present[stringKind] {
		c.fillStrings(cells)
	}
	return c, c.validateMarkers()
}

func kindOf(value any) kind {
	switch value.(type) {
	case int:
		return intKind
	case bool:
		return boolKind
	case string:
		return stringKind
	}
	return floatKind
}

// normalizeValue converts a Go value to an int, a float64, a bool, a string or nil.
func normalizeValue(cell any) (any, error) {
	switch value := cell.(type) {
	case nil, int, float64, bool:
		return cell, nil
	case string:
		if value == "NaN" {
			return nil, nil
		}
		return cell, nil
	case time.Duration:
		return value.Seconds(), nil
	}
	switch value := reflect.ValueOf(cell); {
	case value.CanInt():
		return int(value.Int()), nil
	case value.CanUint() && value.Uint() <= math.MaxInt:
		return int(value.Uint()), nil
	case value.CanFloat():
		return value.Float(), nil
	case value.Kind() == reflect.String:
		return normalizeValue(value.String())
	case value.Kind() == reflect.Bool:
		return value.Bool(), nil
	}
	return nil, fmt.Errorf("a frame cannot hold the %T %v", cell, cell)
}

func (c *column) fillValues(cells []any) {
	switch c.kind {
	case floatKind:
		c.floats = make([]float64, len(cells))
		for row, cell := range cells {
			c.floats[row] = Number(cell)
		}
	case intKind:
		c.ints, c.missing = unboxCells[int](cells)
	case boolKind:
		c.bools, c.missing = unboxCells[bool](cells)
	}
}

func unboxCells[T any](cells []any) (values []T, missing []bool) {
	values = make([]T, len(cells))
	for row, cell := range cells {
		value, ok := cell.(T)
		values[row] = value
		if !ok {
			if missing == nil {
				missing = make([]bool, len(cells))
			}
			missing[row] = true
		}
	}
	return values, missing
}

func (c *column) fillStrings(cells []any) {
	encoder := newDictionaryEncoder()
	c.codes = make([]int32, len(cells))
	for row, cell := range cells {
		if text, isString := cell.(string); isString {
			c.codes[row] = encoder.encode(text)
		}
	}
	c.dictionary = encoder.dictionary
}

// validateMarkers rejects a numeric string among numbers, which would count as missing.
func (c *column) validateMarkers() error {
	if !c.isNumeric() {
		return nil
	}
	for _, text := range c.dictionary {
		if isNumericString(text) {
			return fmt.Errorf("column %q: %s values and the string %q do not mix", c.name, c.kind, text)
		}
	}
	return nil
}

func isNumericString(text string) bool {
	value, err := strconv.ParseFloat(text, 64)
	return err == nil && !math.IsNaN(value) && !math.IsInf(value, 0)
}

type dictionaryEncoder struct {
	codes      map[string]int32
	dictionary []string
}

func newDictionaryEncoder() *dictionaryEncoder {
	return &dictionaryEncoder{codes: map[string]int32{}, dictionary: []string{""}}
}

func (e *dictionaryEncoder) encode(text string) int32 {
	code, found := e.codes[text]
	if !found {
		code = int32(len(e.dictionary))
		e.codes[text] = code
		e.dictionary = append(e.dictionary, text)
	}
	return code
}

func (c *column) isNumeric() bool { return c.kind == floatKind || c.kind == intKind }

func (c *column) hasString(row int) bool { return c.codes != nil && c.codes[row] != 0 }

// isMissing is true of a status marker too.
func (c *column) isMissing(row int) bool {
	switch c.kind {
	case floatKind:
		return math.IsNaN(c.floats[row])
	case stringKind:
		return c.codes[row] == 0
	}
	return c.missing != nil && c.missing[row]
}

// isEmpty reports whether every cell is nil. An empty column is compatible with any kind.
func (c *column) isEmpty() bool {
	for row := range c.length {
		if !c.isMissing(row) || c.hasString(row) {
			return false
		}
	}
	return true
}

func (c *column) cell(row int) any {
	switch {
	case c.hasString(row):
		return c.dictionary[c.codes[row]]
	case c.isMissing(row):
		return nil
	case c.kind == floatKind:
		return c.floats[row]
	case c.kind == intKind:
		return c.ints[row]
	}
	return c.bools[row]
}

func (c *column) cells() []any {
	cells := make([]any, c.length)
	for row := range cells {
		cells[row] = c.cell(row)
	}
	return cells
}

// asFloats may return the column's own storage. A string converts to NaN.
func (c *column) asFloats() []float64 {
	if c.kind == floatKind {
		return c.floats
	}
	values := make([]float64, c.length)
	parallelRows(c.length, func(start, end int) { c.copyFloats(values[start:end], start) })
	return values
}

// copyFloats converts the rows from start of a column that is not of floatKind.
func (c *column) copyFloats(destination []float64, start int) {
	end := start + len(destination)
	switch c.kind {
	case intKind:
		for i, value := range c.ints[start:end] {
			destination[i] = float64(value)
		}
	case boolKind:
		for i, value := range c.bools[start:end] {
			destination[i] = float64(boolToInt(value))
		}
	}
	if c.missing != nil || c.kind == stringKind {
		for i := range destination {
			if c.isMissing(start + i) {
				destination[i] = math.NaN()
			}
		}
	}
}

func boolToInt(value bool) int {
	if value {
		return 1
	}
	return 0
}

func (c *column) renamed(name string) *column {
	result := *c
	result.name = name
	return &result
}

// take gathers rows, which may include noRow.
func (c *column) take(rows []int32) *column {
	result := *c
	result.length = len(rows)
	result.floats = gather(c.floats, rows, math.NaN())
	result.ints = gather(c.ints, rows, 0)
	result.bools = gather(c.bools, rows, false)
	result.codes = gather(c.codes, rows, 0)
	result.missing = gather(c.missing, rows, true)
	if c.missing == nil && (c.kind == intKind || c.kind == boolKind) && slices.Contains(rows, noRow) {
		result.missing = make([]bool, len(rows))
		for i, row := range rows {
			result.missing[i] = row == noRow
		}
	}
	// Operations on strings take time in proportion to the dictionary.
	if len(c.dictionary) > 8*len(rows)+16 {
		result.fillStrings(result.cells())
	}
	return &result
}

// gather returns nil for a nil source.
func gather[T any](source []T, rows []int32, fill T) []T {
	if source == nil {
		return nil
	}
	result := make([]T, len(rows))
	parallelRows(len(rows), func(start, end int) {
		destination := result[start:end]
		for i, row := range rows[start:end] {
			if uint(row) < uint(len(source)) {
				destination[i] = source[row]
			} else {
				destination[i] = fill
			}
		}
	})
	return result
}

func newMissingColumn(length int) *column {
	return newFloatColumn(slices.Repeat([]float64{math.NaN()}, length))
}

// concatColumns stacks columns, promoting their kinds as newColumn does.
func concatColumns(name string, parts ...*column) (*column, error) {
	var first *column
	isUniform := true
	for _, part := range parts {
		if part.isEmpty() {
			continue
		}
		if first == nil {
			first = part
		}
		isUniform = isUniform && part.kind == first.kind && (part.codes == nil) == (first.codes == nil)
	}
	if first == nil || !isUniform {
		var cells []any
		for _, part := range parts {
			cells = append(cells, part.cells()...)
		}
		return newColumn(name, cells)
	}
	parts = slices.Clone(parts)
	result := &column{name: name, kind: first.kind, derived: first.derived}
	for i, part := range parts {
		if part.isEmpty() {
			parts[i] = first.take(slices.Repeat([]int32{noRow}, part.length))
		}
		result.length += part.length
	}
	result.floats = concatField(parts, func(c *column) []float64 { return c.floats })
	result.ints = concatField(parts, func(c *column) []int { return c.ints })
	result.bools = concatField(parts, func(c *column) []bool { return c.bools })
	result.missing = concatField(parts, func(c *column) []bool { return c.missing })
	if first.codes != nil {
		result.concatStrings(parts)
	}
	return result, nil
}

// concatField returns nil if no part has the field, and zero-fills the parts that lack it.
func concatField[T any](parts []*column, field func(*column) []T) []T {
	if !slices.ContainsFunc(parts, func(part *column) bool { return field(part) != nil }) {
		return nil
	}
	fields := make([][]T, len(parts))
	for i, part := range parts {
		fields[i] = field(part)
		if fields[i] == nil {
			fields[i] = make([]T, part.length)
		}
	}
	return slices.Concat(fields...)
}

func (c *column) concatStrings(parts []*column) {
	encoder := newDictionaryEncoder()
	c.codes = make([]int32, 0, c.length)
	for _, part := range parts {
		newCodes := make([]int32, len(part.dictionary))
		for code := 1; code < len(newCodes); code++ {
			newCodes[code] = encoder.encode(part.dictionary[code])
		}
		c.codes = append(c.codes, gather(newCodes, part.codes, 0)...)
	}
	c.dictionary = encoder.dictionary
}
