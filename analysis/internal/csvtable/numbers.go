package csvtable

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// numberFormat is a decimal separator with its thousands separators.
type numberFormat struct {
	groupedPattern      *regexp.Regexp // a number with thousands separators
	thousandsSeparators string
	decimalSeparator    string
}

func newNumberFormat(decimal, thousands string) *numberFormat {
	thousands += " '’\u00a0\u202f"
	pattern := regexp.MustCompile(`^[-+]?[1-9]\d{0,2}([` + thousands + `]\d{3})+([` + decimal + `]\d*)?$`)
	return &numberFormat{pattern, thousands, decimal}
}

var (
	decimalPoint = newNumberFormat(".", ",")
	decimalComma = newNumberFormat(",", ".")
)

var missingTokens = []string{"", "-", "na", "n/a", "#n/a", "nan", "null", "none"}

// IsMissing reports whether a cell of a numeric column denotes a missing value.
func IsMissing(cell string) bool {
	return len(cell) <= 4 && slices.Contains(missingTokens, strings.ToLower(cell))
}

func (f *numberFormat) parse(cell string) (float64, bool) {
	if f == decimalPoint {
		if value, ok := parseFloat(cell); ok {
			return value, true
		}
	}
	if strings.ContainsAny(cell, f.thousandsSeparators) {
		if !f.groupedPattern.MatchString(cell) {
			return 0, false
		}
		isSeparator := func(r rune) bool { return strings.ContainsRune(f.thousandsSeparators, r) }
		cell = strings.Join(strings.FieldsFunc(cell, isSeparator), "")
	}
	return parseFloat(strings.Replace(cell, f.decimalSeparator, ".", 1))
}

// parseFloat rejects Go's hexadecimal floats, the only syntax in which ParseFloat accepts an x.
func parseFloat(cell string) (float64, bool) {
	if cell == "" || strings.IndexByte(cell, '_') >= 0 {
		return 0, false
	}
	for _, c := range []byte(cell[:min(len(cell), 3)]) {
		if c == 'x' || c == 'X' {
			return 0, false
		}
	}
	value, err := strconv.ParseFloat(cell, 64)
	return value, err == nil
}

// decimalPointVote is 1 if cell is a number only with a decimal point, -1 if it is one only
// with a decimal comma, and otherwise 0.
func decimalPointVote(cell string) int {
	if !strings.ContainsAny(cell, ".,") || !strings.ContainsAny(cell[:1], "0123456789+-.,") {
		return 0
	}
	_, parsesWithPoint := decimalPoint.parse(cell)
	_, parsesWithComma := decimalComma.parse(cell)
	switch {
	case parsesWithPoint == parsesWithComma:
		return 0
	case parsesWithPoint:
		return 1
	}
	return -1
}

// chooseNumberFormats gives each column the format that its own votes select, or else the
// format that all the votes select. An entry is nil if there is no evidence.
func chooseNumberFormats(columnVotes []int, separator rune) []*numberFormat {
	total := 0
	for _, votes := range columnVotes {
		total += votes
	}
	if separator == ',' { // there "0,1" is more likely a list than a decimal comma
		total = max(total, 0)
	}
	formats := make([]*numberFormat, len(columnVotes))
	for column, votes := range columnVotes {
		if votes > 0 || votes == 0 && total > 0 {
			formats[column] = decimalPoint
		} else if votes < 0 || total < 0 {
			formats[column] = decimalComma
		}
	}
	return formats
}

func (t *Table) numberFormat(column int) *numberFormat {
	t.detectOnce.Do(t.detectDecimalSeparators)
	return t.columnFormats[column]
}

func (t *Table) detectDecimalSeparators() {
	// Only a comma or a second point is evidence against the decimal point.
	isAmbiguous := func(cell string) bool { return strings.Contains(cell, ",") || strings.Count(cell, ".") > 1 }
	if !slices.ContainsFunc(t.Rows, func(row Row) bool { return slices.ContainsFunc(row.Cells, isAmbiguous) }) {
		t.columnFormats = slices.Repeat([]*numberFormat{decimalPoint}, len(t.Header))
		return
	}
	votes := make([]int, len(t.Header))
	for _, row := range t.Rows {
		for column, cell := range row.Cells {
			votes[column] += decimalPointVote(cell)
		}
	}
	t.columnFormats = chooseNumberFormats(votes, t.separator)
}

// Number parses a cell of the given column. It returns NaN if the cell is missing.
func (t *Table) Number(column int, cell string) (float64, error) {
	return parseNumber(cell, t.numberFormat(column))
}

// parseNumber accepts a nil format, which means that the decimal separator is unknown.
func parseNumber(cell string, format *numberFormat) (float64, error) {
	if IsMissing(cell) {
		return math.NaN(), nil
	}
	if format == nil {
		if _, isNumber := decimalComma.parse(cell); isNumber && strings.Contains(cell, ",") {
			return 0, ambiguousError(cell)
		}
		format = decimalPoint
	}
	value, ok := format.parse(cell)
	if !ok {
		return 0, fmt.Errorf("%q is not a number with the decimal mark %q", cell, format.decimalSeparator)
	}
	return value, nil
}

type ambiguousError string

func (cell ambiguousError) Error() string {
	return fmt.Sprintf("the comma in %q may mark decimals or thousands; write it with a decimal point", string(cell))
}
