package plots_test

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"image/png"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"

	"github.com/decodelab/decodelab/analysis"
	"github.com/decodelab/decodelab/analysis/frame"
	"github.com/decodelab/decodelab/analysis/leaderboard"
	"github.com/decodelab/decodelab/analysis/plots"
	"github.com/decodelab/decodelab/analysis/stats"
	"github.com/decodelab/decodelab/datasets"
)

const (
	unsafeLabel = "<script>&\x00"
	speed       = "decode_tokens_per_s"
)

type svgText struct {
	Content   string  `xml:",chardata"`
	X         float64 `xml:"x,attr"`
	Y         float64 `xml:"y,attr"`
	Style     string  `xml:"style,attr"`
	Transform string  `xml:"transform,attr"`
}

type svgDocument struct {
	Width string    `xml:"width,attr"`
	Texts []svgText `xml:"g>text"`
	// Rotated is the text of a vertical axis.
	Rotated []svgText `xml:"g>g>text"`
	Paths   []struct {
		Data  string `xml:"d,attr"`
		Style string `xml:"style,attr"`
	} `xml:"g>path"`
}

func parseSVG(t *testing.T, figure *plots.Figure) (document svgDocument) {
	t.Helper()
	svg, err := figure.SVG()
	if err != nil {
		t.Fatalf("%s: %v", figure.Title, err)
	}
	if err := xml.Unmarshal(svg, &document); err != nil {
		t.Fatalf("invalid SVG: %v\n%s", err, svg)
	}
	return document
}

// assertTexts asserts that the figure has these strings, in this drawing order.
func assertTexts(t *testing.T, figure *plots.Figure, expected ...string) {
	t.Helper()
	document := parseSVG(t, figure)
	var all string
	for _, text := range slices.Concat(document.Texts, document.Rotated) {
		all += text.Content + " "
	}
	rest := all
	for _, part := range expected {
		_, after, found := strings.Cut(rest, part)
		if !found {
			t.Errorf("%q is absent or out of order in %q", part, all)
			return
		}
		rest = after
	}
}

func parseCSV(rows string) frame.Frame {
	return frame.ReadCSV(strings.NewReader(strings.ReplaceAll(rows, " ", "\n")))
}

// newTable serves as results and as samples. A row is a source, a batch and a speed.
func newTable(rows ...[]any) frame.Frame {
	return frame.New([]string{"source", "batch", speed}, rows).
		Eval(`timed = "token"`, "model = source", "hardware = source", "index = batch", "seconds = "+speed)
}

func drawEveryKind(table frame.Frame) map[string]*plots.Figure {
	return map[string]*plots.Figure{
		"throughput":   plots.Throughput(table),
		"bars":         plots.Bars(table, speed, "source", "batch"),
		"scaling":      plots.Scaling(table, "batch", speed, "source"),
		"scatter":      plots.Scatter(table, "batch", speed, "source"),
		"facets":       plots.Scatter(table, "batch", speed).Facet("source"),
		"histogram":    plots.Histogram(table, speed, "source"),
		"ecdf":         plots.ECDF(table, speed, "source"),
		"trace":        plots.Trace(table),
		"distribution": plots.Distribution(table),
		"pareto":       plots.Pareto(table, "-batch", speed),
		"heatmap":      plots.Heatmap(table, "source", "batch", speed),
		"roofline":     plots.Roofline(leaderboard.AddRoofline(table, "1e9", 100), "source"),
	}
}

func TestFigureLabels(t *testing.T) {
	table := newTable([]any{unsafeLabel, 1, 12.5}, []any{unsafeLabel, 64, 500.}, []any{"b", 1, 3.}, []any{"b", 2, "OOM"})
	expected := map[string]string{
		"throughput": "b, on b", "bars": "12.5", "scaling": "Decode speed against batch", "histogram": "Count",
		"ecdf": "Fraction at or below", "trace": "Latency of each token", "distribution": "median 3000, p99 3000, n = 1",
		"pareto": "2: <script>", "heatmap": "500", "roofline": "the limit at 100 GB/s", "scatter": "Decode speed (tokens/s)",
	}
	for kind, figure := range drawEveryKind(table) {
		t.Run(kind, func(t *testing.T) {
			assertTexts(t, figure, expected[kind])
			assertTexts(t, figure, "<script>&")
			if kind != "roofline" { // AddRoofline has removed the row
				assertTexts(t, figure, "Not drawn: 1 of 4 rows")
			}
			if pdf, err := figure.PDF(); err != nil || !bytes.HasPrefix(pdf, []byte("%PDF")) {
				t.Errorf("PDF: %v", err)
			}
			content, err := figure.Size(3.3, 4).PNG()
			config, decodeErr := png.DecodeConfig(bytes.NewReader(content))
			if err != nil || decodeErr != nil || config.Width != 990 || config.Height != 1200 {
				t.Errorf("the PNG is %d by %d, with the errors %v and %v", config.Width, config.Height, err, decodeErr)
			}
		})
	}
}

func TestForestNamesArmsAndFailures(t *testing.T) {
	estimate := stats.Estimate{Ratio: 2, Interval95: [2]float64{1.5, 3}, Percentile95: [2]float64{1.8, 2.5}, Verdict: stats.Faster}
	assertTexts(t, plots.Forest(analysis.Comparisons{
		{Profile: analysis.Profile{"case": unsafeLabel}, Estimate: estimate, BaselineName: "old", CandidateName: "new"},
		{Profile: analysis.Profile{"case": "long"}, Status: analysis.Failed, Caveat: "out of memory", BaselineName: "old", CandidateName: "new"},
	}), "new against old", "1×", "<script>&", "2.00×  (1.50 to 3.00)  faster", "long", "failed: out of memory")
}

func TestRowsAreDistinguished(t *testing.T) {
	table := parseCSV("run,batch,flash_attn,rate c16,1,0,1.5 c2,1,0,2.5 c1,1,0,-3.5 c1,1,1,4.5 c1,2,1,5.5")
	assertTexts(t, plots.Scatter(table, "batch", "rate", "run"), "c1 c2 c16")
	assertTexts(t, plots.Scaling(table, "batch", "rate", "run"), "run, flash_attn", "c1, 0", "c1, 1", "c2, 0")
	assertTexts(t, plots.Bars(table, "rate", "batch", "run"), "batch 1, flash_attn 0", "-3.5", "batch 1, flash_attn 1", "4.5")
	assertTexts(t, plots.Heatmap(table, "run", "batch", "rate"), "which differ in flash_attn", "0.5", "c1", "c2", "c16")
}

func TestThroughputShowsEveryFile(t *testing.T) {
	var rows [][]any
	for depth := range 30 {
		rows = append(rows, []any{"fast.json", depth, 1000.5 - float64(depth)}, []any{"slow.json", depth, 99.5 - float64(depth)})
	}
	figure := plots.Throughput(frame.New([]string{"source", "context", speed}, rows))
	assertTexts(t, figure, "fast.json", "slow.json", "40 of 60 rows", "context 0", "1000", "99.5", "context 19", "80.5")
}

func TestLeaderboardPlots(t *testing.T) {
	board := datasets.Leaderboard()
	assertTexts(t, plots.Scatter(board, speed, "memory_mb", "open_llm_score"), " to ", plots.ScoreCaveat)
	figure := plots.Pareto(board, speed, "open_llm_score")
	assertTexts(t, figure, plots.ScoreCaveat)
	front := leaderboard.Pareto(board, speed, "open_llm_score").Distinct(speed, "open_llm_score")
	var names, numbers []string
	for i, row := range front.Rows() {
		names = append(names, fmt.Sprintf("%d: %s", i+1, row["model"]))
		numbers = append(numbers, fmt.Sprintf("%d ", i+1))
	}
	assertTexts(t, figure, append(names, strings.Join(numbers, ""))...)
}

func TestTextFitsAPaperColumn(t *testing.T) {
	board := datasets.Leaderboard()
	for _, figure := range []*plots.Figure{
		plots.Scatter(board, "memory_mb", speed, "quantization").Titles(strings.Repeat("A long title ", 6), "").Size(3.3, 2.6),
		plots.Throughput(board).Size(3.3, 0),
		plots.Pareto(board, speed, "open_llm_score").Size(3.3, 0),
	} {
		for _, text := range parseSVG(t, figure).Texts {
			var size float64
			_, sizeText, _ := strings.Cut(text.Style, "font-size:")
			sizeText, _, _ = strings.Cut(sizeText, "px")
			_, _ = fmt.Sscan(sizeText, &size)
			face := font.DefaultCache.Lookup(font.Font{Typeface: "Liberation", Variant: "Sans"}, font.Length(size))
			if size < 7 || text.X < 0 || text.X+float64(face.Width(text.Content)) > 3.3*72 {
				t.Errorf("%s: %q at x = %g and size %g does not fit", figure.Title, text.Content, text.X, size)
			}
		}
	}
}

// findMarks returns the paths that use the first series' color.
func findMarks(t *testing.T, figure *plots.Figure) (paths []string) {
	t.Helper()
	for _, path := range parseSVG(t, figure).Paths {
		if strings.Contains(path.Style, "#0072B2") {
			paths = append(paths, path.Data)
		}
	}
	return paths
}

func TestLimitsClipMarks(t *testing.T) {
	table := parseCSV("x,y 1,1 2,2 3,3 4,1000")
	if marks := findMarks(t, plots.Scatter(table, "x", "y").YLimits(0, 5)); len(marks) != 3 {
		t.Errorf("%d markers are drawn; expected 3", len(marks))
	}
	var x0, y0, x1, y1 float64
	bars := findMarks(t, plots.Bars(table, "y", "x").XLimits(0, 5).Size(5, 0))
	if _, err := fmt.Sscanf(bars[3], "M%g,%gL%g,%g", &x0, &y0, &x1, &y1); err != nil || x1 > 5*72 || x1 < 4*72 {
		t.Errorf("the longest bar is %s, with the error %v; expected it to end at the axis", bars[3], err)
	}
}

func TestHistogramCounts(t *testing.T) {
	outline := findMarks(t, plots.Histogram(parseCSV("x 10 10 10 12 15 15"), "x"))[0]
	var counts []float64
	var baseline float64
	for i, vertex := range strings.Split(strings.TrimPrefix(outline, "M"), "L") {
		var x, y float64
		_, _ = fmt.Sscanf(vertex, "%g,%g", &x, &y)
		if i == 0 {
			baseline = y
		} else if i%2 == 1 {
			counts = append(counts, y-baseline)
		}
	}
	for i, expected := range []float64{3, 0, 1, 0, 0, 2} {
		if actual := 3 * counts[i] / counts[0]; math.Abs(actual-expected) > 0.01 {
			t.Errorf("the bin from %d has the height %g; expected %g", 10+i, actual, expected)
		}
	}
}

func TestThemedMovesTheTitle(t *testing.T) {
	p := plot.New()
	p.Title.Text = "Raw"
	texts := parseSVG(t, plots.Themed(p).XLimits(0, 1).YLimits(0, 1)).Texts
	if texts[0].Content != "Raw" || slices.ContainsFunc(texts, func(text svgText) bool { return !strings.Contains(text.Style, "Sans") }) {
		t.Errorf("expected a title and only sans-serif text in %v", texts)
	}
}

func TestErrorMessages(t *testing.T) {
	table := parseCSV("model,x,y,output_tokens_per_s,decode_tokens_per_s a,0,1,5, b,1,2,6,")
	for expected, figure := range map[string]*plots.Figure{
		"1 to 300 comparisons, not 0":         plots.Forest(nil),
		"the table has no rows":               plots.Scatter(table.Head(0), "x", "y"),
		`no column "z"`:                       plots.Scatter(table, "x", "y").Facet("z").Size(3, 3),
		`no column "modle"`:                   plots.Bars(table.Sort("modle"), "x", "y").LogX().AxisLabels("", ""),
		`column "model" is not numeric`:       plots.Histogram(table, "model"),
		"these rows have output_tokens_per_s": plots.Throughput(table),
		"a log axis needs positive values":    plots.Scatter(table, "x", "y").LogX(),
		"the width is 0 inches":               plots.ECDF(table, "x").Size(0, 2),
		"the figure needs":                    plots.Throughput(datasets.Leaderboard()).Size(3.3, 2),
		"have facets":                         plots.Bars(table, "y", "model").Facet("x"),
	} {
		if _, _, err := figure.MIMEBundle(); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("the error is %v; expected %s", err, expected)
		}
	}
}

// A file size limit makes the write fail partway, as a full disk does.
func TestFailedSaveKeepsTheOldFile(t *testing.T) {
	directory := t.TempDir()
	path := filepath.Join(directory, "figure.svg")
	var original syscall.Rlimit
	if os.WriteFile(path, []byte("old"), 0o666) != nil || syscall.Getrlimit(syscall.RLIMIT_FSIZE, &original) != nil {
		t.Fatal("cannot set up the test")
	}
	if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 100, Max: original.Max}); err != nil {
		t.Fatal(err)
	}
	saveErr := plots.ECDF(parseCSV("x 1 2"), "x").Save(path)
	if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &original); err != nil {
		t.Fatal(err)
	}
	content, _ := os.ReadFile(path)
	if entries, _ := os.ReadDir(directory); saveErr == nil || string(content) != "old" || len(entries) != 1 {
		t.Errorf("the error is %v, the file has %q, and the directory has %v", saveErr, content, entries)
	}
}

// Every kind must draw a table that has an ordinary row, whatever extreme values the others have.
func TestExtremeValuesAreDrawn(t *testing.T) {
	numbers := []any{nil, 0, 0, 1, 1, -1, 2.5, 1e-320, 1e-29, 1e29, 1e300, math.Inf(1), math.NaN()}
	names := []any{nil, "", "世🙂", strings.Repeat("long", 99)}
	random := rand.New(rand.NewPCG(1, 2))
	for range 40 {
		rows := [][]any{{"a", 1, 2.5}}
		for range random.IntN(4) {
			rows = append(rows, []any{names[random.IntN(len(names))], numbers[random.IntN(len(numbers))], numbers[random.IntN(len(numbers))]})
		}
		for kind, figure := range drawEveryKind(newTable(rows...)) {
			if svg, err := figure.SVG(); err != nil || bytes.Contains(svg, []byte("NaN")) {
				t.Fatalf("%s of %v has the error %v, or NaN", kind, rows, err)
			}
		}
	}
}
