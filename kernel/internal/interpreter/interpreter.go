// Package interpreter runs straight-line cells through reflection, because linking a plugin takes about
// a hundred times as long. It behaves exactly like the compiled cell, including the text of a panic,
// or else rejects the cell before anything has run.
package interpreter

import (
	"reflect"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/decodelab/decodelab/kernel/internal/cellruntime"
	"github.com/decodelab/decodelab/kernel/internal/wire"
)

// Program is a cell's IR with all of its symbols resolved.
type Program struct {
	label      string
	statements []func(*cellruntime.Cell)
	line       atomic.Int64 // of the operation that is running

	// The following are used only by Prepare.
	declaredCount int
	hoistedCalls  *[]func() // of the enclosing deferred argument
}

// unresolvedSymbol is the panic that ends Prepare if the worker lacks a function, a variable or a type.
type unresolvedSymbol struct{}

// Prepare returns nil if the cell must be compiled instead.
func Prepare(ir *wire.IR) (p *Program) {
	defer func() {
		if recovered := recover(); recovered == (unresolvedSymbol{}) {
			p = nil
		} else if recovered != nil {
			panic(recovered)
		}
	}()
	p = &Program{label: ir.Label}
	for _, s := range ir.Statements {
		p.statements = append(p.statements, p.compileStatement(s))
	}
	return p
}

// Run is the cell's entry point.
func (p *Program) Run(cell *cellruntime.Cell) {
	for _, statement := range p.statements {
		statement(cell)
		cell.Poll()
	}
}

func (p *Program) setLine(line int) { p.line.Store(int64(line)) }

func (p *Program) compileStatement(s wire.Statement) func(*cellruntime.Cell) {
	values := p.compileList(s.Values)
	var stores []func(reflect.Value)
	for _, target := range s.Targets {
		stores = append(stores, p.compileStore(target))
	}
	if s.Declares {
		p.declaredCount++
	}
	declaredCount := p.declaredCount
	uncheckedError := p.compileOptional(s.UncheckedError)
	return func(cell *cellruntime.Cell) {
		results := values()
		p.setLine(s.Line)
		if s.IsResult {
			resultValues := make([]any, len(results))
			for i, result := range results {
				resultValues[i] = result.Interface()
			}
			cell.Result(s.Show, s.Fallible)(resultValues...)
		}
		if s.Declares {
			cell.MarkDeclared(declaredCount)
		}
		for i, result := range results {
			if len(stores) > 1 && result.CanAddr() { // a swap must read both values before it stores either
				results[i] = reflect.New(result.Type()).Elem()
				results[i].Set(result)
			}
		}
		for i, store := range stores {
			if i < len(results) {
				store(results[i])
			} else { // a var declaration without values
				store(reflect.Value{})
			}
		}
		if v := uncheckedError(); v.IsValid() && !v.IsNil() {
			cellruntime.WarnUncheckedError(v.Interface().(error), s.Location)
		}
	}
}

func (p *Program) compileStore(target *wire.Node) func(reflect.Value) {
	switch {
	case target == nil:
		return func(reflect.Value) {}
	case target.Op != wire.Index:
		destination := p.compileValue(target)
		return func(v reflect.Value) { set(destination(), v) }
	}
	container, key := p.compileValue(target.Args[0]), p.compileValue(target.Args[1])
	return func(v reflect.Value) {
		container, key := container(), key()
		p.setLine(target.Line)
		if container.Kind() == reflect.Map {
			container.SetMapIndex(orZero(key, container.Type().Key()), orZero(v, container.Type().Elem()))
		} else {
			set(index(container, key), v)
		}
	}
}

// orZero converts untyped nil, which is the zero reflect.Value, to the zero value of t.
func orZero(v reflect.Value, t reflect.Type) reflect.Value {
	if !v.IsValid() {
		return reflect.Zero(t)
	}
	return v
}

func set(destination, v reflect.Value) { destination.Set(orZero(v, destination.Type())) }

// RewriteStack replaces the interpreter's frames with one frame at the cell's current line.
func (p *Program) RewriteStack(stack []wire.Frame) []wire.Frame {
	packagePrefix := reflect.TypeFor[Program]().PkgPath() + "."
	end := slices.IndexFunc(stack, func(f wire.Frame) bool { return strings.HasPrefix(f.Function, packagePrefix) })
	if end < 0 {
		return stack
	}
	for end > 0 && isReflectionOrRuntime(stack[end-1].Function) {
		end--
	}
	entryPoint := cellruntime.CellPackage + "." + cellruntime.EntryPoint
	return append(stack[:end], wire.Frame{Function: entryPoint, File: p.label, Line: int(p.line.Load())})
}

func isReflectionOrRuntime(function string) bool {
	return strings.HasPrefix(function, "reflect.") || strings.HasPrefix(function, "runtime.")
}
