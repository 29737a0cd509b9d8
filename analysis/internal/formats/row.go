package formats

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/decodelab/decodelab/analysis/internal/csvtable"
	"github.com/decodelab/decodelab/analysis/internal/schema"
	"github.com/decodelab/decodelab/analysis/stats"
)

// row is a JSON object flattened to dotted names, a row of a table, or a block of console output.
// Tools write the same results in several of these, so one parser serves them all.
//
// A getter takes the first of its names that has a value, and returns zero if none does. The first
// invalid value is recorded in err.
type row struct {
	*header
	cells []cell
	line  int
	index int // in header.table
	err   error
}

// cell is a value in its source text. A JSON array is kept unparsed.
type cell struct {
	text string
	kind gjson.Type
}

// find returns the index of the first name that has a value, or -1.
func (r *row) find(names ...string) int {
	for _, name := range names {
		if index := r.indexOf(name); index >= 0 && r.cells[index].text != "" {
			return index
		}
	}
	return -1
}

func (r *row) fail(index int, format string, args ...any) {
	r.err = cmp.Or(r.err, fmt.Errorf("line %d, %q: %s", r.line, r.names[index], fmt.Sprintf(format, args...)))
}

func (r *row) text(names ...string) string {
	if index := r.find(names...); index >= 0 {
		return strings.TrimSpace(r.cells[index].text)
	}
	return ""
}

func (r *row) isTrue(names ...string) bool {
	text := r.text(names...)
	return text == "1" || strings.EqualFold(text, "true")
}

// parseNumber returns NaN for a missing number.
func (r *row) parseNumber(index int, text string) float64 {
	if r.table != nil {
		number, err := r.table.Number(index, strings.TrimSuffix(text, "*")) // a leaderboard's footnote mark
		if err != nil {
			r.fail(index, "%v", err)
		}
		return number
	}
	number, err := strconv.ParseFloat(text, 64)
	if err != nil && csvtable.IsMissing(text) {
		return math.NaN()
	}
	if err != nil {
		r.fail(index, "%.40q is not a number", text)
	}
	return number
}

// numberOrNaN returns a finite number that is not negative, or NaN if there is none.
func (r *row) numberOrNaN(names ...string) float64 {
	index := r.find(names...)
	if index < 0 {
		return math.NaN()
	}
	number := r.parseNumber(index, r.cells[index].text)
	if number < 0 || math.IsInf(number, 0) {
		r.fail(index, "%g cannot be a measurement", number)
	}
	return number
}

// number is numberOrNaN with 0 for a missing number.
func (r *row) number(names ...string) float64 { return nanToZero(r.numberOrNaN(names...)) }

// positive is number for a time or a rate that cannot be 0.
func (r *row) positive(names ...string) float64 {
	number := r.numberOrNaN(names...)
	if number == 0 {
		r.fail(r.find(names...), "0 cannot be a time or a rate")
	}
	return nanToZero(number)
}

func (r *row) count(names ...string) int { return int(math.Round(min(r.number(names...), 1<<53))) }

func nanToZero(number float64) float64 {
	if math.IsNaN(number) {
		return 0
	}
	return number
}

// list returns a JSON array, which a flattened CSV holds as a Python literal.
func (r *row) list(names ...string) (index int, items gjson.Result) {
	index = r.find(names...)
	if index < 0 {
		return index, items
	}
	text := r.cells[index].text
	if r.cells[index].kind == gjson.JSON {
		return index, gjson.Parse(text)
	}
	items, err := parseJSON(strings.ReplaceAll(text, "'", `"`))
	if err != nil || !items.IsArray() {
		r.fail(index, "%.40q is not a list", text)
		return index, gjson.Result{}
	}
	return index, items
}

// numbers returns a list of numbers, or of lists of numbers, multiplied by scale.
func (r *row) numbers(scale float64, names ...string) (values []float64) {
	index, items := r.list(names...)
	if !items.IsArray() {
		return nil
	}
	// Splitting the text flattens nested lists without recursion.
	values = make([]float64, 0, strings.Count(items.Raw, ",")+1)
	for text := range strings.FieldsFuncSeq(items.Raw, isListPunctuation) {
		value, err := strconv.ParseFloat(text, 64)
		if err != nil {
			r.fail(index, "item %d is %.40q; expected a number", len(values)+1, text)
			return nil
		}
		values = append(values, value*scale)
	}
	return values
}

func isListPunctuation(r rune) bool { return r <= ' ' || r == ',' || r == '[' || r == ']' || r == '"' }

// times is numbers for values that must be positive and finite.
func (r *row) times(scale float64, names ...string) []float64 {
	values := r.numbers(scale, names...)
	if position := slices.IndexFunc(values, func(t float64) bool { return !stats.IsTime(t) }); position >= 0 {
		r.fail(r.find(names...), "item %d is %g; times must be positive and finite", position+1, values[position]/scale)
		return nil
	}
	return values
}

// forEachObject visits the objects in a list, and records their first error. Each row is valid only
// during the call.
func (r *row) forEachObject(name string, visit func(*row)) {
	_, items := r.list(name)
	var flattener flattener
	lines := lineCounter{text: items.Raw, line: r.line}
	items.ForEach(func(_, item gjson.Result) bool {
		if !item.IsObject() {
			return true
		}
		object, err := flattener.flatten(item, lines.advanceTo(item.Index))
		if err == nil {
			visit(object)
			err = object.err
		}
		r.err = cmp.Or(r.err, err)
		return r.err == nil
	})
}

// firstObject returns the first object in a list, for format detection.
func (r *row) firstObject(name string) gjson.Result {
	if index := r.find(name); index >= 0 && r.cells[index].kind == gjson.JSON {
		return gjson.Get(r.cells[index].text, "0")
	}
	return gjson.Result{}
}

// value returns a cell as a table holds it, and nil for a list.
func (r *row) value(index int) any {
	if r.table != nil {
		return r.csvColumn(index).Get(r.index)
	}
	if r.lastCells == nil {
		r.lastCells, r.lastValues = make([]cell, len(r.names)), make([]any, len(r.names))
	}
	if r.cells[index] != r.lastCells[index] { // most settings repeat, and can share one allocation
		r.lastCells[index], r.lastValues[index] = r.cells[index], r.cells[index].value()
	}
	return r.lastValues[index]
}

func (c cell) value() any {
	switch c.kind {
	case gjson.Number:
		if integer, err := strconv.Atoi(c.text); err == nil {
			return integer
		}
		if number, err := strconv.ParseFloat(c.text, 64); err == nil && !math.IsInf(number, 0) {
			return number
		}
		return c.text
	case gjson.True, gjson.False:
		return c.kind == gjson.True
	case gjson.String:
		return c.text
	}
	return nil
}

func (r *row) csvColumn(index int) *Column {
	if r.typedColumns == nil {
		r.typedColumns = make([]*Column, len(r.names))
	}
	if r.typedColumns[index] == nil {
		values, err := r.table.Values(index)
		r.typedColumns[index] = newColumn(values)
		r.err = cmp.Or(r.err, err)
	}
	return r.typedColumns[index]
}

// extraColumns returns the tool's values under the tool's names.
func (r *row) extraColumns(s selector) []schema.NamedValue {
	const spareCapacity = 2 // for the columns that a parser adds
	indexes := r.selectColumns(s)
	values := make([]schema.NamedValue, 0, len(indexes)+spareCapacity)
	for _, index := range indexes {
		if value := r.value(index); value != nil {
			values = append(values, schema.NamedValue{Name: r.names[index], Value: value})
		}
	}
	return values
}

// settings returns a map that equal rows share. Booleans become 0 and 1, as in llama-bench's CSV.
func (r *row) settings(s selector) map[string]string { return r.settingsWithColumns(s).values }

// sharedSettings are the same cells as settings and as tool-specific columns.
type sharedSettings struct {
	values  map[string]string
	columns []schema.NamedValue
}

func (r *row) settingsWithColumns(s selector) sharedSettings {
	indexes := r.selectColumns(s)
	key := append(make([]byte, 0, 1024), s.id...)
	for _, index := range indexes {
		key = append(append(key, r.cells[index].text...), 0)
	}
	if settings, found := r.settingMaps[string(key)]; found {
		return settings
	}
	settings := map[string]string{}
	for _, index := range indexes {
		name := strings.ToLower(r.names[index])
		switch value := r.value(index); value {
		case nil, "":
		case true:
			settings[name] = "1"
		case false:
			settings[name] = "0"
		default:
			settings[name] = schema.FormatValue(value)
		}
	}
	shared := sharedSettings{settings, r.extraColumns(s)}
	r.settingMaps[string(key)] = shared
	return shared
}

// newTextCell types a cell of a Markdown table or of console output.
func newTextCell(text string) cell {
	if text == "" {
		return cell{}
	}
	if strings.Trim(text, "0123456789+-.eE") == "" { // ParseFloat would also accept "nan" and "0x1", and its errors are slow
		if _, err := strconv.ParseFloat(text, 64); err == nil {
			return cell{text, gjson.Number}
		}
	}
	return cell{text, gjson.String}
}

// lookupValue is value for a column that may be absent.
func (r *row) lookupValue(names ...string) any {
	if index := r.find(names...); index >= 0 {
		return r.value(index)
	}
	return nil
}
