package frame

import (
	"encoding/csv"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/decodelab/decodelab/analysis/internal/csvtable"
)

// ReadCSV reads standard CSV with a header. A column is of ints, floats or booleans if all its
// cells are; a numeric column may also have status markers such as OOM. IDs such as 00501 stay
// strings. analysis.Read also accepts titles above the header and ragged rows.
func ReadCSV(r io.Reader) Frame {
	text, err := csvtable.ReadText(r)
	if err != nil {
		return Failed(err)
	}
	parsed, err := csvtable.ReadColumns(text)
	if err != nil {
		return Failed(err)
	}
	var f Frame
	for _, source := range parsed {
		f.appendColumn(convertCSVColumn(source))
	}
	return f.validated()
}

func convertCSVColumn(source csvtable.Column) (*column, error) {
	switch {
	case source.Indices != nil:
		distinct, err := newColumn(source.Name, source.Values)
		if err != nil {
			return nil, err
		}
		return distinct.take(source.Indices), nil
	case source.Floats != nil:
		return newFloatColumn(source.Floats).renamed(source.Name), nil
	}
	c := newIntColumn(source.Ints, source.Missing)
	if c.isEmpty() {
		c = newMissingColumn(c.length)
	}
	return c.renamed(source.Name), nil
}

// WriteCSV writes text that ReadCSV reads back unchanged. A missing value is empty. A string that
// a spreadsheet would evaluate, or take for a number, gets a leading apostrophe.
func (f Frame) WriteCSV(w io.Writer) error {
	if f.err != nil {
		return f.err
	}
	missing := ""
	if len(f.columns) == 1 {
		missing = "NaN" // readers skip an empty line
	}
	record := make([]string, len(f.columns))
	dictionaries := make([][]string, len(f.columns))
	for i, c := range f.columns {
		record[i] = csvtable.Escape(c.name)
		dictionaries[i] = escapeDictionary(c)
	}
	writer := csv.NewWriter(w)
	_ = writer.Write(record) // Error reports a failed write
	for row := range f.Len() {
		for i, c := range f.columns {
			switch {
			case c.hasString(row):
				record[i] = dictionaries[i][c.codes[row]]
			case c.isMissing(row):
				record[i] = missing
			default:
				record[i] = formatExact(c.cell(row))
			}
		}
		_ = writer.Write(record)
	}
	writer.Flush()
	return writer.Error()
}

// escapeDictionary also escapes the strings that would be read back as another type.
func escapeDictionary(c *column) []string {
	escaped := make([]string, len(c.dictionary))
	var usedCodes []int32
	var usedCells []string
	for _, code := range c.codes {
		if code != 0 && escaped[code] == "" {
			escaped[code] = csvtable.Escape(c.dictionary[code])
			usedCodes = append(usedCodes, code)
			usedCells = append(usedCells, escaped[code])
		}
	}
	if c.isNumeric() {
		usedCells = append(usedCells, slices.Repeat([]string{"1"}, len(usedCells))...)
	}
	values, err := csvtable.InferValues(usedCells)
	for i, code := range usedCodes {
		if err != nil || kindOf(values[i]) != stringKind {
			escaped[code] = "'" + c.dictionary[code]
		}
	}
	return escaped
}

// formatExact formats a number or bool with every digit. A float keeps its decimal point.
func formatExact(cell any) string {
	switch cell := cell.(type) {
	case int:
		return strconv.Itoa(cell)
	case bool:
		return strconv.FormatBool(cell)
	}
	value := Number(cell)
	if math.IsInf(value, 0) {
		return strings.TrimPrefix(strings.ToLower(strconv.FormatFloat(value, 'g', -1, 64)), "+")
	}
	format := byte('f')
	if magnitude := math.Abs(value); magnitude != 0 && magnitude < 1e-4 || magnitude >= 1e21 {
		format = 'e'
	}
	text := strconv.FormatFloat(value, format, -1, 64)
	if !strings.ContainsAny(text, ".e") {
		text += ".0"
	}
	return text
}
