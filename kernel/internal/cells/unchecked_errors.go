package cells

import (
	"go/ast"
	"go/types"
	"slices"
	"strconv"
)

// insertUncheckedErrorWarning adds a run-time warning after an assignment to err that the cell never reads.
// It replaces the compiler's unused-variable error, which notebooks do not have.
func (r *rewriter) insertUncheckedErrorWarning(statement ast.Stmt, parents []ast.Node) {
	if r.inFunction || inFuncLiteral(parents) || !inStatementList(statement, parents) {
		return
	}
	ident := r.findUncheckedError(statement, parents)
	if ident == nil {
		return
	}
	var name any = ident.Name
	if s := r.renamed[ident]; s != nil {
		name = s
	} else if s := r.symbolOf(r.ObjectOf(ident)); s != nil {
		name = s
	}
	location := strconv.Quote(r.formatLocation(statement.Pos()))
	r.insert(statement.End(), "; ", runtimeAlias, ".WarnUncheckedError(", name, ", ", location, ")")
}

// findUncheckedError returns the err that statement assigns and nothing reads, or nil.
func (p *checkedUnit) findUncheckedError(statement ast.Stmt, parents []ast.Node) *ast.Ident {
	for _, ident := range assignedIdents(statement) {
		object := p.ObjectOf(ident)
		isErr := ident.Name == "err" && object != nil && types.Identical(object.Type(), errorType)
		if isErr && !p.isRead(object, statement, parents) {
			return ident
		}
	}
	return nil
}

var errorType = types.Universe.Lookup("error").Type()

// assignedIdents lists the identifiers that statement assigns or declares.
func assignedIdents(statement ast.Node) (idents []*ast.Ident) {
	assignment, ok := statement.(*ast.AssignStmt)
	if !ok {
		return declaredIdents(statement)
	}
	for _, target := range assignment.Lhs {
		if ident, ok := target.(*ast.Ident); ok {
			idents = append(idents, ident)
		}
	}
	return idents
}

// isRead is conservative: any read in an enclosing loop or in a closure counts.
func (p *checkedUnit) isRead(object types.Object, assignment ast.Stmt, parents []ast.Node) (read bool) {
	siblings := p.cell.statements
	from, end := assignment.End(), siblings[len(siblings)-1].End()
	for _, parent := range parents {
		switch parent.(type) {
		case *ast.ForStmt, *ast.RangeStmt:
			from = min(from, parent.Pos())
		}
	}
	if len(parents) > 0 {
		siblings = nil
		if block, ok := parents[len(parents)-1].(*ast.BlockStmt); ok && from == assignment.End() {
			siblings = block.List
		}
	}
	isObject := func(ident *ast.Ident) bool { return p.ObjectOf(ident) == object }
	for _, later := range siblings { // the next assignment in the same block overwrites the value
		if later.Pos() > assignment.Pos() && slices.ContainsFunc(assignedIdents(later), isObject) {
			end = min(end, later.End())
		}
	}
	for _, statement := range p.cell.statements {
		ast.PreorderStack(statement, nil, func(node ast.Node, parents []ast.Node) bool {
			ident, _ := node.(*ast.Ident)
			if p.Uses[ident] == object && !slices.Contains(assignedIdents(parents[len(parents)-1]), ident) {
				read = read || inFuncLiteral(parents) || from <= ident.Pos() && ident.Pos() < end
			}
			return !read
		})
	}
	return read
}
