package formats

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/decodelab/decodelab/analysis/internal/schema"
)

// markdownTable is a table of a known format that is being read.
type markdownTable struct {
	*header
	format    *tableFormat
	hints     hints
	section   string
	separator string
	line      int // of the header
	rowCount  int
	// partialRow is the last line that had too few or too many cells.
	partialRow  []string
	partialLine int
	// firstProcess is the index of the table's first result.
	firstProcess int
	// workloads indexes the results of a format whose equal rows are repeats.
	workloads map[string]int
	// settings are the parsed hints.arguments.
	settings map[string]string
}

// tableScanner finds tables whose cells are separated by bars, or by tabs as in text copied from a
// rendered page. Log lines and blank lines between the rows do not end a table.
type tableScanner struct {
	*parser
	table        *markdownTable // nil outside a table of a known format
	tableCount   int
	previousLine string // empty if it was blank or a result
	// firstUnknown is the first table of no known format, for a document without other results.
	firstUnknown []string
	isCollecting bool
}

// splitCells returns nil unless the line is a row. A shell pipeline or a pattern such as (0|1|2) is not.
func splitCells(line string) (cells []string, separator string) {
	switch {
	case line[0] == '|' || strings.Contains(line, " | "):
		separator = "|"
	case strings.Contains(line, "\t"):
		separator = "\t"
	case strings.Contains(line, "|") && !strings.Contains(line, "("):
		separator = "|"
	default:
		return nil, ""
	}
	cells = strings.Split(strings.TrimSuffix(strings.TrimPrefix(line, "|"), "|"), separator)
	for i, text := range cells {
		cells[i] = strings.Trim(text, " \t*`")
	}
	return cells, separator
}

func isRule(line string) bool {
	return strings.Trim(line, "|-:+= \t") == "" && strings.Contains(line, "|") && strings.Contains(line, "-")
}

// scanLine takes a line that is not empty.
func (s *tableScanner) scanLine(line string, lineNumber int) error {
	previousLine := s.previousLine
	s.previousLine = ""
	cells, separator := splitCells(line)
	switch {
	case cells == nil:
		s.isCollecting = false
		s.setLlamaBenchBuild(line)
		return nil
	case isRule(line):
		if previousLine != "" {
			s.startUnknownTable(previousLine, lineNumber)
		}
		return nil
	}
	if format := detectTableFormat(cells); format != nil {
		s.startTable(format, cells, separator, lineNumber)
		return s.checkLineEncoding(line, lineNumber)
	}
	if s.table != nil && s.table.separator == separator {
		if fitted := s.table.fitCells(cells); fitted != nil {
			return s.parseRow(line, fitted, lineNumber)
		}
	}
	// People paste rows without their header, or under the header of another run.
	if names := inferLlamaBenchHeader(cells); names != nil && !s.isCollecting {
		s.startTable(&llamaBenchTable, names, separator, lineNumber)
		return s.parseRow(line, cells, lineNumber)
	}
	s.previousLine = line
	if s.isCollecting {
		s.firstUnknown = append(s.firstUnknown, line)
	}
	if s.table != nil && s.table.separator == separator && line[0] == '|' {
		s.keepPartialRow(cells, lineNumber)
	}
	return nil
}

// fitCells returns the cells of a row of the table, or nil. Output on stderr may split a row over
// two lines, or precede it on its line.
func (t *markdownTable) fitCells(cells []string) []string {
	columnCount := len(t.names)
	candidates := [][]string{cells}
	if missingCount := columnCount - len(cells); missingCount > 0 && missingCount <= len(t.partialRow) {
		candidates = slices.Insert(candidates, 0, slices.Concat(t.partialRow[:missingCount], cells))
	}
	if len(cells) == columnCount+1 && strings.Contains(cells[0], ": ") {
		candidates = append(candidates, cells[1:])
	}
	for i, candidate := range candidates {
		if t.format.isRow(t, candidate) {
			if i == 0 && len(candidate) > len(cells) {
				t.partialRow = nil
			}
			return candidate
		}
	}
	return nil
}

// keepPartialRow holds a line that does not fit, in case the next row continues it.
func (s *tableScanner) keepPartialRow(cells []string, lineNumber int) {
	s.dropPartialRow()
	s.table.partialRow, s.table.partialLine = cells, lineNumber
}

func (s *tableScanner) dropPartialRow() {
	if cells := s.table.partialRow; countNumbers(cells) >= max(2, len(cells)/2) {
		s.warn("line %d was not read: its %d cells do not fit the %d columns of the table above it",
			s.table.partialLine, len(cells), len(s.table.names))
	}
	s.table.partialRow = nil
}

// addEmptyTable records a header without rows as a failure, since the tool crashed after it.
func (p *parser) addEmptyTable(tool string, line int, section string) {
	process := schema.Process{Setup: schema.Setup{Tool: tool}, Error: "the table has a header and no rows"}
	process.Origin.Section = section
	p.add(process, line)
}

func (s *tableScanner) endTable() {
	if s.table == nil {
		return
	}
	s.dropPartialRow()
	if s.table.rowCount == 0 {
		s.addEmptyTable(s.table.format.tool, s.table.line, s.table.section)
		applyModelHint(&s.Processes[len(s.Processes)-1], s.table.hints.model)
	}
	s.table = nil
}

func (s *tableScanner) checkLineEncoding(line string, lineNumber int) error {
	if !utf8.ValidString(line) {
		return newEncodingError(lineNumber)
	}
	return nil
}

func (s *tableScanner) startTable(format *tableFormat, names []string, separator string, lineNumber int) {
	s.endTable()
	s.tableCount++
	s.isCollecting = false
	s.table = &markdownTable{
		header:       newHeader(names),
		format:       format,
		separator:    separator,
		line:         lineNumber,
		section:      s.context.section,
		hints:        s.context.takeTableHints(),
		firstProcess: len(s.Processes),
		workloads:    map[string]int{},
	}
}

func (s *tableScanner) startUnknownTable(headerLine string, ruleLineNumber int) {
	if s.table != nil {
		s.table.partialRow = nil // it was this table's header
	}
	s.endTable()
	s.isCollecting = s.firstUnknown == nil
	if s.isCollecting {
		s.firstUnknown = []string{headerLine}
	}
	if rateUnitPattern.MatchString(headerLine) {
		s.warn("the table at line %d was not read: its columns are not those of a known tool", ruleLineNumber-1)
	}
}

func (s *tableScanner) parseRow(line string, cells []string, lineNumber int) error {
	if err := s.checkLineEncoding(line, lineNumber); err != nil {
		return err
	}
	if s.table.section != s.context.section { // rows under a new heading are not repeats of those above
		s.table.section = s.context.section
		clear(s.table.workloads)
	}
	s.dropPartialRow()
	s.table.rowCount++
	r := &row{header: s.table.header, cells: make([]cell, len(s.table.names)), line: lineNumber}
	for i := range min(len(cells), len(r.cells)) {
		r.cells[i] = newTextCell(cells[i])
	}
	first := len(s.Processes)
	s.table.format.parse(s.parser, s.table, r)
	for i := first; i < len(s.Processes); i++ {
		s.Processes[i].Origin.Section = s.context.section
		s.tableNumbers[i] = s.tableCount
	}
	return r.err
}

func countNumbers(cells []string) (count int) {
	for _, text := range cells {
		if _, _, err := parseMeanAndDeviation(text); err == nil {
			count++
		}
	}
	return count
}

// findColumn returns the index of the first name that matches, ignoring letter case, or -1.
func findColumn(names []string, name string) int {
	return slices.IndexFunc(names, func(other string) bool { return strings.EqualFold(name, other) })
}
