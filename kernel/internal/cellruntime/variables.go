package cellruntime

import (
	"sync"
	"unsafe"
)

// addresses has the notebook's variables and function slots by id, for compiled and interpreted cells.
var addresses sync.Map

type address struct {
	typed any
	raw   unsafe.Pointer // valid for every version of a type whose method set changes
}

// Variable returns the address of the variable with that id, and allocates it on first use.
func Variable[T any](id int) *T {
	found, known := addresses.Load(id)
	if !known {
		pointer := new(T)
		found, _ = addresses.LoadOrStore(id, address{pointer, unsafe.Pointer(pointer)})
	}
	return (*T)(found.(address).raw)
}

// Release zeroes a variable that no cell can use any more.
func Release[T any](variable *T) {
	var zero T
	*variable = zero
}

// RegisterAddress registers a pointer under id, unless id is in use. It returns a value so that it can
// be called from a variable initializer.
func RegisterAddress(id int, typed any, raw unsafe.Pointer) bool {
	_, registered := addresses.LoadOrStore(id, address{typed, raw})
	return registered
}

// LookupPointer returns the typed pointer that is registered under id, or nil.
func LookupPointer(id int) any {
	found, _ := addresses.Load(id)
	known, _ := found.(address)
	return known.typed
}
