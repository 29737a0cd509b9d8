package plots

import (
	"fmt"
	"image/color"
	"math"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// Sizes, in points.
const (
	defaultPlotWidth = 430
	// maxAutoWidth keeps text legible when a narrow window scales the image down.
	maxAutoWidth = 620
	// A figure narrower than compactWidth, such as a paper's column, has smaller text and margins.
	compactWidth  = 330
	gap           = 10
	minPlotHeight = 65
)

// layout positions a figure's parts from top to bottom: titles, legend, plot area and notes. The
// legend is beside the plot area if there is room.
type layout struct {
	*Figure
	width, height, margin  vg.Length
	body, heading          typeface
	title, subtitle, notes []string
	legendBox              legendLayout
	isLegendBeside         bool
	rowBox                 rowLayout
}

func (f *Figure) newLayout() (*layout, error) {
	l := &layout{Figure: f, width: f.width, margin: 12, body: typeface{defaultFontSize}, heading: typeface{13}}
	if f.width > 0 && f.width < compactWidth {
		l.margin = 4
		l.body = typeface{7}
		l.heading = typeface{9}
	}
	if l.width == 0 {
		l.width = l.chooseWidth()
	}
	innerWidth := l.width - 2*l.margin
	l.title = l.heading.wrap(sanitize(f.Title, maxParagraphRunes), innerWidth)
	l.subtitle = l.body.wrap(sanitize(f.Subtitle, maxParagraphRunes), innerWidth)
	notes := f.Notes
	if f.xy != nil {
		notes = append(f.xy.notes[:len(f.xy.notes):len(f.xy.notes)], notes...)
	}
	l.notes = l.body.wrap(sanitize(strings.Join(notes, " "), 4*maxParagraphRunes), innerWidth)

	preferredHeight, minHeight, err := l.arrangePlotArea(innerWidth)
	if err != nil {
		return nil, err
	}
	otherHeight := 2*l.margin + l.headerHeight() + l.footerHeight()
	l.height = f.height
	if l.height == 0 {
		l.height = otherHeight + preferredHeight
	}
	if required := otherHeight + minHeight; l.height < required {
		return nil, fmt.Errorf("the height is %.3g inches, and at this width the figure needs %.1f; a height of 0 fits it",
			l.height/vg.Inch, math.Ceil(float64(10*required/vg.Inch))/10)
	}
	return l, nil
}

func (l *layout) chooseWidth() vg.Length {
	if l.rows != nil {
		return 2*l.margin + l.rows.chooseWidth(l.body)
	}
	width := vg.Length(defaultPlotWidth + 2*l.margin)
	if l.xy != nil && len(l.xy.panels) > 1 {
		return maxAutoWidth
	}
	if column := l.arrangeLegend(l.body, 0); width+gap+column.width <= maxAutoWidth && len(l.legend) > 0 {
		return width + gap + column.width
	}
	if len(l.legend) > 0 {
		return maxAutoWidth
	}
	return width
}

func (l *layout) arrangePlotArea(width vg.Length) (preferredHeight, minHeight vg.Length, err error) {
	l.legendBox = l.arrangeLegend(l.body, width)
	if l.rows != nil {
		l.rowBox, err = l.rows.arrange(l.body, width)
		return l.rowBox.height, l.rowBox.minHeight, err
	}
	if l.xy != nil && len(l.xy.panels) > 1 {
		_, rowCount := l.xy.choosePanelGrid(width, l.body)
		return vg.Length(rowCount*18+2) * l.body.size, vg.Length(rowCount) * minPlotHeight, nil
	}
	preferredHeight = min(0.66*width, 270)
	column := l.arrangeLegend(l.body, 0)
	fitsHeight := column.height <= 1.3*preferredHeight && (l.Figure.height == 0 || column.height <= 0.6*l.Figure.height)
	if len(l.legend) > 0 && column.width <= 0.3*width && fitsHeight && l.width >= compactWidth {
		l.legendBox = column
		l.isLegendBeside = true
		preferredHeight = max(preferredHeight, column.height)
	}
	return preferredHeight, minPlotHeight, nil
}

func (l *layout) headerHeight() vg.Length {
	height := vg.Length(len(l.title))*l.heading.lineHeight() + vg.Length(len(l.subtitle))*l.body.lineHeight()
	if !l.isLegendBeside && len(l.legend) > 0 {
		height += l.legendBox.height + 2
	}
	if height > 0 {
		height += 0.7 * l.body.size
	}
	return height
}

func (l *layout) footerHeight() vg.Length {
	if len(l.notes) == 0 {
		return 0
	}
	return (vg.Length(len(l.notes)) + 0.5) * l.body.lineHeight()
}

func (l *layout) draw(page draw.Canvas) {
	page.SetColor(color.White) // legible on a dark page too
	page.Fill(page.Path())
	inner := draw.Crop(page, l.margin, -l.margin, l.margin, -l.margin)
	area := draw.Crop(inner, 0, 0, l.footerHeight(), -l.headerHeight())

	cursor := vg.Point{X: inner.Min.X, Y: inner.Max.Y}
	cursor.Y = l.heading.drawLines(page, cursor, l.title, textColor)
	cursor.Y = l.body.drawLines(page, cursor, l.subtitle, mutedColor) - 2
	if l.isLegendBeside {
		cursor = vg.Point{X: area.Max.X - l.legendBox.width, Y: area.Max.Y}
		area = draw.Crop(area, 0, -l.legendBox.width-gap, 0, 0)
	}
	l.legendBox.draw(page, cursor, l.body)
	l.body.drawLines(page, vg.Point{X: inner.Min.X, Y: area.Min.Y - l.body.lineHeight()/2}, l.notes, mutedColor)

	p := *l.Plot
	for _, axis := range []*plot.Axis{&p.X, &p.Y} {
		axis.Label.TextStyle.Font.Size *= l.body.size / defaultFontSize
		axis.Tick.Label.Font.Size *= l.body.size / defaultFontSize
	}
	p.Legend.TextStyle.Font.Size *= l.body.size / defaultFontSize
	switch {
	case l.rows != nil:
		l.rows.draw(area, &p, l.body, l.rowBox)
	case l.xy != nil:
		l.xy.draw(area, &p, l.body)
	default:
		if l.hasGrid {
			newViewport(area, &p, l.body).drawGrid(&p)
		}
		p.Draw(area)
	}
}
