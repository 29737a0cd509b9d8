package cells

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// findDependents lists the earlier declarations to recompile with the cell, so that they use what it
// redefines. It includes those that edit restores, and the suspended ones that may compile again.
func (n *Notebook) findDependents(c *parsedCell, edit *cellEdit) []*declaration {
	changed := map[string]bool{}
	markChanged := func(qualifiedNames []string) {
		for _, qualifiedName := range qualifiedNames {
			name, _, _ := strings.Cut(qualifiedName, ".") // a method changes its receiver type
			changed[name] = true
		}
	}
	markChanged(n.dirtyNames)
	markChanged(edit.declaredNames)
	markChanged(edit.withdrawnNames)
	for _, spec := range c.imports {
		changed[importName(spec)] = true
	}

	isReplaced := func(d *declaration) bool { return edit.isObsolete(d) || d.declaresAny(edit.declaredNames) }
	found := slices.DeleteFunc(slices.Concat(n.pendingReplay, edit.restored), isReplaced)
	candidates := slices.DeleteFunc(slices.Concat(n.listReplayable(), n.suspended), func(d *declaration) bool {
		return isReplaced(d) || slices.Contains(found, d)
	})
	methods := n.scope.methods()
	isAffected := func(d *declaration) bool {
		if slices.Contains(n.suspended, d) {
			return n.mayCompileAgain(d, changed, methods)
		}
		return dependsOnAny(n.scope[d.keys[0]].uses, changed, methods)
	}
	for previousCount := -1; previousCount != len(found); {
		previousCount = len(found)
		candidates = slices.DeleteFunc(candidates, func(d *declaration) bool {
			if !isAffected(d) {
				return false
			}
			markChanged(d.qualifiedNames())
			found = append(found, d)
			return true
		})
	}
	return found
}

func dependsOnAny(uses []*symbol, names map[string]bool, methods map[*symbol][]*symbol) bool {
	return slices.ContainsFunc(transitiveDependencies(uses, methods), func(s *symbol) bool {
		return s.kind != packageKind && names[s.name]
	})
}

// mayCompileAgain reports whether the suspended declaration d depends on one of the changed names.
func (n *Notebook) mayCompileAgain(d *declaration, changed map[string]bool, methods map[*symbol][]*symbol) bool {
	var uses []*symbol
	for name := range collectIdentNames(d.Decl) {
		if changed[name] {
			return true
		}
		if b, bound := n.scope[scopeKey{name: name}]; bound {
			uses = append(uses, b.symbol)
		}
	}
	return dependsOnAny(uses, changed, methods)
}

// listReplayable lists the declarations that are still bound to all of their names, in source order.
func (n *Notebook) listReplayable() (found []*declaration) {
	for key, b := range n.scope {
		isSuperseded := func(key scopeKey) bool {
			return n.scope[key].source != b.source || key.owner != nil && !n.scope.isCurrent(key.owner)
		}
		if b.source != nil && key == b.source.keys[0] && !slices.ContainsFunc(b.source.keys, isSuperseded) {
			found = append(found, b.source)
		}
	}
	slices.SortFunc(found, compareDeclarations)
	return found
}

func compareDeclarations(a, b *declaration) int { return int(a.Pos() - b.Pos()) }

// qualifiedNames lists the declared names. A method's is Type.Method.
func (d *declaration) qualifiedNames() (names []string) {
	if receiver, method := methodName(d.Decl); receiver != "" {
		return []string{receiver + "." + method}
	}
	for _, ident := range declaredIdents(d.Decl) {
		names = append(names, ident.Name)
	}
	return names
}

func (d *declaration) declaresAny(names []string) bool {
	return slices.ContainsFunc(d.qualifiedNames(), func(name string) bool { return slices.Contains(names, name) })
}

// findFailedReplay returns a replayed declaration that contains one of the diagnostics in err, or nil.
func (d *compilation) findFailedReplay(err error) (*declaration, Diagnostic) {
	diagnostics, _ := errors.AsType[Diagnostics](err)
	for _, diagnostic := range diagnostics {
		for _, replayed := range d.replayed {
			if replayed.Pos() <= diagnostic.pos && diagnostic.pos <= replayed.End() {
				return replayed, diagnostic
			}
		}
	}
	return nil, Diagnostic{}
}

// handleFailedReplay decides what happens to a declaration that no longer compiles. It keeps its old
// code only while the definitions that it was compiled against are still in some cell. Otherwise it
// is suspended: undefined until a later cell makes it compile.
func (d *compilation) handleFailedReplay(failed *declaration, diagnostic Diagnostic) {
	const suspendedOutcome = "is undefined until it compiles again"
	outcome := suspendedOutcome
	switch {
	case slices.Contains(d.suspended, failed):
		failed.failure = diagnostic
		return
	case slices.Contains(d.pendingReplay, failed):
		outcome = "was not restored"
		d.edit.suspend(failed, diagnostic)
	case slices.Contains(d.edit.restored, failed) || d.dependsOnWithdrawn(failed):
		d.edit.suspend(failed, diagnostic)
	default:
		outcome = "keeps using the earlier definitions"
		if receiver, _ := methodName(failed.Decl); receiver != "" {
			d.edit.orphanedMethods = append(d.edit.orphanedMethods, failed)
			failed.failure = diagnostic
		}
	}
	note := fmt.Sprintf("%s %s: %s: %s", failed.qualifiedNames()[0], outcome, diagnostic.Location, diagnostic.Message)
	d.edit.notes = append(d.edit.notes, note)
}

// explainUndefined adds the cause to each diagnostic about a name that was removed or suspended.
func (d *compilation) explainUndefined(err error) error {
	diagnostics, _ := errors.AsType[Diagnostics](err)
	for i := range diagnostics {
		diagnostic := &diagnostics[i]
		isAbout := func(qualifiedName string) bool {
			_, method, isMethod := strings.Cut(qualifiedName, ".")
			return diagnostic.Message == "undefined: "+qualifiedName ||
				isMethod && strings.Contains(diagnostic.Message, "."+method+" undefined")
		}
		suspended := slices.Concat(d.edit.suspended, d.suspended)
		index := slices.IndexFunc(suspended, func(source *declaration) bool {
			return slices.ContainsFunc(source.qualifiedNames(), isAbout)
		})
		if index >= 0 {
			failure := suspended[index].failure
			diagnostic.Message += fmt.Sprintf("; its declaration no longer compiles: %s: %s",
				failure.Location, failure.Message)
		} else if slices.ContainsFunc(slices.Concat(d.edit.withdrawnNames, d.edit.redeclaredVariables), isAbout) {
			diagnostic.Message += "; it was declared only by a deleted cell or by the previous run of this cell"
		}
	}
	return err
}
