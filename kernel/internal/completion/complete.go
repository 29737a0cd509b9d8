// Package completion completes and documents the names in a cell that is being edited.
package completion

import (
	"context"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"github.com/decodelab/decodelab/kernel/internal/cellruntime"
	"github.com/decodelab/decodelab/kernel/internal/cells"
	"github.com/decodelab/decodelab/kernel/internal/gotypes"
	"github.com/decodelab/decodelab/kernel/internal/lexer"
)

// Packages describes the packages that cells can use.
type Packages interface {
	cells.Packages
	// Names lists the package names that have Candidates.
	Names() []string
	// Doc returns the doc comment of a package, or of an object that a package declares.
	Doc(types.Object) string
}

// Completer answers queries about one notebook.
type Completer struct {
	Notebook *cells.Notebook
	Packages Packages
	// ListColumns returns the column names of the table in a variable, or nil if it holds none.
	ListColumns func(variable string) []string
}

// Complete lists the replacements for code[start:cursor], the most relevant first.
func (c *Completer) Complete(ctx context.Context, code string, cursor int) (start int, matches []cells.Symbol) {
	if lexer.EndsInString(code[:cursor]) {
		return c.completeColumn(code[:cursor])
	}
	start, end := lexer.IdentRange(code, cursor)
	const placeholder = cellruntime.MangleMarker + "cursor" // the prefix may be empty, or a keyword
	var candidates []cells.Symbol
	edited := code[:start] + placeholder + code[end:]
	c.Notebook.CheckPartialCell(ctx, edited, start, start+len(placeholder), func(p *cells.PartialCell) {
		candidates = c.listCandidates(p)
	})
	return start, filterByPrefix(candidates, code[start:cursor])
}

// filterByPrefix matches case-sensitively, unless nothing matches that way.
func filterByPrefix(candidates []cells.Symbol, prefix string) (matches []cells.Symbol) {
	for _, normalize := range []func(string) string{strings.Clone, strings.ToLower} {
		for _, symbol := range candidates {
			isHidden := symbol.Name == "_" || strings.Contains(symbol.Name, cellruntime.MangleMarker)
			if !isHidden && strings.HasPrefix(normalize(symbol.Name), normalize(prefix)) {
				matches = append(matches, symbol)
			}
		}
		if matches != nil {
			break
		}
	}
	return matches
}

func toSymbols(p *cells.PartialCell, objects []types.Object) (symbols []cells.Symbol) {
	for _, object := range objects {
		if isAccessible(p, object) {
			symbols = append(symbols, p.NewSymbol(object))
		}
	}
	return symbols
}

func isAccessible(p *cells.PartialCell, object types.Object) bool {
	return object.Exported() || object.Pkg() == p.Package() || object.Pkg() == nil
}

// listCandidates returns the fields of an enclosing struct literal, and then the other names in sorted order.
func (c *Completer) listCandidates(p *cells.PartialCell) []cells.Symbol {
	if len(p.Parents) == 0 {
		return nil
	}
	if selector, ok := p.Parents[len(p.Parents)-1].(*ast.SelectorExpr); ok && selector.Sel == p.Ident {
		return cells.SortSymbols(toSymbols(p, listMembers(p, selector.X)))
	}
	var objects []types.Object // innermost scope first, so that sorting keeps the visible definition
	for _, parent := range slices.Backward(p.Parents) {
		switch function := parent.(type) {
		case *ast.FuncDecl:
			parent = function.Type
		case *ast.FuncLit:
			parent = function.Type
		}
		isDeclaredLater := func(object types.Object) bool { return object.Pos() > p.Ident.Pos() }
		objects = append(objects, slices.DeleteFunc(listObjects(p.Scopes[parent]), isDeclaredLater)...)
	}
	packageScope := p.Package().Scope()
	fileScope := packageScope.Child(1) // child 0 is the file of stubs
	objects = slices.Concat(objects, listObjects(packageScope), listObjects(fileScope), listObjects(types.Universe))
	symbols := toSymbols(p, objects)
	for _, name := range c.Packages.Names() {
		symbols = append(symbols, cells.Symbol{Name: name, Kind: "module", Type: c.Packages.Candidates(name)[0]})
	}
	for keyword := token.BREAK; keyword <= token.VAR; keyword++ {
		symbols = append(symbols, cells.Symbol{Name: keyword.String(), Kind: "keyword"})
	}
	fields := toSymbols(p, listLiteralFields(p))
	symbols = slices.DeleteFunc(cells.SortSymbols(symbols), func(symbol cells.Symbol) bool {
		return slices.ContainsFunc(fields, func(field cells.Symbol) bool { return field.Name == symbol.Name })
	})
	return append(fields, symbols...)
}

// listLiteralFields returns the fields not yet set, if the identifier is in key position in a struct literal.
func listLiteralFields(p *cells.PartialCell) (fields []types.Object) {
	parents := p.Parents
	if len(parents) > 0 {
		if pair, ok := parents[len(parents)-1].(*ast.KeyValueExpr); ok && pair.Key == p.Ident {
			parents = parents[:len(parents)-1]
		}
	}
	if len(parents) == 0 {
		return nil
	}
	literal, ok := parents[len(parents)-1].(*ast.CompositeLit)
	if !ok || literal.Type == p.Ident || p.TypeOf(literal) == nil {
		return nil
	}
	structType, ok := gotypes.Dereference(p.TypeOf(literal)).Underlying().(*types.Struct)
	if !ok {
		return nil
	}
	for field := range structType.Fields() {
		isSet := slices.ContainsFunc(literal.Elts, func(element ast.Expr) bool {
			pair, isPair := element.(*ast.KeyValueExpr)
			return isPair && pair.Key != p.Ident && types.ExprString(pair.Key) == field.Name()
		})
		if !isSet {
			fields = append(fields, field)
		}
	}
	return fields
}

func listObjects(scope *types.Scope) (objects []types.Object) {
	if scope == nil {
		return nil
	}
	for _, name := range scope.Names() {
		objects = append(objects, scope.Lookup(name))
	}
	return objects
}

// listMembers lists what may follow x and a dot.
func listMembers(p *cells.PartialCell, x ast.Expr) (objects []types.Object) {
	ident, _ := x.(*ast.Ident)
	if name, isPackage := p.Uses[ident].(*types.PkgName); isPackage {
		return listObjects(name.Imported().Scope())
	}
	t := p.TypeOf(x)
	if t == nil {
		return nil
	}
	// Every reachable name is looked up, so that the type checker applies the rules of embedding.
	lookUp := func(name string) {
		if object, _, _ := types.LookupFieldOrMethod(t, true, p.Package(), name); object != nil {
			objects = append(objects, object)
		}
	}
	visited := map[types.Type]bool{}
	var visit func(part types.Type)
	visit = func(part types.Type) {
		part = gotypes.Dereference(part)
		if visited[part] {
			return
		}
		visited[part] = true
		for _, method := range listMethods(part) {
			lookUp(method.Name())
		}
		if structType, ok := part.Underlying().(*types.Struct); ok {
			for field := range structType.Fields() {
				lookUp(field.Name())
				if field.Embedded() {
					visit(field.Type())
				}
			}
		}
	}
	visit(t)
	return objects
}

// listMethods returns the methods of an addressable value of type t.
func listMethods(t types.Type) (methods []types.Object) {
	if !types.IsInterface(t) {
		t = types.NewPointer(t)
	}
	for selection := range types.NewMethodSet(t).Methods() {
		methods = append(methods, selection.Obj())
	}
	return methods
}
