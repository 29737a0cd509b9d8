package cells

import (
	"context"
	"errors"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"github.com/decodelab/decodelab/kernel/internal/gotypes"
	"github.com/decodelab/decodelab/kernel/internal/lexer"
)

const (
	partialCellLabel = "the cell being edited"
	// maxBrokenLines is the number of lines before the cursor that may be dropped to parse the rest.
	maxBrokenLines = 5
	// maxOpenBrackets bounds the number of completions of a truncated cell that are tried.
	maxOpenBrackets = 32
)

// PartialCell is a cell that is being edited, type-checked as far as possible. It embeds a *types.Info.
type PartialCell struct {
	*checkedUnit
	// Ident is the identifier at the cursor, and Parents are its enclosing nodes, outermost first.
	Ident   *ast.Ident
	Parents []ast.Node
}

// Package returns the notebook's package.
func (p *PartialCell) Package() *types.Package { return p.checked }

// CheckPartialCell calls visit with the identifier at code[start:end], if there is one.
// The PartialCell is valid only during the call.
func (n *Notebook) CheckPartialCell(ctx context.Context, code string, start, end int, visit func(*PartialCell)) {
	defer n.removeFilesFrom(n.fset.Base())
	c := n.parseWithRecovery(code, end)
	if c == nil && !lexer.EndsInString(code[:end]) { // fall back to the selector chain alone
		isChainRune := func(r rune) bool { return lexer.IsIdentRune(r) || r == '.' }
		chainStart := len(strings.TrimRightFunc(code[:start], isChainRune))
		chain := []byte(code[:end])
		lexer.BlankOut(chain[:chainStart])
		c = n.parseWithRecovery(string(chain), end)
	}
	if c == nil {
		return
	}
	mainFunc := newBlankFunc(token.NoPos, nestRedeclarations(c.statements))
	ident, parents := n.findIdent(append(listNodes(c.declarations), mainFunc), positionAt(code, start))
	if ident == nil {
		return
	}

	d := n.newCompilation(ctx, &parsedCell{imports: slices.Concat(n.deferred.imports, c.imports)}, nil)
	d.ignoreTypeErrors = true
	_, _ = d.bindImports() // a failed import only leaves its name undefined
	decls := []ast.Decl{mainFunc}
	if len(parents) == 0 || parents[0] != mainFunc {
		decls = toGlobalVariables(c.statements)
	}
	earlier := slices.Concat(n.deferred.allDeclarations(), n.pendingReplay)
	for _, source := range append(removeByName(earlier, listQualifiedNames(c.declarations)), c.declarations...) {
		decls = append(decls, source.Decl)
	}
	for _, decl := range decls {
		for _, name := range (&declaration{Decl: decl}).qualifiedNames() {
			if key, found := d.scope.keyOf(name); found {
				delete(d.scope, key)
			}
		}
	}
	if p, err := d.check(decls, nil); err == nil {
		visit(&PartialCell{checkedUnit: p, Ident: ident, Parents: parents})
	}
}

func (n *Notebook) findIdent(roots []ast.Node, target token.Position) (found *ast.Ident, path []ast.Node) {
	for _, root := range roots {
		ast.PreorderStack(root, nil, func(node ast.Node, parents []ast.Node) bool {
			if ident, ok := node.(*ast.Ident); ok {
				position := n.fset.Position(ident.Pos())
				if position.Line == target.Line && position.Column == target.Column {
					found, path = ident, slices.Clone(parents)
				}
			}
			return true
		})
	}
	return found, path
}

var predeclaredDocs = map[string]string{
	contextName: "ctx is canceled when its cell is interrupted.",
	"must":      "must returns the value, or fails the cell with the error.",
}

// Definition returns the source and the comment of an object of the notebook's package. The source
// is empty unless an earlier cell declared the object as a type, a constant or a function.
func (p *PartialCell) Definition(object types.Object) (source, comment string) {
	key := scopeKey{name: object.Name()}
	if f, ok := object.(*types.Func); ok && f.Signature().Recv() != nil {
		if named, ok := gotypes.Dereference(f.Signature().Recv().Type()).(*types.Named); ok {
			key.owner = p.symbolsByName[named.Obj().Name()]
		}
	}
	b, bound := p.scope[key]
	bound = bound && (key.owner != nil || object.Parent() == p.checked.Scope())
	switch {
	case bound && b.kind == builtin:
		return "", predeclaredDocs[key.name]
	case !bound || b.source == nil:
		return "", p.commentAbove(object.Pos())
	}
	if f, ok := b.source.Decl.(*ast.FuncDecl); ok {
		return p.text(f.Pos(), f.Body.Pos()), p.commentAbove(f.Pos())
	}
	return p.sourceOf(b.source.Decl), p.commentAbove(b.source.Pos())
}

// commentAbove returns the line comments that directly precede the line of pos.
func (n *Notebook) commentAbove(pos token.Pos) string {
	position := n.fset.Position(pos)
	var comment []string
	for line := position.Line - 1; line > 0; line-- {
		location, _ := n.Location(position.Filename, line, 0)
		text, isComment := strings.CutPrefix(strings.TrimSpace(location.text), "//")
		if !isComment {
			break
		}
		comment = append(comment, strings.TrimSpace(text))
	}
	slices.Reverse(comment)
	return strings.Join(comment, "\n")
}

// toGlobalVariables declares the statements' variables at file scope, where the cell's functions see them.
func toGlobalVariables(statements []ast.Stmt) (decls []ast.Decl) {
	for _, statement := range statements {
		if assignment, ok := statement.(*ast.AssignStmt); ok && assignment.Tok == token.DEFINE {
			spec := &ast.ValueSpec{Names: assignedIdents(assignment), Values: assignment.Rhs}
			if len(spec.Names) > 0 {
				decls = append(decls, &ast.GenDecl{Tok: token.VAR, Specs: []ast.Spec{spec}})
			}
		} else if group := varDecl(statement); group != nil {
			decls = append(decls, group)
		}
	}
	return decls
}

// parseWithRecovery parses code, or code[:end] with its brackets closed. Positions before end are preserved.
func (n *Notebook) parseWithRecovery(code string, end int) *parsedCell {
	for range maxBrokenLines {
		brokenLine := strings.Count(code[:end], "\n") + 1
		for _, attempt := range append([]string{code}, closeBrackets(code[:end])...) {
			c, err := n.parse(Cell{Label: partialCellLabel, Text: attempt, Code: attempt})
			diagnostics, isSyntaxError := errors.AsType[Diagnostics](err)
			if !isSyntaxError {
				return c
			}
			brokenLine = min(brokenLine, diagnostics[0].Line)
		}
		lines := strings.SplitAfter(code[:end], "\n")
		if brokenLine < 1 || brokenLine == len(lines) {
			break
		}
		line := []byte(lines[brokenLine-1])
		lexer.BlankOut(line)
		lines[brokenLine-1] = string(line)
		code = strings.Join(lines, "") + code[end:]
	}
	return nil
}

var closingBrackets = map[token.Token]string{token.LPAREN: ")", token.LBRACK: "]", token.LBRACE: "}"}

// closeBrackets returns code with its open brackets closed, and variants that also finish an
// incomplete statement at one nesting level.
func closeBrackets(code string) (attempts []string) {
	var closers string
	for _, bracket := range lexer.OpenBrackets(code) {
		closers += closingBrackets[bracket.Token]
	}
	attempts = append(attempts, code+closers)
	for _, ending := range []string{" {}", ":", "()", "; {}", "; true {}", ";; {}"} {
		for level := range min(len(closers), maxOpenBrackets) + 1 {
			attempts = append(attempts, code+closers[:level]+ending+closers[level:])
		}
	}
	return attempts
}

// removeFilesFrom frees the files that were parsed since the file set's base was base.
func (n *Notebook) removeFilesFrom(base int) {
	for _, file := range slices.Collect(n.fset.Iterate) {
		if file.Base() >= base {
			n.fset.RemoveFile(file)
			delete(n.parsedSources, file)
		}
	}
}
