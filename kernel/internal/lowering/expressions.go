package lowering

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"math"
	"slices"
	"strconv"

	"github.com/decodelab/decodelab/kernel/internal/gotypes"
	"github.com/decodelab/decodelab/kernel/internal/wire"
)

func (b *irBuilder) lowerExprs(list []ast.Expr) (nodes []*wire.Node) {
	for _, e := range list {
		nodes = append(nodes, b.lowerExpr(e))
	}
	return nodes
}

func (b *irBuilder) lowerExpr(e ast.Expr) *wire.Node {
	typeAndValue := b.Types[e]
	if typeAndValue.Value != nil {
		return b.lowerConstant(typeAndValue)
	}
	if typeAndValue.IsNil() {
		return &wire.Node{Op: wire.Nil}
	}
	switch e := e.(type) {
	case *ast.ParenExpr:
		return b.lowerExpr(e.X)
	case *ast.Ident:
		return b.lowerIdent(e)
	case *ast.SelectorExpr:
		return b.lowerSelector(e)
	case *ast.CallExpr:
		return b.lowerCall(e)
	case *ast.CompositeLit:
		return b.lowerLiteral(e)
	case *ast.IndexExpr:
		require(gotypes.Is[*types.Map](b.TypeOf(e.X)) || b.isSliceOrString(e.X) && b.isSigned(e.Index))
		return b.markRead(b.newNode(wire.Index, e.Lbrack, e.X, e.Index))
	case *ast.SliceExpr:
		return b.lowerSlice(e)
	case *ast.StarExpr:
		node := b.newNode(wire.Unary, e.Star, e.X)
		node.Token = token.MUL
		return b.markRead(node)
	case *ast.TypeAssertExpr:
		// The compiler evaluates an assertion as early as a call, which decides between two panics.
		require(!b.hasRead && !types.IsInterface(b.TypeOf(e.Type)))
		node := b.newNode(wire.Assert, e.Lparen, e.X)
		node.Type = b.lowerType(b.TypeOf(e.Type))
		return b.markRead(node)
	case *ast.UnaryExpr:
		require(e.Op == token.AND || e.Op == token.NOT || e.Op == token.SUB)
		node := b.newNode(wire.Unary, e.OpPos, e.X)
		node.Token = e.Op
		node.Type = b.lowerType(b.TypeOf(e))
		return node
	case *ast.BinaryExpr:
		x, y := types.Default(b.TypeOf(e.X)), types.Default(b.TypeOf(e.Y))
		comparesWithNil := b.Types[e.X].IsNil() || b.Types[e.Y].IsNil()
		require(types.Identical(x, y) || comparesWithNil || types.IsInterface(x) && types.IsInterface(y))
		node := b.lowerBinary(e.Op, e.OpPos, b.TypeOf(e), b.lowerExpr(e.X), b.lowerExpr(e.Y))
		b.markReadIf(!gotypes.Is[*types.Basic](x)) // such a comparison may panic
		return node
	}
	panic(bailout{})
}

func (b *irBuilder) newNode(op wire.Op, pos token.Pos, operands ...ast.Expr) *wire.Node {
	return &wire.Node{Op: op, Line: b.line(pos), Args: b.lowerExprs(operands)}
}

// markRead records that node reads memory or may panic.
func (b *irBuilder) markRead(node *wire.Node) *wire.Node {
	b.hasRead = true
	return node
}

func (b *irBuilder) isSigned(e ast.Expr) bool { return !gotypes.HasInfo(b.TypeOf(e), types.IsUnsigned) }

func (b *irBuilder) isSliceOrString(e ast.Expr) bool {
	return gotypes.Is[*types.Slice](b.TypeOf(e)) || gotypes.HasInfo(b.TypeOf(e), types.IsString)
}

func (b *irBuilder) lowerSlice(e *ast.SliceExpr) *wire.Node {
	// The compiler evaluates a slice expression as early as a call, which decides between two panics.
	require(!b.hasRead && !e.Slice3 && b.isSliceOrString(e.X))
	node := b.newNode(wire.Slice, e.Lbrack, e.X)
	for _, bound := range []ast.Expr{e.Low, e.High} {
		var boundNode *wire.Node
		if bound != nil {
			require(b.isSigned(bound))
			boundNode = b.lowerExpr(bound)
		}
		node.Args = append(node.Args, boundNode)
	}
	return b.markRead(node)
}

func (b *irBuilder) lowerConstant(typeAndValue types.TypeAndValue) *wire.Node {
	t, value := types.Default(typeAndValue.Type), typeAndValue.Value
	text := value.ExactString()
	switch {
	case gotypes.HasInfo(t, types.IsString):
		text = constant.StringVal(value)
	case gotypes.HasInfo(t, types.IsInteger): // the type checker has not range-checked a displayed constant
		text = constant.ToInt(value).ExactString()
		bitSize := 64
		if t == types.Universe.Lookup("rune").Type() {
			bitSize = 32
		}
		_, err := strconv.ParseInt(text, 10, bitSize)
		require(err == nil || gotypes.HasInfo(t, types.IsUnsigned))
	case gotypes.HasInfo(t, types.IsFloat):
		number, _ := constant.Float64Val(value)
		require(!math.IsInf(number, 0))
		text = strconv.FormatFloat(number+0, 'g', -1, 64) // adding 0 turns -0 into 0
	default:
		require(gotypes.HasInfo(t, types.IsBoolean))
	}
	return &wire.Node{Op: wire.Constant, Type: b.lowerType(t), Text: []byte(text)}
}

var supportedOperators = []token.Token{
	token.ADD, token.SUB, token.MUL, token.QUO, token.REM, token.LAND, token.LOR,
	token.EQL, token.NEQ, token.LSS, token.LEQ, token.GTR, token.GEQ,
}

func (b *irBuilder) lowerBinary(op token.Token, pos token.Pos, result types.Type, x, y *wire.Node) *wire.Node {
	require(slices.Contains(supportedOperators, op))
	if gotypes.HasInfo(result, types.IsFloat) && (op == token.ADD || op == token.SUB) {
		require(x.Token != token.MUL && y.Token != token.MUL) // the compiler may emit a fused multiply-add
	}
	isIntegerDivision := gotypes.HasInfo(result, types.IsInteger) && (op == token.QUO || op == token.REM)
	b.markReadIf(isIntegerDivision && y.Op != wire.Constant)
	return &wire.Node{Op: wire.Binary, Token: op, Line: b.line(pos), Type: b.lowerType(result), Args: []*wire.Node{x, y}}
}

func (b *irBuilder) isPackage(e ast.Expr) bool {
	ident, _ := e.(*ast.Ident)
	_, isPackage := b.Uses[ident].(*types.PkgName)
	return isPackage
}

func (b *irBuilder) lowerSelector(e *ast.SelectorExpr) *wire.Node {
	require(!b.cell.IsRewritten(e))
	if b.isPackage(e.X) {
		return b.lowerIdent(e.Sel)
	}
	field, path, indirect := types.LookupFieldOrMethod(b.TypeOf(e.X), true, b.cell.Package, e.Sel.Name)
	_, isField := field.(*types.Var)
	require(isField && field.Exported())
	node := b.newNode(wire.Field, e.Sel.Pos(), e.X)
	node.Indices = path
	b.markReadIf(indirect)
	return node
}

func (b *irBuilder) lowerLiteral(e *ast.CompositeLit) *wire.Node {
	t := gotypes.Dereference(b.TypeOf(e))
	require(!gotypes.Is[*types.Array](t))
	node := &wire.Node{Op: wire.Literal, Line: b.line(e.Lbrace), Type: b.lowerType(t)}
	structType, isStruct := t.Underlying().(*types.Struct)
	for index, element := range e.Elts {
		if pair, isPair := element.(*ast.KeyValueExpr); isPair {
			element = pair.Value
			if isStruct {
				index = slices.Index(slices.Collect(structType.Fields()), b.Uses[pair.Key.(*ast.Ident)].(*types.Var))
			} else { // the compiler stores constant entries first, which is visible if a key repeats
				require(gotypes.Is[*types.Map](t) && b.Types[pair.Key].Value != nil)
				node.Args = append(node.Args, b.lowerExpr(pair.Key))
			}
		}
		node.Args = append(node.Args, b.lowerExpr(element))
		if isStruct {
			node.Indices = append(node.Indices, index)
		}
	}
	if gotypes.Is[*types.Pointer](b.TypeOf(e)) { // an element of []*T may omit its &T
		return &wire.Node{Op: wire.Unary, Token: token.AND, Type: b.lowerType(b.TypeOf(e)), Args: []*wire.Node{node}}
	}
	return node
}
