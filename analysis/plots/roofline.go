package plots

import (
	"fmt"
	"slices"
	"strings"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/decodelab/decodelab/analysis/frame"
)

// Roofline draws the frame of leaderboard.AddRoofline: each row's decode steps per second, under the
// most that the memory bandwidth allows for its bytes. The values of by select the colors.
func Roofline(table frame.Frame, by ...string) *Figure {
	const size, rate, bandwidth = "step_gb", "steps_per_s", "limit_gb_per_s"
	table = table.Eval(
		"step_gb = token_bytes > 1e-20 ? token_bytes / 1e9 : nil",
		"steps_per_s = share_of_roofline * limit_gb_per_s / step_gb",
		"steps_per_s = steps_per_s > 1e-20 && limit_gb_per_s > 0 ? steps_per_s : nil")
	table, notes, err := selectPlottable(table, size, rate, bandwidth)
	if err != nil {
		return newFailedFigure(err)
	}
	f := newFigure("Decode speed against the memory roofline", "Memory read in each step (GB)", "Decode steps per second")
	bandwidths := collectNumbers(table.Distinct(bandwidth), bandwidth)
	var labels []string
	for _, value := range bandwidths {
		labels = append(labels, formatNumber(value))
	}
	f.Subtitle = fmt.Sprintf("Solid line: the limit at %s GB/s. Dashed: half and a tenth of it.", strings.Join(labels, ", "))
	f.addNotes(notes...)

	sizes := collectNumbers(table, size)
	low, high := slices.Min(sizes)/1.5, slices.Max(sizes)*1.5
	f.x.setRange([]float64{low, high})
	f.y.setRange(append(collectNumbers(table, rate), slices.Max(bandwidths)/low, slices.Min(bandwidths)/high))
	f.x.scale, f.y.scale = logScale, logScale
	return f.setChart(&xyChart{
		table:      table,
		by:         by,
		background: func(v viewport) { drawRooflines(v, bandwidths) },
		paint: func(v viewport, s series) {
			v.drawMarkers(v.points(collectNumbers(s.Frame, size), collectNumbers(s.Frame, rate)), 2.4, s.marker)
		},
	})
}

func drawRooflines(v viewport, bandwidths []float64) {
	const segmentCount = 40 // the line is a curve on a linear axis
	for _, bandwidth := range bandwidths {
		for _, fraction := range []float64{1, 0.5, 0.1} {
			style := draw.LineStyle{Color: textColor, Width: 1.2}
			if fraction < 1 {
				style = draw.LineStyle{Color: mutedColor, Width: 0.6, Dashes: []vg.Length{3, 3}}
			}
			var points []vg.Point
			for i := range segmentCount + 1 {
				size := max(v.xAxis.Min+(v.xAxis.Max-v.xAxis.Min)*float64(i)/segmentCount, minMagnitude)
				points = append(points, vg.Point{X: v.x(size), Y: v.y(fraction * bandwidth / size)})
			}
			v.drawLine(style, points...)
		}
	}
}
