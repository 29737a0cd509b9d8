package plots

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/decodelab/decodelab/analysis/frame"
)

// Histogram counts the rows in bins of value, with an outline for each value of by. The bins are
// equally wide on the axis, and span its limits.
func Histogram(table frame.Frame, value string, by ...string) *Figure {
	table, notes, err := selectPlottable(table, value)
	if err != nil {
		return newFailedFigure(err)
	}
	f := newFigure("Distribution of "+lowerFirst(formatColumnTitle(value)), formatAxisTitle(value), "Count")
	f.addNotes(notes...)
	f.y.includeZero = true
	f.y.scale = linearScale
	values := collectNumbers(table, value)
	var edges []float64
	chart := &xyChart{table: table, by: by}
	chart.fit = func(f *Figure, panels []panel) {
		f.x.setRange(values)
		edges = chooseBinEdges(&f.x, len(values))
		f.x.setRange(edges)
		counts := []float64{1}
		for _, p := range panels {
			for _, s := range p.series {
				counts = append(counts, slices.Max(countBins(collectNumbers(s.Frame, value), edges)))
			}
		}
		f.y.setRange(counts)
	}
	chart.paint = func(v viewport, s series) {
		outline := []vg.Point{{X: v.x(edges[0]), Y: v.y(0)}}
		for bin, count := range countBins(collectNumbers(s.Frame, value), edges) {
			outline = append(outline, v.points(edges[bin:bin+2], []float64{count, count})...)
		}
		outline = append(outline, vg.Point{X: v.x(edges[len(edges)-1]), Y: v.y(0)})
		if len(f.legend) == 0 { // a fill would hide other series
			v.FillPolygon(blendWithWhite(s.marker.color, 0x50), v.ClipPolygonXY(outline))
		}
		v.drawLine(draw.LineStyle{Color: s.marker.color, Width: v.scaled(1.2)}, outline...)
	}
	return f.setChart(chart)
}

// chooseBinEdges uses the Rice rule. It fixes the axis' scale, which the edges must not change.
func chooseBinEdges(axis *axisSettings, valueCount int) []float64 {
	binCount := min(max(math.Ceil(2*math.Cbrt(float64(valueCount))), 5), 60)
	low, high := axis.low, axis.high
	if axis.limits != nil {
		low, high = axis.limits[0], axis.limits[1]
	}
	if axis.isLog() && low > 0 && high > low {
		edges := floats.LogSpan(make([]float64, int(binCount)+1), low, high)
		edges[0], edges[len(edges)-1] = low, high // undoes rounding
		return edges
	}
	if axis.scale == autoScale {
		axis.scale = linearScale
	}
	if !(high-low > 1e-9*math.Abs(high)+minMagnitude) {
		padding := max(math.Abs(low)/20, minMagnitude)
		return []float64{low - padding, high + padding}
	}
	step := chooseStep(high-low, 1.5*binCount)
	edges := []float64{min(math.Floor(low/step)*step, low)}
	for edges[len(edges)-1] <= high {
		edges = append(edges, (math.Floor(low/step)+float64(len(edges)))*step)
	}
	return edges
}

// countBins includes each bin's lower edge, and the last bin's upper edge.
func countBins(values, edges []float64) []float64 {
	counts := make([]float64, len(edges)-1)
	for _, value := range values {
		index, isEdge := slices.BinarySearch(edges, value)
		if !isEdge || index == len(counts) {
			index--
		}
		if index >= 0 && index < len(counts) {
			counts[index]++
		}
	}
	return counts
}

// ECDF draws the empirical cumulative distribution of value, with a line for each value of by.
func ECDF(table frame.Frame, value string, by ...string) *Figure {
	table, notes, err := selectPlottable(table, value)
	if err != nil {
		return newFailedFigure(err)
	}
	title := "Cumulative distribution of " + lowerFirst(formatColumnTitle(value))
	f := newFigure(title, formatAxisTitle(value), "Fraction at or below")
	f.addNotes(notes...)
	f.x.setRange(collectNumbers(table, value))
	f.y.setRange([]float64{0, 1})
	f.y.includeZero = true
	return f.setChart(&xyChart{table: table, by: by, paint: func(v viewport, s series) {
		values := collectNumbers(s.Frame, value)
		slices.Sort(values)
		steps := []vg.Point{{X: v.x(values[0]), Y: v.y(0)}}
		for i, sorted := range values {
			last := steps[len(steps)-1]
			next := vg.Point{X: v.x(sorted), Y: v.y(float64(i+1) / float64(len(values)))}
			if next.X-last.X+next.Y-last.Y >= 0.25 || i == len(values)-1 { // a smaller step is invisible
				steps = append(steps, vg.Point{X: next.X, Y: last.Y}, next)
			}
		}
		v.drawLine(draw.LineStyle{Color: s.marker.color, Width: v.scaled(1.4)}, steps...)
		v.drawMarkers(steps[len(steps)-1:], 2.4, s.marker)
	}})
}
