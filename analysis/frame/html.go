package frame

import (
	_ "embed"
	"fmt"
	"html"
	"io"
	"strings"
)

// tableScript is a function of a table's container and data, which adds paging, sorting and filtering.
//
//go:embed table.js
var tableScript string

const (
	// maxInteractiveCells bounds the data that one table adds to a notebook.
	maxInteractiveCells = 100_000
	// minInteractiveRows is the least row count that gets controls.
	minInteractiveRows = 4
	// A column with longer cells than this wraps.
	maxUnwrappedRunes = 32
	// Up to this many constants are listed openly; more are folded.
	maxOpenConstants = 10
)

// MIMEBundle displays the frame in a notebook: a plain table of at most 40 rows, and a script that
// adds paging, sorting and filtering where the front end runs scripts.
func (f Frame) MIMEBundle() (data, metadata map[string]any, err error) {
	if f.err != nil {
		return nil, nil, f.err
	}
	return map[string]any{"text/html": f.formatHTML(maxPreviewRows), "text/plain": f.String()}, nil, nil
}

// WriteHTML writes the HTML fragment that a notebook displays, with up to 2,000 rows in the plain table.
func (f Frame) WriteHTML(w io.Writer) error {
	if f.err != nil {
		return f.err
	}
	_, err := io.WriteString(w, f.formatHTML(2000))
	return err
}

// formatHTML uses only inline styles, which survive Jupyter's sanitizer.
func (f Frame) formatHTML(maxRows int) string {
	v := f.newView(maxPlainHTMLColumns)
	grid := v.table.formatCells(maxRows, formatTruncated)
	styles := make([]string, len(v.table.columns))
	for i, c := range v.table.columns {
		styles[i] = cellStyle(c)
	}

	var page strings.Builder
	// The MathJax classes stop it from typesetting text between dollar signs.
	page.WriteString(`<div class="decodelab-table tex2jax_ignore mathjax_ignore" style="width:100%">` +
		`<div style="overflow-x:auto"><table style="font-variant-numeric:tabular-nums;margin:0;table-layout:auto">` +
		`<thead><tr>`)
	for i, name := range grid[0] {
		fmt.Fprintf(&page, `<th style="%s;vertical-align:top">%s`, styles[i], html.EscapeString(name))
		if unit := Unit(name); unit != "" {
			fmt.Fprintf(&page, `<br><span style="font-weight:normal;opacity:.7">%s</span>`, unit)
		}
		page.WriteString("</th>")
	}
	page.WriteString("</tr></thead><tbody>")
	for _, row := range grid[1:] {
		page.WriteString("<tr>")
		for i, cell := range row {
			fmt.Fprintf(&page, `<td style="%s">%s</td>`, styles[i], html.EscapeString(cell))
		}
		page.WriteString("</tr>")
	}
	page.WriteString("</tbody></table></div>")
	v.writeFootnotes(&page, maxRows)
	if v.table.Len() >= minInteractiveRows {
		fmt.Fprintf(&page, "<script>(%s)(document.currentScript.parentElement, %s)</script>",
			tableScript, v.table.formatScriptData(styles))
	}
	page.WriteString("</div>")
	return page.String()
}

func cellStyle(c *column) string {
	if c.isNumeric() {
		return "text-align:right;white-space:nowrap"
	}
	for _, code := range c.codes[:min(len(c.codes), maxInteractiveCells)] {
		if len(c.dictionary[code]) > maxUnwrappedRunes {
			return "text-align:left;min-width:14em;max-width:32em;overflow-wrap:anywhere"
		}
	}
	return "text-align:left;white-space:nowrap"
}

func (v view) writeFootnotes(page *strings.Builder, maxRows int) {
	const style = `style="font-size:12px;opacity:.8;margin-top:4px"`
	writeFolded := func(count int, description, text string) {
		fmt.Fprintf(page, `<details %s><summary style="display:list-item">%s: %d</summary>%s</details>`,
			style, description, count, html.EscapeString(text))
	}
	if size := v.describeSize(maxRows); size != "" {
		fmt.Fprintf(page, `<div class="decodelab-size" %s>%s</div>`, style, size)
	}
	if len(v.constants) > maxOpenConstants {
		writeFolded(len(v.constants), "Columns that are the same in every row", v.describeConstants())
	} else if v.constants != nil {
		fmt.Fprintf(page, `<div %s>In every row: %s</div>`, style, html.EscapeString(v.describeConstants()))
	}
	if v.emptyNames != nil {
		writeFolded(len(v.emptyNames), "Empty columns", v.describeEmptyColumns())
	}
}

// formatScriptData returns the argument of table.js as JSON, in which "<" is escaped. A column
// has its display strings, and if it is numeric the exact values to sort and filter by.
func (f Frame) formatScriptData(styles []string) string {
	included := f.Head(maxInteractiveCells / len(f.columns))
	columns := make([]string, len(f.columns))
	for i, c := range included.columns {
		texts := make([]string, c.length)
		numbers := make([]string, 0, c.length)
		for row := range texts {
			texts[row] = formatJSON(formatTruncated(c.cell(row)))
			if c.isNumeric() {
				numbers = append(numbers, formatJSON(numberOrNil(c, row)))
			}
		}
		columns[i] = fmt.Sprintf(`{"name":%s,"style":%s,"texts":[%s],"numbers":[%s]}`,
			formatJSON(c.name), formatJSON(styles[i]), strings.Join(texts, ","), strings.Join(numbers, ","))
	}
	return fmt.Sprintf(`{"totalRows":%d,"columns":[%s]}`, f.Len(), strings.Join(columns, ","))
}

func numberOrNil(c *column, row int) any {
	if c.isMissing(row) {
		return nil
	}
	return c.cell(row)
}
