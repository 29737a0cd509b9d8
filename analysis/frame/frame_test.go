package frame_test

import (
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/decodelab/decodelab/analysis/frame"
)

// formatCSV puts the rows on one line, separated by spaces.
func formatCSV(f frame.Frame) string {
	var text strings.Builder
	if err := f.WriteCSV(&text); err != nil {
		return err.Error()
	}
	return strings.Join(strings.Fields(text.String()), " ")
}

func parseCSV(rows string) frame.Frame {
	return frame.ReadCSV(strings.NewReader(strings.ReplaceAll(rows, " ", "\n")))
}

func newFrame(names string, rows ...[]any) frame.Frame { return frame.New(strings.Fields(names), rows) }

type csvCases map[string]struct {
	actual   frame.Frame
	expected string
}

func (cases csvCases) assertAll(t *testing.T) {
	t.Helper()
	for name, c := range cases {
		if actual := formatCSV(c.actual); actual != c.expected {
			t.Errorf("%s:\n  actual %s\nexpected %s", name, actual, c.expected)
		}
	}
}

func TestOperations(t *testing.T) {
	f := newFrame("k n x",
		[]any{"b", 2, 0.5}, []any{"a", 3, nil}, []any{nil, 2, 1e-7}, []any{"a", int64(3), float32(0.25)})
	right := newFrame("n x", []any{2.0, "two"}, []any{3.9, "nearly four"}, []any{nil, "none"})
	halve := func(row map[string]any) any { return float64(row["n"].(int)) / 2 }
	type record struct {
		Name   string `frame:"name"`
		Time   time.Duration
		Size   *float32
		hidden int
	}
	csvCases{
		"every digit":         {f, "k,n,x b,2,0.5 a,3, ,2,1e-07 a,3,0.25"},
		"ints with a float":   {f.Where("n", ">=", 2.5).Select("n"), "n 3 3"},
		"missing is unequal":  {f.Where("k", "!=", "a").Select("x"), "x 0.5 1e-07"},
		"three sort keys":     {f.Sort("-n", "k", "x"), "k,n,x a,3,0.25 a,3, b,2,0.5 ,2,1e-07"},
		"distinct":            {parseCSV("a,b x_y,z x,y_z x,y_z").Distinct(), "a,b x_y,z x,y_z"},
		"with":                {f.Head(2).With("n", halve), "k,n,x b,1.0,0.5 a,1.5,"},
		"join":                {f.Join(right, "n"), "k,n,x,x_right b,2,0.5,two ,2,1e-07,two"},
		"left join":           {f.Head(2).LeftJoin(right, "n"), "k,n,x,x_right b,2,0.5,two a,3,,"},
		"left join with none": {f.Head(1).LeftJoin(right.Head(0), "n"), "k,n,x,x_right b,2,0.5,"},
		"missing join keys":   {f.Select("k").Join(parseCSV("k,v ,1 b,2"), "k"), "k,v b,2"},
		"concat":              {frame.Concat(parseCSV("a 1"), parseCSV("b,a true,1.5")), "a,b 1.0, 1.5,true"},
		"structs": {
			frame.FromStructs([]record{{"a", time.Second / 2, nil, 0}, {"b", 0, new(float32(2)), 0}}),
			"name,Time,Size a,0.5, b,0.0,2.0",
		},
		"CSV types": {
			parseCSV("\uFEFFid,long,n,ok 00501,12345678901234567890,1,TRUE 7,1,,false"),
			"id,long,n,ok 00501,12345678901234567890,1,true 7,1,,false",
		},
		"semicolons":    {parseCSV("a;b 1,5;x 2;y"), "a,b 1.5,x 2.0,y"},
		"thousands":     {parseCSV(`a,b "1,234",2.5`), "a,b 1234.0,2.5"},
		"through gota":  {frame.FromGota(f.Gota()), formatCSV(f)},
		"formulas":      {newFrame("a b", []any{"=1+1", -1}), "a,b '=1+1,-1"},
		"parse numbers": {newFrame("a b c", []any{"inf", "0.00", "01"}).ParseNumbers("a", "b", "c"), "a,b,c inf,0.0,01"},
		"quoted names":  {parseCSV("ns/op,a.b 4,2").Eval("`x/y` = `ns/op` / a.b").Select("x/y"), "x/y 2.0"},
		"int overflow":  {parseCSV("a 4611686018427387904").Eval("a = a * 4"), "a 18446744073709552000.0"},
		"large ints":    {parseCSV("a 9007199254740992 9007199254740993").Query("a > 9007199254740992"), "a 9007199254740993"},
		"conversions":   {parseCSV("a c16 x").Eval(`n = int(extract(a, "[0-9]+"))`, `s = string(n) + "x"`), "a,n,s c16,16,16x x,,"},
		"no rows":       {f.Head(0).Eval("y = x / max(x)", "z = k + k").Query("y > 1").Sort("y"), "k,n,x,y,z"},
	}.assertAll(t)
}

func TestStatusMarkersKeepAColumnNumeric(t *testing.T) {
	f := parseCSV("speed 30 OOM 120.5 N/A 9.5")
	csvCases{
		"ascending":  {f.Sort("speed"), "speed 9.5 30.0 120.5 OOM NaN"},
		"descending": {f.Sort("-speed"), "speed 120.5 30.0 9.5 OOM NaN"},
		"number":     {f.Query("speed > 10"), "speed 30.0 120.5"},
		"marker":     {f.Where("speed", "==", "OOM"), "speed OOM"},
		"aggregates": {f.GroupBy().Aggregate(frame.Count("speed"), frame.Median("speed")), "speed_count,median_speed 3,30.0"},
		"groups":     {f.Query("speed == nil").ValueCounts("speed"), "speed,count OOM,1 ,1"},
		"concat":     {frame.Concat(parseCSV("a 10 9"), parseCSV("a OOM")).Sort("a"), "a 9 10 OOM"},
		"names":      {parseCSV("size 7 13 70b").Sort("size"), "size 13 7 70b"},
	}.assertAll(t)
}

func TestErrorMessages(t *testing.T) {
	f := parseCSV("model,kernel,speed a,x,1.5 a,y,2.5")
	misspelled := func(row map[string]any) any { return 2 * frame.Number(row["sped"]) }
	for expected, actual := range map[string]frame.Frame{
		`no column "modle"; the nearest is "model"`:            f.Sort("modle").Select("speed").Head(1),
		"Query(`sped > 1`): no column \"sped\"":                f.Query("sped > 1"),
		`unknown comparison "=~"`:                              f.Where("model", "=~", "a"),
		`With("x"): the result is missing in all 2 rows`:       f.With("x", misspelled),
		`column "speed" (float) cannot be compared with "1.5"`: f.Query(`speed == "1.5"`),
		`column "a" (int) cannot be compared with "4"`:         parseCSV("a 4 none").Where("a", "==", "4"),
		`expected numbers, found column "model" (string)`:      f.Eval("x = model * 2"),
		`expected a condition, found column "speed"`:           f.Query("speed"),
		"expected name = expression":                           f.Eval("speed == 2"),
		"compare with ==, not =":                               f.Query(`model = "a"`),
		"combine conditions with && and ||":                    f.Query("(speed > 1) & (speed < 2)"),
		`no function "avg"`:                                    f.Eval("x = avg(speed)"),
		"several baseline rows, which differ in kernel":        f.GroupBy("model").Ratio("speed", "speed > 0"),
		"none of the 2 rows is a baseline":                     f.GroupBy().Ratio("speed", `kernel == "z"`),
		"the quantile p is 99; expected 0 to 1":                f.GroupBy().Aggregate(frame.Quantile("speed", 99)),
		`Melt: "kernel" has string values`:                     f.Melt("model"),
		`join on "speed": float and string values do not mix`:  f.Join(parseCSV("speed x"), "speed"),
		`int values and the string "2" do not mix`:             newFrame("a", []any{1}, []any{"2"}),
		"record on line 3: wrong number of fields":             parseCSV("a,b 1,2 3"),
		"the limit is 100000":                                  f.Query(strings.Repeat("(", 1e6)),
	} {
		if err := actual.Err(); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("the error is %.200v; expected %s", err, expected)
		}
	}
}

func TestWithAcceptsResultsThatAreMissingBecauseOfTheData(t *testing.T) {
	double := func(row map[string]any) any { return 2 * frame.Number(row["speed"]) }
	csvCases{"empty column": {parseCSV("model,speed a,").With("x", double), "model,speed,x a,,"}}.assertAll(t)
}

// No method of a failed frame may return something that looks like an answer.
func TestFailedFrameGivesNoAnswer(t *testing.T) {
	cause := errors.New("the cause")
	for _, receiver := range []any{frame.Failed(cause), frame.Failed(cause).GroupBy()} {
		for method, function := range reflect.ValueOf(receiver).Methods() {
			if outcome := describeCall(function); !strings.Contains(outcome, cause.Error()) {
				t.Errorf("%T.%s gives %s", receiver, method.Name, outcome)
			}
		}
	}
}

// describeCall calls function with zero values, and formats its results or its panic.
func describeCall(function reflect.Value) (outcome string) {
	defer func() {
		if recovered := recover(); recovered != nil {
			outcome = fmt.Sprint(recovered)
		}
	}()
	var arguments []reflect.Value
	for parameter := range function.Type().Ins() {
		if parameter == reflect.TypeFor[io.Writer]() {
			arguments = append(arguments, reflect.ValueOf(io.Discard))
		} else if parameter.Kind() != reflect.Slice {
			arguments = append(arguments, reflect.Zero(parameter))
		}
	}
	for _, result := range function.Call(arguments) {
		if groups, isGroups := result.Interface().(frame.Groups); isGroups {
			return groups.Aggregate().String()
		}
		outcome += fmt.Sprint(result.Interface())
	}
	return outcome
}

func TestRoundTrips(t *testing.T) {
	pools := [][]any{
		{nil, 0, -7, math.MaxInt},
		{nil, 1., 0.1 + 0.2, 1e-300, 1e21, math.Inf(-1), math.Inf(1)},
		{nil, true, false},
		{nil, "", " x ", "=1+1", "'quoted", "a,\"b\"\nc", "é"},
		{nil, "1", "2.50", "1,234", "OOM", "inf"},
		{nil, 2.5, "OOM", "n/a"},
		{"true", nil},
		{"n/a", "-", "none"},
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		names := []string{"a", "=b", "c d"}[:1+random.IntN(3)]
		rows := make([][]any, 1+random.IntN(4))
		for range names {
			pool := pools[random.IntN(len(pools))]
			for r := range rows {
				rows[r] = append(rows[r], pool[random.IntN(len(pool))])
			}
		}
		f := frame.New(names, rows)
		var asCSV, asJSON strings.Builder
		if err := errors.Join(f.WriteCSV(&asCSV), f.WriteJSON(&asJSON)); err != nil {
			t.Fatal(err)
		}
		for text, actual := range map[string]frame.Frame{
			asCSV.String():  frame.ReadCSV(strings.NewReader(asCSV.String())),
			asJSON.String(): frame.ReadJSON(strings.NewReader(asJSON.String())),
		} {
			if actual.Err() != nil || !reflect.DeepEqual(actual.Rows(), f.Rows()) || !reflect.DeepEqual(actual.Names(), names) {
				t.Fatalf("%#v\nwas written as\n%s\nand read as\n%v", f.Rows(), text, actual)
			}
		}
	}
}

func renderHTML(t *testing.T, f frame.Frame) (plainTable, script string) {
	t.Helper()
	data, _, err := f.MIMEBundle()
	if err != nil {
		t.Fatal(err)
	}
	plainTable, script, _ = strings.Cut(data["text/html"].(string), "<script>")
	return plainTable, script
}

func TestDisplayIsBoundedAndEscaped(t *testing.T) {
	rows := make([][]any, 150_000)
	for i := range rows {
		rows[i] = []any{fmt.Sprintf("</script><b>%d\x1b", i)}
	}
	table, script := renderHTML(t, newFrame("<i>", rows...))
	if page := table + script; strings.ContainsRune(page, '\x1b') || strings.Contains(page, "<b>") ||
		strings.Contains(page, "<i>") || strings.Count(page, "</script>") != 1 {
		t.Error("a cell is not escaped")
	}
	if !strings.Contains(table, "&lt;b&gt;149999") || strings.Count(table, "<tr>") != 42 || !strings.Contains(table, "150000 rows") {
		t.Errorf("expected both ends and the row count in %s", table)
	}
	if !strings.Contains(script, "99999 ") || strings.Contains(script, "100000 ") {
		t.Error("expected the first 100,000 cells in the script")
	}
}

func TestWideTableIsCondensed(t *testing.T) {
	f := parseCSV("a,b,c,d,e,f,g,unused,batch,decode_tokens_per_s,model 1,1,1,1,1,1,1,,8,5,x 2,2,2,2,2,2,2,,8,6,y")
	table, _ := renderHTML(t, f.Eval("mine = a * 2"))
	rest := table
	for _, expected := range []string{
		">model<", ">mine<", ">decode_tokens_per_s<", ">a<", ">g<", "</table>", "In every row: batch = 8", "Empty columns: 1", "unused",
	} {
		_, after, found := strings.Cut(rest, expected)
		if !found {
			t.Fatalf("%s is absent or out of order in %s", expected, table)
		}
		rest = after
	}
}

func ExampleFrame_WriteMarkdown() {
	_ = newFrame("name time_s", []any{"a|<b>_c_", 0.5}).WriteMarkdown(os.Stdout)
	// Output:
	// | name | time_s |
	// | --- | --: |
	// | a\|\<b\>\_c\_ | 0.5000 |
}

func ExampleFrame_Join() {
	speeds := frame.New([]string{"model", "speed"}, [][]any{{"small", 140.0}, {"large", 12.5}})
	sizes := frame.New([]string{"model", "gb"}, [][]any{{"large", 14}, {"small", 1}})
	fmt.Println(speeds.Join(sizes, "model").Eval("per_gb = speed / gb").Sort("speed"))
	// Output:
	// model  speed  gb  per_gb
	// large  12.50  14  0.8929
	// small  140.0  1   140.0
}
