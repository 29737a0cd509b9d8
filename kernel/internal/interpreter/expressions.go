package interpreter

import (
	"go/token"
	"reflect"
	"strconv"

	"github.com/decodelab/decodelab/kernel/internal/cellruntime"
	"github.com/decodelab/decodelab/kernel/internal/wire"
)

type (
	valueFunc = func() reflect.Value
	listFunc  = func() []reflect.Value
)

// compileList expands the results of a single call, or evaluates one value for each node.
func (p *Program) compileList(nodes []*wire.Node) listFunc {
	if len(nodes) == 1 && nodes[0] != nil {
		if nodes[0].Op == wire.Call && !nodes[0].IsHoisted {
			return p.compileCall(nodes[0])
		}
		if nodes[0].CommaOK {
			return p.compileCommaOK(nodes[0])
		}
	}
	// Each element runs in two phases: the calls of every element come before the deferred reads of any.
	calls := make([][]func(), len(nodes))
	elements := make([]valueFunc, len(nodes))
	outerCalls := p.hoistedCalls
	for i, n := range nodes {
		if n == nil || !n.IsDeferred {
			elements[i] = p.compileOptional(n)
			continue
		}
		p.hoistedCalls = &calls[i]
		elements[i] = p.compileValue(n)
		p.hoistedCalls = outerCalls
	}
	isDeferred := func(i int) bool { return nodes[i] != nil && nodes[i].IsDeferred }
	return func() []reflect.Value {
		values := make([]reflect.Value, len(elements))
		for i, element := range elements {
			for _, call := range calls[i] {
				call()
			}
			if !isDeferred(i) {
				values[i] = element()
			}
		}
		for i, element := range elements {
			if isDeferred(i) {
				values[i] = element()
			}
		}
		return values
	}
}

func constantValue(v reflect.Value) valueFunc { return func() reflect.Value { return v } }

func (p *Program) compileOptional(n *wire.Node) valueFunc {
	if n == nil {
		return constantValue(reflect.Value{})
	}
	return p.compileValue(n)
}

func (p *Program) compileValue(n *wire.Node) valueFunc {
	evaluate := p.compileOperation(n)
	if !n.IsHoisted {
		return evaluate
	}
	var result reflect.Value
	*p.hoistedCalls = append(*p.hoistedCalls, func() { result = evaluate() })
	return func() reflect.Value { return result }
}

func (p *Program) compileOperation(n *wire.Node) valueFunc {
	switch n.Op {
	case wire.Constant:
		return constantValue(parseConstant(resolveType(n.Type), string(n.Text)))
	case wire.Nil:
		return p.compileOptional(nil)
	case wire.Context:
		return func() reflect.Value { return reflect.ValueOf(new(cellruntime.Context())).Elem() }
	case wire.Variable:
		return constantValue(resolveVariable(n))
	case wire.Symbol:
		symbol := resolveSymbol(n)
		if symbol.Kind() == reflect.Pointer { // a package variable
			symbol = symbol.Elem()
		}
		return constantValue(symbol)
	case wire.Call:
		call := p.compileCall(n)
		return func() reflect.Value { return call()[0] }
	}
	var t reflect.Type
	if n.Type != nil {
		t = resolveType(n.Type)
	}
	if n.Op == wire.Binary && (n.Token == token.LAND || n.Token == token.LOR) {
		left, right := p.compileValue(n.Args[0]), p.compileValue(n.Args[1])
		return func() reflect.Value {
			result := left().Bool()
			if result == (n.Token == token.LAND) {
				result = right().Bool()
			}
			return reflect.ValueOf(result).Convert(t)
		}
	}
	operands := p.compileList(n.Args)
	return func() reflect.Value {
		values := operands()
		p.setLine(n.Line)
		return apply(n, t, values)
	}
}

// compileCommaOK compiles the two-value form of a map index or a type assertion.
func (p *Program) compileCommaOK(n *wire.Node) listFunc {
	operands := p.compileList(n.Args)
	var assertedType reflect.Type
	if n.Op == wire.Assert {
		assertedType = resolveType(n.Type)
	}
	return func() []reflect.Value {
		values := operands()
		p.setLine(n.Line)
		var result reflect.Value
		resultType := assertedType
		if n.Op == wire.Index {
			resultType = values[0].Type().Elem()
			result = values[0].MapIndex(orZero(values[1], values[0].Type().Key()))
		} else if dynamic := values[0].Elem(); dynamic.IsValid() && dynamic.Type() == assertedType {
			result = dynamic
		}
		return []reflect.Value{orZero(result, resultType), reflect.ValueOf(result.IsValid())}
	}
}

// parseConstant ignores parse errors, because text comes from the type checker.
func parseConstant(t reflect.Type, text string) reflect.Value {
	var v any = text
	zero := reflect.Zero(t)
	switch {
	case zero.CanInt():
		v, _ = strconv.ParseInt(text, 10, 64)
	case zero.CanUint():
		v, _ = strconv.ParseUint(text, 10, 64)
	case zero.CanFloat():
		v, _ = strconv.ParseFloat(text, 64)
	case t.Kind() == reflect.Bool:
		v = text == "true"
	}
	return reflect.ValueOf(v).Convert(t)
}

func apply(n *wire.Node, t reflect.Type, operands []reflect.Value) reflect.Value {
	switch n.Op {
	case wire.Field:
		v := operands[0]
		for _, field := range n.Indices {
			if v.Kind() == reflect.Pointer {
				v = checkNotNil(v).Elem()
			}
			v = v.Field(field)
		}
		return v
	case wire.Must:
		var err error
		if operands[1].IsValid() {
			err, _ = operands[1].Interface().(error)
		}
		return cellruntime.Must(operands[0], err)
	case wire.Builtin:
		return builtin(n, t, operands)
	case wire.Literal:
		return literal(t, n.Indices, operands)
	case wire.Convert:
		return orZero(operands[0], t).Convert(t)
	case wire.Assert:
		return assertType(operands[0], t)
	case wire.Index:
		return index(operands[0], operands[1])
	case wire.Slice:
		return slice(operands[0], operands[1], operands[2])
	case wire.Unary:
		return unary(n.Token, t, operands[0])
	}
	return reflect.ValueOf(binary(n.Token, operands[0], operands[1])).Convert(t)
}

func literal(t reflect.Type, fields []int, elements []reflect.Value) reflect.Value {
	v := reflect.New(t).Elem()
	switch t.Kind() {
	case reflect.Struct:
		for i, field := range fields {
			set(v.Field(field), elements[i])
		}
	case reflect.Map:
		v.Set(reflect.MakeMap(t))
		for i := 0; i < len(elements); i += 2 {
			v.SetMapIndex(elements[i], orZero(elements[i+1], t.Elem()))
		}
	default:
		v.Set(reflect.MakeSlice(t, len(elements), len(elements)))
		for i, element := range elements {
			set(v.Index(i), element)
		}
	}
	return v
}

func (p *Program) compileCall(n *wire.Node) listFunc {
	callee := n.Args[0]
	isMethod := callee.Op == wire.Method
	if isMethod {
		if packages[callee.Package] == nil { // a method of another package may inspect its caller
			panic(unresolvedSymbol{})
		}
		callee = callee.Args[0]
	}
	function, arguments := p.compileValue(callee), p.compileList(n.Args[1:])
	return func() []reflect.Value {
		f, in := function(), arguments()
		p.setLine(n.Line)
		if isMethod {
			f = resolveMethod(f, n.Args[0])
		} else {
			f = checkNotNil(f)
		}
		t := f.Type()
		last := t.NumIn() - 1
		if t.IsVariadic() && n.Token != token.ELLIPSIS && len(in) > last {
			in = append(in[:last:last], literal(t.In(last), nil, in[last:]))
		} else if len(in) == last { // no variadic arguments
			in = append(in, reflect.Value{})
		}
		for i := range in {
			in[i] = orZero(in[i], t.In(i))
		}
		if t.IsVariadic() {
			return f.CallSlice(in)
		}
		return f.Call(in)
	}
}

func resolveMethod(receiver reflect.Value, n *wire.Node) reflect.Value {
	switch {
	case n.Token == token.AND:
		receiver = receiver.Addr()
	case n.Token == token.MUL:
		receiver = checkNotNil(receiver).Elem()
	case receiver.Kind() == reflect.Interface:
		receiver = checkNotNil(receiver)
	}
	return receiver.MethodByName(n.Name)
}
