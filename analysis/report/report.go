// Package report turns results into one self-contained HTML page, or into Markdown for a pull request.
package report

import (
	"bytes"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/decodelab/decodelab/analysis"
	"github.com/decodelab/decodelab/analysis/frame"
	"github.com/decodelab/decodelab/analysis/internal/atomicfile"
	"github.com/decodelab/decodelab/analysis/plots"
)

// Report has the conclusion, then plots, tables, differences in setup, caveats and the machine.
type Report struct {
	Title string
	// Conclusion has one sentence for each finding.
	Conclusion []string

	sections []section
}

type section struct {
	heading string
	figures []*plots.Figure
	tables  []frame.Frame
	items   []string
	// isSecondary collapses the section in Markdown.
	isSecondary bool
}

// New reports on results. It compares them if they are two paths with a case in common, of which the
// first is the baseline, or files that each have both arms. Otherwise it ranks them.
func New(results *analysis.Results) (*Report, error) {
	table := results.Table()
	if err := table.Err(); err != nil {
		return nil, err
	}
	runs, _ := results.Runs() // a table of scores has no timings, and is still reported
	caveats := results.Notes()
	var comparisons analysis.Comparisons
	if len(runs) == 2 || table.Query("arm != nil").Len() > 0 {
		var err error
		comparisons, err = results.Compare()
		if err != nil {
			caveats = append(caveats, "The files were not compared: "+err.Error())
		}
	}

	r := &Report{}
	if len(comparisons) > 0 {
		r.addComparisons(comparisons)
		caveats = append(listCaveats(comparisons), caveats...)
	} else {
		caveats = append(caveats, r.addRankings(table)...)
	}
	r.addSection(section{heading: "Results", tables: []frame.Frame{results.Summary()}, isSecondary: len(comparisons) > 0})
	r.addSection(section{heading: "Differences in setup", items: listDifferences(comparisons, table)})
	r.addSection(section{heading: "Caveats", items: append(caveats, listFailures(table)...)})
	r.addSection(describeMachines(table, runs))
	return r, nil
}

func (r *Report) addSection(s section) {
	if len(s.figures)+len(s.tables)+len(s.items) > 0 {
		r.sections = append(r.sections, s)
	}
}

// maxForestRows keeps a plot readable. The table has every row.
const maxForestRows = 100

func (r *Report) addComparisons(comparisons analysis.Comparisons) {
	baselines := listDistinct(comparisons, func(c analysis.Comparison) string { return c.BaselineName })
	candidates := listDistinct(comparisons, func(c analysis.Comparison) string { return c.CandidateName })
	r.Title = strings.Join(candidates, "; ") + " against " + strings.Join(baselines, "; ")
	for _, candidate := range candidates {
		for _, finding := range concludeComparisons(selectCandidate(comparisons, candidate)) {
			if len(candidates) > 1 {
				finding = candidate + ": " + finding
			}
			r.Conclusion = append(r.Conclusion, finding)
		}
	}
	figures := section{heading: "Plots"}
	for _, group := range splitByMetric(comparisons) {
		for start := 0; start < len(group); start += maxForestRows {
			figures.figures = append(figures.figures, plots.Forest(group[start:min(start+maxForestRows, len(group))]))
		}
	}
	r.addSection(figures)
	r.addSection(section{heading: "Comparison", tables: []frame.Frame{comparisons.Summary()}, items: describeTable(comparisons)})
}

// addRankings returns the caveats of the ranking.
func (r *Report) addRankings(table frame.Frame) []string {
	const maxRankings = 4
	r.Title = "Benchmark results"
	metrics, _ := plots.MainMetrics(table) // the caller has checked the table
	r.Conclusion = []string{fmt.Sprintf("%s in %s.",
		formatCount(table.Len(), "result"), formatCount(table.Distinct("source").Len(), "file"))}
	figures := section{heading: "Plots"}
	for _, metric := range metrics[:min(len(metrics), maxRankings)] {
		figure := plots.Ranking(table, metric)
		figures.figures = append(figures.figures, figure)
		r.Conclusion = append(r.Conclusion, concludeRanking(table, metric, figure.Title))
	}
	r.addSection(figures)
	if table.Len() < 2 {
		return nil
	}
	return []string{"A ranking is not a test of significance, and its rows may differ in model, workload and hardware."}
}

// Save writes an .html or .md file atomically: if it fails, an existing file is unchanged.
func (r *Report) Save(path string) error {
	writers := map[string]func(io.Writer) error{".html": r.WriteHTML, ".htm": r.WriteHTML, ".md": r.WriteMarkdown}
	write := writers[strings.ToLower(filepath.Ext(path))]
	if write == nil {
		return fmt.Errorf("cannot save a report as %q; use .html or .md", path)
	}
	var content bytes.Buffer
	if err := write(&content); err != nil {
		return err
	}
	return atomicfile.Write(path, content.Bytes())
}

// String returns the title and the conclusion.
func (r *Report) String() string {
	lines := []string{frame.Printable(r.Title)}
	for _, finding := range r.Conclusion {
		lines = append(lines, "- "+frame.Printable(finding))
	}
	return strings.Join(lines, "\n")
}
