package cells

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// checkedUnit is the result of one type-checker run over part of a cell.
type checkedUnit struct {
	*compilation
	*types.Info
	checked       *types.Package
	symbolsByName map[string]*symbol       // the declarations of the stub file
	objects       map[types.Object]*symbol // the symbols created for this unit's own declarations
	unused        map[token.Pos]bool       // variables that are declared and not used
}

// check type-checks decls together with stubs for the notebook's scope, importing packages as needed.
// resultExpr, if not nil, is the one expression whose value may be unused.
func (d *compilation) check(decls []ast.Decl, resultExpr ast.Expr) (*checkedUnit, error) {
	for {
		p, file, typeErrors, err := d.checkOnce(decls)
		if err != nil {
			return nil, err
		}
		diagnostics := p.toDiagnostics(typeErrors, resultExpr)
		if len(diagnostics) == 0 {
			return p, nil
		}
		imported, err := d.importAutomatically(typeErrors, file)
		switch {
		case err != nil:
			return nil, err
		case imported || p.rebindContextUses(typeErrors, file):
			continue
		case d.ignoreTypeErrors:
			return p, nil
		}
		return nil, diagnostics.sorted()
	}
}

func (d *compilation) checkOnce(decls []ast.Decl) (*checkedUnit, *ast.File, []types.Error, error) {
	p := &checkedUnit{
		compilation: d,
		objects:     map[types.Object]*symbol{},
		unused:      map[token.Pos]bool{},
		Info: &types.Info{
			Types:  map[ast.Expr]types.TypeAndValue{},
			Defs:   map[*ast.Ident]types.Object{},
			Uses:   map[*ast.Ident]types.Object{},
			Scopes: map[ast.Node]*types.Scope{},
		},
	}
	stubs, err := parser.ParseFile(d.fset, "", p.renderStubs(decls), parser.SkipObjectResolution)
	if err != nil {
		return nil, nil, nil, fmt.Errorf("parsing the stubs generated for earlier cells: %w", err)
	}
	defer d.fset.RemoveFile(d.fset.File(stubs.Pos()))
	file := &ast.File{Package: stubs.Package, Name: stubs.Name, Decls: decls}
	if imports := d.importDecl(); len(imports.Specs) > 0 { // go/ast panics on an empty declaration
		file.Decls = append([]ast.Decl{imports}, decls...)
	}

	var typeErrors []types.Error
	config := types.Config{Importer: p, Error: func(err error) {
		typeError, _ := errors.AsType[types.Error](err)
		typeErrors = append(typeErrors, typeError)
	}}
	p.checked, _ = config.Check("main", d.fset, []*ast.File{stubs, file}, p.Info) // config.Error collects the errors
	return p, file, typeErrors, nil
}

// toDiagnostics drops the errors that a notebook allows: unused variables, imports and result values.
func (p *checkedUnit) toDiagnostics(typeErrors []types.Error, resultExpr ast.Expr) (diagnostics Diagnostics) {
	for _, e := range typeErrors {
		switch {
		case e.Soft && strings.Contains(e.Msg, "declared and not used") && !strings.HasPrefix(e.Msg, "label"):
			p.unused[e.Pos] = true
		case e.Soft && strings.Contains(e.Msg, " imported ") && strings.HasSuffix(e.Msg, "and not used"):
		case resultExpr != nil && isUnusedValueError(e, resultExpr):
		default:
			diagnostics = append(diagnostics, p.errorAt(e.Pos, "%s", strings.TrimSpace(e.Msg))...)
		}
	}
	return diagnostics
}

func isUnusedValueError(e types.Error, expr ast.Expr) bool {
	return expr.Pos() <= e.Pos && e.Pos < expr.End() &&
		strings.HasSuffix(e.Msg, " is not used") && strings.HasPrefix(e.Msg, types.ExprString(expr))
}

// Import implements types.Importer.
func (p *checkedUnit) Import(path string) (*types.Package, error) {
	return p.packages.Import(p.ctx, path)
}

// renderStubs declares the symbols in scope under their own names, and their dependencies under
// mangled names. It omits symbols that decls do not mention, so that check time does not grow with
// the notebook, except for a partial cell, where completion needs all of them.
func (p *checkedUnit) renderStubs(decls []ast.Decl) string {
	mentioned := collectIdentNames(decls...)
	names := map[*symbol]string{}
	var roots []*symbol
	for key, b := range p.scope {
		if key.owner == nil && b.kind != packageKind {
			names[b.symbol] = key.name
			if mentioned[key.name] || p.ignoreTypeErrors {
				roots = append(roots, b.symbol)
			}
		}
	}
	p.symbolsByName = map[string]*symbol{}
	dependencies := transitiveDependencies(roots, p.scope.methods())
	for _, s := range dependencies {
		if names[s] == "" {
			names[s] = s.mangledName()
		}
		p.symbolsByName[names[s]] = s
	}
	var imports, declarations strings.Builder
	for _, s := range dependencies {
		if s.kind == packageKind {
			fmt.Fprintf(&imports, "import %s %q\n", names[s], s.name)
		}
		declarations.WriteString(s.stubDecl.render(func(s *symbol) string { return names[s] }) + "\n")
	}
	return "package main\n" + imports.String() + declarations.String()
}

func (d *compilation) importDecl() *ast.GenDecl {
	packages := maps.Clone(d.autoImports)
	for key, b := range d.scope {
		if b.kind == packageKind {
			packages[key.name] = b.symbol
		} else if key.owner == nil {
			delete(packages, key.name)
		}
	}
	decl := &ast.GenDecl{Tok: token.IMPORT}
	for name, s := range packages {
		name, _, _ = strings.Cut(name, " ")
		path := &ast.BasicLit{Kind: token.STRING, Value: strconv.Quote(s.name)}
		decl.Specs = append(decl.Specs, &ast.ImportSpec{Name: ast.NewIdent(name), Path: path})
	}
	return decl
}

// importAutomatically resolves each undefined name that is used as a qualifier to the first
// candidate package that exports every member selected from it.
func (d *compilation) importAutomatically(typeErrors []types.Error, file *ast.File) (imported bool, err error) {
	for _, typeError := range typeErrors {
		name, isUndefined := strings.CutPrefix(typeError.Msg, "undefined: ")
		candidates := d.packages.Candidates(name)
		if !isUndefined || d.autoImports[name] != nil || len(candidates) == 0 {
			continue
		}
		members := listSelectedNames(file, name)
		if len(members) == 0 {
			continue
		}
		chosen := candidates[0] // if none matches, the diagnostic names this one
		for _, path := range candidates {
			candidate, err := d.packages.Import(d.ctx, path)
			if err != nil {
				return false, err
			}
			isMissing := func(member string) bool {
				return token.IsExported(member) && candidate.Scope().Lookup(member) == nil
			}
			if !slices.ContainsFunc(members, isMissing) {
				chosen = path
				break
			}
		}
		d.autoImports[name] = d.packageSymbol(chosen)
		imported = true
	}
	return imported, nil
}

// symbolOf returns nil for an object that keeps its source name in generated code.
func (p *checkedUnit) symbolOf(object types.Object) *symbol {
	if s, found := p.objects[object]; found || object == nil {
		return s
	}
	switch object := object.(type) {
	case *types.PkgName:
		return p.packageSymbol(object.Imported().Path())
	case *types.Var:
		if object.Embedded() { // the field is named after its type
			embedded := object.Origin().Type()
			if pointer, ok := embedded.(*types.Pointer); ok {
				embedded = pointer.Elem()
			}
			if named, ok := embedded.(interface{ Obj() *types.TypeName }); ok && object.Pkg() == p.checked {
				return p.symbolOf(named.Obj())
			}
		}
	case *types.TypeName:
		// The dynamic linker would merge two cells' local types of the same name.
		_, isParameter := object.Type().(*types.TypeParam)
		if !isParameter && object.Pkg() == p.checked && object.Parent() != p.checked.Scope() {
			s := p.newSymbol(local, object.Name())
			s.linkName = fmt.Sprintf("%s%s0%d", s.name, mangleMarker, s.id) // top-level types have no leading zero
			p.objects[object] = s
			return s
		}
	}
	if object.Parent() == p.checked.Scope() {
		return p.symbolsByName[object.Name()]
	}
	return nil
}
