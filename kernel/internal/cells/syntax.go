package cells

import (
	"go/ast"
	"go/token"
	"slices"
	"strings"
)

// declaredIdents lists the identifiers that a declaration or a statement declares at the top level.
func declaredIdents(node ast.Node) (idents []*ast.Ident) {
	switch node := node.(type) {
	case *ast.AssignStmt:
		for _, target := range node.Lhs {
			if ident, ok := target.(*ast.Ident); ok && node.Tok == token.DEFINE {
				idents = append(idents, ident)
			}
		}
	case *ast.DeclStmt:
		return declaredIdents(node.Decl)
	case *ast.GenDecl:
		for _, spec := range node.Specs {
			idents = append(idents, declaredIdents(spec)...)
		}
	case *ast.ValueSpec:
		idents = append(idents, node.Names...)
	case *ast.TypeSpec:
		idents = append(idents, node.Name)
	case *ast.FuncDecl:
		if node.Recv == nil && !isEntryFunction(node) {
			idents = append(idents, node.Name)
		}
	}
	return slices.DeleteFunc(idents, func(ident *ast.Ident) bool { return ident.Name == "_" })
}

// isEntryFunction reports whether f is main or init, which run with their cell and are not bound.
func isEntryFunction(f *ast.FuncDecl) bool {
	return f.Recv == nil && (f.Name.Name == "main" || f.Name.Name == "init")
}

func isInit(decl ast.Decl) bool {
	f, ok := decl.(*ast.FuncDecl)
	return ok && f.Recv == nil && (f.Name.Name == "init" || strings.HasPrefix(f.Name.Name, "init_")) &&
		f.Type.TypeParams.NumFields()+f.Type.Params.NumFields()+f.Type.Results.NumFields() == 0
}

// methodName returns empty strings if decl is not a method.
func methodName(decl ast.Decl) (receiver, method string) {
	f, ok := decl.(*ast.FuncDecl)
	if !ok || f.Recv.NumFields() == 0 {
		return "", ""
	}
	for node := range ast.Preorder(f.Recv.List[0].Type) {
		if ident, ok := node.(*ast.Ident); ok {
			return ident.Name, f.Name.Name
		}
	}
	return "", ""
}

// collectIdentNames returns the set of the names of all identifiers in roots.
func collectIdentNames[N ast.Node](roots ...N) map[string]bool {
	names := map[string]bool{}
	for _, root := range roots {
		for node := range ast.Preorder(root) {
			if ident, ok := node.(*ast.Ident); ok {
				names[ident.Name] = true
			}
		}
	}
	return names
}

// listSelectedNames lists the Y of every selector x.Y in node.
func listSelectedNames(node ast.Node, x string) (selected []string) {
	for node := range ast.Preorder(node) {
		if selector, ok := node.(*ast.SelectorExpr); ok {
			if base, ok := selector.X.(*ast.Ident); ok && base.Name == x {
				selected = append(selected, selector.Sel.Name)
			}
		}
	}
	return selected
}

// orderVariables sorts the cell's leading var declarations into Go's package initialization order:
// each follows those that it references, directly or through the cell's functions.
func (c *parsedCell) orderVariables() {
	count := 0
	declaredBy := map[string][]ast.Node{}
	for ; count < len(c.statements); count++ {
		if _, ok := c.statements[count].(*ast.DeclStmt); !ok {
			break
		}
		for _, ident := range declaredIdents(c.statements[count]) {
			if declaredBy[ident.Name] != nil {
				return // a Go file cannot redeclare a variable, so keep the source order
			}
			declaredBy[ident.Name] = []ast.Node{c.statements[count]}
		}
	}
	for _, d := range c.declarations {
		if f, ok := d.Decl.(*ast.FuncDecl); ok {
			declaredBy["."+f.Name.Name] = append(declaredBy["."+f.Name.Name], f)
			if f.Recv == nil {
				declaredBy[f.Name.Name] = append(declaredBy[f.Name.Name], f)
			}
		}
	}

	var ordered []ast.Stmt
	seen := map[ast.Node]bool{}
	var visit func(nodes ...ast.Node)
	var mentions func(node ast.Node) bool
	mentions = func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.Ident:
			visit(declaredBy[node.Name]...)
		case *ast.SelectorExpr:
			ast.Inspect(node.X, mentions)
			visit(declaredBy["."+node.Sel.Name]...)
			return false
		}
		return true
	}
	visit = func(nodes ...ast.Node) {
		for _, node := range nodes {
			if !seen[node] {
				seen[node] = true
				ast.Inspect(node, mentions)
				if statement, ok := node.(ast.Stmt); ok {
					ordered = append(ordered, statement)
				}
			}
		}
	}
	for _, statement := range c.statements[:count] {
		visit(statement)
	}
	copy(c.statements, ordered)
}
