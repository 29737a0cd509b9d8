package analysis

import (
	"cmp"
	"io"
	"slices"

	"github.com/decodelab/decodelab/analysis/frame"
	"github.com/decodelab/decodelab/analysis/internal/export"
	"github.com/decodelab/decodelab/analysis/internal/formats"
	"github.com/decodelab/decodelab/analysis/internal/schema"
)

// RunFileVersion is the version of the run files that Save writes. Every earlier version stays readable.
const RunFileVersion = formats.RunFileVersion

// Runs are the results of one experiment, or of one arm of a comparison.
type Runs struct {
	Source    string // a path's name, or the program that measured
	Processes []Process
	Protocol  Protocol // zero unless decodelab ran the processes
}

// listProcesses names each process's source. An experiment's processes lose what a reader knew
// about a command arm's output, so that they give the same table as their run file.
func (r *Runs) listProcesses() []*Process {
	isExperiment := r.Protocol.Calls > 0 || r.Protocol.Pairs > 0
	processes := schema.Pointers(r.Processes)
	for i, process := range processes {
		if isExperiment && process.Origin.Line > 0 {
			stored := *process
			stored.Origin = schema.Origin{}
			processes[i] = &stored
		}
	}
	return processes
}

// Table has the columns of Results.Table.
func (r *Runs) Table() frame.Frame {
	return buildTable(false, func(builder *tableBuilder) { builder.addProcesses(r.Source, r.listProcesses()) })
}

// Samples has the columns of Results.Samples.
func (r *Runs) Samples() frame.Frame {
	var builder samplesBuilder
	builder.addProcesses(r.Source, r.listProcesses())
	return builder.build()
}

// Summary is the main columns of Table that have a value.
func (r *Runs) Summary() frame.Frame {
	table := r.Table()
	if table.Err() != nil {
		return table
	}
	if table.Has("selection") {
		return table.Select("selection", "batch", "depth", "median_ms", "p95_ms", "hardware").DropEmpty()
	}
	if table.Has("server") {
		return summarizeServing(table)
	}
	var first Process
	if len(r.Processes) > 0 {
		first = r.Processes[0]
	}
	caseColumns := []string{"model", "dtype", "batch", "prompt_tokens", "new_tokens"}
	setupColumns := []string{"hardware", "threads"}
	switch {
	case first.Arm != "":
		caseColumns, setupColumns = []string{"profile", "arm"}, nil
	case first.Setup.Timed == TimedServing:
		caseColumns = []string{"model", "profile"}
	case first.Profile["chunk_cap"] != nil:
		caseColumns = append(caseColumns, "chunk_cap")
	}
	metricColumns := slices.DeleteFunc(slices.Clone(summaryMetricColumns), func(name string) bool {
		return !table.Has(name) || name == "prefill_tokens_per_s"
	})
	return table.Select(slices.Concat(caseColumns, metricColumns, []string{"memory_mb", "note"},
		setupColumns)...).DropEmpty()
}

// MIMEBundle shows the Summary in a notebook.
func (r *Runs) MIMEBundle() (data, metadata map[string]any, err error) {
	return r.Summary().MIMEBundle()
}

// Write writes the runs as a run file.
func (r *Runs) Write(w io.Writer) error { return export.WriteRunFile(w, r.Protocol, r.Processes) }

// Save writes a new run file. It never replaces a file.
func (r *Runs) Save(path string) error { return export.CreateExclusive(path, r.Write) }

// WriteGoBenchmarks writes the text that benchstat reads; `benchstat -col arm` compares two arms.
// A line is a process, or a call if one process made them all.
func (r *Runs) WriteGoBenchmarks(w io.Writer) error {
	return export.WriteGoBenchmarks(w, r.listProcesses())
}

// WriteLeaderboard writes rows of the LLM-Perf leaderboard's CSV. That has no columns for the
// workload, so any other than the leaderboard's is an error.
func (r *Runs) WriteLeaderboard(w io.Writer) error {
	return export.WriteLeaderboard(w, r.listProcesses())
}

// SaveOptimum writes each configuration as optimum-benchmark 0.6 does, to
// directory/NAME/benchmark.json. The directory must not exist.
func (r *Runs) SaveOptimum(directory string) error {
	return export.SaveOptimum(directory, r.Protocol, r.listProcesses())
}

func sourceOf(process *Process, defaultSource string) string {
	return cmp.Or(process.Origin.Source, defaultSource)
}
