// Package formats reads benchmark tools' output into the schema.
//
// detect.go decides how to read a file, and signatures.go which format a JSON object, a table or
// console output has. Each tool's parser is in a separate file.
package formats

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"github.com/decodelab/decodelab/analysis/internal/csvtable"
	"github.com/decodelab/decodelab/analysis/internal/schema"
)

// Input is the text of one file.
type Input struct {
	Name string
	Path string // empty for text in memory
	Text []byte
	// IsImmutable means that Text never changes, so that results may refer to it without a copy.
	IsImmutable bool
}

// Document is the contents of one file.
type Document struct {
	Processes []schema.Process
	Protocol  schema.Protocol
	// Columns are those of a generic table, which has RowCount rows and no Processes.
	Columns  []*Column
	RowCount int
	Inputs   map[string]string // a run file's
	// Warnings describe input that looked like a result and was not read.
	Warnings []string
}

// parser holds the state of reading one file.
type parser struct {
	Input
	Document
	audit *schema.Audit // nil unless the caller asked for one

	context         documentContext
	tableNumbers    []int // for each process: its Markdown table, or 0
	profiles        map[string]schema.Profile
	pairs           *pairsTable
	servingSettings map[string]map[string]string
	// tableError is that of a damaged CSV block. In a document with other results it is a warning.
	tableError       error
	blockHeader      *header
	batchedWorkloads map[string]int // see addOrRepeat
}

// Parse reads a file of any known format. If audit is not nil, it also checks the file's reported
// statistics against its raw timings.
func Parse(input Input, audit *schema.Audit) (*Document, error) {
	p := &parser{
		Input: input, audit: audit,
		profiles: map[string]schema.Profile{}, servingSettings: map[string]map[string]string{},
	}
	err := checkIsText(input.Text)
	if err == nil {
		err = p.detectAndParse()
	}
	if err == nil && len(p.Processes) == 0 && len(p.Columns) == 0 {
		err = errors.New("the file holds no results")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", input.Name, err)
	}
	for i := range p.Processes {
		p.Processes[i].Origin.Source = input.Name
	}
	document := p.Document // a copy, so that the text can be freed
	return &document, nil
}

func (input Input) getString() string {
	if input.IsImmutable {
		return unsafe.String(unsafe.SliceData(input.Text), len(input.Text))
	}
	return string(input.Text)
}

// add appends a result of another tool that starts at the given line.
func (p *parser) add(process schema.Process, line int) {
	process.Origin.Line = max(line, 1)
	process.Profile = p.internProfile(process.Profile)
	if process.Error != "" {
		process.Calls, process.Reported = nil, slices.DeleteFunc(process.Reported, isTiming)
	}
	p.reserve(line)
	p.Processes = append(p.Processes, process)
	p.tableNumbers = append(p.tableNumbers, 0)
}

// reserve extrapolates the number of results from the lines read so far. Growing a large slice in
// steps would hold two copies of it.
func (p *parser) reserve(line int) {
	const minSampleCount = 1024
	count := len(p.Processes)
	if count < minSampleCount || count < cap(p.Processes) || line < count {
		return
	}
	lineCount := bytes.Count(p.Text, []byte("\n")) + 1
	estimate := min(1.02*float64(count)*float64(lineCount)/float64(line), csvtable.MaxRows)
	p.Processes = slices.Grow(p.Processes, max(1, int(estimate)-count))
}

func isTiming(m schema.Measurement) bool { return m.Metric.Unit() != schema.UnitRequests }

// internProfile shares one map between equal profiles, since a map is far larger than a row of text.
func (p *parser) internProfile(profile schema.Profile) schema.Profile {
	key := schema.EncodeKey(profile)
	if _, found := p.profiles[key]; !found {
		p.profiles[key] = profile
	}
	return p.profiles[key]
}

func (p *parser) warn(format string, args ...any) {
	const maxWarnings = 10
	if len(p.Warnings) < maxWarnings {
		p.Warnings = append(p.Warnings, p.Name+": "+fmt.Sprintf(format, args...))
	}
}

func checkRowCount(count int) error {
	if count > csvtable.MaxRows {
		return fmt.Errorf("the file has more than %d rows or objects, the limit", csvtable.MaxRows)
	}
	return nil
}

// finish labels the results of other tools and puts them in the order of the file.
func (p *parser) finish() {
	p.distinguishProfiles()
	compareLines := func(a, b schema.Process) int { return cmp.Compare(a.Origin.Line, b.Origin.Line) }
	if !slices.IsSortedFunc(p.Processes, compareLines) {
		slices.SortStableFunc(p.Processes, compareLines)
	}
}
