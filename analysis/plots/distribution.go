package plots

import (
	"fmt"
	"math"

	"gonum.org/v1/plot/vg"

	"github.com/decodelab/decodelab/analysis/frame"
	"github.com/decodelab/decodelab/analysis/stats"
)

// Distribution draws every raw time in the frame of Results.Samples, with the quartiles and the median.
func Distribution(samples frame.Frame) *Figure {
	samples, notes, err := selectTimes(samples)
	if err != nil {
		return newFailedFigure(err)
	}
	by := chooseSampleColumns(samples, "timed")
	groups, err := splitSeries(samples, by, maxRows)
	if err != nil {
		return newFailedFigure(err)
	}
	f := newRowFigure("Distribution of times", "Time (ms)")
	_, constant := partitionColumns(samples, by)
	f.Subtitle = describeRow(firstRow(samples), constant)
	f.addNotes("Dots: samples. Band: interquartile range. Thick tick: median.")
	f.addNotes(notes...)
	for _, group := range groups {
		times := collectNumbers(group.Frame, "ms")
		f.rows.add(chartRow{
			label: group.label,
			annotation: fmt.Sprintf("median %s, p99 %s, n = %d",
				formatNumber(stats.Median(times)), formatNumber(stats.Quantile(times, 0.99)), len(times)),
			annotationColor: mutedColor,
			paint:           func(v viewport, y, height vg.Length) { drawStrip(v, times, y, height) },
		})
	}
	f.x.setRange(collectNumbers(samples, "ms"))
	return f.fitAxes()
}

func drawStrip(v viewport, values []float64, y, height vg.Length) {
	v.drawSpan(stats.Quantile(values, 0.25), stats.Quantile(values, 0.75), y, 0.8*height, blendWithWhite(blue, 0x38))
	points := make([]vg.Point, len(values))
	for i, value := range values {
		_, jitter := math.Modf(float64(i)*math.Phi + 0.5) // uniform and deterministic
		points[i] = vg.Point{X: v.x(value), Y: y + vg.Length(jitter-0.5)*height/2}
	}
	v.drawMarkers(points, 1.3, marker{color: blendWithWhite(blue, 0xb0)})
	for _, p := range []float64{0.25, 0.75} { // dense dots cover the band
		v.drawTick(stats.Quantile(values, p), y, 0.8*height, 0.5, mutedColor)
	}
	v.drawTick(stats.Median(values), y, 0.8*height, 1.2, textColor)
}
