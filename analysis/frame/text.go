package frame

import (
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
)

// WriteMarkdown writes every row, rounded for reading.
func (f Frame) WriteMarkdown(w io.Writer) error {
	if f.err != nil {
		return f.err
	}
	grid := f.formatCells(math.MaxInt, func(cell any) string {
		if text, isString := cell.(string); isString {
			return MarkdownText(text)
		}
		return formatRounded(cell)
	})
	delimiters := slices.Repeat([]string{"---"}, len(f.columns))
	for i, c := range f.columns {
		if c.isNumeric() {
			delimiters[i] = "--:"
		}
	}
	var text strings.Builder
	for _, row := range slices.Insert(grid, 1, delimiters) {
		fmt.Fprintf(&text, "| %s |\n", strings.Join(row, " | "))
	}
	_, err := io.WriteString(w, text.String())
	return err
}

// MarkdownText escapes text so that it is not read as Markdown.
func MarkdownText(text string) string {
	return markdownSyntax.ReplaceAllString(Printable(text), `\$0`)
}

// An underscore inside a word is not emphasis.
var markdownSyntax = regexp.MustCompile("[\\\\`*<>\\[\\]|&~$@]|\\b_|_\\b")

// WriteText writes every row, aligned and rounded for reading.
func (f Frame) WriteText(w io.Writer) error {
	if f.err != nil {
		return f.err
	}
	_, err := io.WriteString(w, alignCells(f.formatCells(math.MaxInt, formatRounded)))
	return err
}

// String is WriteText for at most 40 rows. It condenses a very wide frame as a notebook does.
func (f Frame) String() string {
	if f.err != nil {
		return "frame error: " + f.err.Error()
	}
	v := f.newView(maxPlainTextColumns)
	table := alignCells(v.table.formatCells(maxPreviewRows, formatTruncated))
	return strings.TrimSuffix(table+strings.Join(v.footnotes(maxPreviewRows), "\n"), "\n")
}

// unitSuffixes maps the end of a column name to its unit. The first match applies.
var unitSuffixes = []struct{ suffix, unit string }{
	{"tokens_per_s", "tokens/s"}, {"gb_per_s", "GB/s"}, {"bytes_per_s", "bytes/s"}, {"requests_per_s", "requests/s"},
	{"tokens_per_kwh", "tokens/kWh"}, {"per_s", "1/s"}, {"_s", "s"}, {"_ms", "ms"}, {"_us", "µs"}, {"_ns", "ns"},
	{"_mb", "MB"}, {"_bytes", "bytes"}, {"params_b", "billions"},
}

// Unit returns the unit that a column's name ends in, or "".
func Unit(name string) string {
	for _, entry := range unitSuffixes {
		if strings.HasSuffix(name, entry.suffix) {
			return entry.unit
		}
	}
	return ""
}

// formatCells formats the header and at most maxRows rows, half from each end, with a row of
// ellipses between the halves.
func (f Frame) formatCells(maxRows int, format func(cell any) string) [][]string {
	var grid [][]string
	addRow := func(cell func(c *column) any) {
		row := make([]string, len(f.columns))
		for i, c := range f.columns {
			row[i] = format(cell(c))
		}
		grid = append(grid, row)
	}
	addRow(func(c *column) any { return c.name })
	for row := 0; row < f.Len(); row++ {
		if f.Len() > maxRows && row == maxRows/2 {
			addRow(func(*column) any { return "…" })
			row = f.Len() - maxRows/2
		}
		addRow(func(c *column) any { return c.cell(row) })
	}
	return grid
}

// formatRounded keeps four significant digits, and all of the integer part.
func formatRounded(cell any) string {
	switch cell := cell.(type) {
	case nil:
		return ""
	case float64:
		magnitude := math.Abs(cell)
		if math.IsInf(cell, 0) {
			return formatExact(cell)
		}
		if magnitude == 0 || magnitude >= 999.95 && magnitude < 1e15 {
			return strconv.FormatFloat(cell, 'f', 0, 64)
		}
		return fmt.Sprintf("%#.4g", cell)
	}
	return Printable(fmt.Sprint(cell))
}

const maxCellRunes = 160

func formatTruncated(cell any) string {
	text := formatRounded(cell)
	if runes := []rune(text); len(runes) > maxCellRunes {
		return string(runes[:maxCellRunes]) + "…"
	}
	return text
}

// Printable replaces control characters, which could break a layout or drive a terminal, with spaces.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

func alignCells(grid [][]string) string {
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range grid {
		fmt.Fprintln(w, strings.Join(row, "\t"))
	}
	_ = w.Flush() // writing to a Builder cannot fail
	return text.String()
}
