package formats

import (
	"bytes"
	"cmp"
	"regexp"
	"strings"

	"github.com/decodelab/decodelab/analysis/internal/csvtable"
)

// maxPreambleBytes is how far into a run file or the Metal evidence its JSON may start.
const maxPreambleBytes = 64 << 10

// findJSONStart returns the offset of the first line that starts a JSON value, or 0.
func findJSONStart(text []byte) int {
	offset := 0
	preamble := string(text[:min(len(text), maxPreambleBytes)])
	for line := range strings.Lines(preamble) {
		if startsJSON(preamble[offset:]) {
			return offset
		}
		offset += len(line)
	}
	return 0
}

func isRunFile(text []byte) bool {
	const maxHeaderBytes = 4096
	text = text[findJSONStart(text):]
	return bytes.Contains(text[:min(len(text), maxHeaderBytes)], []byte(`"`+runFileFormat+`"`))
}

func isMetalEvidence(text []byte) bool {
	return bytes.Contains(text, []byte(`"aner.metal-greedy-evidence`))
}

var goBenchmarkPattern = regexp.MustCompile(`(?m)^Benchmark\S*[ \t]+\d+[ \t]+\S+ \S+/op|--- FAIL: Benchmark`)

func hasGoBenchmarks(text []byte) bool {
	return bytes.Contains(text, []byte("Benchmark")) && goBenchmarkPattern.Match(text) // the first test is far faster
}

// detectAndParse tries the formats that are a complete file, then reads the text as a document,
// and then as CSV.
func (p *parser) detectAndParse() error {
	switch {
	case isRunFile(p.Text):
		return p.parseRunFile()
	case isMetalEvidence(p.Text):
		return p.parseMetal()
	}
	scanner := documentScanner{parser: p}
	if err := scanner.scan(p.getString()); err != nil {
		return err
	}
	if scanner.otherLineCount > 0 && hasGoBenchmarks(p.Text) {
		if err := p.parseGoBenchmarks(); err != nil {
			return err
		}
	}
	if p.tableError != nil && len(p.Processes) == 0 {
		return p.tableError
	}
	if p.tableError != nil {
		p.warn("a table was not read: %v", p.tableError)
	}
	hasTextResults := len(p.Processes) > 0 && !scanner.hasKnownJSON
	var err error
	switch {
	case scanner.syntaxError != nil && !hasTextResults:
		return scanner.syntaxError
	case scanner.syntaxError != nil:
		p.warn("%v", scanner.syntaxError)
	case scanner.hasKnownJSON && scanner.snippetError != nil:
		p.warn("%v", scanner.snippetError)
	case scanner.hasKnownJSON && scanner.firstUnknownLine > 0:
		p.warn("%d JSON objects are not of a known format, the first at line %d",
			scanner.unknownObjects.rowCount, scanner.firstUnknownLine)
	case len(p.Processes) == 0 && !scanner.hasKnownJSON:
		p.Warnings = nil
		err = p.parseOtherTable(&scanner)
	}
	if err != nil {
		return err
	}
	p.trimCommonSections()
	p.finish()
	if p.pairs != nil {
		p.finishPairs()
	}
	return nil
}

// parseOtherTable reads a document without known JSON, Markdown or console results.
func (p *parser) parseOtherTable(scanner *documentScanner) error {
	if objects := &scanner.unknownObjects; objects.rowCount > 0 {
		// A single object without a metric is more likely a configuration than a result.
		if !objects.hasNumbers || objects.rowCount == 1 && !objects.hasMetric {
			return ErrUnknownFormat
		}
		return p.setGenericTable(objects)
	}
	if err := checkEncoding(p.Text); err != nil {
		return err
	}
	if lines := scanner.tables.firstUnknown; len(lines) > 1 {
		const maxTitleLines = 3
		if scanner.otherLineCount > 2*len(lines)+maxTitleLines { // a README that has a table
			return ErrUnknownFormat
		}
		return p.parseCSV([]byte(strings.Join(lines, "\n")))
	}
	return p.parseCSV(blankCodeFences(p.Text))
}

func (p *parser) parseCSV(text []byte) error {
	words := headerWords(text)
	for _, format := range rowFormats {
		for _, signature := range format.signatures {
			if format.confirm != nil || !containsAllWords(words, signature) {
				continue
			}
			table, err := readCSV(text, signature)
			switch {
			case err != nil:
				return err
			case table == nil:
				continue
			case format.parse == nil:
				return p.parseGenericCSV(table)
			}
			return forEachCSVRow(table, func(r *row) { format.parse(p, r) })
		}
	}
	names := csvtable.DetectHeader(text)
	if names == nil {
		return ErrUnknownFormat
	}
	table, err := readCSV(text, names)
	if table == nil && !startsLikeTable(text, names) {
		return ErrUnknownFormat
	}
	if err != nil || table == nil {
		return cmp.Or(err, ErrUnknownFormat)
	}
	return p.parseGenericCSV(table)
}

// startsLikeTable reports whether the header and the two lines below it are a table with numbers.
// A later error is then a damaged table, and not a sign that the text is prose or a log.
func startsLikeTable(text []byte, names []string) bool {
	start := max(0, bytes.Index(text, []byte(names[0])))
	start = bytes.LastIndexByte(text[:start], '\n') + 1
	lines := bytes.SplitAfterN(text[start:], []byte("\n"), 4)
	table, _ := csvtable.Read(bytes.Join(lines[:min(3, len(lines))], nil), names...)
	return table != nil && len(table.Rows) > 0 && new(parser).parseGenericCSV(table) == nil
}
