package plots

import (
	"fmt"
	"image/color"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

const maxRows = 300

// rowChart has one labeled row for each item, from top to bottom, and a horizontal value axis.
type rowChart struct {
	rows []chartRow
	// background, if set, is drawn over the grid and under the rows.
	background func(v viewport)
	// columnLabels make the horizontal axis categorical, as in a heatmap.
	columnLabels []string
}

type chartRow struct {
	label, annotation string
	annotationColor   color.Color
	startsGroup       bool
	// paint, if set, draws the row's marks, centered on y.
	paint func(v viewport, y, height vg.Length)
}

func newRowFigure(title, xLabel string) *Figure {
	f := newFigure(title, xLabel, "")
	f.rows = &rowChart{}
	f.Plot.HideY()
	f.Plot.Y.Min, f.Plot.Y.Max = 0, 1
	return f
}

func (c *rowChart) add(row chartRow) {
	row.label, row.annotation = sanitizeLabel(row.label), sanitizeLabel(row.annotation)
	c.rows = append(c.rows, row)
}

// rowLayout has labels left of the marks and annotations right of them. If that leaves the marks
// too little width, it is stacked: both are written above each row's marks.
type rowLayout struct {
	left, right       vg.Length
	isStacked         bool
	rotatesColumns    bool
	textLines         [][2][]string // of each stacked row: its label and its annotation
	height, minHeight vg.Length
}

func (c *rowChart) measureMargins(face typeface) (left, right vg.Length) {
	for _, row := range c.rows {
		if row.label != "" {
			left = max(left, face.measure(row.label)+gap/2)
		}
		if row.annotation != "" {
			right = max(right, face.measure(row.annotation)+gap/2)
		}
	}
	return left, right
}

func (c *rowChart) minDataWidth(face typeface) vg.Length {
	if c.columnLabels != nil {
		return vg.Length(len(c.columnLabels)) * 4 * face.size
	}
	return 15 * face.size
}

func (c *rowChart) chooseWidth(face typeface) vg.Length {
	const preferredDataWidth, maxWidth = 280, maxAutoWidth - 24
	left, right := c.measureMargins(face)
	if c.columnLabels != nil {
		horizontal := vg.Length(len(c.columnLabels)) * (face.measure(c.columnLabels...) + gap)
		return max(left+c.minDataWidth(face), min(left+max(horizontal, preferredDataWidth), maxWidth))
	}
	return min(max(left+right+preferredDataWidth, defaultPlotWidth), maxWidth)
}

func (c *rowChart) arrange(face typeface, width vg.Length) (l rowLayout, err error) {
	l.left, l.right = c.measureMargins(face)
	dataWidth := width - l.left - l.right
	axisHeight := 3.6 * face.size
	switch {
	case c.columnLabels != nil && dataWidth+0.01 < c.minDataWidth(face):
		return l, fmt.Errorf("the heatmap needs a width of %.1f inches", (l.left+c.minDataWidth(face)+30)/vg.Inch)
	case c.columnLabels != nil:
		labelWidth := face.measure(c.columnLabels...)
		l.rotatesColumns = labelWidth+4 > dataWidth/vg.Length(len(c.columnLabels))
		if l.rotatesColumns {
			axisHeight += labelWidth
		}
	case dataWidth < c.minDataWidth(face):
		l = rowLayout{isStacked: true}
		for _, row := range c.rows {
			l.textLines = append(l.textLines, [2][]string{face.wrap(row.label, width-gap), face.wrap(row.annotation, width-gap)})
		}
	}
	var total vg.Length
	for i := range c.rows {
		above, marks := c.measureRow(i, face, l, width)
		total += above + marks
	}
	l.height = axisHeight + total
	l.minHeight = axisHeight + 0.7*total
	if l.isStacked {
		l.minHeight = l.height
	}
	return l, nil
}

// measureRow returns the height of the space and text above a row's marks, and of the marks.
func (c *rowChart) measureRow(i int, face typeface, l rowLayout, width vg.Length) (above, marks vg.Length) {
	if c.rows[i].startsGroup && i > 0 {
		above = 0.6 * face.size
	}
	if !l.isStacked {
		return above, 1.75 * face.size
	}
	lineCount := len(l.textLines[i][0]) + len(l.textLines[i][1])
	if c.sharesLine(i, face, width) {
		lineCount = 1
	}
	return above + vg.Length(lineCount)*face.lineHeight(), 1.25 * face.size
}

func (c *rowChart) sharesLine(i int, face typeface, width vg.Length) bool {
	return face.measure(c.rows[i].label)+face.measure(c.rows[i].annotation)+2*gap <= width
}

func (c *rowChart) draw(area draw.Canvas, p *plot.Plot, face typeface, l rowLayout) {
	width := area.Size().X
	plotArea := draw.Crop(area, l.left, -l.right, 0, 0)
	if l.rotatesColumns {
		rotateTickLabels(&p.X)
	}
	if c.columnLabels == nil {
		thinTicks(&p.X, plotArea.Size().X-gap, func(label string) vg.Length { return face.measure(label) })
		fitAxisLabel(&p.X, face, plotArea.Size().X+2*min(l.left, l.right))
	}
	v := newViewport(plotArea, p, face)
	if c.columnLabels == nil {
		v.drawGrid(p)
	}
	p.Draw(plotArea)
	if c.background != nil {
		c.background(v)
	}
	var total vg.Length
	for i := range c.rows {
		above, marks := c.measureRow(i, face, l, width)
		total += above + marks
	}
	stretch := (v.Size().Y - 2) / total
	top := v.Max.Y
	for i, row := range c.rows {
		above, marks := c.measureRow(i, face, l, width)
		y := top - stretch*(above+marks/2)
		if row.paint != nil {
			row.paint(v, y, min(stretch, c.maxStretch())*marks)
		}
		if l.isStacked {
			c.drawStackedText(area, i, y+marks/2, face, l)
		} else {
			face.draw(area, vg.Point{X: plotArea.Min.X - gap/2 - face.measure(row.label), Y: y}, row.label, textColor)
			face.draw(area, vg.Point{X: plotArea.Max.X + gap/2, Y: y}, row.annotation, row.annotationColor)
		}
		top -= stretch * (above + marks)
	}
}

// maxStretch lets a heatmap's cells fill a tall figure, but not a bar.
func (c *rowChart) maxStretch() vg.Length {
	if c.columnLabels != nil {
		return maxInches * vg.Inch
	}
	return 1.5
}

func (c *rowChart) drawStackedText(area draw.Canvas, i int, bottom vg.Length, face typeface, l rowLayout) {
	row := c.rows[i]
	label, annotation := l.textLines[i][0], l.textLines[i][1]
	left := area.Min.X + gap/2
	if c.sharesLine(i, face, area.Size().X) {
		y := bottom + face.lineHeight()/2 - 1
		clearBehind := func(from, width vg.Length) { // so that no grid line crosses the text
			area.StrokeLine2(draw.LineStyle{Color: color.White, Width: face.size}, from, y, from+width, y)
		}
		clearBehind(left, face.measure(row.label))
		clearBehind(area.Max.X, -face.measure(row.annotation))
		face.draw(area, vg.Point{X: left, Y: y}, row.label, textColor)
		face.draw(area, vg.Point{X: area.Max.X - face.measure(row.annotation), Y: y}, row.annotation, row.annotationColor)
		return
	}
	top := bottom + vg.Length(len(label)+len(annotation))*face.lineHeight() - 1
	top = face.drawLines(area, vg.Point{X: left, Y: top}, label, textColor)
	face.drawLines(area, vg.Point{X: left, Y: top}, annotation, row.annotationColor)
}
