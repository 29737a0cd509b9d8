package plots

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/decodelab/decodelab/analysis/frame"
)

const maxPanels = 24

// xyChart has two value axes, series with markers, and one panel for each facet.
type xyChart struct {
	table      frame.Frame
	by, facets []string
	// lineX, if set, is the column along which a line joins a series' rows. Rows that share it
	// are then split into more series, by the columns that distinguish them.
	lineX string
	// relabel, if set, changes a series' label and marker.
	relabel func(s *series)
	// fit, if set, computes the axis ranges that depend on the series.
	fit func(f *Figure, panels []panel)
	// background, if set, is drawn before the series.
	background func(v viewport)
	paint      func(v viewport, s series)

	panels []panel
	notes  []string
	shared string // the values of by that all rows have
}

type panel struct {
	label  string
	series []series
}

func (f *Figure) setChart(chart *xyChart) *Figure {
	f.xy = chart
	f.fitAxes()
	f.Subtitle = joinNonEmpty(". ", chart.shared, f.Subtitle)
	return f
}

// Facet splits a Scatter, Scaling, Histogram, ECDF, Trace or Roofline figure into one panel for each
// combination of values in the named columns. The panels share their axes and their legend.
func (f *Figure) Facet(columns ...string) *Figure {
	if f.err != nil {
		return f
	}
	if f.xy == nil {
		return f.fail(errors.New("only Scatter, Scaling, Histogram, ECDF, Trace and Roofline figures have facets"))
	}
	f.xy.facets = columns
	return f.fitAxes()
}

// arrange splits the table into panels and series, and builds the legend.
func (c *xyChart) arrange(f *Figure) error {
	if err := c.table.Select(slices.Compact(slices.Sorted(slices.Values(slices.Concat(c.by, c.facets))))...).Err(); err != nil {
		return err
	}
	by := c.chooseSeriesColumns()
	all, err := splitSeries(c.table, by, maxSeries)
	if err != nil {
		return err
	}
	facets, err := splitSeries(c.table, c.facets, maxPanels)
	if err != nil {
		return err
	}
	varying, constant := partitionColumns(c.table, by)
	c.shared = describeRow(firstRow(c.table), constant)
	byKey := map[string]series{}
	if c.relabel == nil {
		f.legendTitle = strings.Join(varying, ", ")
	}
	if len(all) > 1 {
		f.legend = nil
	}
	for i, s := range all {
		s.marker = markerAt(i)
		s.label = describeValues(firstRow(s.Frame), varying)
		if c.relabel != nil {
			c.relabel(&s)
		}
		byKey[s.key] = s
		if len(all) > 1 {
			f.legend = append(f.legend, legendEntry{sanitizeLabel(s.label), s.marker})
		}
	}
	if len(all) == 1 && c.lineX != "" {
		f.legend = nil
	}
	c.panels = nil
	for _, facet := range facets {
		members, _ := splitSeries(facet.Frame, by, maxSeries) // a subset of all
		for i := range members {
			members[i].marker = byKey[members[i].key].marker
		}
		c.panels = append(c.panels, panel{sanitizeLabel(describeRow(firstRow(facet.Frame), c.facets)), members})
	}
	if c.fit != nil {
		c.fit(f, c.panels)
	}
	return nil
}

// maxChosenSeries is how many lines a chart draws without being asked to.
const maxChosenSeries = 12

func (c *xyChart) chooseSeriesColumns() []string {
	c.notes = nil
	by := slices.DeleteFunc(slices.Clone(c.by), func(name string) bool { return slices.Contains(c.facets, name) })
	if c.lineX == "" {
		return by
	}
	keys := slices.Concat([]string{c.lineX}, by, c.facets)
	extra := findDistinguishingColumns(c.table, keys)
	seriesCount := countCombinations(c.table, slices.Concat(by, extra))
	if seriesCount <= maxChosenSeries && seriesCount < c.table.Len() {
		by, keys = slices.Concat(by, extra), slices.Concat(keys, extra)
		extra = nil
	}
	if countCombinations(c.table, keys) < c.table.Len() {
		c.notes = []string{"Markers: rows. Lines: their medians."}
	}
	if extra != nil {
		c.notes = append(c.notes, fmt.Sprintf("The rows of one line differ in %s.", strings.Join(extra, ", ")))
	}
	return by
}

func (c *xyChart) choosePanelGrid(width vg.Length, face typeface) (columnCount, rowCount int) {
	maxColumns := max(int(width/(16*face.size)), 1)
	rowCount = int(math.Ceil(float64(len(c.panels)) / float64(maxColumns)))
	return int(math.Ceil(float64(len(c.panels)) / float64(rowCount))), rowCount
}

func (c *xyChart) draw(area draw.Canvas, p *plot.Plot, face typeface) {
	columnCount, rowCount := c.choosePanelGrid(area.Size().X, face)
	area = drawAxisLabels(area, p, face)
	if len(c.facets) == 0 {
		c.drawPanel(area, *p, face, c.panels[0])
		return
	}
	tiles := draw.Tiles{Cols: columnCount, Rows: rowCount, PadX: face.size, PadY: face.size}
	titleWidth := tiles.At(area, 0, 0).Size().X - 2*face.size
	titleLines := 1
	for _, panel := range c.panels {
		titleLines = max(titleLines, len(face.wrap(panel.label, titleWidth)))
	}
	for i, panel := range c.panels {
		tile := tiles.At(area, i%columnCount, i/columnCount)
		face.drawLines(tile, vg.Point{X: tile.Min.X + 2*face.size, Y: tile.Max.Y}, face.wrap(panel.label, titleWidth), textColor)
		c.drawPanel(draw.Crop(tile, 0, 0, 0, -vg.Length(titleLines)*face.lineHeight()-2), *p, face, panel)
	}
}

// drawAxisLabels moves the labels from p to the edges of area, and returns the rest of area. Panels
// share them, and gonum would leave a gap above a labeled log axis.
func drawAxisLabels(area draw.Canvas, p *plot.Plot, face typeface) draw.Canvas {
	xLines, yLines := face.wrap(p.X.Label.Text, area.Size().X-3*face.size), face.wrap(p.Y.Label.Text, area.Size().Y-face.size)
	p.X.Label.Text, p.Y.Label.Text = "", ""
	lineHeight := face.lineHeight()
	rest := draw.Crop(area, vg.Length(len(yLines))*lineHeight+2, 0, vg.Length(len(xLines))*lineHeight+2, 0)
	style := face.style(textColor)
	style.XAlign = draw.XCenter
	for i, line := range xLines {
		area.FillText(style, vg.Point{X: rest.Center().X + face.size, Y: rest.Min.Y - (vg.Length(i)+0.5)*lineHeight}, line)
	}
	style.Rotation = math.Pi / 2
	for i, line := range yLines {
		area.FillText(style, vg.Point{X: area.Min.X + (vg.Length(i)+0.3)*lineHeight, Y: rest.Center().Y + face.size/2}, line)
	}
	return rest
}

func (c *xyChart) drawPanel(area draw.Canvas, p plot.Plot, face typeface, content panel) {
	size := p.DataCanvas(area).Size()
	thinTicks(&p.X, size.X, func(label string) vg.Length { return face.measure(label) })
	thinTicks(&p.Y, size.Y, func(string) vg.Length { return face.size })
	v := newViewport(area, &p, face)
	v.drawGrid(&p)
	p.Draw(area)
	if c.background != nil {
		c.background(v)
	}
	for _, s := range content.series {
		c.paint(v, s)
	}
}
