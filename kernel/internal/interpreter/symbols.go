package interpreter

import (
	"reflect"
	"sync"
	"unsafe"

	"github.com/decodelab/decodelab/kernel/internal/cellruntime"
	"github.com/decodelab/decodelab/kernel/internal/wire"
)

var packages = map[string]func() map[string]any{"": func() map[string]any { return predeclared }}

var predeclared = map[string]any{
	"bool": (*bool)(nil), "string": (*string)(nil), "error": (*error)(nil), "any": (*any)(nil),
	"float32": (*float32)(nil), "float64": (*float64)(nil), "int": (*int)(nil), "uint": (*uint)(nil),
	"int8": (*int8)(nil), "int16": (*int16)(nil), "int32": (*int32)(nil), "int64": (*int64)(nil),
	"uint8": (*uint8)(nil), "uint16": (*uint16)(nil), "uint32": (*uint32)(nil), "uint64": (*uint64)(nil),
}

// Link implements worker.Link.
func Link(path string, symbols func() map[string]any) { packages[path] = sync.OnceValue(symbols) }

func resolveSymbol(n *wire.Node) reflect.Value {
	if symbols := packages[n.Package]; symbols != nil && symbols()[n.Name] != nil {
		return reflect.ValueOf(symbols()[n.Name])
	}
	panic(unresolvedSymbol{})
}

func resolveVariable(n *wire.Node) reflect.Value {
	if n.Type != nil && cellruntime.LookupPointer(n.ID) == nil {
		pointer := reflect.New(resolveType(n.Type))
		cellruntime.RegisterAddress(n.ID, pointer.Interface(), pointer.UnsafePointer())
	}
	if pointer := cellruntime.LookupPointer(n.ID); pointer != nil {
		return reflect.ValueOf(pointer).Elem()
	}
	panic(unresolvedSymbol{})
}

//go:linkname typesByString reflect.typesByString
func typesByString(name string) []unsafe.Pointer

// resolveType finds only types that exist in loaded code. A type constructed by reflection would be
// distinct from the same type in a later plugin, and fail its type assertions.
func resolveType(n *wire.Node) reflect.Type {
	if n.Op == wire.Named {
		return resolveSymbol(n).Type().Elem()
	}
	element := resolveType(n.Args[len(n.Args)-1])
	var key reflect.Type
	var prefix string
	switch n.Op {
	case wire.PointerTo:
		prefix = "*"
	case wire.SliceOf:
		prefix = "[]"
	default:
		key = resolveType(n.Args[0])
		prefix = "map[" + key.String() + "]"
	}
	for _, pointer := range typesByString(prefix + element.String()) {
		interfaceWords := [2]unsafe.Pointer{pointer}
		t := reflect.TypeOf(*(*any)(unsafe.Pointer(&interfaceWords)))
		if t.Elem() == element && (key == nil || t.Key() == key) {
			return t
		}
	}
	panic(unresolvedSymbol{})
}
