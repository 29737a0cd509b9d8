package plots

import (
	"cmp"
	"fmt"
	"image/color"
	"slices"
	"strings"

	"gonum.org/v1/plot/vg"

	"github.com/decodelab/decodelab/analysis/frame"
)

// Bars draws a group of bars of value for each value of group, colored by the values of by. Rows
// that share those are labeled with the columns that distinguish them. If the table has the columns
// value_low and value_high, they are whiskers.
func Bars(table frame.Frame, value, group string, by ...string) *Figure {
	table, notes, err := selectPlottable(table, value)
	if err = cmp.Or(err, table.Select(group).Err()); err != nil {
		return newFailedFigure(err)
	}
	if table.Len() > maxRows {
		return errorf("a bar chart takes at most %d rows, not %d; aggregate or filter them", maxRows, table.Len())
	}
	allSeries, err := splitSeries(table, by, maxSeries)
	if err != nil {
		return newFailedFigure(err)
	}
	f := newBarFigure(table, value)
	f.addNotes(notes...)
	varying, constant := partitionColumns(table, by)
	f.Subtitle = describeRow(firstRow(table), constant)
	labelColumns := append([]string{group}, findDistinguishingColumns(table, append([]string{group}, by...))...)
	isGroupColored := slices.Equal(varying, []string{group})

	var bars []bar
	for i, s := range allSeries {
		for _, row := range s.Rows() {
			b := bar{row: row, color: Color(i), label: cmp.Or(describeRow(row, labelColumns), "(missing)")}
			if len(allSeries) > len(palette) { // colors repeat
				b.detail = s.label
			}
			b.seriesKey = s.key
			bars = append(bars, b)
		}
		if len(allSeries) > 1 && len(allSeries) <= len(palette) && !isGroupColored {
			label := sanitizeLabel(describeValues(firstRow(s.Frame), varying))
			f.legend = append(f.legend, legendEntry{label, marker{Color(i), 1}})
		}
	}
	f.legendTitle = strings.Join(varying, ", ")
	sortByFirstAppearance(bars, table, labelColumns)
	sortByFirstAppearance(bars, table, []string{group})
	f.addBars(bars, value)
	return f.fitAxes()
}

type bar struct {
	row           map[string]any
	label, detail string
	seriesKey     string
	color         color.Color
}

// sortByFirstAppearance stably orders bars as the table orders the columns' combinations of values.
func sortByFirstAppearance(bars []bar, table frame.Frame, columns []string) {
	positions := map[string]int{}
	for i, row := range table.Distinct(columns...).Rows() {
		positions[encodeKey(row, columns)] = i
	}
	slices.SortStableFunc(bars, func(a, b bar) int {
		return positions[encodeKey(a.row, columns)] - positions[encodeKey(b.row, columns)]
	})
}

func newBarFigure(table frame.Frame, value string) *Figure {
	f := newRowFigure(formatColumnTitle(value), formatAxisTitle(value))
	f.x.scale = linearScale
	f.x.includeZero = true
	if len(collectNumbers(table, value+"_high")) > 0 {
		f.addNotes(describeWhiskers(value))
	}
	return f
}

func describeWhiskers(value string) string {
	if value == decodeRate {
		return "Whiskers: 95% interval over the repeats."
	}
	return fmt.Sprintf("Whiskers: %s_low to %[1]s_high.", value)
}

// addBars groups adjacent bars of one label, and numbers the repeats within a series.
func (f *Figure) addBars(bars []bar, value string) {
	totals, seen := map[[2]string]int{}, map[[2]string]int{}
	isGrouped := false
	for i, b := range bars {
		totals[[2]string{b.label, b.seriesKey}]++
		isGrouped = isGrouped || i > 0 && b.label == bars[i-1].label
	}
	var extents []float64
	for i, b := range bars {
		length := frame.Number(b.row[value])
		low, high := frame.Number(b.row[value+"_low"]), frame.Number(b.row[value+"_high"])
		hasWhisker := isPlottable(low) && isPlottable(high)
		extents = append(extents, length)
		if hasWhisker {
			extents = append(extents, low, high)
		}
		row := chartRow{annotation: joinNonEmpty(" ", formatNumber(length), b.detail), annotationColor: b.color}
		if b.color == axisColor {
			row.annotationColor = mutedColor
		}
		key := [2]string{b.label, b.seriesKey}
		seen[key]++
		if totals[key] > 1 {
			row.annotation += fmt.Sprintf(", repeat %d", seen[key])
		}
		if i == 0 || b.label != bars[i-1].label {
			row.label = b.label
			row.startsGroup = isGrouped
		}
		row.paint = func(v viewport, y, height vg.Length) {
			v.drawSpan(0, length, y, 0.7*height, b.color)
			if hasWhisker {
				v.drawSpan(low, high, y, 0.8, textColor)
				v.drawTick(low, y, 0.3*height, 0.8, textColor)
				v.drawTick(high, y, 0.3*height, 0.8, textColor)
			}
		}
		f.rows.add(row)
	}
	f.x.setRange(extents)
	if f.x.low < 0 {
		f.rows.background = func(v viewport) { v.drawTick(0, v.Center().Y, v.Size().Y, 0.8, mutedColor) }
	}
}
