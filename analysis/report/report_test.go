package report_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/decodelab/decodelab/analysis"
	"github.com/decodelab/decodelab/analysis/report"
)

const unsafeName = "<img/src=x>[a](b)"

// newGoBenchmarks has the given median time for each of the cases.
func newGoBenchmarks(nanoseconds int, cases ...string) analysis.File {
	text := "cpu: TestCPU\n"
	for _, name := range cases {
		for offset := -2; offset <= 2; offset++ {
			text += fmt.Sprintf("Benchmark%s 1 %d ns/op\n", name, nanoseconds+offset)
		}
	}
	return analysis.File{Name: fmt.Sprintf("%s%d.txt", unsafeName, nanoseconds), Text: []byte(text)}
}

// render returns the saved HTML and Markdown.
func render(t *testing.T, files ...analysis.File) (page, markdown string) {
	t.Helper()
	results, err := analysis.Of(files...)
	if err != nil {
		t.Fatal(err)
	}
	r, err := report.New(results)
	if err != nil {
		t.Fatal(err)
	}
	save := func(name string) string {
		path := filepath.Join(t.TempDir(), name)
		if err := r.Save(path); err != nil {
			t.Fatal(err)
		}
		content, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return string(content)
	}
	return save("report.html"), save("report.md")
}

func assertInOrder(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		_, rest, found := strings.Cut(text, part)
		if !found {
			t.Fatalf("%q is absent or out of order; the rest is\n%.1500s", part, text)
		}
		text = rest
	}
}

func TestComparisonReport(t *testing.T) {
	page, markdown := render(t, newGoBenchmarks(1000, "A", "B", "Removed"), newGoBenchmarks(2000, "A", "B"))
	assertInOrder(t, page, "Conclusion", "1 missing", "runs at 0.50×", "2 slower", "Plots", "data:image/svg+xml", "Comparison",
		"<table", "Results", "Differences in setup", "Caveats", "Machine", "TestCPU")
	assertInOrder(t, markdown, "1 missing", "runs at 0.50×", "### Comparison", "Removed", "<details>", "### Machine")
	for _, text := range []string{page, markdown} {
		if strings.Contains(text, unsafeName) || strings.Contains(text, "could not be drawn") {
			t.Errorf("a file name is not escaped, or a plot failed:\n%.1500s", text)
		}
	}
	if strings.Contains(page, `="http`) {
		t.Error("the page refers to a URL")
	}
}

func TestRankingReport(t *testing.T) {
	table := "model,decode_tokens_per_s,note\nsmall,140,\nlarge,12.5,\nhuge,,out of memory\n"
	page, _ := render(t, analysis.File{Name: "runs.csv", Text: []byte(table)})
	assertInOrder(t, page, "3 results in 1 file", "the best of 2 is 140 tokens/s (small, in runs.csv), and the worst 12.5",
		"data:image/svg+xml", "model: huge, large, small", "out of memory (1 result)", "do not record the hardware")
}
