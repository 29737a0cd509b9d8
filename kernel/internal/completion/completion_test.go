package completion

import (
	"context"
	"errors"
	"go/parser"
	"go/token"
	"go/types"
	"math"
	"strings"
	"testing"

	"github.com/decodelab/decodelab/kernel/internal/cells"
	"github.com/decodelab/decodelab/kernel/internal/magics"
)

// contextOnly provides the one package that every notebook needs.
type contextOnly struct{ library *types.Package }

func (p contextOnly) Import(_ context.Context, path string) (*types.Package, error) {
	if path != "context" {
		return nil, errors.New("no such package")
	}
	return p.library, nil
}
func (contextOnly) Candidates(string) []string { return nil }
func (contextOnly) Names() []string            { return nil }
func (contextOnly) Doc(types.Object) string    { return "" }

func newCompleter() *Completer {
	library := types.NewPackage("context", "context")
	name := types.NewTypeName(token.NoPos, library, "Context", nil)
	library.Scope().Insert(types.NewNamed(name, types.NewInterfaceType(nil, nil), nil).Obj())
	library.MarkComplete()
	packages := contextOnly{library}
	listColumns := func(variable string) []string {
		if variable == "table" {
			return []string{"model", "batch"}
		}
		return nil
	}
	return &Completer{Notebook: cells.NewNotebook(packages), Packages: packages, ListColumns: listColumns}
}

func TestComplete(t *testing.T) {
	tests := []struct{ code, expected string }{
		{"type T struct{ zeta, apple int }\nT{ap", "apple append"},
		{"type T struct{ apple, apricot int }\nT{apple: 1, ap", "apricot append"},
		{"type T struct{ apple int }\nT{apple: ap", "append"},
		{"type B struct{ x int }\ntype T struct{ *B }\nT{}.", "B x"},
		{`table.Where("`, "model batch"},
		{`table.Where("batch", ">", f(1)).Select("mo`, "model"},
		{`table.Query("batch > 1 && mo`, "model"},
		{`plots.Scatter(table, "b`, "batch"},
		{`other.table.Where("`, ""},
		{`"mo`, ""},
	}
	for _, test := range tests {
		_, matches := newCompleter().Complete(t.Context(), test.code, len(test.code))
		var names []string
		for _, match := range matches {
			names = append(names, match.Name)
		}
		if actual := strings.Join(names, " "); actual != test.expected {
			t.Errorf("%q: matches are %q; expected %q", test.code, actual, test.expected)
		}
	}
}

func TestEveryCursorPositionIsHandled(t *testing.T) {
	const code = `type pair[K comparable] struct{ a, b K }
func (p *pair[K]) swap() { p.a, p.b = p.b, p.a }
var m = map[string]pair[int]{"a": {a: 1}}
%%
L: for k, v := range m { switch x := any(v).(type) { case error: continue L; default: go print("", len(k)) } }
`
	c := newCompleter()
	for cursor := range len(code) + 1 {
		for _, text := range []string{code, code[:cursor]} {
			if start, _ := c.Complete(t.Context(), text, cursor); start > cursor {
				t.Errorf("start is %d; expected at most the cursor, %d", start, cursor)
			}
			c.Inspect(t.Context(), text, cursor)
		}
	}
}

// FuzzCells asserts that a cell is rejected or compiles to valid syntax, and that any cursor is handled.
func FuzzCells(f *testing.F) {
	for _, cell := range []string{
		"x, y := 1, []int{2}\ny[0] += -x\nm := map[string]*int{\"a\": &x}\nlen(m) > 0",
		"type T[E any] struct{ e E }\nfunc (t T[E]) f() E { return t.e }\nvar (a, b = T[int]{}, 2)\na.f();",
		"!ls \\\n -l\n%time for i := range 3 { go func() { defer recover() }() }\n%% -x\nvar err error\nl: select {}",
		"const (a = iota; b)\nfunc init_a() {}\nfunc main() { switch v := any(b).(type) { case int: } }",
		"s := append(make([]byte, 2), \"a\"...)\nvar err error = nil\nmust(string(s[1:]), err)",
		"ctx := 1\nf := func() any { return ctx }\nv, ok := f().(int)",
	} {
		f.Add(cell, uint8(9))
	}
	f.Fuzz(func(t *testing.T, text string, cursor uint8) {
		code, _ := magics.Split(text)
		if len(code) != len(text) {
			t.Fatalf("Split changed the length of the code: %q", code)
		}
		c := newCompleter()
		for _, id := range []string{"", "", "a", "a"} {
			program, err := c.Notebook.Compile(t.Context(), cells.Cell{Label: "cell", Text: text, Code: code, ID: id})
			if err != nil {
				continue
			}
			if _, err := parser.ParseFile(token.NewFileSet(), "", program.Source, 0); err != nil {
				t.Fatalf("%v\n%s", err, program.Source)
			}
			c.Notebook.Commit(program, math.MaxInt)
		}
		c.Complete(t.Context(), code, min(int(cursor), len(code)))
		c.Inspect(t.Context(), code, min(int(cursor), len(code)))
	})
}
