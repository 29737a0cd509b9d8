package frame_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"math"
	"os"
	"slices"
	"testing"

	"github.com/decodelab/decodelab/analysis/frame"
)

// testdata/make_pandas.py writes the expected results.
func TestMatchesPandas(t *testing.T) {
	var cases []map[string]json.RawMessage
	data, err := os.ReadFile("testdata/pandas.json")
	if err := errors.Join(err, json.Unmarshal(data, &cases)); err != nil || len(cases) == 0 {
		t.Fatal("no cases: ", err)
	}
	for i, tables := range cases {
		read := func(name string) frame.Frame { return frame.ReadJSON(bytes.NewReader(tables[name])) }
		left, right := read("left"), read("right")
		for name, actual := range applyOperations(left, right) {
			if expected := read(name); !areEqual(actual, expected) {
				t.Errorf("case %d, %s:\n%v\nexpected\n%v", i, name, actual, expected)
			}
		}
		expressions := read("expressions")
		for _, source := range expressions.Names() {
			actual := left.Eval("result = " + source).Select("result")
			if expected := expressions.Select(source).Rename(source, "result"); !areEqual(actual, expected) {
				t.Errorf("case %d, %s:\n%v\nexpected\n%v", i, source, actual, expected)
			}
		}
	}
}

func applyOperations(left, right frame.Frame) map[string]frame.Frame {
	byKey := left.GroupBy("k")
	return map[string]frame.Frame{
		"where":    left.Where("n", ">=", 2.5).Query("x < 3"),
		"sort":     left.Sort("k", "-n", "x"),
		"distinct": left.Distinct("k", "n"),
		"group": left.GroupBy("k", "n").Aggregate(frame.Count("x").As("count"), frame.Sum("x").As("sum"),
			frame.Mean("x").As("mean"), frame.Std("x").As("std"), frame.Min("x").As("min"), frame.Max("x").As("max"),
			frame.Median("x").As("median"), frame.Quantile("x", 0.9).As("p90")),
		"inner":           left.Join(right, "k", "n"),
		"left join":       left.LeftJoin(right, "k", "n"),
		"outer":           left.OuterJoin(right, "k", "n"),
		"concat":          frame.Concat(left, right),
		"describe":        left.Describe().Drop("column"),
		"pivot":           left.Query("k != nil && n != nil").Pivot("n", "k", frame.Median("x")).Sort("n"),
		"tail":            left.Tail(3),
		"group head":      byKey.Head(2),
		"melt":            left.Melt("k"),
		"value counts":    left.ValueCounts("k"),
		"distinct counts": byKey.Aggregate(frame.CountDistinct("x"), frame.First("n")),
		"rank":            left.Rank("-x"),
		"group rank":      byKey.Rank("x"),
		"ratio":           left.Distinct("k", "n").GroupBy("k").Ratio("x", "n == 1"),
		"group eval":      byKey.Eval("z = (x - mean(x)) / max(n)"),
		"group query":     byKey.Query("x == max(x)"),
	}
}

// areEqual ignores the order of the columns, and rounding in the last digits.
func areEqual(actual, expected frame.Frame) bool {
	if actual.Err() != nil || expected.Err() != nil || actual.Len() != expected.Len() {
		return false
	}
	hasSameNames := slices.Equal(slices.Sorted(slices.Values(actual.Names())), slices.Sorted(slices.Values(expected.Names())))
	expectedRows := expected.Rows()
	for r, row := range actual.Rows() {
		for name, cell := range row {
			other := expectedRows[r][name]
			tolerance := 1e-13 * max(1, math.Abs(frame.Number(other)))
			if !hasSameNames || cell != other && !(math.Abs(frame.Number(cell)-frame.Number(other)) < tolerance) {
				return false
			}
		}
	}
	return true
}
