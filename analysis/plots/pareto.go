package plots

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/decodelab/decodelab/analysis/frame"
	"github.com/decodelab/decodelab/analysis/leaderboard"
)

const maxNamedPoints = 60

// Pareto draws every row, and numbers and names those that leaderboard.Pareto keeps. As there,
// "-name" means that lower is better.
func Pareto(table frame.Frame, xObjective, yObjective string) *Figure {
	x, y := strings.TrimPrefix(xObjective, "-"), strings.TrimPrefix(yObjective, "-")
	table, notes, err := selectPlottable(table, x, y)
	if err != nil {
		return newFailedFigure(err)
	}
	f := newXYFigure(table, x, y, notes)
	f.Subtitle = fmt.Sprintf("Orange: the Pareto front, the rows that none of the %d beats on both axes.", table.Len())
	frontRows := leaderboard.Pareto(table, xObjective, yObjective)
	front := frontRows.Distinct(x, y)
	if ties := frontRows.Len() - front.Len(); ties > 0 {
		f.addNotes(fmt.Sprintf("Rows that tie with a numbered one: %d.", ties))
	}
	if front.Len() > maxNamedPoints {
		f.addNotes(fmt.Sprintf("The first %d of the front's %d points are named; leaderboard.Pareto lists all.",
			maxNamedPoints, front.Len()))
	}
	naming, _ := partitionColumns(table, filterPresent(table, "model", "dtype", "quantization", "hardware"))
	naming = append(naming, findDistinguishingColumns(front, naming)...)
	if len(naming) == 0 {
		naming = slices.Concat(filterPresent(table, "model"), findDistinguishingColumns(table, nil))
	}
	for i, row := range front.Head(maxNamedPoints).Rows() {
		name := describeRow(row, naming)
		if name == "" {
			name = describeRow(row, []string{x, y})
		}
		f.legend = append(f.legend, legendEntry{label: sanitizeLabel(fmt.Sprint(i+1, ": ", name))})
	}
	return f.setChart(&xyChart{table: table, paint: func(v viewport, s series) {
		all := v.points(collectNumbers(s.Frame, x), collectNumbers(s.Frame, y))
		v.drawMarkers(all, 1.8, marker{color: blendWithWhite(mutedColor, 0x60)})
		drawFront(v, v.points(collectNumbers(front, x), collectNumbers(front, y)))
	}})
}

// drawFront joins the points with steps, since no row lies between two of them.
func drawFront(v viewport, points []vg.Point) {
	var steps []vg.Point
	for i, point := range points {
		steps = append(steps, vg.Point{X: point.X, Y: points[max(i-1, 0)].Y}, point)
	}
	v.drawLine(draw.LineStyle{Color: vermilion, Width: 0.8}, steps...)
	v.drawMarkers(points, 2.8, marker{color: vermilion})
	named := points[:min(len(points), maxNamedPoints)]
	occupied := slices.Clone(named)
	for i, point := range named {
		if !v.Contains(point) {
			continue
		}
		center, distance := findLabelPosition(v, point, occupied)
		occupied = append(occupied, center)
		if distance > 1.5*v.face.size {
			end := center.Add(point.Sub(center).Scale(0.65 * v.face.size / distance))
			v.drawLine(draw.LineStyle{Color: mutedColor, Width: 0.4}, point, end)
		}
		label := strconv.Itoa(i + 1)
		v.face.draw(v.Canvas, center.Sub(vg.Point{X: v.face.measure(label) / 2}), label, textColor)
	}
}

// findLabelPosition searches rings around point for a position that is clear of occupied ones.
func findLabelPosition(v viewport, point vg.Point, occupied []vg.Point) (center vg.Point, distance vg.Length) {
	size := v.face.size
	bounds := draw.Crop(v.Canvas, size/2, 0, size/2, 0)
	for distance = 1.25 * size; distance < 12*size; distance += 0.6 * size {
		for _, degrees := range []float64{45, 15, 75, -15, 105, -45, 135, -90, 180, -135} {
			sin, cos := math.Sincos(degrees * math.Pi / 180)
			center = point.Add(vg.Point{X: vg.Length(cos), Y: vg.Length(sin)}.Scale(distance))
			overlaps := func(other vg.Point) bool {
				offset := center.Sub(other)
				return other != point && max(offset.X, -offset.X) < 1.3*size && max(offset.Y, -offset.Y) < size
			}
			if bounds.Contains(center) && !slices.ContainsFunc(occupied, overlaps) {
				return center, distance
			}
		}
	}
	return point.Add(vg.Point{X: size}), size
}
