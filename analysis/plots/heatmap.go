package plots

import (
	"cmp"
	"fmt"
	"image/color"
	"slices"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"

	"github.com/decodelab/decodelab/analysis/frame"
	"github.com/decodelab/decodelab/analysis/stats"
)

const maxHeatmapColumns = 40

// Heatmap draws the median of value for each combination of rows and columns, with the number in each cell.
func Heatmap(table frame.Frame, rows, columns, value string) *Figure {
	table, notes, err := selectPlottable(table, value)
	if err != nil {
		return newFailedFigure(err)
	}
	rowGroups, rowErr := splitSeries(table, []string{rows}, maxRows)
	columnGroups, columnErr := splitSeries(table, []string{columns}, maxHeatmapColumns)
	if err := cmp.Or(rowErr, columnErr); err != nil {
		return newFailedFigure(err)
	}
	f := newRowFigure(formatAxisTitle(value), formatAxisTitle(columns))
	f.addNotes("Darker is higher. A blank cell has no row.")
	if keys := []string{rows, columns}; countCombinations(table, keys) < table.Len() {
		differing := strings.Join(findDistinguishingColumns(table, keys), ", ")
		f.addNotes(joinNonEmpty(", which differ in ", "A cell is the median of its rows", differing) + ".")
	}
	f.addNotes(notes...)

	columnIndices := map[string]int{}
	var ticks plot.ConstantTicks
	for i, group := range columnGroups {
		columnIndices[group.key] = i
		label := sanitizeLabel(describeValues(firstRow(group.Frame), []string{columns}))
		f.rows.columnLabels = append(f.rows.columnLabels, label)
		ticks = append(ticks, plot.Tick{Value: float64(i) + 0.5, Label: label})
	}
	f.Plot.HideX()
	f.Plot.X.Min, f.Plot.X.Max = 0, float64(len(ticks))
	f.Plot.X.Tick.Marker = ticks

	var allMedians []float64
	var low, high float64
	for _, group := range rowGroups {
		cells, _ := splitSeries(group.Frame, []string{columns}, maxHeatmapColumns) // a subset of columnGroups
		medians := make([]float64, len(cells))
		for i, cell := range cells {
			medians[i] = stats.Median(collectNumbers(cell.Frame, value))
		}
		allMedians = append(allMedians, medians...)
		label := cmp.Or(describeRow(firstRow(group.Frame), []string{rows}), fmt.Sprintf("no %s", rows))
		f.rows.add(chartRow{label: label, paint: func(v viewport, y, height vg.Length) {
			for i, cell := range cells {
				intensity := (medians[i] - low) / max(high-low, minMagnitude)
				drawHeatmapCell(v, float64(columnIndices[cell.key]), y, height, medians[i], intensity)
			}
		}})
	}
	low, high = slices.Min(allMedians), slices.Max(allMedians)
	return f
}

func drawHeatmapCell(v viewport, column float64, y, height vg.Length, value, intensity float64) {
	interpolate := func(light, dark float64) uint8 { return uint8(light + intensity*(dark-light)) }
	fill := color.RGBA{interpolate(0xe8, 0x00), interpolate(0xf1, 0x4a), interpolate(0xf8, 0x80), 0xff}
	v.drawSpan(column+0.01, column+0.99, y, height-0.6, fill)
	var labelColor color.Color = textColor
	if intensity > 0.55 {
		labelColor = color.White
	}
	label := formatNumber(value)
	v.face.draw(v.Canvas, vg.Point{X: v.x(column+0.5) - v.face.measure(label)/2, Y: y}, label, labelColor)
}
