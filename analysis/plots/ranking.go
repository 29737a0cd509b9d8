package plots

import (
	"cmp"
	"fmt"
	"image/color"
	"slices"
	"strings"

	"github.com/decodelab/decodelab/analysis/frame"
)

// maxRankedCases is the number of cases that a ranking shows. A case has a bar for each file.
const maxRankedCases = 20

// Throughput is Ranking by decode speed.
func Throughput(table frame.Frame) *Figure { return Ranking(table, decodeRate) }

// mainMetrics are in order of preference.
var mainMetrics = []string{
	decodeRate, "output_tokens_per_s", "prefill_tokens_per_s", "ttft_s", "tpot_s", "total_tokens_per_s", "end_to_end_s",
}

// MainMetrics lists the main metric columns in which a table of results has a value.
func MainMetrics(table frame.Frame) ([]string, error) {
	if table.Err() != nil {
		return nil, table.Err()
	}
	isEmpty := func(name string) bool { return len(collectNumbers(table, name)) == 0 }
	return slices.DeleteFunc(slices.Clone(mainMetrics), isEmpty), nil
}

// Overview is Ranking by the first of MainMetrics, so it suits the results of any tool.
func Overview(table frame.Frame) *Figure {
	metrics, err := MainMetrics(table)
	if err != nil {
		return newFailedFigure(err)
	}
	if len(metrics) == 0 {
		return errorf("no row has a number in any of %s", strings.Join(mainMetrics, ", "))
	}
	return Ranking(table, metrics[0])
}

// Ranking draws the 20 best cases by value as bars: the highest, or the lowest if value is a time.
// With 2 to 8 files, a case has a colored bar for each, and every file's best case is shown. The rows
// that leaderboard.Place marks as ours, and their models' published rows, are highlighted and shown first.
func Ranking(table frame.Frame, value string) *Figure {
	measured, notes, err := selectPlottable(table, value)
	if err != nil {
		if metrics, _ := MainMetrics(table); len(metrics) > 0 && table.Has(value) {
			return errorf("%w; these rows have %s, and plots.Overview draws the first", err, strings.Join(metrics, ", "))
		}
		return newFailedFigure(err)
	}
	if slices.Contains([]string{"s", "ms", "µs", "ns"}, frame.Unit(value)) {
		measured = measured.Sort(value)
	} else {
		measured = measured.Sort("-" + value)
	}
	classColumn, classes := classifyRows(measured)
	shown := selectRankedRows(measured, classColumn, classes)
	table = measured.Take(shown...)

	f := newBarFigure(table, value)
	if value == decodeRate {
		f.AxisLabels("Tokens per second, after the first token", "")
	}
	if len(shown) < measured.Len() {
		f.addNotes(fmt.Sprintf("Shown: %d of %d rows, best first.", len(shown), measured.Len()))
	}
	f.addNotes(notes...)
	labelColumns, detailColumns, constant := chooseRankingColumns(table, classColumn)
	f.Subtitle = describeRow(firstRow(table), constant)

	if classColumn == "source" && isDeterminedBy(table, detailColumns, "source") {
		for i, row := range table.Rows() { // each file has one setup, which the legend states once
			classes[shown[i]].label = joinNonEmpty(", ", classes[shown[i]].label, describeSetup(row, detailColumns))
		}
		detailColumns = nil
	}

	bars := make([]bar, len(shown))
	for i, row := range table.Rows() {
		class := classes[shown[i]]
		bars[i] = bar{row: row, label: describeRow(row, labelColumns), color: class.color}
		bars[i].detail = describeSetup(row, detailColumns)
		if bars[i].label == "" && len(labelColumns) > 0 {
			bars[i].label = describeRow(row, filterPresent(table, "source", "profile"))
		}
		bars[i].seriesKey = class.label + bars[i].detail
	}
	if classColumn == "source" {
		slices.SortStableFunc(bars, func(a, b bar) int { return compareNaturally(a.seriesKey, b.seriesKey) })
		sortByFirstAppearance(bars, table, labelColumns)
	}
	f.legend = listClasses(classes, shown)
	f.addBars(bars, value)
	return f.fitAxes()
}

// rowClass is a color of bars. A lower priority is shown first.
type rowClass struct {
	label    string
	color    color.Color
	priority int
}

// classifyRows returns the column that selects the colors, if any, and each row's class.
func classifyRows(table frame.Frame) (column string, classes []rowClass) {
	classes = slices.Repeat([]rowClass{{color: blue}}, table.Len())
	if isOurs, _ := table.Values("ours"); slices.Contains(isOurs, true) && table.Has("model") {
		models, _ := table.Values("model")
		userModels := map[any]bool{}
		for row, model := range models {
			userModels[model] = userModels[model] || isOurs[row] == true
		}
		for row, model := range models {
			switch {
			case isOurs[row] == true:
				classes[row] = rowClass{"your runs", vermilion, 0}
			case userModels[model]:
				classes[row] = rowClass{"the same model, as published", blue, 1}
			default:
				classes[row] = rowClass{"other models", axisColor, 2}
			}
		}
		return "ours", classes
	}
	sources, err := table.Values("source")
	if err != nil {
		return "", classes
	}
	distinct := slices.Compact(slices.SortedFunc(slices.Values(sources), compareCells))
	if len(distinct) < 2 || len(distinct) > len(palette) {
		return "", classes
	}
	for row, source := range sources {
		classes[row] = rowClass{label: fmt.Sprint(cmp.Or(source, "(missing)")), color: Color(slices.Index(distinct, source))}
	}
	return "source", classes
}

// selectRankedRows returns the indices of the rows to show, ascending. It takes each file's best
// remaining case round-robin, together with that case's rows in the other files.
func selectRankedRows(table frame.Frame, classColumn string, classes []rowClass) []int {
	order := makeRange(0, table.Len())
	if classColumn != "source" {
		slices.SortStableFunc(order, func(a, b int) int { return classes[a].priority - classes[b].priority })
		return slices.Sorted(slices.Values(order[:min(len(order), maxRankedCases)]))
	}
	rankInSource := make([]int, len(order))
	counts := map[string]int{}
	for row, class := range classes {
		rankInSource[row] = counts[class.label]
		counts[class.label]++
	}
	slices.SortStableFunc(order, func(a, b int) int { return rankInSource[a] - rankInSource[b] })
	caseColumns, _, _ := chooseRankingColumns(table, classColumn)
	rows := table.Select(append(caseColumns, "source")...).Rows()
	cases := map[string]bool{}
	var shown []int
	for _, row := range order {
		key := encodeKey(rows[row], caseColumns)
		if (cases[key] || len(cases) < maxRankedCases) && len(shown) < 3*maxRankedCases {
			cases[key] = true
			shown = append(shown, row)
		}
	}
	slices.Sort(shown)
	return shown
}

// chooseRankingColumns splits the columns that identify a row into those of its label, those that
// follow its value, and those that all rows share.
func chooseRankingColumns(table frame.Frame, classColumn string) (label, detail, constant []string) {
	label, constant = partitionColumns(table, filterPresent(table, "model", "dtype", "quantization", "arm"))
	detail, sharedSetup := partitionColumns(table, filterPresent(table, "hardware", "threads", "differs"))
	keys := slices.Concat(label, detail, filterPresent(table, classColumn))
	label = append(label, findDistinguishingColumns(table, keys)...)
	workload, sharedWorkload := partitionColumns(table, filterPresent(table, workloadColumns[1:]...))
	for _, column := range workload { // files that ran different workloads must not look alike
		if !isDeterminedBy(table, []string{column}, label...) {
			label = append(label, column)
		}
	}
	return label, detail, slices.Concat(constant, sharedSetup, sharedWorkload)
}

func describeSetup(row map[string]any, columns []string) string {
	text := ""
	for _, column := range columns {
		switch value := row[column]; {
		case value == nil:
		case column == "hardware":
			text = fmt.Sprint("on ", value)
		case column == "differs":
			text = joinNonEmpty(" ", text, fmt.Sprintf("(%v)", value))
		default:
			text = joinNonEmpty(", ", text, describeRow(row, []string{column}))
		}
	}
	return text
}

func listClasses(classes []rowClass, shown []int) (legend []legendEntry) {
	var distinct []rowClass
	for _, row := range shown {
		if classes[row].label != "" && !slices.Contains(distinct, classes[row]) {
			distinct = append(distinct, classes[row])
		}
	}
	slices.SortFunc(distinct, func(a, b rowClass) int {
		return cmp.Or(a.priority-b.priority, compareNaturally(a.label, b.label))
	})
	for _, class := range distinct {
		legend = append(legend, legendEntry{sanitizeLabel(class.label), marker{class.color, 1}})
	}
	return legend
}
