package formats

import (
	"cmp"
	"strings"

	"github.com/decodelab/decodelab/analysis/internal/csvtable"
)

const llamaBenchCSVStart = "build_commit,"

// llamaBenchCSVParser finds llama-bench's CSV among log lines and prose. Each header starts a
// table, since the columns change between versions.
type llamaBenchCSVParser struct {
	header     string
	headerLine int
	section    string
	// lines has the text of each line below the header, or "" for one that is not a row.
	lines []string
}

func (c *llamaBenchCSVParser) parseLine(p *parser, line string, lineNumber int) (err error) {
	switch {
	case strings.HasPrefix(line, "```"):
		return c.flush(p)
	case strings.HasPrefix(line, llamaBenchCSVStart) && strings.Contains(line, ",avg_ts"):
		err = c.flush(p)
		c.header, c.headerLine, c.section = line, lineNumber, p.context.section
	case c.header != "" && (line[0] == '"' || 2*strings.Count(line, ",") >= strings.Count(c.header, ",")):
		c.lines = append(c.lines, make([]string, lineNumber-c.headerLine-1-len(c.lines))...)
		c.lines = append(c.lines, line)
	}
	return err
}

func (c *llamaBenchCSVParser) flush(p *parser) error {
	finished := *c
	*c = llamaBenchCSVParser{}
	if finished.header == "" {
		return nil
	}
	if len(finished.lines) == 0 {
		p.addEmptyTable("llama-bench", finished.headerLine, finished.section)
		return nil
	}
	// Blank lines stand for the text above, so that errors name the file's lines.
	size := finished.headerLine + len(finished.header)
	for _, line := range finished.lines {
		size += len(line) + 1
	}
	text := append(make([]byte, 0, size), strings.Repeat("\n", finished.headerLine-1)+finished.header...)
	for _, line := range finished.lines {
		text = append(append(text, '\n'), line...)
	}
	table, err := csvtable.Read(text, "build_commit", "avg_ts")
	err = cmp.Or(checkEncoding(text), err)
	if err != nil || table == nil {
		p.tableError = cmp.Or(p.tableError, err)
		return nil
	}
	return forEachCSVRow(table, func(r *row) {
		parseLlamaBench(p, r)
		p.Processes[len(p.Processes)-1].Origin.Section = finished.section
	})
}
