package frame_test

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/decodelab/decodelab/analysis/frame"
)

var keyPools = [][]any{
	{nil, 0, 1, -1, 7, 300, 1 << 40, -1 << 50, math.MinInt},
	{nil, 0., math.Copysign(0, -1), 1., 7., 0.5, -0.5, 1e-300, 1e300, float64(1 << 40), math.Inf(1), math.Inf(-1)},
	{nil, "a", "b", "ab", "é", "Z"},
}

// compareCells is the reference order, with missing cells last.
func compareCells(a, b any, sign int) int {
	if a == nil || b == nil {
		return cmp.Compare(fmt.Sprint(a == nil), fmt.Sprint(b == nil))
	}
	if text, isString := a.(string); isString {
		return sign * strings.Compare(text, b.(string))
	}
	return sign * cmp.Compare(frame.Number(a), frame.Number(b))
}

// generateRows returns rows of two keys and the row index.
func generateRows(random *rand.Rand, rowCount int, first, second []any) [][]any {
	rows := make([][]any, rowCount)
	for r := range rows {
		rows[r] = []any{first[random.IntN(len(first))], second[random.IntN(len(second))], r}
	}
	return rows
}

// sortReference returns the row indices in the order of Sort("-p", "q").
func sortReference(rows [][]any) (indices []any) {
	compare := func(a, b []any) int { return cmp.Or(compareCells(a[0], b[0], -1), compareCells(a[1], b[1], 1)) }
	for _, row := range slices.SortedStableFunc(slices.Values(rows), compare) {
		indices = append(indices, row[2])
	}
	return indices
}

func assertColumn(t *testing.T, operation string, f frame.Frame, column string, expected []any) {
	t.Helper()
	if actual, err := f.Values(column); err != nil || fmt.Sprint(actual) != fmt.Sprint(expected) {
		t.Fatalf("%s gave %.300s and the error %v; expected %.300s", operation, fmt.Sprint(actual), err, fmt.Sprint(expected))
	}
}

func TestKeysMatchNestedLoops(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	haveSameKey := func(a, b []any) bool { return compareCells(a[0], b[0], 1) == 0 && compareCells(a[1], b[1], 1) == 0 }
	for range 200 {
		secondPool := keyPools[random.IntN(3)]
		leftRows := generateRows(random, 1+random.IntN(120), keyPools[random.IntN(2)], secondPool)
		rightRows := generateRows(random, 1+random.IntN(60), keyPools[random.IntN(2)], secondPool)
		var firsts, joined []any
		for r, row := range leftRows {
			if !slices.ContainsFunc(leftRows[:r], func(other []any) bool { return haveSameKey(row, other) }) {
				firsts = append(firsts, r)
			}
			for _, other := range rightRows {
				if haveSameKey(row, other) && !slices.Contains(row, nil) {
					joined = append(joined, other[2])
				}
			}
		}
		left, right := newFrame("p q i", leftRows...), newFrame("p q j", rightRows...)
		assertColumn(t, "Sort", left.Sort("-p", "q"), "i", sortReference(leftRows))
		assertColumn(t, "Distinct", left.Distinct("p", "q"), "i", firsts)
		assertColumn(t, "GroupBy", left.GroupBy("p", "q").Aggregate(frame.Min("i")), "min_i", firsts)
		assertColumn(t, "Join", left.Join(right, "p", "q"), "j", joined)
	}
}

func TestParallelPathsMatchLoops(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	floats := make([]any, 20_000)
	for i := range floats {
		floats[i] = random.NormFloat64()
	}
	rows := generateRows(random, 70_001, floats, keyPools[2])
	var selected, computed []any
	for r, row := range rows {
		value := float64(row[0].(float64)*2) + float64(r-1)
		computed = append(computed, value)
		if value < 5e4 && row[1] == "a" {
			selected = append(selected, r)
		}
	}
	f := newFrame("p q i", rows...)
	assertColumn(t, "Sort", f.Sort("-p", "q"), "i", sortReference(rows))
	assertColumn(t, "Eval", f.Eval("v = p * 2 + (i - 1)"), "v", computed)
	assertColumn(t, "Query", f.Query(`p * 2 + (i - 1) < 5e4 && q == "a"`), "i", selected)
}

// The last rows are outside the type sample and in the last chunk. They must be read as they are
// in a file that is small enough for one chunk.
func TestChunkedCSVMatchesSmallCSV(t *testing.T) {
	const header, body = "a,b,c\n", "1,2.5,x\n-3,1e-7,\"two\nlines\"\n"
	for _, body := range []string{body, strings.ReplaceAll(body, "\"two\nlines\"", "4")} {
		for _, last := range []string{
			"", "5,2,x\n", "5.5,,\n", "007,1,'y\n", "NA,none,NaN", "OOM,OOM,OOM", "\r\n1,2,x\r\n\n1,2,y\r\n1,2,z\r",
		} {
			expected := frame.ReadCSV(strings.NewReader(header + body + last))
			actual := frame.ReadCSV(strings.NewReader(header + strings.Repeat(body, 4000) + last))
			if actual.Len() != 7998+expected.Len() || !reflect.DeepEqual(actual.Tail(expected.Len()).Rows(), expected.Rows()) {
				t.Errorf("with the last rows %q:\n%v\nexpected\n%v", last, actual.Tail(4), expected)
			}
		}
	}
	err := frame.ReadCSV(strings.NewReader(header + strings.Repeat(body, 4000) + "1,2\n")).Err()
	if err == nil || !strings.Contains(err.Error(), "line 12002") {
		t.Errorf("the error is %v; expected one at line 12002", err)
	}
}
