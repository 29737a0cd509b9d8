package cells

import (
	"fmt"
	"go/types"
	"maps"
	"slices"

	"github.com/decodelab/decodelab/kernel/internal/gotypes"
)

// relink generates the call that registers each type whose link name the worker does not know. If
// a type had another link name, the call also passes the variables, whose interface values may hold it.
func (d *compilation) relink(cellCode template) template {
	methods := d.scope.methods()
	candidates := append(transitiveDependencies(cellCode.referencedSymbols(), methods), d.instances...)
	declaresMethod := slices.ContainsFunc(d.functions, func(b *functionBody) bool { return b.key.owner != nil })
	if declaresMethod || d.edit.removesMethod() {
		candidates = slices.AppendSeq(candidates, maps.Keys(d.typeLinkNames))
	}
	d.relinked = map[*symbol]string{}
	var typePointers, variables template
	changed := false
	for _, s := range candidates {
		if !s.isConcrete || d.relinked[s] != "" {
			continue
		}
		if linkName := d.resolveLinkName(s, methods); linkName != d.typeLinkNames[s] {
			d.relinked[s] = linkName
			changed = changed || d.typeLinkNames[s] != ""
			typePointers = concat(typePointers, fmt.Sprint(s.id), ": (*", s, ")(nil), ")
		}
	}
	if typePointers == nil {
		return nil
	}
	for _, b := range d.Notebook.scope {
		if changed && b.kind == variable {
			fields := fmt.Sprintf("Name: %q, Escapes: %t", b.name, b.escapes)
			variables = concat(variables, ", ", runtimeAlias, ".Root{", fields, ", Pointer: &", b.symbol, "}")
		}
	}
	return concat(runtimeAlias, ".Relink(map[int]interface{}{", typePointers, "}", variables, ")\n")
}

// collectInstances declares an alias for each instantiation of a generic notebook type in the unit.
// The worker cannot instantiate types, so relink passes it the new version of each alias.
func (p *checkedUnit) collectInstances() {
	seen := map[*types.Named]bool{}
	for _, typeAndValue := range p.Types {
		named, isNamed := gotypes.ElementType(typeAndValue.Type).(*types.Named)
		if !isNamed || seen[named] || named.TypeArgs() == nil || named.Obj().Pkg() != p.checked {
			continue
		}
		seen[named] = true
		typeExpr := p.printType(named)
		if typeExpr == nil || types.IsInterface(named) {
			continue
		}
		key := typeExpr.normalizedText()
		if p.typeInstances[key] == nil {
			alias := p.newSymbol(typeName, mangleMarker+"instance")
			alias.fullDecl = concat("type ", alias, " = ", typeExpr)
			alias.isConcrete = true
			p.typeInstances[key] = alias
		}
		p.instances = append(p.instances, p.typeInstances[key])
	}
}
