package formats

import (
	"encoding/csv"
	"regexp"
	"slices"
	"strings"

	"github.com/decodelab/decodelab/analysis/internal/schema"
)

// aiperfTableParser reads the CSV export, which stacks several tables, and the console's table.
type aiperfTableParser struct {
	block     block
	separator string
	// statistics are the column names of the current table, or nil outside one.
	statistics []string

	// The last row waits for the next line, which may continue its name.
	pendingCells, pendingStatistics []string
	pendingContext                  block
}

var aiperfNamePattern = regexp.MustCompile(`^(.*?) *(?:\((.*)\))?$`)

func (a *aiperfTableParser) splitCells(line string) []string {
	var cells []string
	if a.separator == "│" {
		cells = strings.Split(strings.Trim(strings.ReplaceAll(line, "┃", "│"), "│"), "│")
	} else {
		reader := csv.NewReader(strings.NewReader(line))
		reader.Comma, reader.LazyQuotes = rune(a.separator[0]), true
		cells, _ = reader.Read() // nil for a line that is not CSV
	}
	for i, text := range cells {
		cells[i] = strings.TrimSpace(text)
	}
	return cells
}

var aiperfHeaderPattern = regexp.MustCompile(`(?i)^[┃│"]? *(?:Metric|Statistic)"? *([,;\t┃│]) *"?(?:avg|value)\b`)

func (a *aiperfTableParser) parseLine(p *parser, line string, lineNumber int) error {
	if match := aiperfHeaderPattern.FindStringSubmatch(line); match != nil {
		a.separator = strings.Replace(match[1], "┃", "│", 1)
		a.statistics = a.splitCells(strings.Replace(strings.ToLower(line), "value", "avg", 1))
		return nil
	}
	if a.statistics == nil || strings.HasPrefix(line, "┡") || strings.HasPrefix(line, "...") {
		return nil
	}
	cells := a.splitCells(line)
	if len(cells) < 2 || len(cells) < len(a.statistics) || strings.HasPrefix(line, "└") {
		a.statistics = nil
		return nil
	}
	// A narrow console wraps a name over several lines, and prints the values on the first.
	if !slices.ContainsFunc(cells[1:], func(text string) bool { return text != "" }) {
		a.pendingCells = appendToName(a.pendingCells, cells[0])
		return nil
	}
	if err := a.addPendingRow(p); err != nil {
		return err
	}
	a.pendingCells, a.pendingStatistics = cells, a.statistics
	a.pendingContext.start(p, lineNumber)
	return nil
}

func appendToName(cells []string, text string) []string {
	const maxNameBytes = 200
	if len(cells) > 0 && len(cells[0]) < maxNameBytes {
		cells[0] += " " + text
	}
	return cells
}

// addPendingRow starts another result if the metric has occurred before.
func (a *aiperfTableParser) addPendingRow(p *parser) error {
	cells := a.pendingCells
	a.pendingCells = nil
	if cells == nil {
		return nil
	}
	match := aiperfNamePattern.FindStringSubmatch(cells[0])
	if match == nil {
		return nil
	}
	name := strings.ReplaceAll(strings.ToLower(match[1]), " ", "_")
	if slices.Contains(a.block.names, name+".unit") && !strings.Contains(name, "…") {
		if err := a.finishBlock(p); err != nil {
			return err
		}
	}
	if !a.block.isOpen() {
		a.block = a.pendingContext
	}
	a.block.set(name+".unit", match[2])
	for i, statistic := range a.pendingStatistics[1:] {
		// These tools always print a decimal point, so a comma is a thousands mark unless a spreadsheet saved the file.
		text := cells[i+1]
		if a.separator != ";" {
			text = strings.ReplaceAll(text, ",", "")
		}
		if number, err := parseDecimal(text); err == nil {
			a.block.set(name+"."+statistic, schema.FormatValue(number))
		}
	}
	return nil
}

func (a *aiperfTableParser) finishBlock(p *parser) error {
	if !slices.Contains(a.block.names, "request_latency.unit") &&
		!slices.Contains(a.block.names, "time_to_first_token.unit") {
		a.block = block{}
	}
	return a.block.parseWith(p, parseAIPerf)
}

func (a *aiperfTableParser) flush(p *parser) error {
	if err := a.addPendingRow(p); err != nil {
		return err
	}
	return a.finishBlock(p)
}
