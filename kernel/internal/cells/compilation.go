package cells

import (
	"context"
	"fmt"
	"go/ast"
	"go/token"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/decodelab/decodelab/kernel/internal/cellruntime"
	"github.com/decodelab/decodelab/kernel/internal/wire"
)

// compilation is one attempt to compile a cell. It type-checks in three stages, because statements
// depend on the declarations, and function bodies depend on the statements' variables.
type compilation struct {
	*Notebook
	ctx          context.Context
	cell         *parsedCell
	edit         *cellEdit
	replayed     []*declaration
	declarations []*declaration // replayed, followed by the cell's

	scope            scope              // a working copy of Notebook.scope
	autoImports      map[string]*symbol // packages used without an import declaration, by name
	functions        []*functionBody
	instances        []*symbol // instantiations of the notebook's generic types that the cell uses
	notes            []string
	ir               *wire.IR // nil unless the statements can be interpreted
	ignoreTypeErrors bool     // set for a partial cell

	// Commit applies the following to the notebook.
	declared       scope
	variableSteps  []variableBindings
	captureUpdates []captureUpdate
	keys           map[*declaration][]scopeKey
	relinked       map[*symbol]string
}

func (n *Notebook) newCompilation(ctx context.Context, c *parsedCell, replayed []*declaration) *compilation {
	return &compilation{
		Notebook:     n,
		ctx:          ctx,
		cell:         c,
		edit:         &cellEdit{},
		replayed:     replayed,
		declarations: slices.Concat(replayed, c.declarations),
		scope:        maps.Clone(n.scope),
		autoImports:  map[string]*symbol{},
		keys:         map[*declaration][]scopeKey{},
	}
}

func (d *compilation) compile() (*Program, error) {
	d.applyEdit()
	blankImports, err := d.bindImports()
	if err != nil {
		return nil, err
	}
	if err := d.declare(); err != nil {
		return nil, err
	}
	d.declared = maps.Clone(d.scope)
	statements, err := d.compileStatements()
	if err != nil {
		return nil, err
	}
	functions, err := d.compileBodies()
	if err != nil {
		return nil, err
	}
	earlierInits := d.earlierInits()
	releases := d.releaseRemovedVariables()
	if d.declarations != nil || blankImports != nil || earlierInits != nil || statements.block != nil ||
		d.edit.removesMethod() || releases != nil {
		d.ir = nil
	}
	d.noteStaleCaptures()

	run := concat(releases, statements.leadingVars, earlierInits, statements.rest, functions.initCalls)
	if statements.block != nil || functions.mainCall != nil {
		run = concat(run, runtimeAlias, ".StartMain()\n")
	}
	if statements.block != nil {
		run = concat(run, runtimeAlias, ".ParseFlags()\n", statements.block)
	}
	run = concat(run, functions.mainCall)
	relink := d.relink(concat(functions.decls, functions.slotAssignments, run))
	return d.emit(blankImports, concat(
		functions.decls,
		"func ", cellruntime.EntryPoint, "(", cellParameter, " *", runtimeAlias, ".Cell) {\n",
		functions.slotAssignments, relink, run,
		"}\n",
	)), nil
}

// bindImports binds the cell's imports, and returns the paths of the blank ones.
func (d *compilation) bindImports() (blankImports []string, err error) {
	for _, spec := range d.cell.imports {
		path, _ := strconv.Unquote(spec.Path.Value) // validated by the parser
		imported, err := d.packages.Import(d.ctx, path)
		if err != nil {
			return nil, d.errorAt(spec.Path.Pos(), "%v", err)
		}
		name := imported.Name()
		if spec.Name != nil {
			name = spec.Name.Name
		}
		if name == "_" {
			blankImports = append(blankImports, path)
		}
		if name == "_" || name == "." { // several imports may share these names
			name += " " + path
		}
		d.bind(scopeKey{name: name}, d.packageSymbol(path), nil, nil)
	}
	return blankImports, nil
}

// bind adds a symbol to the working scope. source is nil for an import.
func (d *compilation) bind(key scopeKey, s *symbol, source *declaration, uses []*symbol) {
	d.scope[key] = binding{symbol: s, source: source, uses: uses}
	d.keys[source] = append(d.keys[source], key)
}

// declBuilder returns the two declarations of the symbol self.
type declBuilder func(self *symbol) (stubDecl, fullDecl template)

// intern returns old if build gives it the same declaration, and otherwise a new symbol.
// This is how variables and function slots are reused.
func (d *compilation) intern(old *symbol, k kind, name string, build declBuilder) *symbol {
	if old != nil && old.kind == k {
		if _, fullDecl := build(old); fullDecl.normalizedText() == old.fullDecl.normalizedText() {
			return old
		}
	}
	s := d.newSymbol(k, name)
	s.stubDecl, s.fullDecl = build(s)
	return s
}

// emit renders cellCode with only the earlier declarations that it depends on, because each
// imported package adds link time.
func (d *compilation) emit(blankImports []string, cellCode template) *Program {
	methods := d.scope.methods()
	linkNames := map[*symbol]string{}
	dependencies := transitiveDependencies(cellCode.referencedSymbols(), methods)
	for _, s := range dependencies {
		linkNames[s] = d.resolveLinkName(s, methods)
	}
	linkName := func(s *symbol) string { return linkNames[s] }

	var text, imports strings.Builder
	for _, s := range dependencies {
		text.WriteString(s.fullDecl.render(linkName) + "\n")
	}
	text.WriteString(cellCode.render(linkName))
	fmt.Fprintf(&imports, "import %s %q\n", runtimeAlias, cellruntime.Path)
	paths := blankImports
	for _, path := range blankImports {
		fmt.Fprintf(&imports, "import _ %q\n", path)
	}
	for _, s := range dependencies {
		if s.kind == packageKind && strings.Contains(text.String(), s.linkName+".") { // only a stub may use it
			fmt.Fprintf(&imports, "import %s %q\n", s.linkName, s.name)
			paths = append(paths, s.name)
		}
	}
	source := "package main\n" + imports.String() + text.String()
	return &Program{Source: source, Imports: paths, IR: d.ir, Notes: d.notes, compilation: d}
}

// withLineDirective attributes t to the cell line at pos, for compiler errors and stack traces.
func (d *compilation) withLineDirective(pos token.Pos, t template) template {
	position := d.fset.Position(pos)
	return concat(fmt.Sprintf("/*line %s:%d*/", position.Filename, position.Line), t, "\n//line generated.go:1\n")
}

func blankIdent(pos token.Pos) *ast.Ident { return &ast.Ident{NamePos: pos, Name: "_"} }

// newBlankFunc wraps statements in a function declaration for the type checker.
func newBlankFunc(pos token.Pos, body *ast.BlockStmt) *ast.FuncDecl {
	return &ast.FuncDecl{Name: blankIdent(pos), Type: &ast.FuncType{Params: &ast.FieldList{}}, Body: body}
}
