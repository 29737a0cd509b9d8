package cells

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestEdits(t *testing.T) {
	type step struct{ id, code string }
	const deleteCell = "(deleted)"
	const typeWithMethod = "type T struct{ a int }\nfunc (T) m() {}"
	tests := []struct {
		name  string
		steps []step
		probe string
		// expectedError is a substring of the probe's error, or empty if the probe compiles.
		expectedError string
	}{
		{"deleted method", []step{{"a", typeWithMethod}, {"a", "type T struct{ a int }"}}, "T{}.m()", "m undefined"},
		{"deleted method of a changed type", []step{{"a", typeWithMethod}, {"a", "type T struct{}"}},
			"T{}.m()", "m undefined"},
		{"deleted method without ids", []step{{"", typeWithMethod}, {"", "type T struct{ a int }"}},
			"T{}.m()", "m undefined"},
		{"changed type without ids", []step{{"", typeWithMethod}, {"", "type T struct{}"}}, "T{}.m()", ""},
		{"type repeated in another cell", []step{{"a", typeWithMethod}, {"b", "type T struct{ a int }"}}, "T{}.m()", ""},
		{"deleted variable", []step{{"a", "x, y := 1, 2"}, {"a", "y := 2"}}, "x", "undefined: x"},
		{"deleted import", []step{{"a", `import s "strings"`}, {"a", ""}}, "s.Clone", "undefined: s"},
		{"deleted cell", []step{{"a", "func f() {}"}, {"a", deleteCell}}, "f()", "undefined: f"},
		{"shadowed variable returns", []step{{"a", "x := 1"}, {"b", `x := ""`}, {"b", ""}}, "x + 1", ""},
		{"rerun sees the shadowed variable", []step{{"a", "x := 1"}, {"b", "x := strconv.Itoa(x)"},
			{"b", "x := strconv.Itoa(x)"}}, `x + ""`, ""},
		{"predeclared name returns", []step{{"a", "ctx, must := 1, 2"}, {"a", ""}}, "must(ctx, ctx.Err())", ""},
		{"caller of a deleted function", []step{{"a", "func f() {}"}, {"b", "func g() { f() }"}, {"a", ""}},
			"g()", "undefined: g; its declaration no longer compiles: cell [2], line 1: undefined: f"},
		{"caller returns with the function", []step{{"a", "func f() {}"}, {"b", "func g() { f() }"}, {"a", ""},
			{"c", "func f() {}"}}, "g()", ""},
		{"undone type edit", []step{{"a", "type T struct{ a int }"}, {"b", "func (t T) get() int { return t.a }"},
			{"a", "type T struct{ b int }"}, {"a", "type T struct{ a int }"}}, "T{}.get()", ""},
		{"undone type edit without ids", []step{{"", "type T struct{ a int }"}, {"", "func (t T) get() int { return t.a }"},
			{"", "type T struct{ b int }"}, {"", "type T struct{ a int }"}}, "T{}.get()", ""},
		{"redefinition in a later cell keeps callers", []step{{"a", "func f() {}"}, {"b", "func g() { f() }"},
			{"c", "func f(int) {}"}, {"c", "func f(int) {}"}}, "g()", ""},
		{"own previous variable", []step{{"probe", "x := 1"}}, "x := x + 1", "by the previous run of this cell"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			n := newTestNotebook(t)
			for _, step := range test.steps {
				if step.code == deleteCell {
					n.mustRun("", "", step.id)
				} else {
					n.mustRun(step.id, step.code)
				}
			}
			_, err := n.run("probe", test.probe)
			if (err == nil) != (test.expectedError == "") || err != nil && !strings.Contains(err.Error(), test.expectedError) {
				t.Errorf("error is %v; expected %q", err, test.expectedError)
			}
		})
	}
}

// cellVersions lists the versions of each cell. Every cell can also be empty or deleted.
var cellVersions = [][]string{
	{"const size = 1", "const size = 2", `const size = "text"`},
	{"type Base struct{ a int }", "type Base struct{ b int }"},
	{"func (b Base) Tokens() int { return b.a }", "func (b *Base) Tokens() int { return size }"},
	{"type Run struct{ Base }", "type Run struct{ Base; n [size]int }"},
	{"func (Run) Tokens() int { return 8 }", "func (r Run) Count() int { return r.Tokens() }"},
	{"rate := 2", "rate := 2.5"},
	{"func scale() int { return rate }", "func scale() int { return size }", "func scale[T any]() int { return 1 }"},
	{"func total() int { return new(Run).Tokens() * scale() }", "func total() any { return Base{a: size} }"},
}

// describeScope returns the source of each visible declaration, and asserts that none uses a replaced symbol.
func (n *testNotebook) describeScope() map[string]string {
	sources := map[string]string{}
	for key, b := range n.scope {
		if name := n.qualifiedName(key, b); name != "" && b.source != nil {
			sources[name] = n.sourceOf(b.source.Decl)
			for _, used := range b.uses {
				if used.kind != packageKind && !n.scope.isCurrent(used) {
					sources[name] += " with a replaced " + used.name
				}
			}
		}
	}
	for _, symbol := range n.ListVariables(n.t.Context()) {
		sources[symbol.Name] = symbol.Type
	}
	return sources
}

// TestRandomEditsMatchFreshNotebook runs only the edited cell after each edit, and never the others again.
func TestRandomEditsMatchFreshNotebook(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		edited := newTestNotebook(t)
		visible := make([]string, len(cellVersions))
		var history []string
		for step := range 40 {
			index := random.IntN(len(visible))
			if step < len(visible) {
				index = step
			}
			id := fmt.Sprint(index)
			code := cellVersions[index][random.IntN(len(cellVersions[index]))]
			var err error
			switch random.IntN(10) {
			case 0:
				code = ""
				edited.mustRun(id, code)
			case 1:
				code = ""
				edited.mustRun("", "", id)
			default:
				_, err = edited.run(id, code)
			}
			if err != nil { // a cell that does not compile changes nothing
				continue
			}
			visible[index] = code
			history = append(history, id+": "+code)

			fresh := newTestNotebook(t)
			for i, code := range visible {
				if program, err := fresh.Compile(t.Context(), Cell{Label: fmt.Sprint(i), Text: code, Code: code}); err == nil {
					fresh.Commit(program, 1)
				}
			}
			if actual, expected := edited.describeScope(), fresh.describeScope(); !maps.Equal(actual, expected) {
				t.Fatalf("seed %d: declarations are\n%q\nexpected\n%q\nafter\n%s", seed,
					slices.Sorted(maps.Values(actual)), slices.Sorted(maps.Values(expected)), strings.Join(history, "\n"))
			}
		}
	}
}
