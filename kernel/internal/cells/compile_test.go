package cells

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestVariableTypes(t *testing.T) {
	tests := []struct {
		name     string
		cells    []string
		expected string
	}{
		{"no imports", []string{"n := 3"}, "n int"},
		{"new type", []string{"x := 5", `x := strconv.Itoa(x) + "!"`}, "x string"},
		{"redeclared in one cell", []string{"x := 1\nx := float64(x)"}, "x float64"},
		{"grouped var", []string{"var (a = b; b = 2.5)"}, "a float64, b float64"},
		{"block variables are local", []string{"a := 1\n%%\nb := 2"}, "a int"},
		{"generic instance", []string{"type Box[T any] struct{ v T }", "b := &Box[int]{}"}, "b *Box[int]"},
		{"replaced type", []string{"type T int\nv := T(1)", "type T string\nw := T(``)"}, "v T, w T"},
		{"shadowed package", []string{"time := time.Now()", "time := time.Now()"}, "time time.Time"},
		{"ctx as a length", []string{"ctx := 4096", "n := ctx + 1\nc := context.WithoutCancel(ctx)"},
			"c context.Context, ctx int, n int"},
		{"derived context is local", []string{"ctx := 1", "ctx := context.Background()", "c := ctx"}, "c context.Context"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			n := newTestNotebook(t)
			for _, cell := range test.cells {
				n.mustRun("", cell)
			}
			var variables []string
			for _, symbol := range n.ListVariables(t.Context()) {
				variables = append(variables, symbol.Name+" "+symbol.Type)
			}
			if actual := strings.Join(variables, ", "); actual != test.expected {
				t.Errorf("variables are %q; expected %q", actual, test.expected)
			}
		})
	}
}

func TestDiagnostics(t *testing.T) {
	tests := []struct{ cell, expected string }{
		{"kept = 2\n\nvar s string = kept", "cell [2], line 3: cannot use kept"},
		{"func f() {\n\tkept.x()\n}", "cell [2], line 2: kept.x undefined"},
		{"added := 1\nif kept > {", "cell [2], line 2: syntax error"},
		{"added := 1\n}", "cell [2], line 2: syntax error: unexpected }"},
		{"strings.Nope()", "undefined: strings.Nope"},
		{"type int string", "cannot redeclare the predeclared type int"},
		{"func f()", "missing function body"},
		{"func f(ctx int) { context.WithoutCancel(ctx) }", "cannot use ctx"},
		{strings.Repeat(" ", maxCellBytes+1), "the limit is 4 MiB"},
	}
	for _, test := range tests {
		n := newTestNotebook(t)
		n.mustRun("", "kept := 1")
		_, err := n.run("", test.cell)
		if err == nil || !strings.Contains(err.Error(), test.expected) || strings.Contains(err.Error(), mangleMarker) {
			t.Errorf("%.40q: error is %v; expected %q", test.cell, err, test.expected)
		}
		if declared := n.ListDeclarations(); len(declared) != 1 {
			t.Errorf("%.40q: declarations are %v; expected only kept", test.cell, declared)
		}
	}
}

func TestLowering(t *testing.T) {
	tests := []struct {
		cell          string
		isInterpreted bool
	}{
		{"n++", true},
		{`text := strings.Repeat("a", n)`, true},
		{"bump() + 1", true},
		{`strings.Repeat(link.Op, bump())`, true},
		{`rows()[0]["model"].(string)`, true},
		{`value, ok := rows()[0]["model"]`, true},
		{"for range 3 {}", false},
		{"func() {}()", false},
		{"T{}", false},
		{"os.Exit(1)", false},
		{"1 << 70", false},
		{"_ = []int{n, bump()}", false},
		{`rows()[0]["model"].(error)`, false},
		{"%%\nn++", false},
	}
	n := newTestNotebook(t)
	n.mustRun("", "type T struct{}\nn, link := 1, &os.LinkError{}\nfunc bump() int { n++; return n }\n"+
		"func rows() []map[string]any { return nil }")
	for _, test := range tests {
		program, err := n.Compile(t.Context(), Cell{Label: "cell", Text: test.cell, Code: test.cell})
		if err != nil {
			t.Fatalf("%q: %v", test.cell, err)
		}
		if actual := program.IR != nil; actual != test.isInterpreted {
			t.Errorf("%q: has IR is %t; expected %t", test.cell, actual, test.isInterpreted)
		}
	}
}

func TestStaleValueNotes(t *testing.T) {
	const staleK = "g holds a function that uses an earlier definition of k; run cell [2], line 1 again"
	tests := []struct {
		name     string
		cells    []string
		expected string // the notes of the last cell
	}{
		{"constant", []string{"const k = 1", "g := func() int { return k }", "const k = 2"}, staleK},
		{"on use", []string{"const k = 1", "g := func() int { return k }", "const k = 2", "g()"}, staleK},
		{"not on other cells", []string{"const k = 1", "g := func() int { return k }", "const k = 2", "k"}, ""},
		{"unchanged constant", []string{"const k = 1", "g := func() int { return k }", "const k = 1"}, ""},
		{"variable of a new type", []string{"k := 1", "g := func() any { return k }", "k := 1.5"}, staleK},
		{"variable of the same type", []string{"k := 1", "g := func() any { return k }", "k := 2"}, ""},
		{"run again", []string{"const k = 1", "g := func() int { return k }", "const k = 2", "g := func() int { return k }",
			"g()"}, ""},
		{"map element", []string{"const k = 1\ng := map[int]func() int{}", "g[0] = func() int { return k }", "const k = 2"},
			staleK},
		{"returned closure", []string{"const k = 1\nfunc build() func() int { return func() int { return k } }",
			"g := build()", "const k = 2"}, staleK},
		{"function value", []string{"func k() int { return 1 }", "g := k", "func k() int { return 2 }"}, staleK},
		{"called function", []string{"func k() int { return 1 }", "g := func() int { return k() }",
			"func k() int { return 2 }"}, ""},
		{"type that gains a method", []string{"type k int", "g := func() any { return k(1) }", "func (k) m() {}"}, staleK},
		{"closure that has returned", []string{"const k = 1", "g := func() int { return k }()", "const k = 2"}, ""},
		{"value of a replaced type", []string{"type T int\nfunc (T) m() {}", "v := T(1)", "type T uint\nfunc (T) m() {}",
			"v.m()"}, "v has an earlier definition of T, with that definition's methods; run the cell that declares v again"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			n := newTestNotebook(t)
			var program *Program
			for _, cell := range test.cells {
				program = n.mustRun("", cell)
			}
			if actual := strings.Join(program.Notes, "\n"); actual != test.expected {
				t.Errorf("notes are %q; expected %q", actual, test.expected)
			}
		})
	}
}

func TestParameterStatement(t *testing.T) {
	tests := []struct{ name, json, expected string }{
		{"rate", "2", "rate = 2"},
		{"model", "7", `model = "7"`},
		{"timeout", `"1ms"`, "timeout = 1000000"},
		{"sizes", "[1, 2]", "sizes = []int8{1, 2}"},
		{"scale", "2", "const scale = 0.0 + 2"},
		{"added", `{"a": [1, 2.5]}`, `added := map[string][]float64{"a": []float64{1, 2.5}}`},
		{"quoted", `"a\"); os.Exit(1) //"`, `quoted := "a\"); os.Exit(1) //"`},
	}
	n := newTestNotebook(t)
	n.mustRun("", "const scale = 0.5\nrate, model, timeout, sizes := 0.5, ``, time.Second, []int8{}")
	for _, test := range tests {
		actual, err := n.ParameterStatement(t.Context(), test.name, test.json)
		if err != nil || actual != test.expected {
			t.Errorf("%s: statement is %q (error %v); expected %q", test.name, actual, err, test.expected)
		}
		n.mustRun("", actual)
	}
	for _, invalid := range [][2]string{{"a b", "1"}, {"rate", "1 2"}} {
		if _, err := n.ParameterStatement(t.Context(), invalid[0], invalid[1]); err == nil {
			t.Errorf("%q: expected an error", invalid)
		}
	}
}

func TestCheckCompleteness(t *testing.T) {
	for expected, samples := range map[string][]string{
		"complete":   {"1", "func f() {\n}", ""},
		"incomplete": {"func f() {", "x := 1 +", "s := `a", "/* a"},
		"invalid":    {"x := := 1", "}", `f("a`},
	} {
		for _, code := range samples {
			if actual, _ := CheckCompleteness(code); actual != expected {
				t.Errorf("%q: status is %s; expected %s", code, actual, expected)
			}
		}
	}
}

func TestDropVariablesKeepsDeclarations(t *testing.T) {
	n := newTestNotebook(t)
	n.mustRun("", "a := 1\nfunc one() int { return 1 }\nfunc getA() int { return a }")
	if dropped := n.DropVariables(); !slices.Equal(dropped, []string{"a"}) {
		t.Errorf("dropped %v; expected [a]", dropped)
	}
	if notes := fmt.Sprint(n.mustRun("", "one()").Notes); !strings.Contains(notes, "getA was not restored") {
		t.Errorf("notes are %s; expected one about getA", notes)
	}
	n.mustRun("", "a := 2\ngetA()")
}
