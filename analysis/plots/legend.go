package plots

import (
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

type legendEntry struct {
	label  string
	marker marker // its color is nil for an entry of text only
}

type legendItem struct {
	offset vg.Point // right of and below the legend's top left corner
	lines  []string
	marker marker
	isHead bool
}

type legendLayout struct {
	items         []legendItem
	width, height vg.Length
}

// arrangeLegend flows the entries into lines of maxWidth. With 0 it makes one column.
func (f *Figure) arrangeLegend(face typeface, maxWidth vg.Length) (result legendLayout) {
	entries := f.legend
	if len(entries) > 0 && f.legendTitle != "" {
		entries = append([]legendEntry{{label: sanitizeLabel(f.legendTitle)}}, entries...)
	}
	var cursor vg.Point
	for i, entry := range entries {
		item := legendItem{lines: []string{entry.label}, marker: entry.marker, isHead: i == 0 && f.legendTitle != ""}
		if maxWidth > 0 {
			item.lines = face.wrap(entry.label, maxWidth-item.indent(face))
		}
		width := item.indent(face) + face.measure(item.lines...)
		if cursor.X+width > maxWidth {
			cursor = vg.Point{Y: result.height}
		}
		item.offset = cursor
		result.items = append(result.items, item)
		result.width = max(result.width, cursor.X+width)
		result.height = max(result.height, cursor.Y+vg.Length(len(item.lines))*face.lineHeight()+face.size/5)
		cursor.X += width + face.size
	}
	return result
}

func (item legendItem) indent(face typeface) vg.Length {
	if item.marker.color == nil {
		return 0
	}
	return 1.2 * face.size
}

func (l legendLayout) draw(c draw.Canvas, topLeft vg.Point, face typeface) {
	for _, item := range l.items {
		origin := vg.Point{X: topLeft.X + item.offset.X, Y: topLeft.Y - item.offset.Y}
		if item.marker.color != nil {
			item.marker.draw(c, origin.Add(vg.Point{X: 0.45 * face.size, Y: -face.lineHeight() / 2}), 0.35*face.size)
		}
		labelColor := textColor
		if item.isHead {
			labelColor = mutedColor
		}
		face.drawLines(c, origin.Add(vg.Point{X: item.indent(face)}), item.lines, labelColor)
	}
}
