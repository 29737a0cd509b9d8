package cells

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"
	"strings"
)

// compiledStatements is the generated code for a cell's statements.
type compiledStatements struct {
	leadingVars template // the var declarations that precede any other statement
	rest        template
	block       template // what follows %%
}

// compileStatements also binds the cell's variables, and lowers the statements to IR if possible.
func (d *compilation) compileStatements() (compiled compiledStatements, err error) {
	list := d.cell.statements
	if len(list) == 0 {
		return compiled, nil
	}
	var resultExpr ast.Expr
	if last, ok := list[len(list)-1].(*ast.ExprStmt); ok {
		resultExpr = last.X
	}
	d.unshadowPackages()
	d.hidePreviousVariables()
	p, err := d.check([]ast.Decl{newBlankFunc(list[0].Pos(), nestRedeclarations(list))}, resultExpr)
	if err != nil {
		return compiled, err
	}
	p.collectInstances()

	for i, statement := range list {
		isLast := i == len(list)-1
		var text template
		switch {
		case len(declaredIdents(statement)) > 0:
			text = p.compileVariableDeclaration(statement)
		case resultExpr != nil && isLast:
			text = p.compileResult(resultExpr)
		default:
			text = p.rewriteStatement(statement, nil)
		}
		p.recordCaptures(statement)
		section := &compiled.rest
		if varDecl(statement) != nil && compiled.rest == nil {
			section = &compiled.leadingVars
		} else if d.cell.hasBlock && isLast {
			section = &compiled.block
		}
		*section = append(*section, concat(d.withLineDirective(statement.Pos(), text), cellParameter, ".Poll()\n")...)
	}
	d.ir = p.lower(resultExpr)
	return compiled, nil
}

// unshadowPackages lets `plot := plot.New()` run a second time.
func (d *compilation) unshadowPackages() {
	for _, statement := range d.cell.statements {
		for _, ident := range declaredIdents(statement) {
			key := scopeKey{name: ident.Name}
			shadowed := d.scope[key].shadows
			if shadowed == nil {
				continue
			}
			imported, err := d.packages.Import(d.ctx, shadowed.name)
			isMember := func(name string) bool { return imported.Scope().Lookup(name) != nil }
			if err == nil && slices.ContainsFunc(listSelectedNames(statement, ident.Name), isMember) {
				d.scope[key] = binding{symbol: shadowed}
			}
		}
	}
}

// nestRedeclarations opens a nested block at each statement that Go would reject as a redeclaration.
func nestRedeclarations(statements []ast.Stmt) *ast.BlockStmt {
	outer := &ast.BlockStmt{}
	block, declared := outer, map[string]bool{}
	for _, statement := range statements {
		idents := declaredIdents(statement)
		repeats := 0
		for _, ident := range idents {
			if declared[ident.Name] {
				repeats++
			}
		}
		if _, isVar := statement.(*ast.DeclStmt); repeats > 0 && (isVar || repeats == len(idents)) {
			inner := &ast.BlockStmt{}
			block.List = append(block.List, inner)
			block, declared = inner, map[string]bool{}
		}
		for _, ident := range idents {
			declared[ident.Name] = true
		}
		block.List = append(block.List, statement)
	}
	return outer
}

// compileVariableDeclaration runs the statement on temporaries, and then copies them to the persistent
// variables, so that a statement that panics declares nothing.
func (p *checkedUnit) compileVariableDeclaration(statement ast.Stmt) template {
	var before, after template
	defined := variableBindings{}
	temporaries := map[*ast.Ident]*symbol{}
	for _, ident := range declaredIdents(statement) {
		s := p.objects[p.Uses[ident]] // := assigns to it, if an earlier statement declared it
		reused := s != nil
		if !reused {
			s = p.internVariable(ident)
			shadowed := p.findPackageUse(statement, ident.Name)
			defined[ident.Name] = binding{symbol: s, shadows: shadowed, varDecl: varDecl(statement)}
		}
		temporary := s
		if s.kind == variable {
			temporary = p.newSymbol(local, ident.Name)
			after = concat(after, "; ", s, " = ", temporary)
			if reused {
				before = concat(before, temporary, " := ", s, "; ")
			}
		} else {
			after = concat(after, "; _ = ", s)
		}
		temporaries[ident] = temporary
		if !reused {
			p.objects[p.Defs[ident]] = s
		}
	}
	p.defineVariables(p.scope, defined)
	p.variableSteps = append(p.variableSteps, defined)
	markDeclared := fmt.Sprintf("; %s.MarkDeclared(%d)", cellParameter, len(p.variableSteps))
	return concat(before, p.rewriteStatement(statement, temporaries), markDeclared, after)
}

// varDecl returns nil if statement is not a var declaration.
func varDecl(statement ast.Stmt) *ast.GenDecl {
	if group, ok := statement.(*ast.DeclStmt); ok {
		return group.Decl.(*ast.GenDecl)
	}
	return nil
}

// internVariable reuses the variable of the same name and type, if there is one.
func (p *checkedUnit) internVariable(ident *ast.Ident) *symbol {
	name := ident.Name
	t := p.Defs[ident].Type()
	typeExpr := p.printType(t)
	build := func(self *symbol) (stubDecl, fullDecl template) {
		address := concat(runtimeAlias, ".Variable[", typeExpr, "](", fmt.Sprint(self.id), ")")
		return concat("var ", self, " ", typeExpr), concat("var ", self.mangledName(), " = ", address)
	}
	old := p.previousSymbol(scopeKey{name: name})
	if current := p.scope[scopeKey{name: name}].symbol; current != nil && current.kind == variable {
		if old == nil || typeExpr == nil || hasSameDecl(current, build) {
			old = current
		}
	}
	switch {
	case name == contextName && implementsContext(t): // its deadline or cancellation would affect every later cell
	case isPredeclaredType(name) || name == "init" || name == "main":
		p.notes = append(p.notes, fmt.Sprintf("%s lasts only for this cell, because Go reserves that name", name))
	case typeExpr == nil:
		if boxed := p.newBoxedVariable(old, name, t); boxed != nil {
			return boxed
		}
		p.notes = append(p.notes, fmt.Sprintf("%s lasts only for this cell, because other cells cannot name its type, %s; "+
			"declare it with an interface type to keep it", name, types.TypeString(t, (*types.Package).Name)))
	default:
		s := p.intern(old, variable, name, build)
		s.linkName = "(*" + s.mangledName() + ")"
		s.hasRuntimeID = true
		return s
	}
	return p.newSymbol(local, name)
}

func hasSameDecl(s *symbol, build declBuilder) bool {
	_, fullDecl := build(s)
	return fullDecl.normalizedText() == s.fullDecl.normalizedText()
}

// findPackageUse returns the package that statement refers to as name, or nil.
func (p *checkedUnit) findPackageUse(statement ast.Stmt, name string) *symbol {
	for node := range ast.Preorder(statement) {
		if ident, ok := node.(*ast.Ident); ok && ident.Name == name {
			if object, ok := p.Uses[ident].(*types.PkgName); ok {
				return p.symbolOf(object)
			}
		}
	}
	return nil
}

// compileResult displays the value of the cell's last expression.
func (p *checkedUnit) compileResult(e ast.Expr) template {
	isResult, fallible := p.isResult(e)
	if !isResult {
		return p.rewriteStatement(&ast.ExprStmt{X: e}, nil)
	}
	call := fmt.Sprintf("%s.Result(%t, %t)(", cellParameter, !p.cell.suppressResult, fallible)
	return concat(call, p.rewrite(e), ")")
}

// isResult reports whether the last expression e is displayed, and whether it is a call whose last
// result is an error, which fails the cell if it is not nil.
func (p *checkedUnit) isResult(e ast.Expr) (isResult, fallible bool) {
	call, isCall := ast.Unparen(e).(*ast.CallExpr)
	if p.Types[e].IsVoid() || isCall && p.isPrint(call) {
		return false, false
	}
	last := p.TypeOf(e)
	if results, ok := last.(*types.Tuple); ok {
		last = results.At(results.Len() - 1).Type()
	}
	return true, isCall && !p.Types[call.Fun].IsType() && types.Identical(last, errorType)
}

func (p *checkedUnit) isPrint(call *ast.CallExpr) bool {
	name := p.libraryFunction(call.Fun)
	return strings.HasPrefix(name, "fmt.Print") || strings.HasPrefix(name, "fmt.Fprint")
}
