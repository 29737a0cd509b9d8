package analysis_test

import (
	"encoding/csv"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/decodelab/decodelab/analysis"
	"github.com/decodelab/decodelab/analysis/frame"
)

const regressionsDirectory = "testdata/regressions"

// readCases returns the rows of a TSV file, without its header.
func readCases(t *testing.T, name string) [][]string {
	reader := csv.NewReader(strings.NewReader(string(must(os.ReadFile(filepath.Join(regressionsDirectory, name))))))
	reader.Comma = '\t'
	rows := must(reader.ReadAll())
	if len(rows) < 2 {
		t.Fatalf("%s has no cases", name)
	}
	return rows[1:]
}

// findRow takes "#N" for the Nth row, or "column=value" for the first with that value.
func findRow(t *testing.T, rows []map[string]any, selector string) map[string]any {
	var index int
	if number, found := strings.CutPrefix(selector, "#"); found {
		index = must(strconv.Atoi(number)) - 1
	} else {
		column, value, _ := strings.Cut(selector, "=")
		index = slices.IndexFunc(rows, func(row map[string]any) bool { return fmt.Sprint(row[column]) == value })
	}
	if index < 0 || index >= len(rows) {
		t.Fatalf("none of the %d rows is %s", len(rows), selector)
	}
	return rows[index]
}

func TestReaderRegressions(t *testing.T) {
	for _, c := range readCases(t, "readers.tsv") {
		name, column, selector, expected, reason := c[0], c[1], c[2], c[3], c[4]
		t.Run(name+"/"+column+"/"+selector, func(t *testing.T) {
			table := must(analysis.Read(filepath.Join(regressionsDirectory, "readers", name))).Table()
			actual := findRow(t, table.Rows(), selector)[column]
			matches := actual == expected
			if number, err := strconv.ParseFloat(expected, 64); err == nil {
				matches = math.Abs(frame.Number(actual)/number-1) < 0.005
			}
			if !matches {
				t.Errorf("got %v, expected %s (%s)", actual, expected, reason)
			}
		})
	}
}

func TestComparisonRegressions(t *testing.T) {
	for _, c := range readCases(t, "compare.tsv") {
		directory, paths, exitStatus, expectedRatios, reason := c[0], strings.Fields(c[1]), c[2], c[3], c[4]
		t.Run(directory, func(t *testing.T) {
			for i, path := range paths {
				paths[i] = filepath.Join(regressionsDirectory, "compare", directory, path)
			}
			var comparisons analysis.Comparisons
			results, err := analysis.Read(paths...)
			if err == nil {
				comparisons, err = results.Compare()
			}
			if isErrorExpected := strings.HasSuffix(reason, "an error") ||
				expectedRatios == "error"; isErrorExpected != (err != nil) {
				t.Fatalf("got the error %v (%s)", err, reason)
			}
			if gate := comparisons.Gate(0.05); gate.Passed() != (exitStatus == "0") {
				t.Errorf("%s (%s)", gate, reason)
			}
			if err != nil || expectedRatios == "" {
				return
			}
			var ratios []float64
			for _, comparison := range comparisons {
				ratios = append(ratios, comparison.Ratio)
			}
			slices.Sort(ratios)
			isClose := func(ratio float64, text string) bool {
				return math.Abs(ratio/must(strconv.ParseFloat(text, 64))-1) < 0.02
			}
			if !slices.EqualFunc(ratios, strings.Fields(expectedRatios), isClose) {
				t.Errorf("the ratios are %v, expected %s (%s)", ratios, expectedRatios, reason)
			}
		})
	}
}
