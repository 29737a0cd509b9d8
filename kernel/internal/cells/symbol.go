package cells

import (
	"cmp"
	"fmt"
	"go/types"
	"strings"

	"github.com/decodelab/decodelab/kernel/internal/cellruntime"
)

// Generated names contain mangleMarker, so that they cannot collide with the user's.
const (
	mangleMarker  = cellruntime.MangleMarker
	runtimeAlias  = mangleMarker + "rt"   // the import name of package cellruntime
	cellParameter = mangleMarker + "cell" // the entry point's *cellruntime.Cell
)

type kind int

const (
	variable kind = iota
	constant
	typeName
	function // or method
	packageKind
	builtin
	local // visible in only one cell, so it needs only a name
)

// symbol is one definition of a name. It outlives its binding as long as anything references it.
type symbol struct {
	kind kind
	id   int
	name string // the import path, for a package
	// stubDecl declares it for the type checker, and fullDecl for the compiler.
	stubDecl, fullDecl template
	// linkName is its name in generated code. If it is empty, resolveLinkName derives one from the definition.
	linkName string
	// isConcrete is set for a type that a value can have: not an alias, a constraint or an uninstantiated generic.
	isConcrete bool
	// hasRuntimeID is set for a variable or a function that the worker can look up by id.
	hasRuntimeID bool
	// escapes is set for a variable that a call or a goroutine may access.
	escapes bool
}

func (n *Notebook) newSymbol(k kind, name string) *symbol {
	n.symbolCount++
	s := &symbol{kind: k, id: n.symbolCount, name: name}
	if k != typeName {
		s.linkName = s.mangledName()
	}
	return s
}

func (n *Notebook) packageSymbol(path string) *symbol {
	if n.imported[path] == nil {
		n.imported[path] = n.newSymbol(packageKind, path)
	}
	return n.imported[path]
}

// mangledName is unexported, because plugin.Open resolves every exported name.
func (s *symbol) mangledName() string {
	if s.kind == packageKind {
		return fmt.Sprint(mangleMarker, "p", s.id)
	}
	return fmt.Sprint(mangleMarker, s.name, mangleMarker, s.id)
}

func compareSymbols(a, b *symbol) int { return cmp.Or(strings.Compare(a.name, b.name), a.id-b.id) }

// transitiveDependencies lists roots and every symbol that must be declared with them.
func transitiveDependencies(roots []*symbol, methods map[*symbol][]*symbol) []*symbol {
	var found []*symbol
	seen := map[*symbol]bool{}
	var visit func(...*symbol)
	visit = func(referencedSymbols ...*symbol) {
		for _, s := range referencedSymbols {
			if !seen[s] {
				seen[s] = true
				found = append(found, s)
				visit(s.stubDecl.referencedSymbols()...)
				visit(s.fullDecl.referencedSymbols()...)
				visit(methods[s]...)
			}
		}
	}
	visit(roots...)
	return found
}

// resolveLinkName gives s the same name in two programs only if it and its dependencies are identical in both.
func (n *Notebook) resolveLinkName(s *symbol, methods map[*symbol][]*symbol) string {
	if s.linkName != "" {
		return s.linkName
	}
	var fingerprint strings.Builder
	fmt.Fprint(&fingerprint, s.id)
	for _, part := range transitiveDependencies([]*symbol{s}, methods) {
		fmt.Fprint(&fingerprint, "\n", part.fullDecl.normalizedText())
	}
	name, known := n.linkNames[fingerprint.String()]
	if !known {
		name = s.name // reflection shows a type's name, which also determines if an embedded field is exported
		if s.kind != typeName {
			name = mangleMarker + name
		}
		if n.usedLinkNames[name] || types.Universe.Lookup(name) != nil {
			name = fmt.Sprint(name, mangleMarker, len(n.linkNames))
		}
		n.linkNames[fingerprint.String()] = name
		n.usedLinkNames[name] = true
	}
	return name
}
