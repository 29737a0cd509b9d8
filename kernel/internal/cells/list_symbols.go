package cells

import (
	"context"
	"go/ast"
	"go/token"
	"go/types"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/decodelab/decodelab/kernel/internal/cellruntime"
)

// Symbol describes a name that a cell may use.
type Symbol struct {
	Name string
	Kind string // Jupyter's completion type: "variable", "function", "type", "module" and so on
	Type string
}

// SortSymbols sorts symbols by name, and keeps the first of each name.
func SortSymbols(symbols []Symbol) []Symbol {
	slices.SortStableFunc(symbols, func(a, b Symbol) int { return strings.Compare(a.Name, b.Name) })
	return slices.CompactFunc(symbols, func(a, b Symbol) bool { return a.Name == b.Name })
}

var (
	symbolKindNames = map[kind]string{
		variable: "variable", constant: "constant", typeName: "type", function: "function", packageKind: "module",
	}
	declKindNames = map[token.Token]string{token.VAR: "variable", token.CONST: "constant", token.TYPE: "type"}
)

// ListDeclarations lists what cells have declared, under the names that RemoveDeclaration accepts.
func (n *Notebook) ListDeclarations() (symbols []Symbol) {
	for _, d := range slices.Concat(n.deferred.allDeclarations(), n.pendingReplay) {
		kindName := "function"
		if group, ok := d.Decl.(*ast.GenDecl); ok {
			kindName = declKindNames[group.Tok]
		}
		for _, name := range d.qualifiedNames() {
			symbols = append(symbols, Symbol{Name: name, Kind: kindName})
		}
	}
	for _, spec := range n.deferred.imports {
		symbols = append(symbols, Symbol{Name: importName(spec), Kind: "module"})
	}
	for key, b := range n.scope {
		if name := n.qualifiedName(key, b); name != "" && b.kind != builtin {
			symbols = append(symbols, Symbol{Name: name, Kind: symbolKindNames[b.kind]})
		}
	}
	return SortSymbols(symbols)
}

func importName(spec *ast.ImportSpec) string {
	importPath, _ := strconv.Unquote(spec.Path.Value)
	if spec.Name != nil && spec.Name.Name != "." && spec.Name.Name != "_" {
		return spec.Name.Name
	}
	return path.Base(importPath)
}

// qualifiedName returns "" for a method of a type that has been replaced.
func (n *Notebook) qualifiedName(key scopeKey, b binding) string {
	switch {
	case key.owner != nil && !n.scope.isCurrent(key.owner):
		return ""
	case key.owner != nil:
		return key.owner.name + "." + key.name
	case strings.Contains(key.name, " "): // a dot import or a blank import
		return b.name
	}
	return key.name
}

// checkScope type-checks the stubs of everything that is in scope.
func (n *Notebook) checkScope(ctx context.Context) (*checkedUnit, error) {
	d := n.newCompilation(ctx, &parsedCell{}, nil)
	d.ignoreTypeErrors = true
	return d.check(nil, nil)
}

// ListVariables lists the live variables with their types.
func (n *Notebook) ListVariables(ctx context.Context) (symbols []Symbol) {
	p, err := n.checkScope(ctx)
	if err != nil {
		return nil
	}
	for key, b := range n.scope {
		if b.kind == variable {
			symbols = append(symbols, p.NewSymbol(p.checked.Scope().Lookup(key.name)))
		}
	}
	return SortSymbols(symbols)
}

// HasVariables reports whether DropVariables would drop any.
func (n *Notebook) HasVariables() bool {
	for _, b := range n.scope {
		if b.kind == variable {
			return true
		}
	}
	return false
}

// VariableID returns the id under which the worker stores the variable called name.
func (n *Notebook) VariableID(name string) (id int, found bool) {
	s := n.scope[scopeKey{name: name}].symbol
	if s == nil || s.kind != variable || !s.hasRuntimeID {
		return 0, false
	}
	return s.id, true
}

// RemoveDeclaration unbinds name, which is Type.Method for a method. Code that is already compiled
// keeps its meaning.
func (n *Notebook) RemoveDeclaration(name string) (found bool) {
	names := []string{name}
	suspendedCount := len(n.suspended)
	n.suspended = removeByName(n.suspended, names)
	found = len(n.suspended) < suspendedCount ||
		slices.ContainsFunc(n.ListDeclarations(), func(s Symbol) bool { return s.Name == name })
	n.deferred.removeDeclarations(names)
	n.deferred.imports = slices.DeleteFunc(n.deferred.imports, func(spec *ast.ImportSpec) bool {
		return importName(spec) == name
	})
	n.pendingReplay = removeByName(n.pendingReplay, names)
	for _, record := range n.records {
		record.remove(name)
	}
	for key, b := range n.scope {
		if b.kind != builtin && n.qualifiedName(key, b) == name {
			n.unbind(n.scope, key)
		}
	}
	return found
}

// Qualifier is a types.Qualifier that omits the notebook's own package.
func (p *checkedUnit) Qualifier(pkg *types.Package) string {
	if pkg == p.checked {
		return ""
	}
	return pkg.Name()
}

// NewSymbol describes object.
func (p *checkedUnit) NewSymbol(object types.Object) Symbol {
	name := object.Name()
	typeString := cellruntime.Demangle(types.TypeString(object.Type(), p.Qualifier))
	switch object := object.(type) {
	case *types.Var:
		if object.IsField() {
			return Symbol{name, "field", typeString}
		}
		return Symbol{name, "variable", typeString}
	case *types.Const:
		return Symbol{name, "constant", typeString}
	case *types.TypeName:
		return Symbol{name, "type", ""}
	case *types.PkgName:
		return Symbol{name, "module", object.Imported().Path()}
	case *types.Builtin, *types.Nil:
		return Symbol{name, "function", ""}
	}
	return Symbol{name, "function", typeString}
}
