package cells

import (
	"go/ast"
	"slices"
	"strings"
)

// scopeKey identifies a method of owner or, if owner is nil, a top-level name.
type scopeKey struct {
	owner *symbol
	name  string
}

type binding struct {
	*symbol
	source  *declaration // nil for a variable or an import
	varDecl *ast.GenDecl // for a variable declared with var
	uses    []*symbol    // the symbols that source references
	shadows *symbol      // for plot := plot.New(), the package plot
}

type scope map[scopeKey]binding

// isCurrent reports whether the name of the top-level symbol s is still bound to it.
func (s scope) isCurrent(target *symbol) bool { return s[scopeKey{name: target.name}].symbol == target }

// keyOf returns the key of a name or of Type.Method. found is false if Type is not bound.
func (s scope) keyOf(qualifiedName string) (key scopeKey, found bool) {
	receiver, method, isMethod := strings.Cut(qualifiedName, ".")
	if !isMethod || strings.Contains(qualifiedName, " ") { // dot and blank imports have a space and a path
		return scopeKey{name: qualifiedName}, true
	}
	owner := s[scopeKey{name: receiver}].symbol
	return scopeKey{owner, method}, owner != nil
}

// methods lists each type's methods, sorted by name.
func (s scope) methods() map[*symbol][]*symbol {
	methods := map[*symbol][]*symbol{}
	for key, b := range s {
		if key.owner != nil {
			methods[key.owner] = append(methods[key.owner], b.symbol)
		}
	}
	for _, list := range methods {
		slices.SortFunc(list, compareSymbols)
	}
	return methods
}

// variableBindings has the variables that one statement declares, by name.
type variableBindings map[string]binding

func (n *Notebook) defineVariables(s scope, variables variableBindings) {
	for name, b := range variables {
		key := scopeKey{name: name}
		if b.kind == variable {
			s[key] = b
		} else if old, bound := s[key]; bound && old.kind == variable {
			n.unbind(s, key) // b is local to its cell, and later cells must not see the older variable instead
		}
	}
}
