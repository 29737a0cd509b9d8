package analysis_test

import (
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/decodelab/decodelab/analysis"
	"github.com/decodelab/decodelab/analysis/frame"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// writeFiles returns a new directory that holds the files.
func writeFiles(t *testing.T, files map[string]string) string {
	t.Helper()
	directory := t.TempDir()
	for name, text := range files {
		path := filepath.Join(directory, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	return directory
}

func openText(t *testing.T, text string) analysis.File {
	t.Helper()
	return must(analysis.Open(filepath.Join(writeFiles(t, map[string]string{"results.csv": text}), "results.csv")))
}

// compareTexts compares two files named old and new.
func compareTexts(baseline, candidate string) (analysis.Comparisons, error) {
	results, err := analysis.Of(analysis.File{Name: "old", Text: []byte(baseline)},
		analysis.File{Name: "new", Text: []byte(candidate)})
	if err != nil {
		return nil, err
	}
	return results.Compare()
}

type cells = map[string]any

// assertRows checks the named cells of every row. Numbers match to four digits.
func assertRows(t *testing.T, table frame.Frame, expected ...cells) {
	t.Helper()
	if err := table.Err(); err != nil {
		t.Fatal(err)
	}
	if table.Len() != len(expected) {
		t.Fatalf("%d rows, expected %d:\n%s", table.Len(), len(expected), table.DropEmpty())
	}
	for r, row := range table.Rows() {
		for name, value := range expected[r] {
			isClose := math.Abs(frame.Number(row[name])-frame.Number(value)) <= 1e-4*math.Abs(frame.Number(value))
			if row[name] != value && !isClose {
				t.Errorf("row %d: %s is %#v, expected %#v", r, name, row[name], value)
			}
		}
	}
}

func assertErrorContains(t *testing.T, err error, expected string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), expected) {
		t.Errorf("got the error %v, expected one with %q", err, expected)
	}
}
