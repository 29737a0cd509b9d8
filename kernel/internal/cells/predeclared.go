package cells

import (
	"go/ast"
	"go/types"
	"slices"
	"strings"
)

const (
	contextName = "ctx"
	// contextAlias also names the predeclared context, and cannot be shadowed. It has as many bytes
	// as contextName, so renaming an identifier to it changes no source position.
	contextAlias = mangleMarker
)

func (n *Notebook) newPredeclaredScope() scope {
	predeclared := scope{}
	for _, name := range []string{contextName, contextAlias} {
		ctx := n.newSymbol(builtin, contextName)
		ctx.stubDecl = concat("var ", ctx, " ", n.packageSymbol("context"), ".Context")
		ctx.linkName = runtimeAlias + ".Context()"
		predeclared[scopeKey{name: name}] = binding{symbol: ctx}
	}
	must := n.newSymbol(builtin, "must")
	must.stubDecl = concat("func ", must, "[T any](value T, err error) T {for{}}")
	must.linkName = runtimeAlias + ".Must"
	predeclared[scopeKey{name: must.name}] = binding{symbol: must}
	return predeclared
}

// unbind removes key from s. A predeclared name gets its original meaning back.
func (n *Notebook) unbind(s scope, key scopeKey) {
	if original, isPredeclared := n.predeclared[key]; isPredeclared {
		s[key] = original
	} else {
		delete(s, key)
	}
}

func isPredeclaredType(name string) bool {
	_, isType := types.Universe.Lookup(name).(*types.TypeName)
	return isType
}

var contextMethods = []string{"Deadline", "Done", "Err", "Value"}

func implementsContext(t types.Type) bool {
	return !slices.ContainsFunc(contextMethods, func(method string) bool {
		object, _, _ := types.LookupFieldOrMethod(t, true, nil, method)
		return object == nil
	})
}

// rebindContextUses handles a notebook that has its own top-level ctx, such as a context length.
// Each use that fails to type-check because it needs a context.Context is bound to the predeclared
// context instead, so that engine.Load(ctx, ...) keeps working. It reports whether it rebound any.
func (p *checkedUnit) rebindContextUses(typeErrors []types.Error, file *ast.File) (rebound bool) {
	rebind := func(expr ast.Node) {
		ident, ok := expr.(*ast.Ident)
		if ok && ident.Name == contextName && p.isTopLevel(p.Uses[ident]) {
			ident.Name = contextAlias
			rebound = true
		}
	}
	for _, e := range typeErrors {
		needsContext := strings.HasPrefix(e.Msg, "cannot use ctx ") && strings.Contains(e.Msg, `.Context value`)
		if !needsContext && !strings.HasPrefix(e.Msg, "ctx.") {
			continue
		}
		for node := range ast.Preorder(file) {
			selector, isSelector := node.(*ast.SelectorExpr)
			if isSelector && selector.Sel.Pos() == e.Pos && slices.Contains(contextMethods, selector.Sel.Name) {
				rebind(selector.X)
			} else if ident, ok := node.(*ast.Ident); ok && needsContext && ident.Pos() == e.Pos {
				rebind(ident)
			}
		}
	}
	return rebound
}

// isTopLevel reports whether object is declared by an earlier cell or by a top-level statement of this one.
func (p *checkedUnit) isTopLevel(object types.Object) bool {
	if object == nil {
		return false
	}
	return object.Parent() == p.checked.Scope() || slices.ContainsFunc(p.cell.statements, func(s ast.Stmt) bool {
		return slices.ContainsFunc(declaredIdents(s), func(ident *ast.Ident) bool { return p.Defs[ident] == object })
	})
}
