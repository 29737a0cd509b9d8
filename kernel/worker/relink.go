package worker

import (
	"fmt"
	"os"
	"reflect"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/decodelab/decodelab/kernel/internal/cellruntime"
)

// typeVersions tracks the types whose method sets change. Each version is a distinct runtime type with the
// same layout. Variables are unaffected, but an interface value records the version that was stored in it,
// so those that are reachable from a variable are converted to the latest version.
type typeVersions struct {
	ids    map[reflect.Type]int
	latest map[int]reflect.Type
	// skippedRoots reach maps that a goroutine may have been writing during the last relink.
	skippedRoots []cellruntime.Root
}

func (tv *typeVersions) relink(types map[int]any, roots ...cellruntime.Root) {
	if tv.ids == nil {
		tv.ids = map[reflect.Type]int{}
		tv.latest = map[int]reflect.Type{}
	}
	for id, pointer := range types {
		t := reflect.TypeOf(pointer).Elem()
		tv.ids[t] = id
		tv.latest[id] = t
	}
	w := walk{typeVersions: tv, seen: map[reference]bool{}, mayHold: map[reflect.Type]bool{}}
	// Escaping roots come first, so that a map that is also reachable from another root is skipped.
	for _, escapes := range []bool{true, false} {
		w.mayBeShared = escapes && cellruntime.GoroutineCount() > 0
		for _, root := range roots {
			if root.Escapes == escapes && !w.convertRoot(root) {
				tv.skippedRoots = append(tv.skippedRoots, root)
				fmt.Fprintf(os.Stderr, "note: a goroutine may be using a map in %s, so its interface values keep "+
					"their earlier methods until the goroutines that cells started have ended\n", root.Name)
			}
		}
	}
}

// retrySkippedMaps completes an earlier relink once no goroutine can be writing the maps.
func (tv *typeVersions) retrySkippedMaps() {
	if roots := tv.skippedRoots; roots != nil && cellruntime.GoroutineCount() == 0 {
		tv.skippedRoots = nil
		tv.relink(nil, roots...)
	}
}

// convertRoot reports whether it converted every value that is reachable from root.
func (w *walk) convertRoot(root cellruntime.Root) (isComplete bool) {
	w.skippedMap = false
	w.visit(reflect.ValueOf(root.Pointer))
	for len(w.next) > 0 { // iterative, because a linked list may be longer than the maximum stack depth
		last := w.next[len(w.next)-1]
		w.next = w.next[:len(w.next)-1]
		w.follow(last)
	}
	return !w.skippedMap
}

// current returns t with each of its component types at the latest version.
func (tv *typeVersions) current(t reflect.Type) reflect.Type {
	if id, versioned := tv.ids[t]; versioned {
		return tv.latest[id]
	}
	if t.Name() != "" {
		return t
	}
	switch t.Kind() {
	case reflect.Pointer:
		return reflect.PointerTo(tv.current(t.Elem()))
	case reflect.Slice:
		return reflect.SliceOf(tv.current(t.Elem()))
	case reflect.Array:
		return reflect.ArrayOf(t.Len(), tv.current(t.Elem()))
	case reflect.Map:
		return reflect.MapOf(tv.current(t.Key()), tv.current(t.Elem()))
	}
	return t
}

type reference struct {
	address unsafe.Pointer
	length  int
	t       reflect.Type
}

type walk struct {
	*typeVersions
	seen    map[reference]bool
	mayHold map[reflect.Type]bool // whether a value of the type can contain an interface
	next    []reflect.Value
	changes int
	// mayBeShared is set if a running goroutine may access the current root.
	mayBeShared, skippedMap bool
}

func (w *walk) holdsInterface(t reflect.Type) bool {
	holds, known := w.mayHold[t]
	if known {
		return holds
	}
	w.mayHold[t] = true // a conservative answer for recursive types
	switch t.Kind() {
	case reflect.Interface:
		holds = true
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		holds = w.holdsInterface(t.Elem())
	case reflect.Struct:
		holds = t == syncMapType || t == atomicValueType
		for field := range t.Fields() {
			holds = holds || mayEnter(t) && w.holdsInterface(field.Type)
		}
	}
	w.mayHold[t] = holds
	return holds
}

var (
	syncMapType     = reflect.TypeFor[sync.Map]()
	atomicValueType = reflect.TypeFor[atomic.Value]()
)

// mayEnter excludes library structs, which a library's goroutines may be modifying, except for
// wrapped errors and simple containers.
func mayEnter(t reflect.Type) bool {
	switch t.PkgPath() {
	case "", cellruntime.CellPackage, "fmt", "errors", "container/list", "container/ring":
		return true
	}
	return false
}

// visit converts the interface values in v, which is settable or a pointer.
func (w *walk) visit(v reflect.Value) {
	if !w.holdsInterface(v.Type()) {
		return
	}
	switch v.Kind() {
	case reflect.Struct:
		if !mayEnter(v.Type()) {
			w.visitConcurrentContainer(v.Addr().Interface())
			return
		}
		for _, field := range v.Fields() { // accessed by address, because it may be unexported
			w.visit(reflect.NewAt(field.Type(), unsafe.Pointer(field.UnsafeAddr())).Elem())
		}
	case reflect.Array:
		for i := range v.Len() {
			w.visit(v.Index(i))
		}
	case reflect.Interface:
		if !v.IsNil() {
			w.replace(v.Elem(), v.Type(), v.Set)
		}
	default:
		address := reference{address: v.UnsafePointer(), t: v.Type()}
		if v.Kind() == reflect.Slice {
			address.length = v.Len()
		}
		if address.address != nil && !w.seen[address] {
			w.seen[address] = true
			w.next = append(w.next, v)
		}
	}
}

func (w *walk) visitConcurrentContainer(container any) {
	anyType := reflect.TypeFor[any]()
	switch container := container.(type) {
	case *sync.Map:
		for key, value := range container.Range {
			if value != nil {
				w.replace(reflect.ValueOf(value), anyType, func(v reflect.Value) { container.Store(key, v.Interface()) })
			}
		}
	case *atomic.Value: // Store rejects a value of another type, so reset it first
		if value := container.Load(); value != nil && !w.mayBeShared {
			w.replace(reflect.ValueOf(value), anyType, func(v reflect.Value) {
				*container = atomic.Value{}
				container.Store(v.Interface())
			})
		}
	}
}

// follow visits the target of a pointer, or the elements of a slice or a map.
func (w *walk) follow(v reflect.Value) {
	switch {
	case v.Kind() == reflect.Pointer:
		w.visit(v.Elem())
	case v.Kind() == reflect.Slice:
		for i := range v.Len() {
			w.visit(v.Index(i))
		}
	case w.mayBeShared: // reading a map during a concurrent write is a fatal error
		w.skippedMap = true
	default:
		for key, value := range v.Seq2() {
			w.replace(value, v.Type().Elem(), func(updated reflect.Value) { v.SetMapIndex(key, updated) })
		}
	}
}

// replace converts a copy of a value that is not addressable, and passes it to set if it changed.
func (w *walk) replace(old reflect.Value, slot reflect.Type, set func(reflect.Value)) {
	t := w.current(old.Type())
	if slot.Kind() != reflect.Interface || !t.AssignableTo(slot) {
		t = old.Type()
	}
	if t == old.Type() && !w.holdsInterface(t) {
		return
	}
	changesBefore := w.changes
	copied := reflect.New(old.Type())
	copied.Elem().Set(old)
	updated := reflect.NewAt(t, copied.UnsafePointer()).Elem()
	w.visit(updated)
	if t != old.Type() || w.changes != changesBefore {
		w.changes++
		set(updated)
	}
}
