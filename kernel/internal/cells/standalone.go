package cells

import (
	"context"
	"errors"
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Standalone is a cell as an ordinary Go program, with the earlier declarations that it depends on.
// A variable is included as its var declaration, and so without its live value.
type Standalone struct {
	Source string
	// Tests are the cell's own tests and benchmarks.
	Tests []string

	declared parsedCell
}

var testName = regexp.MustCompile(`^(Test|Benchmark|Example|Fuzz)`)

// Standalone does not change what later cells see. If test is set, the program includes all earlier tests.
func (n *Notebook) Standalone(ctx context.Context, input Cell, test bool) (*Standalone, error) {
	c, err := n.parse(input)
	if err != nil {
		return nil, err
	}
	s := &Standalone{declared: parsedCell{imports: c.imports}}
	current := slices.Clone(c.declarations)
	var body []ast.Stmt
	for _, d := range c.declarations {
		if f, ok := d.Decl.(*ast.FuncDecl); !ok || !isEntryFunction(f) {
			s.declared.declarations = append(s.declared.declarations, d)
			if ok && f.Recv == nil && testName.MatchString(f.Name.Name) {
				s.Tests = append(s.Tests, f.Name.Name)
			}
		}
	}
	for _, statement := range c.statements {
		if group := varDecl(statement); group != nil && body == nil {
			current = append(current, &declaration{Decl: group})
			s.declared.statements = append(s.declared.statements, statement)
		} else {
			body = append(body, statement)
		}
	}
	mainFunc := newBlankFunc(token.NoPos, &ast.BlockStmt{List: body})
	edit := n.planEdit(input, c)
	earlier := slices.DeleteFunc(removeByName(n.sourceDeclarations(), listQualifiedNames(current)), edit.isObsolete)
	allDeclarations := append(reachableDeclarations(earlier, append(listNodes(current), mainFunc.Body), test), current...)

	d := n.newCompilation(ctx, &parsedCell{imports: slices.Concat(n.deferred.imports, c.imports)}, nil)
	maps.DeleteFunc(d.scope, func(_ scopeKey, b binding) bool { return b.kind != packageKind && b.kind != builtin })
	if _, err := d.bindImports(); err != nil {
		return nil, err
	}
	decls := []ast.Decl{mainFunc}
	for _, source := range allDeclarations {
		decls = append(decls, source.Decl)
		for _, ident := range declaredIdents(source.Decl) {
			delete(d.scope, scopeKey{name: ident.Name})
		}
	}
	p, err := d.check(decls, nil)
	if err != nil {
		return nil, n.explainLiveValues(err)
	}
	s.Source = p.renderProgram(allDeclarations, body, c.hasBlock)
	return s, nil
}

func (n *Notebook) explainLiveValues(err error) error {
	diagnostics, _ := errors.AsType[Diagnostics](err)
	for i, diagnostic := range diagnostics {
		name, undefined := strings.CutPrefix(diagnostic.Message, "undefined: ")
		if b, bound := n.scope[scopeKey{name: name}]; undefined && bound && b.kind == variable {
			diagnostics[i].Message = name + " exists only in the worker, and this cell is a standalone program; " +
				"declare it with var"
		}
	}
	return err
}

// sourceDeclarations lists all current declarations, including the var declarations that are fully in effect.
func (n *Notebook) sourceDeclarations() []*declaration {
	found := slices.Concat(n.pendingReplay, n.listReplayable())
	for key, b := range n.scope {
		isSuperseded := func(ident *ast.Ident) bool { return n.scope[scopeKey{name: ident.Name}].varDecl != b.varDecl }
		if b.varDecl != nil && declaredIdents(b.varDecl)[0].Name == key.name &&
			!slices.ContainsFunc(declaredIdents(b.varDecl), isSuperseded) {
			found = append(found, &declaration{Decl: b.varDecl})
		}
	}
	later := n.deferred.allDeclarations()
	found = append(removeByName(found, listQualifiedNames(later)), later...)
	slices.SortFunc(found, compareDeclarations)
	return found
}

// allDeclarations includes the variables. All of the cell's statements must be var declarations.
func (c *parsedCell) allDeclarations() []*declaration {
	declarations := slices.Clone(c.declarations)
	for _, statement := range c.statements {
		declarations = append(declarations, &declaration{Decl: varDecl(statement)})
	}
	return declarations
}

func (c *parsedCell) removeDeclarations(qualifiedNames []string) {
	c.declarations = removeByName(c.declarations, qualifiedNames)
	c.statements = slices.DeleteFunc(c.statements, func(statement ast.Stmt) bool {
		return len(removeByName([]*declaration{{Decl: varDecl(statement)}}, qualifiedNames)) == 0
	})
}

func listQualifiedNames(declarations []*declaration) (qualifiedNames []string) {
	for _, d := range declarations {
		qualifiedNames = append(qualifiedNames, d.qualifiedNames()...)
	}
	return qualifiedNames
}

func listNodes(declarations []*declaration) (nodes []ast.Node) {
	for _, d := range declarations {
		nodes = append(nodes, d.Decl)
	}
	return nodes
}

func removeByName(declarations []*declaration, qualifiedNames []string) []*declaration {
	return slices.DeleteFunc(declarations, func(d *declaration) bool { return d.declaresAny(qualifiedNames) })
}

// reachableDeclarations omits what roots do not reference, such as a variable that loads a model.
func reachableDeclarations(declarations []*declaration, roots []ast.Node, tests bool) (found []*declaration) {
	for len(roots) > 0 {
		mentioned := collectIdentNames(roots...)
		before := len(found)
		declarations = slices.DeleteFunc(declarations, func(d *declaration) bool {
			_, isFunction := d.Decl.(*ast.FuncDecl)
			definesFlag := !isFunction && len(listSelectedNames(d.Decl, "flag")) > 0
			isRequired := isInit(d.Decl) || definesFlag || slices.ContainsFunc(d.qualifiedNames(), func(name string) bool {
				name, _, _ = strings.Cut(name, ".")
				return mentioned[name] || tests && isFunction && testName.MatchString(name)
			})
			if isRequired {
				found = append(found, d)
			}
			return isRequired
		})
		roots = listNodes(found[before:])
	}
	slices.SortFunc(found, compareDeclarations)
	return found
}

// sourceOf returns the source of decl, with the keyword that an ungrouped declaration lacks.
func (n *Notebook) sourceOf(decl ast.Decl) string {
	if group, ok := decl.(*ast.GenDecl); ok && group.Tok != token.CONST {
		return group.Tok.String() + " " + n.text(decl.Pos(), decl.End())
	}
	return n.text(decl.Pos(), decl.End())
}

// predeclaredSource defines ctx and must for a standalone program.
var predeclaredSource = map[string]struct{ imports, text string }{
	"ctx":  {"import " + mangleMarker + "context \"context\"\n", "var ctx = " + mangleMarker + "context.Background()\n"},
	"must": {"", "func must[T any](value T, err error) T {\n\tif err != nil {\n\t\tpanic(err)\n\t}\n\treturn value\n}\n"},
}

func (p *checkedUnit) renderProgram(declarations []*declaration, body []ast.Stmt, parsesFlags bool) string {
	imports, helpers := map[string]bool{}, map[string]bool{}
	for key, b := range p.scope {
		if strings.HasPrefix(key.name, "_ ") {
			imports[fmt.Sprintf("import _ %q\n", b.name)] = true
		}
	}
	for _, root := range append(listNodes(declarations), &ast.BlockStmt{List: body}) {
		ast.PreorderStack(root, nil, func(node ast.Node, parents []ast.Node) bool {
			ident, _ := node.(*ast.Ident)
			if name, ok := p.Uses[ident].(*types.PkgName); ok {
				imports[fmt.Sprintf("import %s %q\n", name.Name(), name.Imported().Path())] = true
			} else if from := p.dotImported(ident, parents); from != nil {
				imports[fmt.Sprintf("import . %q\n", from.Path())] = true
			} else if s := p.symbolOf(p.Uses[ident]); s != nil && s.kind == builtin {
				imports[predeclaredSource[s.name].imports] = true
				helpers[predeclaredSource[s.name].text] = true
			}
			return true
		})
	}

	var text, inits strings.Builder
	write := func(pos token.Pos, source string) {
		position := p.fset.Position(pos)
		fmt.Fprintf(&text, "//line %s:%d\n%s\n", position.Filename, position.Line, source)
	}
	entry := "main"
	for _, d := range declarations {
		write(d.Pos(), p.sourceOf(d.Decl))
		if f, ok := d.Decl.(*ast.FuncDecl); ok && isInit(f) && f.Name.Name != "init" {
			fmt.Fprintf(&inits, "func init() { %s() }\n", f.Name.Name)
		} else if ok && isEntryFunction(f) && f.Name.Name == "main" {
			entry = "init"
		}
	}
	fmt.Fprintf(&text, "%sfunc %s() {\n", inits.String(), entry)
	if parsesFlags {
		imports["import "+mangleMarker+"flag \"flag\"\n"] = true
		text.WriteString(mangleMarker + "flag.Parse()\n")
	}
	for _, statement := range body {
		if group := varDecl(statement); group != nil {
			write(statement.Pos(), p.sourceOf(group))
		} else {
			write(statement.Pos(), p.text(statement.Pos(), statement.End()))
		}
	}
	head := slices.Concat(slices.Sorted(maps.Keys(imports)), slices.Sorted(maps.Keys(helpers)))
	return "package main\n" + strings.Join(head, "") + text.String() + "}\n"
}

// DeferDeclarations queues a standalone program's declarations for the next cell that runs in the worker.
func (n *Notebook) DeferDeclarations(s *Standalone) {
	n.deferred.removeDeclarations(listQualifiedNames(s.declared.allDeclarations()))
	n.deferred.imports = append(n.deferred.imports, s.declared.imports...)
	n.deferred.declarations = append(n.deferred.declarations, s.declared.declarations...)
	n.deferred.statements = append(n.deferred.statements, s.declared.statements...)
}

// HasDeferred reports whether any declarations are queued.
func (n *Notebook) HasDeferred() bool {
	return len(n.deferred.imports)+len(n.deferred.allDeclarations()) > 0
}

// DropDeferred empties the queue, once CompileDeferred has been attempted.
func (n *Notebook) DropDeferred() { n.deferred = parsedCell{} }

// CompileDeferred is Compile for the queued declarations.
func (n *Notebook) CompileDeferred(ctx context.Context) (*Program, error) {
	n.deferred.isReplay = true
	n.deferred.orderVariables()
	return n.compile(ctx, &n.deferred, &cellEdit{declaredNames: n.deferred.declaredNames()})
}
