package plots

import (
	"cmp"
	"image/color"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/decodelab/decodelab/analysis/frame"
)

// typeface measures and draws text at one font size.
type typeface struct{ size vg.Length }

func (t typeface) style(c color.Color) text.Style {
	return text.Style{Font: sansFont(t.size), Color: c, YAlign: draw.YCenter, Handler: plot.DefaultTextHandler}
}

func (t typeface) lineHeight() vg.Length { return 1.3 * t.size }

// measure returns the width of the widest text.
func (t typeface) measure(texts ...string) (width vg.Length) {
	style := t.style(textColor)
	for _, s := range texts {
		width = max(width, style.Width(s))
	}
	return width
}

// draw starts the text at origin.X, and centers it vertically on origin.Y.
func (t typeface) draw(c draw.Canvas, origin vg.Point, s string, textColor color.Color) {
	style := t.style(textColor)
	c.FillText(style, origin.Add(vg.Point{Y: style.FontExtents().Descent}), s)
}

// drawLines draws downward from topLeft, and returns the Y coordinate below the last line.
func (t typeface) drawLines(c draw.Canvas, topLeft vg.Point, lines []string, textColor color.Color) vg.Length {
	for _, line := range lines {
		t.draw(c, topLeft.Sub(vg.Point{Y: t.lineHeight() / 2}), line, textColor)
		topLeft.Y -= t.lineHeight()
	}
	return topLeft.Y
}

// wrap breaks text at spaces, and inside a word that is wider than a line.
func (t typeface) wrap(s string, width vg.Length) (lines []string) {
	remaining := []rune(strings.TrimSpace(s))
	for len(remaining) > 0 {
		count, _ := slices.BinarySearchFunc(makeRange(1, len(remaining)+1), width, func(n int, width vg.Length) int {
			return cmp.Compare(t.measure(string(remaining[:n])), width+0.01)
		})
		line := string(remaining[:max(count, 1)])
		if space := strings.LastIndexByte(line, ' '); count < len(remaining) && remaining[count] != ' ' && space > 0 {
			line = line[:space]
		}
		lines = append(lines, strings.TrimSpace(line))
		remaining = []rune(strings.TrimSpace(string(remaining)[len(line):]))
	}
	return lines
}

func makeRange(start, end int) (values []int) {
	for value := start; value < end; value++ {
		values = append(values, value)
	}
	return values
}

const (
	maxLabelRunes     = 120
	maxParagraphRunes = 500
)

func sanitizeLabel(s string) string { return sanitize(s, maxLabelRunes) }

// sanitize returns one line of at most maxRunes that is valid in SVG and that the font can draw.
func sanitize(s string, maxRunes int) string {
	runes := []rune(s)
	if len(runes) > maxRunes { // either end may distinguish it
		runes = slices.Concat(runes[:maxRunes/2], []rune("…"), runes[len(runes)-maxRunes/2:])
	}
	face := font.DefaultCache.Lookup(sansFont(defaultFontSize), defaultFontSize).Face
	for i, r := range runes {
		if !unicode.IsGraphic(r) {
			runes[i] = ' '
		} else if glyph, _ := face.GlyphIndex(nil, r); glyph == 0 {
			runes[i] = '□'
		}
	}
	return string(runes)
}

func formatNumber(value float64) string {
	if magnitude := math.Abs(value); magnitude >= 1000 && magnitude < 1e7 {
		return strconv.FormatFloat(value, 'f', 0, 64)
	}
	return strconv.FormatFloat(value, 'g', 4, 64)
}

var naturalToken = regexp.MustCompile(`\d+(\.\d+)?|\D+`)

// compareNaturally orders embedded numbers by value: c1, c2, c16.
func compareNaturally(a, b string) int {
	byToken := slices.CompareFunc(naturalToken.FindAllString(a, -1), naturalToken.FindAllString(b, -1), func(a, b string) int {
		x, errA := strconv.ParseFloat(a, 64)
		y, errB := strconv.ParseFloat(b, 64)
		if errA == nil && errB == nil {
			return cmp.Compare(x, y)
		}
		return strings.Compare(strings.ToLower(a), strings.ToLower(b))
	})
	return cmp.Or(byToken, strings.Compare(a, b))
}

const (
	decodeRate  = "decode_tokens_per_s"
	scoreColumn = "open_llm_score"
)

var columnTitles = map[string]string{
	decodeRate:             "Decode speed",
	scoreColumn:            "Open LLM score",
	"prefill_tokens_per_s": "Prefill speed",
	"output_tokens_per_s":  "Output throughput",
	"total_tokens_per_s":   "Total throughput",
	"prefill_s":            "Prefill time",
	"ttft_s":               "Time to first token",
	"ttft_p99_s":           "Time to first token, p99",
	"tpot_s":               "Time per output token",
	"tpot_p99_s":           "Time per output token, p99",
	"end_to_end_s":         "End-to-end time",
	"memory_mb":            "Memory",
	"batch":                "Batch",
	"context":              "Context",
	"prompt_tokens":        "Prompt tokens",
	"new_tokens":           "New tokens",
	"params_b":             "Parameters",
	"median_ms":            "Median time",
	"p95_ms":               "95th percentile",
	"load_s":               "Load time",
	"per_token_s":          "Time per token",
	"chunk_cap":            "Chunk cap",
	"threads":              "Threads",
}

func formatColumnTitle(column string) string {
	for _, statistic := range []string{"Median", "Mean", "Min", "Max"} {
		rest, found := strings.CutPrefix(column, strings.ToLower(statistic)+"_")
		if found && columnTitles[rest] != "" {
			return statistic + " " + lowerFirst(columnTitles[rest])
		}
	}
	return cmp.Or(columnTitles[column], column)
}

func formatAxisTitle(column string) string {
	unit := frame.Unit(column)
	if column == "context" {
		unit = "tokens"
	}
	if unit == "" {
		return formatColumnTitle(column)
	}
	return formatColumnTitle(column) + " (" + unit + ")"
}

func formatXYTitle(x, y string) string {
	return formatColumnTitle(y) + " against " + lowerFirst(formatColumnTitle(x))
}

// lowerFirst leaves an acronym or a proper name unchanged.
func lowerFirst(title string) string {
	if len(title) > 1 && title[0] >= 'A' && title[0] <= 'Z' && title[1:] == strings.ToLower(title[1:]) {
		return strings.ToLower(title)
	}
	return title
}

func joinNonEmpty(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}
