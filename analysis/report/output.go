package report

import (
	_ "embed"
	"encoding/base64"
	"fmt"
	"html"
	"io"
	"strings"

	"github.com/decodelab/decodelab/analysis/frame"
)

//go:embed report.css
var stylesheet string

// contentSecurityPolicy stops the page from loading anything.
const contentSecurityPolicy = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'"

// WriteHTML writes a page that needs no other file and no network. It follows the reader's light or
// dark theme, and its tables page, sort and filter.
func (r *Report) WriteHTML(w io.Writer) error {
	var page strings.Builder
	fmt.Fprintf(&page, `<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width,initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="%s">
<title>%s</title><style>%s</style></head><body><h1>%[2]s</h1>
<section class="conclusion"><h2>Conclusion</h2>`, contentSecurityPolicy, escapeHTML(r.Title), stylesheet)
	writeHTMLList(&page, r.Conclusion)
	for _, s := range r.sections {
		fmt.Fprintf(&page, "</section>\n<section><h2>%s</h2>", s.heading)
		for _, figure := range s.figures {
			svg, err := figure.SVG()
			if err != nil {
				writeHTMLList(&page, []string{"A plot could not be drawn: " + err.Error()})
				continue
			}
			fmt.Fprintf(&page, "<img alt=\"%s\" src=\"data:image/svg+xml;base64,%s\">\n",
				escapeHTML(figure.Title), base64.StdEncoding.EncodeToString(svg))
		}
		for _, table := range s.tables {
			if err := table.WriteHTML(&page); err != nil {
				return err
			}
		}
		writeHTMLList(&page, s.items)
	}
	page.WriteString("</section>\n</body></html>\n")
	_, err := io.WriteString(w, page.String())
	return err
}

func escapeHTML(text string) string { return html.EscapeString(frame.Printable(text)) }

func writeHTMLList(page *strings.Builder, items []string) {
	if len(items) == 0 {
		return
	}
	page.WriteString("<ul>")
	for _, item := range items {
		fmt.Fprintf(page, "<li>%s</li>", escapeHTML(item))
	}
	page.WriteString("</ul>")
}

// maxMarkdownRows keeps a typical report under GitHub's limit of 65,536 characters for a comment.
const maxMarkdownRows = 100

// WriteMarkdown writes the report without its plots, which a comment cannot embed.
func (r *Report) WriteMarkdown(w io.Writer) error {
	var page strings.Builder
	fmt.Fprintf(&page, "## %s\n", frame.MarkdownText(r.Title))
	writeMarkdownList(&page, r.Conclusion)
	for _, s := range r.sections {
		if len(s.tables)+len(s.items) == 0 {
			continue
		}
		if s.isSecondary {
			fmt.Fprintf(&page, "\n<details><summary>%s</summary>\n", s.heading)
		} else {
			fmt.Fprintf(&page, "\n### %s\n", s.heading)
		}
		for _, table := range s.tables {
			page.WriteString("\n")
			if err := table.Head(maxMarkdownRows).WriteMarkdown(&page); err != nil {
				return err
			}
			if table.Len() > maxMarkdownRows {
				fmt.Fprintf(&page, "\nThe first %d of %d rows. The HTML report has all.\n", maxMarkdownRows, table.Len())
			}
		}
		writeMarkdownList(&page, s.items)
		if s.isSecondary {
			page.WriteString("\n</details>\n")
		}
	}
	_, err := io.WriteString(w, page.String())
	return err
}

func writeMarkdownList(page *strings.Builder, items []string) {
	if len(items) > 0 {
		page.WriteString("\n")
	}
	for _, item := range items {
		text := strings.TrimSpace(frame.MarkdownText(item))
		if strings.IndexAny(text, "#+-") == 0 { // would start a heading or a nested list
			text = `\` + text
		}
		fmt.Fprintf(page, "- %s\n", text)
	}
}
