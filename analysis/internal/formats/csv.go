package formats

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/decodelab/decodelab/analysis/internal/csvtable"
)

// forEachCSVRow stops at the first error. Each row is valid only during the call.
func forEachCSVRow(table *csvtable.Table, visit func(*row)) error {
	if len(table.Rows) == 0 {
		return errors.New("the table has a header and no rows")
	}
	r := &row{header: newHeader(table.Header), cells: make([]cell, len(table.Header))}
	r.table = table
	for index, source := range table.Rows {
		r.index, r.line = index, source.Line
		for i, text := range source.Cells {
			r.cells[i] = cell{text, gjson.String}
		}
		visit(r)
		if r.err != nil {
			return r.err
		}
	}
	return nil
}

// readCSV returns nil if text has no header with the required columns.
func readCSV(text []byte, required []string) (*csvtable.Table, error) {
	table, err := csvtable.Read(text, required...)
	if table == nil || err != nil {
		return nil, err
	}
	return table, checkThousandsPoints(table, text)
}

var (
	pointedNumberPattern  = regexp.MustCompile(`^[-+]?[\d.]*[.,]\d+$`)
	thousandsPointPattern = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}\.\d{3}$`)
)

// checkThousandsPoints rejects a semicolon-separated table in which every number with a point
// is like 1.250. Locales that separate with semicolons write 1250 that way.
func checkThousandsPoints(table *csvtable.Table, text []byte) error {
	if bytes.Count(text, []byte(";")) < len(table.Rows)*(len(table.Header)-1) || len(table.Header) < 2 {
		return nil
	}
	var err error
	for _, source := range table.Rows {
		for i, text := range source.Cells {
			switch {
			case !strings.ContainsAny(text, ".,") || !pointedNumberPattern.MatchString(text):
			case !thousandsPointPattern.MatchString(text):
				return nil
			case err == nil:
				err = fmt.Errorf("line %d, column %q: the point in %q may mark decimals or thousands; "+
					"separate the columns with commas, or write the number without a thousands mark",
					source.Line, table.Header[i], text)
			}
		}
	}
	return err
}

// headerWords returns the normalized start of the text, in which a CSV's column names must occur.
func headerWords(text []byte) string {
	const maxHeaderBytes = 256 << 10
	return csvtable.NormalizeColumnName(string(text[:min(len(text), maxHeaderBytes)]))
}

func containsAllWords(words string, names []string) bool {
	return !slices.ContainsFunc(names, func(name string) bool {
		return !strings.Contains(words, csvtable.NormalizeColumnName(name))
	})
}

var codeFencePattern = regexp.MustCompile("(?m)^```\\w*\r?$")

// blankCodeFences keeps the line numbers.
func blankCodeFences(text []byte) []byte {
	if !bytes.Contains(text, []byte("```")) {
		return text
	}
	return codeFencePattern.ReplaceAll(text, nil)
}
