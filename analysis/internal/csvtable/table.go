// Package csvtable parses delimited text as users and spreadsheets save it: with any common
// separator, a title above the header, blank rows and any letter case.
package csvtable

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"

	encoding "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	separators = ",;\t|"
	// maxTitleRows is the number of rows that are searched for the header.
	maxTitleRows = 50
	maxColumns   = 1000
	// MaxRows is the row limit of Read, far above any table of results.
	MaxRows = 500_000
)

// Table is a header and the rows below it.
type Table struct {
	Header []string // as written, trimmed
	Rows   []Row

	separator     rune
	columnFormats []*numberFormat
	detectOnce    sync.Once
}

// Row has one trimmed cell for each column.
type Row struct {
	Line  int
	Cells []string
}

// NormalizeColumnName removes letter case, punctuation and emoji from a column name.
func NormalizeColumnName(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || r == '_' {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}

// findHeader returns a table with a header that has all the required columns, and a reader
// positioned after that header. Both are nil if there is no such header.
func findHeader(text []byte, required []string) (*Table, *csv.Reader) {
	for _, separator := range separators {
		reader := newReader(text, separator)
		for range maxTitleRows {
			cells, err := reader.Read() // a title need not be valid CSV
			if errors.Is(err, io.EOF) {
				break
			}
			if len(cells) <= maxColumns && hasColumns(cells, required) {
				return &Table{Header: trimCells(cells), separator: separator}, reader
			}
		}
	}
	return nil, nil
}

func hasColumns(header, required []string) bool {
	for _, name := range required {
		normalized := NormalizeColumnName(name)
		if !slices.ContainsFunc(header, func(cell string) bool { return NormalizeColumnName(cell) == normalized }) {
			return false
		}
	}
	return true
}

func newReader(text []byte, separator rune) *csv.Reader {
	if !bytes.Contains(text, []byte("\n")) { // Excel's "CSV (Macintosh)"
		text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	}
	reader := csv.NewReader(bytes.NewReader(text))
	reader.Comma = separator
	reader.FieldsPerRecord = -1
	reader.TrimLeadingSpace = separator != '\t'
	return reader
}

// DetectHeader returns the names in the first full row of non-numeric cells, using the separator
// that gives the most following rows the same column count. It returns nil if text is not a table.
func DetectHeader(text []byte) (names []string) {
	isNumber := func(cell string) bool {
		_, err := strconv.ParseFloat(cell, 64)
		return err == nil
	}
	bestScore := 0
	for _, separator := range separators {
		var header []string
		reader := newReader(text, separator)
		matchingRows := 0
		for range maxTitleRows {
			cells, _ := reader.Read()
			filled := slices.DeleteFunc(trimCells(slices.Clone(cells)), func(cell string) bool { return cell == "" })
			if len(filled) > max(len(header), 1) && !slices.ContainsFunc(filled, isNumber) && matchingRows < 2 {
				header = filled
				matchingRows = 0
			} else if header != nil && len(cells) >= len(header) && len(filled) > 0 {
				matchingRows++
			}
		}
		if score := matchingRows*maxColumns + len(header); matchingRows > 0 && score > bestScore {
			names, bestScore = header, score
		}
	}
	return names
}

// Read parses the table whose header has the required columns. It returns nil if there is none.
func Read(text []byte, required ...string) (*Table, error) {
	table, reader := findHeader(text, required)
	if table == nil {
		return nil, nil
	}
	seen := map[string]bool{}
	for _, name := range table.Header {
		normalized := NormalizeColumnName(name)
		if normalized != "" && seen[normalized] {
			return nil, fmt.Errorf("two columns are named %q", name)
		}
		seen[normalized] = true
	}
	for table.Header[len(table.Header)-1] == "" {
		table.Header = table.Header[:len(table.Header)-1]
	}
	for {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return table, nil
		} else if err != nil {
			return nil, err
		}
		line, _ := reader.FieldPos(0)
		if err := table.addRow(line, trimCells(cells)); err != nil {
			return nil, err
		}
	}
}

var totalLabels = []string{"total", "totals", "grandtotal"}

// addRow skips blank rows, and the repeated headers of concatenated files.
func (t *Table) addRow(line int, cells []string) error {
	isFilled := func(cell string) bool { return cell != "" }
	firstFilled := slices.IndexFunc(cells, isFilled)
	columnCount := len(t.Header)
	switch {
	case firstFilled < 0:
		return nil
	case len(cells) < columnCount || slices.ContainsFunc(cells[columnCount:], isFilled):
		return fmt.Errorf("line %d has %d cells, and the header %d", line, len(cells), columnCount)
	case slices.Contains(cells, "") && slices.Contains(totalLabels, NormalizeColumnName(cells[firstFilled])):
		return fmt.Errorf("line %d is a total and no result; remove it", line)
	case len(t.Rows) == MaxRows:
		return fmt.Errorf("the table has more than %d rows, the limit", MaxRows)
	}
	if !slices.Equal(cells[:columnCount], t.Header) {
		t.Rows = append(t.Rows, Row{Line: line, Cells: cells[:columnCount]})
	}
	return nil
}

func trimCells(cells []string) []string {
	for i, cell := range cells {
		if !strings.HasPrefix(cell, "'") {
			cells[i] = strings.TrimSpace(cell)
		}
	}
	return cells
}

// NewBOMReader decodes the encoding that a byte order mark declares, and otherwise passes r through.
func NewBOMReader(r io.Reader) io.Reader {
	return transform.NewReader(r, encoding.BOMOverride(transform.Nop))
}

// ReadText reads all of r as NewBOMReader does, with fewer copies.
func ReadText(r io.Reader) (string, error) {
	var raw strings.Builder
	if _, err := io.Copy(&raw, r); err != nil {
		return "", err
	}
	text, _, err := transform.String(encoding.BOMOverride(transform.Nop), raw.String())
	return text, err
}
