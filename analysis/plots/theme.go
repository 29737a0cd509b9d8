package plots

import (
	"image/color"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// The palette is Okabe and Ito's, which is distinguishable with any color vision deficiency.
var (
	blue       = color.RGBA{0x00, 0x72, 0xb2, 0xff}
	vermilion  = color.RGBA{0xd5, 0x5e, 0x00, 0xff}
	textColor  = color.Gray{0x22}
	mutedColor = color.Gray{0x66}
	axisColor  = color.Gray{0xb4}
	gridColor  = color.Gray{0xe6}
	palette    = []color.Color{
		blue, vermilion, color.RGBA{0x00, 0x9e, 0x73, 0xff}, color.RGBA{0xcc, 0x79, 0xa7, 0xff},
		color.RGBA{0xe6, 0x9f, 0x00, 0xff}, color.RGBA{0x56, 0xb4, 0xe9, 0xff}, textColor, color.Gray{0x99},
	}
	// sequentialPalette samples viridis.
	sequentialPalette = []color.Color{
		color.RGBA{0x44, 0x01, 0x54, 0xff}, color.RGBA{0x3b, 0x52, 0x8b, 0xff}, color.RGBA{0x21, 0x91, 0x8c, 0xff},
		color.RGBA{0x5e, 0xc9, 0x62, 0xff}, color.RGBA{0xe0, 0xc8, 0x10, 0xff},
	}
)

const defaultFontSize = 9

// Color returns the theme's color for the series with that index, for gonum plotters.
func Color(index int) color.Color { return palette[uint(index)%uint(len(palette))] }

// Themed restyles a gonum plot in this package's theme, and returns it as a Figure. The plot's
// title becomes the figure's. Use Color for its plotters.
func Themed(p *plot.Plot) *Figure {
	themed := *p
	applyTheme(&themed)
	themed.Title.Text = ""
	f := FromGonum(&themed)
	f.Title = p.Title.Text
	f.hasGrid = true
	return f
}

func applyTheme(p *plot.Plot) {
	p.BackgroundColor = nil
	p.Legend.TextStyle.Font = sansFont(defaultFontSize)
	p.Legend.TextStyle.Color = textColor
	for _, axis := range []*plot.Axis{&p.X, &p.Y} {
		for _, style := range []*text.Style{&axis.Label.TextStyle, &axis.Tick.Label} {
			style.Font = sansFont(defaultFontSize)
			style.Color = textColor
		}
		axis.Color = axisColor
		axis.Tick.Color = axisColor
		axis.Tick.Length = 4
		axis.Padding = 0
		axis.Label.Padding = 4
	}
}

func sansFont(size vg.Length) font.Font {
	return font.Font{Typeface: "Liberation", Variant: "Sans", Size: size}
}

// blendWithWhite replaces transparency, which gonum's PDF back end renders wrongly.
func blendWithWhite(c color.Color, opacity uint8) color.Color {
	r, g, b, _ := c.RGBA()
	blend := func(channel uint32) uint8 { return uint8(0xff - (0xff-channel>>8)*uint32(opacity)/0xff) }
	return color.RGBA{blend(r), blend(g), blend(b), 0xff}
}

// marker is a series' color and shape. Shapes keep series distinct in grayscale.
type marker struct {
	color color.Color
	shape int
}

// markerPolygons are vertices in units of the radius. The first shape is a circle.
var markerPolygons = [][]vg.Point{
	nil,
	{{X: -0.9, Y: -0.9}, {X: 0.9, Y: -0.9}, {X: 0.9, Y: 0.9}, {X: -0.9, Y: 0.9}},
	{{X: -1.2, Y: -0.9}, {X: 1.2, Y: -0.9}, {Y: 1.3}},
	{{X: -1.25}, {Y: -1.25}, {X: 1.25}, {Y: 1.25}},
	{{X: -1.2, Y: 0.9}, {X: 1.2, Y: 0.9}, {Y: -1.3}},
}

// maxSeries is the number of distinct markers: the palette's and the shapes' sizes are coprime.
const maxSeries = 40

func markerAt(index int) marker { return marker{Color(index), index % len(markerPolygons)} }

func (m marker) draw(c draw.Canvas, center vg.Point, radius vg.Length) {
	if m.shape == 0 {
		c.DrawGlyphNoClip(draw.GlyphStyle{Color: m.color, Radius: radius, Shape: draw.CircleGlyph{}}, center)
		return
	}
	var vertices []vg.Point
	for _, vertex := range markerPolygons[m.shape] {
		vertices = append(vertices, center.Add(vertex.Scale(radius)))
	}
	c.FillPolygon(m.color, vertices)
}
