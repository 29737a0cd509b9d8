package analysis

import (
	"errors"
	"fmt"
	"html"
	"path/filepath"
	"slices"
	"strings"

	"github.com/decodelab/decodelab/analysis/frame"
	"github.com/decodelab/decodelab/analysis/internal/formats"
	"github.com/decodelab/decodelab/analysis/internal/schema"
)

// Results are the contents of some files.
type Results struct {
	// Skipped has an error for each unreadable file in a directory or a pattern.
	Skipped []error
	// Warnings describe the parts of readable files that looked like results and were not read.
	Warnings []string

	files  []*resultFile // the readable ones
	groups []pathFiles
}

// Read reads files, directories (recursively) and patterns such as "runs/*.json". A file that is
// named directly must be readable.
func Read(paths ...string) (*Results, error) {
	files, groups, err := findFiles(paths)
	if err != nil {
		return nil, err
	}
	r := &Results{groups: groups}
	for _, found := range files {
		input := formats.Input{Name: found.name, Path: found.path, IsImmutable: true}
		input.Text, found.err = formats.ReadFile(found.path)
		if found.err == nil {
			found.document, found.err = formats.Parse(input, nil)
		}
		switch {
		case found.err == nil:
			r.addFile(found)
		case found.isNamed:
			return nil, found.err
		default:
			r.Skipped = append(r.Skipped, found.err)
		}
	}
	if len(r.files) == 0 {
		return nil, errors.Join(append(r.Skipped, fmt.Errorf("there are no results in %q", paths))...)
	}
	return r, nil
}

// Of reads files that are in memory, such as those of package datasets.
func Of(files ...File) (*Results, error) {
	r := &Results{}
	for _, file := range files {
		document, err := file.parse(nil)
		if err != nil {
			return nil, err
		}
		parsed := &resultFile{name: file.Name, document: document}
		r.addFile(parsed)
		r.groups = append(r.groups, pathFiles{file.Name, []*resultFile{parsed}})
	}
	return r, nil
}

func (r *Results) addFile(file *resultFile) {
	r.files = append(r.files, file)
	r.Warnings = append(r.Warnings, file.document.Warnings...)
}

// Table has one row for each measured configuration: the columns that all formats share, and then
// the tool-specific ones.
func (r *Results) Table() frame.Frame { return r.buildTable(false) }

func (r *Results) buildTable(isSummary bool) frame.Frame {
	return buildTable(isSummary, func(builder *tableBuilder) {
		for _, file := range r.files {
			builder.addProcesses(file.name, schema.Pointers(file.document.Processes))
			builder.addColumns(file.name, file.document)
		}
	})
}

// Samples has one row for each raw time.
func (r *Results) Samples() frame.Frame {
	var builder samplesBuilder
	for _, file := range r.files {
		builder.addProcesses(file.name, schema.Pointers(file.document.Processes))
		builder.tableRow += file.document.RowCount
	}
	return builder.build()
}

var summaryMetricColumns = []string{
	"decode_tokens_per_s", "prefill_tokens_per_s", "prefill_s", "ttft_s", "ttft_p99_s", "tpot_s", "tpot_p99_s",
	"output_tokens_per_s", "total_tokens_per_s", "failed_requests", "end_to_end_s", "open_llm_score",
}

// Summary is the main columns of Table that have a value: the case, each format's main metrics,
// and then the setup. All columns of a generic table are main columns.
func (r *Results) Summary() frame.Frame {
	names := slices.Concat([]string{"source", "model", "profile", "arm"}, summaryMetricColumns,
		[]string{"note", "quantization", "dtype", "hardware"})
	for _, file := range r.files {
		if slices.ContainsFunc(file.document.Processes, hasUnnamedSize) {
			names = append(names, "batch", "prompt_tokens", "new_tokens")
		}
		for _, column := range file.document.Columns {
			names = append(names, column.Name)
		}
	}
	table := r.buildTable(true)
	if table.Err() != nil {
		return table
	}
	isSelected := map[string]bool{}
	names = slices.DeleteFunc(names, func(name string) bool {
		isRepeat := isSelected[name]
		isSelected[name] = true
		return isRepeat || !table.Has(name)
	})
	return table.Select(names...).DropEmpty()
}

// hasUnnamedSize reports whether the profile leaves out the workload's size.
func hasUnnamedSize(p Process) bool {
	return p.Profile["prompt"] == nil && (p.Profile["case"] == nil || p.Origin.Line == 0)
}

// Notes has a line for each skipped file and each warning.
func (r *Results) Notes() (notes []string) {
	for _, skipped := range r.Skipped {
		notes = append(notes, "skipped "+skipped.Error())
	}
	return append(notes, r.Warnings...)
}

// MIMEBundle shows the Summary and the Notes in a notebook.
func (r *Results) MIMEBundle() (data, metadata map[string]any, err error) {
	return displayWithNotes(r.Summary(), r.Notes())
}

func displayWithNotes(table frame.Frame, notes []string) (data, metadata map[string]any, err error) {
	data, metadata, err = table.MIMEBundle()
	if err != nil {
		return nil, nil, err
	}
	for _, note := range notes {
		data["text/plain"] = fmt.Sprint(data["text/plain"], "\n", note)
		data["text/html"] = fmt.Sprint(data["text/html"], `<p class="tex2jax_ignore mathjax_ignore">`,
			html.EscapeString(note), "</p>")
	}
	return data, metadata, nil
}

// Runs returns the timings of each path that was given to Read, for Compare. The files of a
// directory or a pattern are one arm, but a file that has both arms stays a separate experiment.
func (r *Results) Runs() ([]*Runs, error) { return collectRuns(r.groups) }

// Compare compares r, as the baseline, with each candidate. Without candidates it compares the
// paths that were given to Read, of which the first is the baseline.
func (r *Results) Compare(candidates ...*Results) (Comparisons, error) {
	groups := r.groups
	if len(candidates) > 0 {
		groups = nil
		for _, results := range slices.Concat([]*Results{r}, candidates) {
			groups = append(groups, results.mergeGroups())
		}
	}
	runs, err := collectRuns(groups)
	if err != nil {
		return nil, err
	}
	return Compare(runs...)
}

func (r *Results) mergeGroups() (merged pathFiles) {
	var names []string
	for _, group := range r.groups {
		names = append(names, group.name)
		merged.files = append(merged.files, group.files...)
	}
	merged.name = strings.Join(names, ", ")
	return merged
}

func collectRuns(groups []pathFiles) (all []*Runs, err error) {
	resultNames := map[string]bool{}
	for _, group := range groups {
		for _, file := range group.files {
			if file.document != nil && len(file.document.Processes) > 0 {
				resultNames[file.relativeName] = true
			}
		}
	}
	for _, group := range groups {
		runs := group.collectRuns(resultNames)
		if len(runs) == 0 {
			return nil, newNoTimingsError(group.name)
		}
		all = append(all, runs...)
	}
	return all, nil
}

// collectRuns takes the names of the files that have results in any arm.
func (g pathFiles) collectRuns(resultNames map[string]bool) (all []*Runs) {
	arm := &Runs{Source: g.name}
	for _, file := range g.files {
		if file.document == nil {
			continue
		}
		runs := &Runs{Source: file.name, Processes: selectComparable(file.document), Protocol: file.document.Protocol}
		switch {
		case len(runs.Processes) == 0:
		case hasBothArms(runs):
			all = append(all, runs)
		case len(arm.Processes) == 0:
			arm.Processes, arm.Protocol = runs.Processes, runs.Protocol
		default:
			arm.Processes, arm.Protocol = append(arm.Processes, runs.Processes...), Protocol{}
		}
	}
	if len(all) > 0 && len(arm.Processes) == 0 {
		return all
	}
	// A damaged file is a process that crashed. So is one without results, if its namesake in another arm has some.
	for _, file := range g.files {
		isForeign := errors.Is(file.err, formats.ErrUnknownFormat) || errors.Is(file.err, formats.ErrEmpty)
		if file.err != nil && (!isForeign || resultNames[file.relativeName]) {
			arm.Processes = append(arm.Processes,
				Process{Profile: Profile{"case": filepath.Base(file.name)}, Error: file.err.Error()})
		}
	}
	if len(arm.Processes) > 0 {
		all = append(all, arm)
	}
	return all
}
