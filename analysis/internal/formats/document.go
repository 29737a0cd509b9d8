package formats

import (
	"cmp"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// documentScanner reads a text file as a document: JSON values, Markdown tables and console
// output of any number of tools, among prose, quotes, code fences and logs.
type documentScanner struct {
	*parser
	tables   tableScanner
	consoles []consoleParser

	flattener      flattener
	detectedHeader *header
	detectedFormat *rowFormat
	objectCount    int

	unknownObjects   genericTable
	firstUnknownLine int
	hasKnownJSON     bool
	otherLineCount   int // lines that are neither blank nor JSON
	// syntaxError is the first invalid JSON that starts or ends the file, and snippetError the first other.
	syntaxError, snippetError error
	// resumeOffset skips the lines within invalid JSON when looking for the next value.
	resumeOffset int
}

func (s *documentScanner) scan(text string) error {
	if !strings.Contains(text, "\n") {
		text = strings.ReplaceAll(text, "\r", "\n")
	}
	text = removeTableBars(text)
	s.tables.parser = s.parser
	s.consoles = detectConsoleFormats(text)
	lines := lineCounter{text: text, line: 1}
	for offset := 0; offset < len(text); {
		lineNumber := lines.advanceTo(offset)
		if offset >= s.resumeOffset && startsJSON(text[offset:]) {
			end, err := s.scanJSON(text, offset, lineNumber)
			if err != nil {
				return err
			}
			if end > offset {
				offset = end
				continue
			}
		}
		line, _, _ := strings.Cut(text[offset:], "\n")
		offset += len(line) + 1
		if err := s.scanLine(cleanLine(line), lineNumber); err != nil {
			return err
		}
	}
	s.tables.endTable()
	return s.flushConsoles()
}

// scanJSON returns the offset after the value, or offset itself if the value is invalid.
func (s *documentScanner) scanJSON(text string, offset, line int) (end int, err error) {
	start := offset + strings.IndexAny(text[offset:], "{[")
	end = start + len(firstJSONValue(text[start:]).Raw)
	value, err := parseJSON(text[start:end])
	if err != nil {
		s.resumeOffset = end
		// Source code and prose have snippets that only look like JSON.
		isSnippet := s.otherLineCount > 0 && strings.TrimSpace(text[s.resumeOffset:]) != ""
		if isSnippet {
			s.snippetError = cmp.Or(s.snippetError, newSyntaxError(value.Raw, line, err))
		} else {
			s.syntaxError = cmp.Or(s.syntaxError, newSyntaxError(value.Raw, line, err))
		}
		return offset, nil
	}
	if !utf8.ValidString(value.Raw) {
		return 0, checkEncoding(s.Text)
	}
	if value.IsObject() {
		return end, s.scanObject(value, line)
	}
	lines := lineCounter{text: value.Raw, line: line}
	value.ForEach(func(_, item gjson.Result) bool {
		err = s.scanObject(item, lines.advanceTo(item.Index))
		return err == nil
	})
	return end, err
}

func (s *documentScanner) scanObject(object gjson.Result, line int) error {
	s.objectCount++
	if err := checkRowCount(s.objectCount); err != nil || !object.IsObject() {
		return err
	}
	r, err := s.flattener.flatten(object, line)
	if err != nil {
		return err
	}
	if r.header != s.detectedHeader || s.detectedFormat == nil || s.detectedFormat.confirm != nil {
		s.detectedHeader, s.detectedFormat = r.header, detectRowFormat(r)
	}
	if s.detectedFormat == nil || s.detectedFormat.parse == nil {
		if s.context.inFence { // an example in a document
			return nil
		}
		s.firstUnknownLine = cmp.Or(s.firstUnknownLine, line)
		return s.unknownObjects.addRow(r)
	}
	s.hasKnownJSON = true
	first := len(s.Processes)
	s.detectedFormat.parse(s.parser, r)
	for i := first; i < len(s.Processes); i++ {
		s.Processes[i].Origin.Section = s.context.section
	}
	return cmp.Or(r.err, checkRowCount(len(s.Processes)))
}

func (s *documentScanner) scanLine(line string, lineNumber int) error {
	if line == "" {
		s.tables.previousLine = ""
		return nil
	}
	s.otherLineCount++
	if s.context.startsSection(line) {
		if err := s.flushConsoles(); err != nil {
			return err
		}
	}
	s.context.update(line)
	for _, console := range s.consoles {
		if err := console.parseLine(s.parser, line, lineNumber); err != nil {
			return err
		}
	}
	return cmp.Or(s.tables.scanLine(line, lineNumber), checkRowCount(len(s.Processes)))
}

func (s *documentScanner) flushConsoles() error {
	for _, console := range s.consoles {
		if err := console.flush(s.parser); err != nil {
			return err
		}
	}
	return nil
}

var terminalEscape = regexp.MustCompile(`\x1b(\[[0-?]*[ -/]*[@-~]|\][^\a\x1b]*(\a|\x1b\\)|[()][A-Z])`)

// cleanLine removes terminal escapes, text that a carriage return overwrote, and Markdown quote marks.
func cleanLine(line string) string {
	line = strings.TrimRight(line, "\r")
	line = line[strings.LastIndexByte(line, '\r')+1:]
	if strings.IndexByte(line, '\x1b') >= 0 {
		line = terminalEscape.ReplaceAllString(line, "")
	}
	line = strings.ReplaceAll(line, "\u00a0", " ") // from a web page
	return strings.TrimSpace(strings.TrimLeft(line, "> \t"))
}
