package plots

import (
	"cmp"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/decodelab/decodelab/analysis/frame"
)

// Scaling draws y against x, such as decode speed against batch or context, with a line for each
// value of by. If rows still share an x, the columns that distinguish them make more lines. Past 12
// lines, a line joins the medians instead, and a note names those columns.
func Scaling(table frame.Frame, x, y string, by ...string) *Figure {
	table, notes, err := selectPlottable(table, x, y)
	if err != nil {
		return newFailedFigure(err)
	}
	f := newXYFigure(table, x, y, notes)
	f.y.includeZero = true
	xs := slices.Compact(slices.Sorted(slices.Values(collectNumbers(table, x))))
	isGeometric := f.x.isLog() && xs[1] >= 1.5*xs[0]
	if len(xs) <= 9 && (isGeometric || x == "batch" && xs[len(xs)-1] <= 20) {
		var measured plot.ConstantTicks
		for _, value := range xs {
			measured = append(measured, plot.Tick{Value: value, Label: formatNumber(value)})
		}
		f.x.ticker = measured
	}
	return f.setChart(&xyChart{table: table, by: by, lineX: x, paint: func(v viewport, s series) {
		const median = "\x00median" // cannot collide with a user's column
		line := s.GroupBy(x).Aggregate(frame.Median(y).As(median)).Sort(x)
		style := draw.LineStyle{Color: s.marker.color, Width: v.scaled(1.4)}
		v.drawLine(style, v.points(collectNumbers(line, x), collectNumbers(line, median))...)
		v.drawMarkers(v.points(collectNumbers(s.Frame, x), collectNumbers(s.Frame, y)), 2.4, s.marker)
	}})
}

// Trace draws each token's latency in order of generation, from the frame of Results.Samples.
func Trace(samples frame.Frame) *Figure {
	tokens := samples.Where("timed", "==", "token")
	if tokens.Err() == nil && tokens.Len() == 0 {
		return errorf("there are no per-token times; optimum-benchmark and vLLM's detailed results have them")
	}
	tokens, notes, err := selectPlottable(tokens.Eval("ms = 1000 * seconds"), "index", "seconds", "ms")
	if err != nil {
		return newFailedFigure(err)
	}
	f := newXYFigure(tokens, "index", "ms", notes).AxisLabels("Token, over all repeats", "Latency (ms)")
	f.Title = "Latency of each token"
	f.x.scale = linearScale
	f.x.includeZero, f.y.includeZero = true, true
	return f.setChart(&xyChart{table: tokens, by: chooseSampleColumns(tokens), paint: func(v viewport, s series) {
		points := v.points(collectNumbers(s.Frame, "index"), collectNumbers(s.Frame, "ms"))
		v.drawLine(draw.LineStyle{Color: s.marker.color, Width: 0.8}, decimateMinMax(points)...)
		if len(points) == 1 {
			v.drawMarkers(points, 2.4, s.marker)
		}
	}})
}

// chooseSampleColumns returns the columns that identify a configuration in Results.Samples.
func chooseSampleColumns(samples frame.Frame, extra ...string) []string {
	columns := filterPresent(samples, append([]string{"source", "profile", "arm"}, extra...)...)
	withRow := slices.Concat(columns, filterPresent(samples, "row"))
	if countCombinations(samples, withRow) > countCombinations(samples, columns) {
		return withRow
	}
	return columns
}

// decimateMinMax keeps the lowest and the highest point in each half point of width, so that a long
// line is small and loses no spike.
func decimateMinMax(line []vg.Point) (kept []vg.Point) {
	compareY := func(a, b vg.Point) int { return cmp.Compare(a.Y, b.Y) }
	for len(line) > 0 {
		count := 1
		for count < len(line) && line[count].X >= line[0].X && line[count].X-line[0].X < 0.5 {
			count++
		}
		extremes := []vg.Point{slices.MinFunc(line[:count], compareY), slices.MaxFunc(line[:count], compareY)}
		slices.SortStableFunc(extremes, func(a, b vg.Point) int { return cmp.Compare(a.X, b.X) })
		kept = append(kept, slices.Compact(extremes)...)
		line = line[count:]
	}
	return kept
}
