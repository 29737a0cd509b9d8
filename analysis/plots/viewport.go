package plots

import (
	"image/color"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// viewport maps data to a plot's data area, and clips marks to it.
type viewport struct {
	draw.Canvas
	xAxis, yAxis *plot.Axis
	face         typeface
}

func newViewport(area draw.Canvas, p *plot.Plot, face typeface) viewport {
	return viewport{p.DataCanvas(area), &p.X, &p.Y, face}
}

// normalize maps the axis to [0, 1], and keeps distant values finite.
func normalize(axis *plot.Axis, value float64) float64 {
	const far = 1e6
	if _, isLog := axis.Scale.(plot.LogScale); isLog && value <= 0 {
		return -far
	}
	return min(max(axis.Norm(value), -far), far)
}

func (v viewport) x(value float64) vg.Length { return v.X(normalize(v.xAxis, value)) }
func (v viewport) y(value float64) vg.Length { return v.Y(normalize(v.yAxis, value)) }

func (v viewport) points(xs, ys []float64) []vg.Point {
	points := make([]vg.Point, len(xs))
	for i := range points {
		points[i] = vg.Point{X: v.x(xs[i]), Y: v.y(ys[i])}
	}
	return points
}

// scaled shrinks a size along with the font.
func (v viewport) scaled(size vg.Length) vg.Length { return size * v.face.size / defaultFontSize }

func (v viewport) drawGrid(p *plot.Plot) {
	style := draw.LineStyle{Color: gridColor, Width: 0.6}
	for _, tick := range p.X.Tick.Marker.Ticks(p.X.Min, p.X.Max) {
		if !tick.IsMinor() {
			v.drawLine(style, vg.Point{X: v.x(tick.Value), Y: v.Min.Y}, vg.Point{X: v.x(tick.Value), Y: v.Max.Y})
		}
	}
	for _, tick := range p.Y.Tick.Marker.Ticks(p.Y.Min, p.Y.Max) {
		if !tick.IsMinor() {
			v.drawLine(style, vg.Point{X: v.Min.X, Y: v.y(tick.Value)}, vg.Point{X: v.Max.X, Y: v.y(tick.Value)})
		}
	}
}

func (v viewport) drawLine(style draw.LineStyle, points ...vg.Point) {
	if len(points) > 1 {
		v.StrokeLines(style, v.ClipLinesXY(points)...)
	}
}

// drawSpan draws a horizontal line between two data values.
func (v viewport) drawSpan(from, to float64, y, thickness vg.Length, c color.Color) {
	v.drawLine(draw.LineStyle{Color: c, Width: thickness}, vg.Point{X: v.x(from), Y: y}, vg.Point{X: v.x(to), Y: y})
}

// drawTick draws a vertical line at a data value, centered on y.
func (v viewport) drawTick(value float64, y, height, thickness vg.Length, c color.Color) {
	x := v.x(value)
	v.drawLine(draw.LineStyle{Color: c, Width: thickness}, vg.Point{X: x, Y: y - height/2}, vg.Point{X: x, Y: y + height/2})
}

// drawMarkers skips the markers that others cover, so that a large scatter plot stays a small file.
func (v viewport) drawMarkers(points []vg.Point, radius vg.Length, m marker) {
	radius = v.scaled(radius)
	drawn := map[[2]int32]bool{}
	for _, point := range points {
		if cell := [2]int32{int32(point.X / radius), int32(point.Y / radius)}; v.Contains(point) && !drawn[cell] {
			drawn[cell] = true
			m.draw(v.Canvas, point, radius)
		}
	}
}
