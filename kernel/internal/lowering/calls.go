package lowering

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"runtime"
	"slices"

	"github.com/decodelab/decodelab/kernel/internal/gotypes"
	"github.com/decodelab/decodelab/kernel/internal/wire"
)

var sizes = types.SizesFor("gc", runtime.GOARCH)

func (b *irBuilder) lowerCall(e *ast.CallExpr) *wire.Node {
	node := &wire.Node{Op: wire.Call, Line: b.line(e.Lparen)}
	if e.Ellipsis.IsValid() {
		node.Token = token.ELLIPSIS
	}
	callee := ast.Unparen(e.Fun)
	ident, isIdent := callee.(*ast.Ident)
	if b.Types[e.Fun].IsType() {
		return b.lowerConversion(node, b.TypeOf(e.Fun), e.Args[0])
	}
	if b.Types[e.Fun].IsBuiltin() {
		require(isIdent)
		return b.lowerBuiltin(node, ident.Name, e)
	}
	require(!b.hasRead)
	if b.cell.Resolve(b.Uses[ident]).Kind == Must {
		node.Op = wire.Must
	} else {
		node.Args = []*wire.Node{b.lowerCallee(callee)}
	}
	for i, argument := range e.Args {
		hadRead := b.hasRead
		lowered := b.lowerExpr(argument)
		if b.hasRead && !hadRead && containsCall(e.Args[i+1:]) && b.deferArgument(lowered, b.TypeOf(argument)) {
			b.hasRead = false
		}
		node.Args = append(node.Args, lowered)
	}
	b.hasRead = false
	return node
}

func containsCall(list []ast.Expr) bool {
	for _, e := range list {
		for node := range ast.Preorder(e) {
			if _, isCall := node.(*ast.CallExpr); isCall {
				return true
			}
		}
	}
	return false
}

// deferArgument handles f(p.x, g()). The gc compiler runs the calls in an argument list first, and only
// then loads variables, fields and elements. If argument consists of nothing else, deferArgument marks it
// for the interpreter to do the same, and returns true.
func (b *irBuilder) deferArgument(argument *wire.Node, t types.Type) bool {
	// Converting other types to an interface takes their address, which the compiler computes early.
	isBasic := gotypes.HasInfo(t, types.IsInteger|types.IsFloat|types.IsString) && sizes.Sizeof(types.Default(t)) > 1
	isReference := gotypes.Is[*types.Slice](t) || gotypes.Is[*types.Pointer](t) || gotypes.Is[*types.Map](t)
	if !isBasic && !isReference && !types.IsInterface(t) {
		return false
	}
	calls, ok := collectCalls(argument)
	if !ok {
		return false
	}
	argument.IsDeferred = true
	for _, call := range calls {
		call.IsHoisted = true
	}
	return true
}

// collectCalls returns the outermost calls in node. ok is false unless all of its other operations are loads
// or arithmetic.
func collectCalls(node *wire.Node) (calls []*wire.Node, ok bool) {
	isArithmetic := slices.Contains([]token.Token{token.ADD, token.SUB, token.MUL, token.QUO, token.REM}, node.Token)
	switch {
	case node.Op == wire.Call || node.Op == wire.Must:
		return []*wire.Node{node}, true
	case node.Op == wire.Index && node.Args[1].Op != wire.Constant: // a map key may be copied early
		return nil, false
	case node.Op == wire.Unary || node.Op == wire.Binary:
		ok = isArithmetic
	default:
		ok = slices.Contains([]wire.Op{wire.Constant, wire.Variable, wire.Symbol, wire.Field, wire.Index}, node.Op)
	}
	for _, operand := range node.Args {
		if !ok {
			break
		}
		var operandCalls []*wire.Node
		operandCalls, ok = collectCalls(operand)
		calls = append(calls, operandCalls...)
	}
	return calls, ok
}

func (b *irBuilder) lowerCallee(e ast.Expr) *wire.Node {
	selector, isSelector := e.(*ast.SelectorExpr)
	if !isSelector || b.isPackage(selector.X) {
		return b.lowerExpr(e)
	}
	method, isMethod := b.Uses[selector.Sel].(*types.Func)
	if !isMethod {
		return b.lowerExpr(e)
	}
	require(method.Exported() && !b.Types[selector.X].IsType() && !b.cell.IsRewritten(e))
	node := b.newNode(wire.Method, selector.Sel.Pos(), selector.X)
	node.Package = packagePath(method)
	node.Name = method.Name()
	receiver := b.TypeOf(selector.X)
	hasValueReceiver := !gotypes.Is[*types.Pointer](method.Signature().Recv().Type())
	found, path, _ := types.LookupFieldOrMethod(receiver, false, b.cell.Package, method.Name())
	if found == nil {
		node.Token = token.AND
	} else if len(path) == 1 && gotypes.Is[*types.Pointer](receiver) && hasValueReceiver {
		node.Token = token.MUL
		b.hasRead = true
	}
	return node
}

func (b *irBuilder) lowerConversion(node *wire.Node, to types.Type, operand ast.Expr) *wire.Node {
	from := b.TypeOf(operand)
	isNumeric := gotypes.HasInfo(from, types.IsNumeric) && gotypes.HasInfo(to, types.IsNumeric)
	if isNumeric && gotypes.HasInfo(from, types.IsFloat) != gotypes.HasInfo(to, types.IsFloat) {
		require(sizes.Sizeof(to) == 8) // reflection converts through 64 bits, which rounds and overflows differently
	}
	isFromSlice := gotypes.Is[*types.Slice](from)
	require(!isFromSlice || gotypes.Is[*types.Slice](to) || gotypes.HasInfo(to, types.IsString) || types.IsInterface(to))
	node.Op = wire.Convert
	node.Type = b.lowerType(to)
	node.Args = []*wire.Node{b.lowerExpr(operand)}
	b.markReadIf(isFromSlice)
	return node
}

// maxMakeSize keeps make from panicking, for which reflection has a different message.
const maxMakeSize = 1 << 30

func (b *irBuilder) lowerBuiltin(node *wire.Node, name string, e *ast.CallExpr) *wire.Node {
	node.Op = wire.Builtin
	node.Name = name
	operands := e.Args
	require(len(operands) > 0 && !gotypes.Is[*types.Tuple](b.TypeOf(operands[0])))
	switch name {
	case "len":
		require(!gotypes.Is[*types.Pointer](b.TypeOf(operands[0])))
	case "append": // append and delete write memory, so they are ordered like calls
		require(!b.hasRead)
		node.Type = b.lowerType(b.TypeOf(e))
	case "delete":
		require(!b.hasRead)
	case "make":
		node.Type = b.lowerType(b.TypeOf(e))
		operands = operands[1:]
		for _, size := range operands {
			require(b.Types[size].Value != nil && b.isSigned(size))
			count, _ := constant.Int64Val(constant.ToInt(b.Types[size].Value))
			require(count < maxMakeSize)
		}
	default:
		panic(bailout{})
	}
	node.Args = b.lowerExprs(operands)
	b.markReadIf(name == "len" && !b.isSliceOrString(operands[0]))
	return node
}
