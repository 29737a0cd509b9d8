// Package lowering translates a type-checked cell that only calls, selects and assigns to the
// interpreter's IR. It bails out wherever reflection could behave differently from the compiler.
package lowering

import (
	"go/ast"
	"go/token"
	"go/types"

	"github.com/decodelab/decodelab/kernel/internal/wire"
)

// Cell is a type-checked cell.
type Cell struct {
	FileSet    *token.FileSet
	Info       *types.Info
	Package    *types.Package
	Statements []Statement
	// SuppressResult is set if the last expression is evaluated but not displayed.
	SuppressResult bool
	// Resolve describes an object of Package.
	Resolve func(types.Object) Binding
	// IsRewritten reports whether the cell compiler changes calls to the function that e selects.
	IsRewritten func(e ast.Expr) bool
}

// Statement is a top-level statement, with the annotations that wire.Statement documents.
type Statement struct {
	ast.Stmt
	Declares, IsResult, Fallible bool
	UncheckedError               *ast.Ident
	Location                     string
}

// Binding is what a notebook's identifier refers to.
type Binding struct {
	Kind BindingKind
	// ID and Escapes describe a Variable. Escapes is set if a call may modify it.
	ID      int
	Escapes bool
}

// BindingKind classifies a Binding.
type BindingKind int

// The kinds of Binding. A function is a Variable.
const (
	Unsupported BindingKind = iota
	Variable
	Context
	Must
)

// irBuilder lowers one statement.
type irBuilder struct {
	*types.Info
	cell Cell
	// hasRead is set once the statement has read memory that a call could modify, or could have panicked.
	// Go does not specify the order of such a read and a later call.
	hasRead bool
}

// bailout is the panic that ends Lower.
type bailout struct{}

func require(condition bool) {
	if !condition {
		panic(bailout{})
	}
}

// Lower returns nil if the cell must be compiled.
func Lower(cell Cell) (ir *wire.IR) {
	defer func() {
		if recovered := recover(); recovered == (bailout{}) {
			ir = nil
		} else if recovered != nil {
			panic(recovered)
		}
	}()
	ir = &wire.IR{Label: cell.FileSet.Position(cell.Statements[0].Pos()).Filename}
	for _, statement := range cell.Statements {
		b := irBuilder{Info: cell.Info, cell: cell}
		lowered := b.lowerStatement(statement.Stmt)
		lowered.Line = b.line(statement.Pos())
		lowered.Declares = statement.Declares
		lowered.IsResult = statement.IsResult
		lowered.Fallible = statement.Fallible
		lowered.Show = !cell.SuppressResult
		if statement.UncheckedError != nil {
			lowered.UncheckedError = b.lowerTarget(statement.UncheckedError)
			lowered.Location = statement.Location
		}
		ir.Statements = append(ir.Statements, lowered)
	}
	return ir
}

func (b *irBuilder) line(pos token.Pos) int { return b.cell.FileSet.Position(pos).Line }

func (b *irBuilder) lowerStatement(statement ast.Stmt) wire.Statement {
	switch statement := statement.(type) {
	case *ast.ExprStmt:
		require(!b.Types[statement.X].IsNil())
		return b.lowerAssignment(nil, []ast.Expr{statement.X})
	case *ast.IncDecStmt:
		op := token.ADD
		if statement.Tok == token.DEC {
			op = token.SUB
		}
		one := &wire.Node{Op: wire.Constant, Type: b.lowerType(b.TypeOf(statement.X)), Text: []byte("1")}
		return b.lowerUpdate(statement.X, op, statement.TokPos, func() *wire.Node { return one })
	case *ast.AssignStmt:
		if statement.Tok == token.ASSIGN || statement.Tok == token.DEFINE {
			return b.lowerAssignment(statement.Lhs, statement.Rhs)
		}
		op := statement.Tok - token.ADD_ASSIGN + token.ADD
		operand := func() *wire.Node { return b.lowerExpr(statement.Rhs[0]) }
		return b.lowerUpdate(statement.Lhs[0], op, statement.TokPos, operand)
	case *ast.DeclStmt:
		spec := statement.Decl.(*ast.GenDecl).Specs[0].(*ast.ValueSpec)
		var targets []ast.Expr
		for _, name := range spec.Names {
			targets = append(targets, name)
		}
		return b.lowerAssignment(targets, spec.Values)
	}
	panic(bailout{})
}

func (b *irBuilder) lowerAssignment(targets, values []ast.Expr) (lowered wire.Statement) {
	for _, target := range targets {
		_, isIdent := target.(*ast.Ident)
		require(isIdent || len(targets) == 1)
		lowered.Targets = append(lowered.Targets, b.lowerTarget(target))
	}
	lowered.Values = b.lowerExprs(values)
	if len(values) == 1 && len(targets) == 2 && lowered.Values[0].Op != wire.Call {
		value := lowered.Values[0]
		okType := b.TypeOf(targets[1])
		require(value.Op == wire.Index || value.Op == wire.Assert)
		require(lowered.Targets[1] == nil || types.Identical(okType, types.Typ[types.Bool]))
		value.CommaOK = true
	}
	return lowered
}

// lowerUpdate lowers target op= operand.
func (b *irBuilder) lowerUpdate(
	target ast.Expr, op token.Token, pos token.Pos, operand func() *wire.Node,
) wire.Statement {
	destination := b.lowerTarget(target)
	value := b.lowerBinary(op, pos, b.TypeOf(target), b.lowerExpr(target), operand())
	return wire.Statement{Targets: []*wire.Node{destination}, Values: []*wire.Node{value}}
}

// lowerTarget returns nil for the blank identifier. A target is evaluated after the values, so it
// must not contain a call.
func (b *irBuilder) lowerTarget(e ast.Expr) *wire.Node {
	for node := range ast.Preorder(e) {
		_, isCall := node.(*ast.CallExpr)
		require(!isCall)
	}
	ident, isIdent := e.(*ast.Ident)
	if !isIdent {
		return b.lowerExpr(e)
	}
	if ident.Name == "_" {
		return nil
	}
	hadRead := b.hasRead
	node := b.lowerIdent(ident)
	b.hasRead = hadRead
	require(node.Op == wire.Variable)
	if b.Defs[ident] != nil {
		node.Type = b.lowerType(b.Defs[ident].Type())
	}
	return node
}

func (b *irBuilder) lowerIdent(ident *ast.Ident) *wire.Node {
	object := b.ObjectOf(ident)
	if object.Pkg() != b.cell.Package {
		_, isVariable := object.(*types.Var)
		b.markReadIf(isVariable)
		return &wire.Node{Op: wire.Symbol, Package: object.Pkg().Path(), Name: ident.Name}
	}
	binding := b.cell.Resolve(object)
	if binding.Kind == Context {
		return &wire.Node{Op: wire.Context}
	}
	require(binding.Kind == Variable)
	b.markReadIf(binding.Escapes)
	return &wire.Node{Op: wire.Variable, ID: binding.ID}
}

func (b *irBuilder) markReadIf(condition bool) { b.hasRead = b.hasRead || condition }

func (b *irBuilder) lowerType(t types.Type) *wire.Node {
	switch t := types.Unalias(types.Default(t)).(type) {
	case *types.Basic:
		return &wire.Node{Name: types.Typ[t.Kind()].Name()}
	case *types.Interface:
		require(t.Empty())
		return &wire.Node{Name: "any"}
	case *types.Named:
		require(t.Obj().Pkg() != b.cell.Package && t.TypeArgs() == nil)
		return &wire.Node{Package: packagePath(t.Obj()), Name: t.Obj().Name()}
	case *types.Pointer:
		return &wire.Node{Op: wire.PointerTo, Args: []*wire.Node{b.lowerType(t.Elem())}}
	case *types.Slice:
		return &wire.Node{Op: wire.SliceOf, Args: []*wire.Node{b.lowerType(t.Elem())}}
	case *types.Map:
		return &wire.Node{Op: wire.MapOf, Args: []*wire.Node{b.lowerType(t.Key()), b.lowerType(t.Elem())}}
	}
	panic(bailout{})
}

func packagePath(object types.Object) string {
	if object.Pkg() == nil {
		return ""
	}
	return object.Pkg().Path()
}
