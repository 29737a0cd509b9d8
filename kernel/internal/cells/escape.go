package cells

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"github.com/decodelab/decodelab/kernel/internal/gotypes"
)

// markEscape sets s.escapes if use lets code other than the cell's top-level statements modify the variable.
func (r *rewriter) markEscape(s *symbol, use ast.Expr, parents []ast.Node) {
	if r.inFunction || inFuncLiteral(parents) || hasParent[*ast.GoStmt](parents) || r.isAddressTaken(use, parents) {
		s.escapes = true
	}
}

func (r *rewriter) isAddressTaken(use ast.Expr, parents []ast.Node) bool {
	for _, parent := range slices.Backward(parents) {
		t := r.TypeOf(use)
		isAggregate := gotypes.Is[*types.Struct](t) || gotypes.Is[*types.Array](t)
		switch parent := parent.(type) {
		case *ast.ParenExpr:
		case *ast.UnaryExpr:
			return parent.Op == token.AND
		case *ast.SelectorExpr:
			if method, isMethod := r.Uses[parent.Sel].(*types.Func); isMethod {
				return !gotypes.Is[*types.Pointer](t) && gotypes.Is[*types.Pointer](method.Signature().Recv().Type())
			}
			if !isAggregate {
				return false
			}
		case *ast.IndexExpr, *ast.SliceExpr:
			return isAggregate
		default:
			return false
		}
		use = parent.(ast.Expr)
	}
	return false
}
