package analysis

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/decodelab/decodelab/analysis/frame"
	"github.com/decodelab/decodelab/analysis/internal/formats"
)

// File is the contents of a result file. Its format is detected from Text.
type File struct {
	Name string
	Text []byte // UTF-8

	path string // set by Open, for a format with a second file in the same directory
}

// Open reads one result file, which may be compressed with gzip.
func Open(path string) (File, error) {
	text, err := formats.ReadFile(path)
	return File{Name: filepath.Base(path), Text: text, path: path}, err
}

func (f File) parse(audit *Audit) (*formats.Document, error) {
	return formats.Parse(formats.Input{Name: f.Name, Path: f.path, Text: f.Text}, audit)
}

// Table has the columns of Results.Table.
func (f File) Table() (frame.Frame, error) {
	results, err := Of(f)
	if err != nil {
		return frame.Frame{}, err
	}
	table := results.Table()
	return table, table.Err()
}

// Runs returns the file's timings, for Compare.
func (f File) Runs() (*Runs, error) {
	document, err := f.parse(nil)
	if err != nil {
		return nil, err
	}
	runs := &Runs{Source: f.Name, Processes: selectComparable(document), Protocol: document.Protocol}
	if len(runs.Processes) == 0 {
		return nil, newNoTimingsError(f.Name)
	}
	return runs, nil
}

// selectComparable returns the results that have timings or a failure.
func selectComparable(document *formats.Document) []Process {
	isUntimed := func(p Process) bool { return !p.HasTimings() && p.Error == "" }
	if !slices.ContainsFunc(document.Processes, isUntimed) {
		return slices.Clip(document.Processes)
	}
	return slices.DeleteFunc(slices.Clone(document.Processes), isUntimed)
}

func newNoTimingsError(name string) error {
	return fmt.Errorf("%s holds no timings to compare; a plain table needs the columns arm, pair and seconds", name)
}

// Audit recomputes the file's reported statistics from its raw timings.
func (f File) Audit() (*Audit, error) {
	audit := &Audit{Findings: []Finding{}}
	if _, err := f.parse(audit); err != nil {
		return nil, err
	}
	if audit.Checked == 0 {
		return nil, fmt.Errorf("%s has nothing to audit; expected the Metal evidence, or optimum-benchmark or "+
			"llama-bench output with raw timings", f.Name)
	}
	return audit, nil
}
