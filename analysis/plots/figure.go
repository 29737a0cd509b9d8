// Package plots draws comparisons and tables of results with gonum/plot, in one theme.
package plots

import (
	"bytes"
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/charmap"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"
	"gonum.org/v1/plot/vg/vgpdf"
	"gonum.org/v1/plot/vg/vgsvg"

	"github.com/decodelab/decodelab/analysis/internal/atomicfile"
)

// Figure is a chart. Its exported fields may be changed before it is rendered. Its setters change
// it and return it, so they chain. If it could not be built, Err, displaying and saving say why.
type Figure struct {
	Title, Subtitle string
	// Notes are printed below the chart. They explain its marks, and count the rows it omits.
	Notes []string
	Plot  *plot.Plot

	width, height vg.Length // 0 is automatic
	hasGrid       bool
	x, y          axisSettings
	legendTitle   string
	legend        []legendEntry
	// At most one is set. A figure from a gonum plot has neither.
	rows *rowChart
	xy   *xyChart
	err  error
}

// FromGonum displays a gonum plot unchanged. Themed restyles one.
func FromGonum(p *plot.Plot) *Figure { return &Figure{Plot: p} }

// newFailedFigure has a Plot, so that a caller who customizes it reaches the error.
func newFailedFigure(err error) *Figure { return &Figure{Plot: plot.New(), err: err} }

func errorf(format string, args ...any) *Figure { return newFailedFigure(fmt.Errorf(format, args...)) }

func newFigure(title, xLabel, yLabel string) *Figure {
	p := plot.New()
	applyTheme(p)
	f := &Figure{Title: title, Plot: p, hasGrid: true}
	return f.AxisLabels(xLabel, yLabel)
}

func (f *Figure) fail(err error) *Figure {
	f.err = cmp.Or(f.err, err)
	return f
}

func (f *Figure) addNotes(notes ...string) {
	for _, note := range notes {
		if note != "" {
			f.Notes = append(f.Notes, note)
		}
	}
}

// Err returns the reason why the figure could not be built.
func (f *Figure) Err() error { return f.err }

const minInches, maxInches = 1, 50

// Size sets the figure's exact size. Text wraps and the legend moves to fit. A height of 0 fits the
// content. If the content cannot fit, rendering fails and states the size that it needs.
func (f *Figure) Size(widthInches, heightInches float64) *Figure {
	if !(widthInches >= minInches && widthInches <= maxInches) {
		return f.fail(fmt.Errorf("the width is %g inches; expected %d to %d", widthInches, minInches, maxInches))
	}
	if heightInches != 0 && !(heightInches >= minInches && heightInches <= maxInches) {
		return f.fail(fmt.Errorf("the height is %g inches; expected 0, or %d to %d", heightInches, minInches, maxInches))
	}
	f.width, f.height = vg.Length(widthInches)*vg.Inch, vg.Length(heightInches)*vg.Inch
	return f
}

// Titles sets the title and the subtitle. An empty one takes no space.
func (f *Figure) Titles(title, subtitle string) *Figure {
	f.Title, f.Subtitle = title, subtitle
	return f
}

// AxisLabels sets the labels of the axes.
func (f *Figure) AxisLabels(x, y string) *Figure {
	f.Plot.X.Label.Text, f.Plot.Y.Label.Text = sanitizeLabel(x), sanitizeLabel(y)
	return f
}

func (f *Figure) render(newCanvas func(width, height vg.Length) vg.CanvasWriterTo) (content []byte, err error) {
	if f.err != nil {
		return nil, f.err
	}
	defer func() { // gonum panics on input that it cannot draw
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the plot cannot be drawn: %v", cause)
		}
	}()
	l, err := f.newLayout()
	if err != nil {
		return nil, err
	}
	canvas := newCanvas(l.width, l.height)
	l.draw(draw.New(canvas))
	var buffer bytes.Buffer
	_, err = canvas.WriteTo(&buffer)
	return buffer.Bytes(), err
}

const (
	cssDPI = 96
	// screenDPI is two image pixels per CSS pixel.
	screenDPI = 2 * cssDPI
	printDPI  = 300
	// maxPixels bounds the memory of a PNG.
	maxPixels = 50e6
)

// PNG renders the figure at 192 dots per inch, or at 300 if Size has set a page's size or less.
func (f *Figure) PNG() ([]byte, error) {
	return f.render(func(width, height vg.Length) vg.CanvasWriterTo {
		dpi := screenDPI
		if f.width > 0 && max(width, height) <= 12*vg.Inch {
			dpi = printDPI
		}
		for width.Dots(float64(dpi))*height.Dots(float64(dpi)) > maxPixels {
			dpi /= 2
		}
		return vgimg.PngCanvas{Canvas: vgimg.NewWith(vgimg.UseWH(width, height), vgimg.UseDPI(dpi))}
	})
}

// SVG renders the figure as vector graphics.
func (f *Figure) SVG() ([]byte, error) {
	return f.render(func(width, height vg.Length) vg.CanvasWriterTo { return vgsvg.New(width, height) })
}

// PDF renders the figure as vector graphics, with its font embedded.
func (f *Figure) PDF() ([]byte, error) {
	return f.render(func(width, height vg.Length) vg.CanvasWriterTo { return pdfCanvas{vgpdf.New(width, height)} })
}

// pdfCanvas encodes text in Windows-1252, the only encoding of gonum's PDF fonts.
type pdfCanvas struct{ *vgpdf.Canvas }

func (c pdfCanvas) FillString(face font.Face, origin vg.Point, text string) {
	var encoded []byte
	for _, r := range strings.ReplaceAll(text, "→", "->") {
		b, ok := charmap.Windows1252.EncodeRune(r)
		if !ok {
			b = '?'
		}
		encoded = append(encoded, b)
	}
	c.Canvas.FillString(face, origin, string(encoded))
}

// Save writes a .png, .svg or .pdf file atomically: if it fails, an existing file is unchanged.
func (f *Figure) Save(path string) error {
	renderers := map[string]func() ([]byte, error){".png": f.PNG, ".svg": f.SVG, ".pdf": f.PDF}
	render := renderers[strings.ToLower(filepath.Ext(path))]
	if render == nil {
		return fmt.Errorf("cannot save a figure as %q; use .png, .svg or .pdf", path)
	}
	content, err := render()
	if err != nil {
		return err
	}
	return atomicfile.Write(path, content)
}

// MIMEBundle displays the figure in a notebook.
func (f *Figure) MIMEBundle() (data, metadata map[string]any, err error) {
	image, err := f.PNG()
	if err != nil {
		return nil, nil, err
	}
	l, _ := f.newLayout() // PNG has returned its error
	data = map[string]any{"image/png": image, "text/plain": "Figure: " + cmp.Or(f.Title, f.Plot.Title.Text, "untitled")}
	return data, map[string]any{"image/png": map[string]int{"width": int(l.width.Dots(cssDPI))}}, nil
}
