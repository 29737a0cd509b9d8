package cells

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
)

// Declarations are recompiled when a definition that they use changes, but a closure is a value and
// cannot be. This file tracks what the closures in each variable were compiled against, so that the
// user is told which cell to run again.

// capture is one definition that a closure or a function value depends on.
type capture struct {
	name string
	// version changes when the definition changes in a way that the closure does not follow.
	version string
	// isFunctionValue is set if the variable holds the function itself, and so keeps its old body.
	isFunctionValue bool
	pos             token.Pos
}

// captureUpdate is the effect of one statement on the captures of a variable.
type captureUpdate struct {
	holder *symbol
	// stepCount is the number of variable declarations that have run when the statement completes.
	stepCount int
	// replaces is set if the statement assigns the whole variable.
	replaces bool
	// uses are the symbols that the statement's closures reference, functionValues the functions that it
	// copies, callees the functions that it calls, and sources the variables that it reads.
	uses, functionValues, callees, sources []*symbol
	pos                                    token.Pos
}

// recordCaptures notes the variables in which a top-level statement may store a closure.
func (p *checkedUnit) recordCaptures(statement ast.Stmt) {
	update := captureUpdate{stepCount: len(p.variableSteps), pos: statement.Pos()}
	var readVariables []*ast.Ident
	ast.PreorderStack(statement, nil, func(node ast.Node, parents []ast.Node) bool {
		ident, _ := node.(*ast.Ident)
		s := p.symbolOf(p.Uses[ident])
		switch {
		case s == nil || s.kind == packageKind || s.kind == builtin || s.kind == local:
		case inFuncLiteral(parents):
			update.uses = append(update.uses, s)
		case s.kind == function && isCallee(ident, parents):
			update.callees = append(update.callees, s)
		case s.kind == function:
			update.functionValues = append(update.functionValues, s)
		case s.kind == variable && mayHoldFunction(p.TypeOf(ident), p.checked, map[types.Type]bool{}):
			update.sources = append(update.sources, s)
			readVariables = append(readVariables, ident)
		}
		return true
	})

	holders := assignedIdents(statement)
	update.replaces = len(holders) > 0
	if !update.replaces { // such as hooks["a"] = f, or registry.Add(f)
		holders = readVariables
		update.sources = nil
		update.callees = nil
	}
	for _, ident := range holders {
		object := p.ObjectOf(ident)
		update.holder = p.symbolOf(object)
		if update.holder != nil && mayHoldFunction(object.Type(), p.checked, map[types.Type]bool{}) {
			p.captureUpdates = append(p.captureUpdates, update)
		}
	}
}

func isCallee(ident *ast.Ident, parents []ast.Node) bool {
	var callee ast.Node = ident
	for _, parent := range slices.Backward(parents) {
		switch parent := parent.(type) {
		case *ast.IndexExpr, *ast.IndexListExpr, *ast.ParenExpr:
			callee = parent
		case *ast.CallExpr:
			return parent.Fun == callee
		default:
			return false
		}
	}
	return false
}

// mayHoldFunction looks into the notebook's structs, and the exported fields of other structs.
func mayHoldFunction(t types.Type, notebook *types.Package, visited map[types.Type]bool) bool {
	if visited[t] {
		return false
	}
	visited[t] = true
	switch underlying := t.Underlying().(type) {
	case *types.Signature:
		return true
	case *types.Interface:
		return underlying.Empty()
	case *types.Struct:
		for field := range underlying.Fields() {
			if (field.Exported() || field.Pkg() == notebook) && mayHoldFunction(field.Type(), notebook, visited) {
				return true
			}
		}
	case interface{ Elem() types.Type }:
		return mayHoldFunction(underlying.Elem(), notebook, visited)
	}
	return false
}

// definitionVersion identifies the definition that code compiled in s would use for target.
func (n *Notebook) definitionVersion(s scope, target *symbol, isFunctionValue bool) string {
	b := s[scopeKey{name: target.name}]
	switch {
	case b.symbol == target && b.kind == function && (isFunctionValue || b.linkName == ""):
		return n.normalizedSource(b.source)
	case target.kind == typeName: // its link name changes with its method set
		return fmt.Sprint(target.id, n.resolveLinkName(target, s.methods()))
	}
	return fmt.Sprint(target.id)
}

func (d *compilation) commitCaptures(declaredCount int) {
	n := d.Notebook
	for _, update := range d.captureUpdates {
		if update.stepCount > declaredCount {
			break
		}
		var captures []capture
		add := func(symbols []*symbol, isFunctionValue bool) {
			for _, s := range symbols {
				if n.scope.isCurrent(s) && s.kind != packageKind && s.kind != builtin {
					version := n.definitionVersion(n.scope, s, isFunctionValue)
					captures = append(captures, capture{s.name, version, isFunctionValue, update.pos})
				}
			}
		}
		add(update.uses, false)
		add(update.functionValues, true)
		for _, s := range update.functionValues {
			add(n.scope[scopeKey{name: s.name}].uses, false)
		}
		for _, s := range update.callees {
			if b := n.scope[scopeKey{name: s.name}]; b.source != nil && containsFuncLiteral(b.source.Decl) {
				add([]*symbol{s}, true)
				add(b.uses, false)
			}
		}
		for _, source := range update.sources {
			captures = append(captures, n.captures[source]...)
		}
		if !update.replaces {
			// Running the statement again stores a new closure, which supersedes those of the same names.
			captures = append(captures, slices.DeleteFunc(n.captures[update.holder], func(old capture) bool {
				return slices.ContainsFunc(captures, func(c capture) bool { return c.name == old.name })
			})...)
		}
		n.captures[update.holder] = uniqueCaptures(captures)
	}
}

func uniqueCaptures(captures []capture) (unique []capture) {
	for _, c := range captures {
		if !slices.Contains(unique, c) {
			unique = append(unique, c)
		}
	}
	return unique
}

func containsFuncLiteral(root ast.Node) bool {
	for node := range ast.Preorder(root) {
		if _, ok := node.(*ast.FuncLit); ok {
			return true
		}
	}
	return false
}

// findStaleCapture returns a capture of holder whose definition differs in s.
func (n *Notebook) findStaleCapture(s scope, holder *symbol) (stale capture, found bool) {
	for _, c := range n.captures[holder] {
		current := s[scopeKey{name: c.name}].symbol
		if current == nil || n.definitionVersion(s, current, c.isFunctionValue) != c.version {
			return c, true
		}
	}
	return capture{}, false
}

// noteStaleCaptures warns about each variable whose closure this cell makes stale, and about each stale
// closure or value of a replaced type that this cell uses.
func (d *compilation) noteStaleCaptures() {
	used := d.listUsedSymbols()
	var notes []string
	for key, b := range d.scope {
		isReassigned := slices.ContainsFunc(d.captureUpdates, func(u captureUpdate) bool {
			return u.holder == b.symbol && (u.replaces || u.uses != nil || u.functionValues != nil)
		})
		if b.kind != variable || isReassigned || slices.Contains(d.edit.declaredNames, key.name) {
			continue
		}
		if stale, isStale := d.findStaleCapture(d.scope, b.symbol); isStale {
			if _, wasStale := d.findStaleCapture(d.Notebook.scope, b.symbol); !wasStale || used[b.symbol] {
				notes = append(notes, fmt.Sprintf("%s holds a function that uses an earlier definition of %s; run %s again",
					b.name, stale.name, d.formatLocation(stale.pos)))
			}
		}
		if replaced := d.findReplacedType(b.symbol); replaced != nil && used[b.symbol] {
			notes = append(notes, fmt.Sprintf("%s has an earlier definition of %s, with that definition's methods; "+
				"run the cell that declares %[1]s again", b.name, replaced.name))
		}
	}
	slices.Sort(notes)
	d.notes = append(d.notes, notes...)
}

// findReplacedType returns a part of the variable's type that has methods and has been redefined, or nil.
func (d *compilation) findReplacedType(variable *symbol) *symbol {
	for _, s := range variable.stubDecl.referencedSymbols() {
		if s.kind == typeName && !d.scope.isCurrent(s) && len(d.scope.methods()[s]) > 0 {
			return s
		}
	}
	return nil
}

// listUsedSymbols returns what the cell's statements reference, directly or through functions and closures.
func (d *compilation) listUsedSymbols() map[*symbol]bool {
	used := map[*symbol]bool{}
	var visit func(name string)
	visit = func(name string) {
		key := scopeKey{name: name}
		s := d.scope[key].symbol
		if s == nil || used[s] {
			return
		}
		used[s] = true
		for _, dependency := range d.declared[key].uses {
			visit(dependency.name)
		}
		for _, c := range d.captures[s] {
			visit(c.name)
		}
	}
	for name := range collectIdentNames(d.cell.statements...) {
		visit(name)
	}
	return used
}
