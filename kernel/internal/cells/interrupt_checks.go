package cells

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"
)

// insertInterruptChecks adds a check after each operation that can block, so that a cell that was
// interrupted while blocked runs no further code when it is unblocked.
func (r *rewriter) insertInterruptChecks(statement ast.Stmt, parents []ast.Node) {
	const check = runtimeAlias + ".CheckInterrupt(); "
	inside := func(blocks bool, bodies ...ast.Stmt) {
		for _, body := range bodies {
			if block, ok := body.(*ast.BlockStmt); ok && blocks {
				r.insert(block.Lbrace+1, check)
			} else if clause, ok := body.(*ast.CaseClause); ok && blocks {
				r.insert(clause.Colon+1, check)
			}
		}
	}
	// Top-level statements are already followed by a poll.
	after := func(blocks bool) {
		if blocks && len(parents) > 0 && inStatementList(statement, parents) {
			r.insert(statement.End(), "; ", strings.TrimSuffix(check, "; "))
		}
	}
	switch s := statement.(type) {
	case *ast.ExprStmt:
		call, isCall := ast.Unparen(s.X).(*ast.CallExpr)
		isBuiltinCall := isCall && r.Types[call.Fun].IsBuiltin() // a terminating panic must stay the last statement
		after(r.mayBlock(s) && !isBuiltinCall)
	case *ast.AssignStmt, *ast.DeclStmt:
		after(r.mayBlock(s))
	case *ast.SendStmt:
		after(true)
	case *ast.CommClause:
		r.insert(s.Colon+1, check)
	case *ast.IfStmt:
		inside(r.mayBlock(s.Init, s.Cond), s.Body, s.Else)
		after(s.Else == nil && r.mayBlock(s.Init, s.Cond))
	case *ast.SwitchStmt:
		inside(r.mayBlock(s.Init, s.Tag), s.Body.List...)
	case *ast.ForStmt:
		inside(r.mayBlock(s.Init, s.Cond, s.Post), s.Body)
	case *ast.RangeStmt:
		_, isChannel := r.TypeOf(s.X).Underlying().(*types.Chan)
		inside(isChannel || r.isFunction(s.X), s.Body)
		after(isChannel || r.isFunction(s.X))
	}
}

// mayBlock excludes arithmetic, where the overhead of a check would be measurable.
func (p *checkedUnit) mayBlock(nodes ...ast.Node) (blocks bool) {
	for _, node := range slices.DeleteFunc(nodes, func(node ast.Node) bool { return node == nil }) {
		ast.Inspect(node, func(node ast.Node) bool {
			switch node := node.(type) {
			case *ast.UnaryExpr:
				blocks = blocks || node.Op == token.ARROW
			case *ast.CallExpr:
				callee := p.Types[node.Fun]
				isMath := strings.HasPrefix(p.libraryFunction(node.Fun), "math")
				blocks = blocks || !callee.IsType() && !callee.IsBuiltin() && !isMath
			case *ast.FuncLit:
				return false
			}
			return !blocks
		})
	}
	return blocks
}
