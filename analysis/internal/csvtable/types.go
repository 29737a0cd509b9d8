package csvtable

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Values converts a column's cells to numbers (int or float64), booleans or strings. A missing
// cell is nil. A numeric column keeps its status markers, such as OOM, as strings.
func (t *Table) Values(column int) ([]any, error) {
	cells := make([]string, len(t.Rows))
	for r, row := range t.Rows {
		cells[r] = row.Cells[column]
	}
	values, row, err := inferValues(cells, t.numberFormat(column))
	if err != nil {
		return nil, fmt.Errorf("line %d, column %q: %w", t.Rows[row].Line, t.Header[column], err)
	}
	return values, nil
}

// InferValues is Table.Values for the cells of one column of comma-separated text.
func InferValues(cells []string) ([]any, error) {
	values, _, err := inferValues(cells, chooseNumberFormats([]int{countVotes(cells)}, ',')[0])
	return values, err
}

func countVotes(cells []string) (votes int) {
	for _, cell := range cells {
		votes += decimalPointVote(cell)
	}
	return votes
}

// inferValues returns the index of the offending cell with an error.
func inferValues(cells []string, format *numberFormat) ([]any, int, error) {
	values := make([]any, len(cells))
	if isNumeric, index, err := inferNumbers(cells, format, values); isNumeric {
		return values, index, err
	}
	allBooleans := true
	for i, cell := range cells {
		values[i] = nil
		if cell != "" && cell != "NaN" {
			values[i] = Unescape(cell)
			allBooleans = allBooleans && (strings.EqualFold(cell, "true") || strings.EqualFold(cell, "false"))
		}
	}
	for i, value := range values {
		if allBooleans && value != nil {
			values[i] = strings.EqualFold(cells[i], "true")
		}
	}
	return values, 0, nil
}

// maxStatusMarkers is how many distinct words a numeric column may contain.
const maxStatusMarkers = 8

// inferNumbers fills values if the column is numeric: every cell is a number, is missing, or
// is one of a few status markers, which contain no digit.
func inferNumbers(cells []string, format *numberFormat, values []any) (isNumeric bool, index int, ambiguous error) {
	markers := map[string]bool{}
	numberCount := 0
	for i, cell := range cells {
		value, err := inferNumber(strings.TrimSpace(cell), format)
		_, isAmbiguous := errors.AsType[ambiguousError](err)
		switch {
		case isAmbiguous:
			index, ambiguous = i, err
			numberCount++
		case err != nil:
			markers[cell] = true
			if len(markers) > maxStatusMarkers || strings.ContainsAny(cell, "0123456789") {
				return false, 0, nil
			}
			values[i] = Unescape(cell)
		case value != nil:
			values[i] = value
			numberCount++
		}
	}
	return len(markers) == 0 || numberCount > 0 && len(markers) <= max(numberCount, 2), index, ambiguous
}

var errText = errors.New("the cell is text")

// inferNumber returns an int, a float64, or nil for a missing cell.
func inferNumber(cell string, format *numberFormat) (any, error) {
	if value, ok := parseInt(cell); ok {
		return value, nil
	}
	// "none" is the usual value for no quantization.
	if isIntegerSyntax(cell) || strings.EqualFold(cell, "none") {
		return nil, errText
	}
	value, err := parseNumber(cell, format)
	if err != nil || math.IsNaN(value) {
		return nil, err
	}
	return value, nil
}

func trimSign(cell string) string {
	if cell != "" && (cell[0] == '-' || cell[0] == '+') {
		return cell[1:]
	}
	return cell
}

func isIntegerSyntax(cell string) bool {
	digits := trimSign(cell)
	for _, c := range []byte(digits) {
		if c < '0' || c > '9' {
			return false
		}
	}
	return digits != ""
}

// parseInt rejects an ID that conversion would change: one with leading zeros or too many digits.
func parseInt(cell string) (int, bool) {
	digits := trimSign(cell)
	if !isIntegerSyntax(cell) || len(digits) > 1 && digits[0] == '0' {
		return 0, false
	}
	value, err := strconv.Atoi(cell)
	return value, err == nil
}

// Escape prefixes an apostrophe, the spreadsheets' text marker, to text that a spreadsheet
// would evaluate as a formula or that would not be read back unchanged.
func Escape(text string) string {
	hasByteOrderMark := strings.HasPrefix(text, "\uFEFF") || text >= "\xfe"
	if text == "" || strings.ContainsAny(text[:1], "=+-@\t\r'") || strings.TrimSpace(text) != text || hasByteOrderMark {
		return "'" + text
	}
	return text
}

// Unescape is the inverse of Escape.
func Unescape(cell string) string { return strings.TrimPrefix(cell, "'") }
