package cells

import (
	"go/ast"
	"go/types"
	"slices"

	"github.com/decodelab/decodelab/kernel/internal/lowering"
	"github.com/decodelab/decodelab/kernel/internal/wire"
)

// lower returns the IR of the cell's statements, or nil if they must be compiled. The statements must
// have been rewritten, which binds their variables and finds those that escape.
func (p *checkedUnit) lower(resultExpr ast.Expr) *wire.IR {
	cell := lowering.Cell{
		FileSet:        p.fset,
		Info:           p.Info,
		Package:        p.checked,
		Resolve:        p.resolveForLowering,
		IsRewritten:    func(e ast.Expr) bool { return isRewritten(p.libraryFunction(e)) },
		SuppressResult: p.cell.suppressResult,
	}
	for _, statement := range p.cell.statements {
		annotated := lowering.Statement{
			Stmt:           statement,
			Declares:       len(declaredIdents(statement)) > 0,
			UncheckedError: p.findUncheckedError(statement, nil),
			Location:       p.formatLocation(statement.Pos()),
		}
		if expression, ok := statement.(*ast.ExprStmt); ok && expression.X == resultExpr {
			annotated.IsResult, annotated.Fallible = p.isResult(resultExpr)
		}
		cell.Statements = append(cell.Statements, annotated)
	}
	return lowering.Lower(cell)
}

func (p *checkedUnit) resolveForLowering(object types.Object) lowering.Binding {
	s := p.symbolOf(object)
	isNotebookType := func(part *symbol) bool { return part.kind == typeName }
	switch {
	case s == nil:
	case s.kind == builtin && s.name == contextName:
		return lowering.Binding{Kind: lowering.Context}
	case s.kind == builtin:
		return lowering.Binding{Kind: lowering.Must}
	// Reflection would see a notebook type as it was before it gained a method.
	case s.hasRuntimeID && !slices.ContainsFunc(s.stubDecl.referencedSymbols(), isNotebookType):
		return lowering.Binding{Kind: lowering.Variable, ID: s.id, Escapes: s.escapes}
	}
	return lowering.Binding{Kind: lowering.Unsupported}
}
