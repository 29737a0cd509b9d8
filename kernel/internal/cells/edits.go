package cells

import (
	"fmt"
	"go/ast"
	"go/token"
	"maps"
	"slices"
	"strings"
)

// cellRecord is what the latest run of a cell declared, whether or not later cells have redeclared it.
type cellRecord struct {
	id           string // empty if the front end sends no cell ids
	declarations []*declaration
	// bindings has the cell's variables and imports, and the latest symbols of its declarations.
	bindings scope
}

func (r *cellRecord) names() []string {
	names := listQualifiedNames(r.declarations)
	for key, b := range r.bindings {
		if b.source == nil {
			names = append(names, key.name)
		}
	}
	return names
}

func (r *cellRecord) remove(name string) {
	r.declarations = removeByName(r.declarations, []string{name})
	delete(r.bindings, scopeKey{name: name})
}

// cellEdit is how running a cell changes the declarations of its previous run and of deleted cells.
type cellEdit struct {
	id       string
	obsolete []*cellRecord
	// obsoleteDeclarations are those of the obsolete records, or inferred if there is no cell id.
	obsoleteDeclarations []*declaration
	// declaredNames are the qualified names that the cell declares.
	declaredNames []string
	// withdrawnNames were last declared by an obsolete record, and the cell does not declare them.
	withdrawnNames []string
	// redeclaredVariables were last declared by an obsolete record, and the cell declares them again.
	redeclaredVariables []string
	// restored and fallbacks are other cells' declarations, variables and imports that had been shadowed.
	restored  []*declaration
	fallbacks scope
	// suspended stopped compiling in this edit. orphanedMethods did too, but stay on the old type.
	suspended, orphanedMethods []*declaration
	notes                      []string
}

func (e *cellEdit) isObsolete(d *declaration) bool { return slices.Contains(e.obsoleteDeclarations, d) }

func (e *cellEdit) suspend(d *declaration, failure Diagnostic) {
	d.failure = failure
	e.suspended = append(e.suspended, d)
}

func (e *cellEdit) removesMethod() bool {
	isMethod := func(name string) bool { return strings.Contains(name, ".") && !strings.Contains(name, " ") }
	return slices.ContainsFunc(slices.Concat(e.withdrawnNames, listQualifiedNames(e.suspended)), isMethod)
}

// HasDeclarationsFrom reports whether one of the cells with these ids has declared anything.
func (n *Notebook) HasDeclarationsFrom(ids []string) bool {
	return slices.ContainsFunc(n.records, func(r *cellRecord) bool { return r.id != "" && slices.Contains(ids, r.id) })
}

func (c *parsedCell) declaredNames() []string {
	names := listQualifiedNames(c.declarations)
	for _, statement := range c.statements {
		for _, ident := range declaredIdents(statement) {
			names = append(names, ident.Name)
		}
	}
	return names
}

func (n *Notebook) planEdit(input Cell, c *parsedCell) *cellEdit {
	edit := &cellEdit{id: input.ID, declaredNames: c.declaredNames(), fallbacks: scope{}}
	lastRecord := map[string]*cellRecord{}
	lastRemainingRecord := map[string]*cellRecord{}
	for _, record := range n.records {
		isObsolete := record.id != "" && (record.id == input.ID || slices.Contains(input.DeletedIDs, record.id))
		if isObsolete {
			edit.obsolete = append(edit.obsolete, record)
			edit.obsoleteDeclarations = append(edit.obsoleteDeclarations, record.declarations...)
		}
		for _, name := range record.names() {
			lastRecord[name] = record
			if !isObsolete {
				lastRemainingRecord[name] = record
			}
		}
	}

	var removedNames []string
	for _, name := range slices.Sorted(maps.Keys(lastRecord)) {
		if !slices.Contains(edit.obsolete, lastRecord[name]) {
			continue
		}
		key := scopeKey{name: name}
		previous := lastRecord[name].bindings[key]
		fallback := lastRemainingRecord[name]
		if fallback != nil && fallback.bindings[key].symbol != nil && fallback.bindings[key].source == nil {
			edit.fallbacks[key] = fallback.bindings[key]
		}
		switch {
		case slices.Contains(edit.declaredNames, name):
			if previous.symbol != nil && previous.kind == variable {
				edit.redeclaredVariables = append(edit.redeclaredVariables, name)
			}
			continue
		case fallback != nil:
			edit.restore(fallback, name)
		case previous.symbol == nil || previous.kind != packageKind:
			removedNames = append(removedNames, name)
		}
		edit.withdrawnNames = append(edit.withdrawnNames, name)
	}
	if input.ID == "" {
		removedNames = append(removedNames, n.inferDeletedMethods(c, edit)...)
	}
	if removedNames != nil {
		edit.notes = append(edit.notes, "removed "+strings.Join(removedNames, ", ")+", which no cell declares any more")
	}
	return edit
}

// restore schedules the declaration of name in record for recompilation, if it has one.
func (e *cellEdit) restore(record *cellRecord, name string) {
	for _, d := range record.declarations {
		if d.declaresAny([]string{name}) && !slices.Contains(e.restored, d) {
			e.restored = append(e.restored, d)
		}
	}
}

// inferDeletedMethods serves front ends that send no cell ids. A cell that repeats a type declaration
// unchanged is taken as an edit of the cell that declared it, so methods that it omits are withdrawn.
// A changed type may be a redefinition in another cell, so its methods stay, with a note.
func (n *Notebook) inferDeletedMethods(c *parsedCell, edit *cellEdit) (removedNames []string) {
	for _, d := range c.declarations {
		group, isGroup := d.Decl.(*ast.GenDecl)
		if !isGroup || group.Tok != token.TYPE {
			continue
		}
		name := group.Specs[0].(*ast.TypeSpec).Name.Name
		previous := n.scope[scopeKey{name: name}]
		index := slices.IndexFunc(n.records, func(r *cellRecord) bool {
			return slices.Contains(r.declarations, previous.source)
		})
		if index < 0 {
			continue
		}
		for _, sibling := range n.records[index].declarations {
			receiver, method := methodName(sibling.Decl)
			isBound := n.scope[scopeKey{previous.symbol, method}].source == sibling
			if receiver != name || !isBound || sibling.declaresAny(edit.declaredNames) {
				continue
			}
			qualifiedName := receiver + "." + method
			if n.normalizedSource(previous.source) == n.normalizedSource(d) {
				edit.obsoleteDeclarations = append(edit.obsoleteDeclarations, sibling)
				edit.withdrawnNames = append(edit.withdrawnNames, qualifiedName)
				removedNames = append(removedNames, qualifiedName)
			} else {
				edit.notes = append(edit.notes, fmt.Sprintf("%s is still declared by %s; %%rm %[1]s removes it",
					qualifiedName, n.formatLocation(sibling.Pos())))
			}
		}
	}
	return removedNames
}

func (n *Notebook) normalizedSource(d *declaration) string {
	return concat(n.sourceOf(d.Decl)).normalizedText()
}

// applyEdit removes the withdrawn and newly suspended names from the working scope.
func (d *compilation) applyEdit() {
	for _, name := range d.edit.withdrawnNames {
		key, found := d.Notebook.scope.keyOf(name)
		if found && (key.owner == nil || d.scope[key].source != nil) {
			d.bindFallback(key)
		}
	}
	for _, source := range d.edit.suspended {
		for _, key := range source.keys {
			if d.scope[key].source == source {
				d.unbind(d.scope, key)
			}
		}
	}
}

func (d *compilation) bindFallback(key scopeKey) {
	if fallback, found := d.edit.fallbacks[key]; found {
		d.scope[key] = fallback
	} else {
		d.unbind(d.scope, key)
	}
}

// hidePreviousVariables keeps the statements from reading variables that only the cell's previous
// run declared. Those stay in the committed scope, so a statement that fails loses no value.
func (d *compilation) hidePreviousVariables() {
	for _, name := range d.edit.redeclaredVariables {
		key := scopeKey{name: name}
		if b, bound := d.scope[key]; bound && b.kind == variable {
			d.bindFallback(key)
		}
	}
}

// releaseRemovedVariables generates code that zeroes the variables that the edit removes, so that their
// values, such as models, can be garbage-collected. It skips those that a closure or a pointer may reach.
func (d *compilation) releaseRemovedVariables() (releases template) {
	for _, name := range d.edit.withdrawnNames {
		key := scopeKey{name: name}
		s := d.Notebook.scope[key].symbol
		isStillDeclared := slices.ContainsFunc(d.records, func(r *cellRecord) bool {
			return r.bindings[key].symbol == s && !slices.Contains(d.edit.obsolete, r)
		})
		if s != nil && s.kind == variable && !s.escapes && !isStillDeclared {
			releases = concat(releases, runtimeAlias, ".Release(&", s, ")\n")
		}
	}
	return releases
}

// previousSymbol returns the symbol that a declaration of key reuses if its definition is unchanged.
func (d *compilation) previousSymbol(key scopeKey) *symbol { return d.Notebook.scope[key].symbol }

// dependsOnWithdrawn reports whether source was compiled against a definition that no cell has any more.
func (d *compilation) dependsOnWithdrawn(source *declaration) bool {
	previous := d.Notebook.scope
	withdrawn := map[*symbol]bool{}
	for _, record := range d.edit.obsolete {
		for _, b := range record.bindings {
			withdrawn[b.symbol] = true
		}
	}
	for _, record := range d.records {
		for _, b := range record.bindings {
			withdrawn[b.symbol] = withdrawn[b.symbol] && slices.Contains(d.edit.obsolete, record)
		}
	}
	for _, removed := range slices.Concat(d.edit.obsoleteDeclarations, d.edit.suspended) {
		for _, key := range removed.keys {
			withdrawn[previous[key].symbol] = withdrawn[previous[key].symbol] || previous[key].source == removed
		}
	}
	for _, b := range d.scope {
		delete(withdrawn, b.symbol)
	}
	dependencies := transitiveDependencies(previous[source.keys[0]].uses, previous.methods())
	return slices.ContainsFunc(dependencies, func(s *symbol) bool { return withdrawn[s] })
}

// commitEdit replaces the obsolete records with the cell's, and updates the suspended declarations.
func (d *compilation) commitEdit(declaredCount int) {
	n, edit := d.Notebook, d.edit
	n.suspended = slices.DeleteFunc(slices.Concat(n.suspended, edit.suspended, edit.orphanedMethods),
		func(source *declaration) bool {
			isBound := slices.Contains(n.listReplayable(), source)
			return isBound || edit.isObsolete(source) || source.declaresAny(edit.declaredNames)
		})

	record := &cellRecord{id: edit.id, bindings: scope{}}
	for _, source := range d.cell.declarations {
		if len(source.keys) > 0 {
			record.declarations = append(record.declarations, source)
		}
	}
	for _, key := range d.keys[nil] { // imports
		record.bindings[key] = n.scope[key]
	}
	for i, step := range d.variableSteps {
		for name := range step {
			key := scopeKey{name: name}
			b, bound := n.scope[key]
			if bound && b.kind == variable && (i < declaredCount || slices.Contains(edit.redeclaredVariables, name)) {
				record.bindings[key] = b
			}
		}
	}

	n.records = slices.DeleteFunc(append(n.records, record), func(r *cellRecord) bool {
		r.declarations = slices.DeleteFunc(r.declarations, edit.isObsolete)
		if r.id == "" && r != record { // it cannot be edited, so it only needs the names that are still its own
			for _, name := range edit.declaredNames {
				if edit.id == "" {
					r.remove(name)
				}
			}
		}
		for _, source := range r.declarations {
			for _, key := range d.keys[source] {
				r.bindings[key] = n.scope[key]
			}
		}
		return slices.Contains(edit.obsolete, r) || len(r.names()) == 0
	})
}
