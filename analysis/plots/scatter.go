package plots

import (
	"fmt"
	"slices"

	"gonum.org/v1/plot/vg"

	"github.com/decodelab/decodelab/analysis/frame"
	"github.com/decodelab/decodelab/analysis/stats"
)

// Scatter draws y against x, with a color and shape for each value of by. One numeric by column
// with more than 8 values is colored by quintile.
func Scatter(table frame.Frame, x, y string, by ...string) *Figure {
	table, notes, err := selectPlottable(table, x, y)
	if err != nil {
		return newFailedFigure(err)
	}
	f := newXYFigure(table, x, y, notes)
	radius := vg.Length(2.6)
	if table.Len() > 300 {
		radius = 2
	}
	chart := &xyChart{table: table, by: by, paint: func(v viewport, s series) {
		v.drawMarkers(v.points(collectNumbers(s.Frame, x), collectNumbers(s.Frame, y)), radius, s.marker)
	}}
	if len(by) == 1 && len(collectNumbers(table, by[0])) > 0 && countCombinations(table, by) > len(palette) {
		chart.colorByQuantile(by[0])
		f.legendTitle = formatAxisTitle(by[0])
	}
	if slices.Contains(by, scoreColumn) && mayBeQuantized(table) && !slices.Contains(f.Notes, ScoreCaveat) {
		f.addNotes(ScoreCaveat)
	}
	return f.setChart(chart)
}

func newXYFigure(table frame.Frame, x, y string, notes []string) *Figure {
	f := newFigure(formatXYTitle(x, y), formatAxisTitle(x), formatAxisTitle(y))
	f.addNotes(notes...)
	f.x.setRange(collectNumbers(table, x))
	f.y.setRange(collectNumbers(table, y))
	return f
}

// colorByQuantile replaces the series of a numeric column with bins of about equal size.
func (c *xyChart) colorByQuantile(column string) {
	const binColumn = "\x00bin" // cannot collide with a user's column
	values := collectNumbers(c.table, column)
	binIndex := "0"
	for i := 1; i < len(sequentialPalette); i++ {
		edge := stats.Quantile(values, float64(i)/float64(len(sequentialPalette)))
		binIndex += fmt.Sprintf(" + (`%s` > %.17e)", column, edge)
	}
	c.table = c.table.Eval(fmt.Sprintf("`%s` = `%s` == nil ? nil : %s", binColumn, column, binIndex))
	c.by = []string{binColumn}
	c.relabel = func(s *series) {
		s.marker = marker{color: axisColor}
		if members := collectNumbers(s.Frame, column); len(members) > 0 {
			s.marker.color = sequentialPalette[int(frame.Number(firstRow(s.Frame)[binColumn]))]
			s.label = formatNumber(slices.Min(members)) + " to " + formatNumber(slices.Max(members))
		}
	}
}
