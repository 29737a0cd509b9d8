package plots

import (
	"cmp"
	"fmt"
	"image/color"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"

	"github.com/decodelab/decodelab/analysis"
	"github.com/decodelab/decodelab/analysis/stats"
)

// Forest draws each comparison's speedup with its two intervals, on a log axis so that twice as fast
// and half as fast are equally far from 1. A case without a ratio has a row that says why.
func Forest(comparisons analysis.Comparisons) *Figure {
	if len(comparisons) == 0 || len(comparisons) > maxRows {
		return errorf("a forest plot takes 1 to %d comparisons, not %d; select some with Where", maxRows, len(comparisons))
	}
	baseline := listDistinct(comparisons, func(c analysis.Comparison) string { return cmp.Or(c.BaselineName, "baseline") })
	candidates := listDistinct(comparisons, func(c analysis.Comparison) string { return cmp.Or(c.CandidateName, "candidate") })
	title := strings.Join(candidates, "; ") + " against " + strings.Join(baseline, "; ")
	shared, labels := comparisons.Labels()
	metrics := comparisons.Metrics()
	if len(metrics) == 1 {
		shared = joinNonEmpty(": ", string(metrics[0]), shared)
	}
	const genericTitle = "Candidate against baseline"
	if len(title) > maxLabelRunes {
		shared = joinNonEmpty(". ", title, shared)
	}
	if len(title) > maxLabelRunes || strings.EqualFold(title, genericTitle) {
		title = genericTitle
	}
	f := newRowFigure(title, "Speedup of the candidate (above 1 is faster)")
	f.Subtitle = shared
	f.addNotes(describeForest(comparisons)...)

	extents := []float64{1 / 1.05, 1.05}
	for i, c := range comparisons {
		for _, value := range []float64{c.Ratio, c.Interval95[0], c.Interval95[1], c.Percentile95[0], c.Percentile95[1]} {
			if value != 0 && !(value > 1e-100 && value < 1e100) {
				return errorf("profile {%s} has the ratio or bound %g, which a log axis cannot show", c.Profile, value)
			}
			extents = append(extents, cmp.Or(value, 1))
		}
		label := labels[i]
		if len(metrics) > 1 && !strings.HasSuffix(label, string(c.Metric)) {
			label = joinNonEmpty(", ", label, string(c.Metric))
		}
		f.rows.add(newForestRow(c, label))
	}
	f.rows.background = func(v viewport) { v.drawTick(1, v.Center().Y, v.Size().Y, 0.8, mutedColor) }
	f.x.setRange(extents)
	f.x.scale = logScale
	f.x.ticker = plot.TickerFunc(chooseRatioTicks)
	return f.fitAxes()
}

func listDistinct(comparisons analysis.Comparisons, key func(analysis.Comparison) string) (values []string) {
	for _, c := range comparisons {
		if value := key(c); value != "" && !slices.Contains(values, value) {
			values = append(values, value)
		}
	}
	return values
}

func describeForest(comparisons analysis.Comparisons) []string {
	matched := comparisons.Matched()
	if len(matched) == 0 {
		return nil
	}
	notes := []string{"Dot: speedup."}
	if slices.ContainsFunc(matched, analysis.Comparison.HasInterval) {
		notes = append(notes, "Line: the 95% interval that decides the verdict.")
	}
	if slices.ContainsFunc(matched, func(c analysis.Comparison) bool { return c.Percentile95[0] > 0 }) {
		notes = append(notes, "Band: the bootstrap percentile interval.")
	}
	differences := slices.Clone(matched[0].Differences)
	for _, c := range matched {
		differences = slices.DeleteFunc(differences, func(d string) bool { return !slices.Contains(c.Differences, d) })
	}
	if len(differences) > 0 {
		notes = append(notes, "Differences: "+sanitize(strings.Join(differences, "; "), maxParagraphRunes/2)+".")
	}
	caveats := listDistinct(matched, func(c analysis.Comparison) string { return c.Caveat })
	for _, caveat := range caveats[:min(len(caveats), 2)] {
		notes = append(notes, "Caveat: "+caveat+".")
	}
	if len(caveats) > 2 {
		notes = append(notes, fmt.Sprintf("The table has %d more caveats.", len(caveats)-2))
	}
	return notes
}

func newForestRow(c analysis.Comparison, label string) chartRow {
	const maxReasonRunes = 40
	outcomeColor := chooseOutcomeColor(c)
	row := chartRow{label: label, annotationColor: outcomeColor}
	if c.Ratio == 0 {
		reason := cmp.Or(c.FormatValues(), sanitize(c.Caveat, maxReasonRunes))
		row.annotation = cmp.Or(joinNonEmpty(": ", c.Outcome(), reason), "no ratio")
		return row
	}
	row.annotation = fmt.Sprintf("%.2f×  %s", c.Ratio, c.Outcome())
	if c.HasInterval() {
		row.annotation = fmt.Sprintf("%.2f×  (%.2f to %.2f)  %s", c.Ratio, c.Interval95[0], c.Interval95[1], c.Outcome())
	}
	row.paint = func(v viewport, y, height vg.Length) {
		if c.Percentile95[0] > 0 {
			v.drawSpan(c.Percentile95[0], c.Percentile95[1], y, 0.45*height, blendWithWhite(outcomeColor, 0x48))
		}
		if c.HasInterval() {
			v.drawSpan(c.Interval95[0], c.Interval95[1], y, 1.2, outcomeColor)
		}
		v.drawMarkers([]vg.Point{{X: v.x(c.Ratio), Y: y}}, 2.8, marker{color: outcomeColor})
	}
	return row
}

func chooseOutcomeColor(c analysis.Comparison) color.Color {
	switch {
	case c.Verdict == stats.Slower, c.Status == analysis.Failed, c.Status == analysis.Missing, c.Status == analysis.MoreFailures:
		return vermilion
	case c.Verdict == stats.Faster:
		return blue
	}
	return mutedColor
}

// chooseRatioTicks walks outward from 1, and takes each round number that is far enough from the last.
func chooseRatioTicks(low, high float64) []plot.Tick {
	const maxTicks = 8
	low = max(low, minMagnitude)
	minRatio := math.Pow(high/low, 1./maxTicks)
	mantissas := []float64{1, 1.05, 1.1, 1.2, 1.3, 1.4, 1.5, 2, 3, 4, 5, 6, 7, 8, 9, 9.5}
	if high/low > 2.5 {
		mantissas = []float64{1, 1.5, 2, 3, 5, 7}
	}
	var candidates []float64
	for decade := math.Floor(math.Log10(low)); decade <= math.Log10(high); decade++ {
		for _, mantissa := range mantissas {
			if value := mantissa * math.Pow(10, decade); value >= low && value <= high {
				candidates = append(candidates, value)
			}
		}
	}
	values := []float64{1}
	for _, value := range candidates {
		if value >= values[len(values)-1]*minRatio {
			values = append(values, value)
		}
	}
	for _, value := range slices.Backward(candidates) {
		if value <= values[0]/minRatio {
			values = slices.Insert(values, 0, value)
		}
	}
	ticks := make([]plot.Tick, len(values))
	for i, value := range values {
		ticks[i] = plot.Tick{Value: value, Label: fmt.Sprintf("%.3g×", value)}
	}
	return ticks
}
