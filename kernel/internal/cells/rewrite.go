package cells

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"github.com/decodelab/decodelab/kernel/internal/gotypes"
)

// rewriter converts source to a template with placeholders for the notebook's symbols. It also inserts
// the calls that let a cell be interrupted or fail without terminating the worker. It adds no lines.
type rewriter struct {
	*checkedUnit
	renamed    map[*ast.Ident]*symbol
	inFunction bool // the whole source is a function body
	edits      []edit
}

type edit struct {
	from, to    token.Pos
	replacement template
}

func (p *checkedUnit) rewrite(node ast.Node) template { return (&rewriter{checkedUnit: p}).apply(node) }

func (p *checkedUnit) rewriteBody(body *ast.BlockStmt) template {
	r := &rewriter{checkedUnit: p, inFunction: true}
	r.insert(body.Lbrace+1, r.pollCall(nil)) // unbounded recursion has no loop to poll in
	return r.apply(body)
}

// rewriteStatement rewrites a top-level statement. renamed gives new symbols to the identifiers that it declares.
func (p *checkedUnit) rewriteStatement(statement ast.Stmt, renamed map[*ast.Ident]*symbol) template {
	r := &rewriter{checkedUnit: p, renamed: renamed}
	if _, isVar := statement.(*ast.DeclStmt); isVar {
		r.insert(statement.Pos(), "var ") // an ungrouped declaration starts at its names
	}
	return r.apply(statement)
}

func (r *rewriter) apply(node ast.Node) (t template) {
	ast.PreorderStack(node, nil, r.visit)
	slices.SortStableFunc(r.edits, func(a, b edit) int { return int(a.from - b.from) })
	position := node.Pos()
	for _, e := range r.edits {
		if e.from > position {
			t = append(t, r.text(position, e.from))
		}
		t = append(t, e.replacement...)
		position = max(position, e.to)
	}
	return append(t, r.text(position, node.End()))
}

func (r *rewriter) insert(pos token.Pos, parts ...any) {
	r.edits = append(r.edits, edit{pos, pos, concat(parts...)})
}

func (r *rewriter) replace(node ast.Node, parts ...any) {
	r.edits = append(r.edits, edit{node.Pos(), node.End(), concat(parts...)})
}

func (r *rewriter) visit(node ast.Node, parents []ast.Node) bool {
	if statement, ok := node.(ast.Stmt); ok {
		r.insertInterruptChecks(statement, parents)
		r.insertUncheckedErrorWarning(statement, parents)
	}
	switch node := node.(type) {
	case *ast.Ident:
		r.ident(node, parents)
	case *ast.FuncLit:
		r.insert(node.Body.Lbrace+1, r.pollCall([]ast.Node{node}))
	case *ast.ForStmt:
		r.insert(node.Body.Lbrace+1, r.pollCall(parents))
	case *ast.RangeStmt:
		r.insert(node.Body.Lbrace+1, r.pollCall(parents))
	case *ast.BranchStmt:
		if node.Tok == token.GOTO {
			r.insert(node.Pos(), r.pollCall(parents))
		}
	case *ast.GoStmt:
		// Like go, defer evaluates a call's operands immediately and makes the call later.
		prefix := concat(runtimeAlias, ".Go(func(", mangleMarker, "ready func()) { defer")
		r.edits = append(r.edits, edit{node.Go, node.Go + token.Pos(len("go")), prefix})
		r.insert(node.End(), "; ", mangleMarker, "ready() })")
	case *ast.CallExpr:
		if name := r.libraryFunction(node.Fun); startsGoroutine(name) && r.isFunction(node.Args[len(node.Args)-1]) {
			task := node.Args[len(node.Args)-1]
			r.insert(task.Pos(), runtimeAlias, ".Guard(")
			r.insert(task.End(), ")")
		}
	case *ast.ExprStmt:
		// gonbui and stdout use different pipes, so only a flush preserves their order.
		call, isCall := node.X.(*ast.CallExpr)
		if isCall && isDisplay(r.libraryFunction(call.Fun)) && inStatementList(node, parents) {
			r.insert(node.End(), "; ", runtimeAlias, ".Flush()")
		}
	case *ast.SelectorExpr:
		return r.substitute(node)
	}
	return true
}

func startsGoroutine(function string) bool {
	return function == "(*sync.WaitGroup).Go" || function == "time.AfterFunc"
}

func isDisplay(function string) bool {
	return strings.HasPrefix(function, "github.com/janpfeifer/gonb/gonbui.")
}

// isRewritten reports whether the rewriter changes calls to function, among the packages linked into the worker.
func isRewritten(function string) bool {
	return startsGoroutine(function) || isDisplay(function) || function == "os.Exit"
}

func (r *rewriter) isFunction(e ast.Expr) bool { return gotypes.Is[*types.Signature](r.TypeOf(e)) }

// pollCall returns an interrupt check. Code in a function checks the current cell, since any later cell may call it.
func (r *rewriter) pollCall(parents []ast.Node) string {
	if r.inFunction || inFuncLiteral(parents) {
		return runtimeAlias + ".Poll(); "
	}
	return cellParameter + ".Poll(); "
}

func inFuncLiteral(parents []ast.Node) bool {
	return hasParent[*ast.FuncLit](parents)
}

func hasParent[N ast.Node](parents []ast.Node) bool {
	return slices.ContainsFunc(parents, func(node ast.Node) bool {
		_, ok := node.(N)
		return ok
	})
}

// libraryFunction returns the full name of the imported function or method that e selects, or "".
func (p *checkedUnit) libraryFunction(e ast.Expr) string {
	if selector, ok := e.(*ast.SelectorExpr); ok {
		if f, ok := p.Uses[selector.Sel].(*types.Func); ok && f.Pkg() != p.checked {
			return f.FullName()
		}
	}
	return ""
}

// substitute redirects the calls that would terminate the worker, and flag.Parse, to cellruntime.
// It reports whether the selector's children must still be visited.
func (r *rewriter) substitute(selector *ast.SelectorExpr) bool {
	switch name := strings.Replace(r.libraryFunction(selector), "(*log.Logger)", "log", 1); name {
	case "os.Exit":
		r.replace(selector, runtimeAlias, ".Exit")
		return false
	case "flag.Parse":
		r.replace(selector, runtimeAlias, ".ParseFlags")
		return false
	case "log.Fatal", "log.Fatalf", "log.Fatalln":
		if !r.Types[selector.X].IsType() {
			r.insert(selector.Pos(), runtimeAlias, ".", strings.TrimSuffix(selector.Sel.Name, "ln"), "(")
			r.replace(selector.Sel, strings.Replace(selector.Sel.Name, "Fatal", "Print", 1), ")")
		}
	}
	return true
}

func (r *rewriter) ident(ident *ast.Ident, parents []ast.Node) {
	s := r.renamed[ident]
	if s == nil {
		s = r.symbolOf(r.ObjectOf(ident))
	}
	if s != nil {
		r.replace(ident, s)
		if s.kind == variable {
			r.markEscape(s, ident, parents)
		}
	} else if from := r.dotImported(ident, parents); from != nil {
		r.replace(ident, r.packageSymbol(from.Path()), ".", ident.Name)
	} else if r.unused[ident.Pos()] {
		r.insertBlankUse(ident.Name, parents)
	}
}

// dotImported returns the dot-imported package that declares ident, or nil.
func (p *checkedUnit) dotImported(ident *ast.Ident, parents []ast.Node) *types.Package {
	object := p.Uses[ident]
	if object == nil || object.Pkg() == nil || object.Pkg() == p.checked || object.Parent() != object.Pkg().Scope() {
		return nil
	}
	if len(parents) > 0 {
		if selector, ok := parents[len(parents)-1].(*ast.SelectorExpr); ok && selector.Sel == ident {
			return nil
		}
	}
	return object.Pkg()
}

// insertBlankUse avoids the compiler's error for the unused variable name. parents enclose its declaration.
func (r *rewriter) insertBlankUse(name string, parents []ast.Node) {
	for i, parent := range slices.Backward(parents) {
		var body *ast.BlockStmt
		switch parent := parent.(type) {
		case *ast.AssignStmt, *ast.DeclStmt:
			if inStatementList(parent, parents[:i]) {
				r.insert(parent.End(), "; _ = ", name)
				return
			}
		case *ast.CommClause:
			r.insert(parent.Colon+1, "_ = ", name, "; ")
			return
		case *ast.IfStmt:
			body = parent.Body
		case *ast.ForStmt:
			body = parent.Body
		case *ast.RangeStmt:
			body = parent.Body
		case *ast.SwitchStmt:
			body = parent.Body
		case *ast.TypeSwitchStmt:
			body = parent.Body
		}
		if body != nil {
			pos := body.Lbrace
			if len(body.List) > 0 {
				if clause, ok := body.List[0].(*ast.CaseClause); ok {
					pos = clause.Colon
				}
			}
			r.insert(pos+1, "_ = ", name, "; ")
			return
		}
	}
}

// inStatementList reports whether another statement may be inserted after statement.
func inStatementList(statement ast.Node, parents []ast.Node) bool {
	if len(parents) == 0 {
		return true
	}
	switch parent := parents[len(parents)-1].(type) {
	case *ast.BlockStmt, *ast.CaseClause, *ast.LabeledStmt:
		return true
	case *ast.CommClause:
		return parent.Comm != statement
	}
	return false
}
