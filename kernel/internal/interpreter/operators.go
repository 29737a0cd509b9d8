package interpreter

import (
	"cmp"
	"fmt"
	"go/token"
	"reflect"

	"github.com/decodelab/decodelab/kernel/internal/wire"
)

// Where reflection would panic with its own message, these functions first trigger the runtime's panic.

// assertType implements x.(t) for a concrete type t, with the runtime's panic message.
func assertType(x reflect.Value, t reflect.Type) reflect.Value {
	dynamic := x.Elem()
	if !dynamic.IsValid() {
		panic(fmt.Sprintf("interface conversion: %s is nil, not %s", x.Type(), t))
	}
	if dynamic.Type() == t {
		return dynamic
	}
	message := fmt.Sprintf("interface conversion: %s is %s, not %s", x.Type(), dynamic.Type(), t)
	if dynamic.Type().String() == t.String() {
		message += " (types from different packages)"
	}
	panic(message)
}

func checkNotNil(v reflect.Value) reflect.Value {
	if v.IsNil() {
		var nilPointer *reflect.Value
		return *nilPointer //nolint:govet // triggers the runtime's nil dereference panic
	}
	return v
}

func index(container, key reflect.Value) reflect.Value {
	if container.Kind() == reflect.Map {
		return orZero(container.MapIndex(orZero(key, container.Type().Key())), container.Type().Elem())
	}
	i := int(key.Int())
	_ = make([]struct{}, container.Len())[i]
	return container.Index(i)
}

func slice(container, low, high reflect.Value) reflect.Value {
	from, to := 0, container.Len()
	if low.IsValid() {
		from = int(low.Int())
	}
	if high.IsValid() {
		to = int(high.Int())
	}
	if container.Kind() == reflect.String {
		_ = container.String()[from:to]
	} else {
		_ = make([]struct{}, container.Cap())[from:to]
	}
	return container.Slice(from, to)
}

func builtin(n *wire.Node, t reflect.Type, operands []reflect.Value) reflect.Value {
	switch {
	case n.Name == "len":
		return reflect.ValueOf(operands[0].Len())
	case n.Name == "delete":
		operands[0].SetMapIndex(orZero(operands[1], operands[0].Type().Key()), reflect.Value{})
		return reflect.Value{}
	case n.Name == "make" && t.Kind() == reflect.Map:
		return reflect.MakeMap(t)
	case n.Name == "make":
		return reflect.MakeSlice(t, int(operands[0].Int()), int(operands[len(operands)-1].Int()))
	case n.Token == token.ELLIPSIS:
		return reflect.AppendSlice(operands[0], orZero(operands[1], t).Convert(t))
	}
	return reflect.AppendSlice(operands[0], literal(t, nil, operands[1:]))
}

func unary(op token.Token, t reflect.Type, x reflect.Value) reflect.Value {
	switch {
	case op == token.MUL:
		return checkNotNil(x).Elem()
	case op == token.AND:
		return x.Addr().Convert(t)
	case op == token.NOT:
		return reflect.ValueOf(!x.Bool()).Convert(t)
	case x.CanFloat():
		return reflect.ValueOf(-x.Float()).Convert(t)
	}
	return reflect.ValueOf(binary(token.SUB, reflect.Zero(t), x)).Convert(t)
}

// binary computes in 64 bits. Converting the result to a narrower operand type gives Go's result.
func binary(op token.Token, x, y reflect.Value) any {
	isEquality := op == token.EQL || op == token.NEQ
	switch {
	case isEquality && (!x.IsValid() || !y.IsValid()):
		return cmp.Or(x, y).IsNil() == (op == token.EQL)
	case isEquality:
		return (x.Interface() == y.Interface()) == (op == token.EQL)
	case x.CanInt():
		return applyIntegerOp(op, x.Int(), y.Int())
	case x.CanUint():
		return applyIntegerOp(op, x.Uint(), y.Uint())
	case x.CanFloat():
		return applyNumericOp(op, x.Float(), y.Float())
	}
	return applyOrderedOp(op, x.String(), y.String())
}

func applyIntegerOp[T int64 | uint64](op token.Token, x, y T) any {
	if op == token.REM {
		return x % y
	}
	return applyNumericOp(op, x, y)
}

func applyNumericOp[T int64 | uint64 | float64](op token.Token, x, y T) any {
	switch op {
	case token.SUB:
		return x - y
	case token.MUL:
		return x * y
	case token.QUO:
		return x / y
	}
	return applyOrderedOp(op, x, y)
}

func applyOrderedOp[T cmp.Ordered](op token.Token, x, y T) any {
	switch op {
	case token.LSS:
		return x < y
	case token.LEQ:
		return x <= y
	case token.GTR:
		return x > y
	case token.GEQ:
		return x >= y
	}
	return x + y
}
