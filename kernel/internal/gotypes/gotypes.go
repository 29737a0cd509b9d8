// Package gotypes has the go/types predicates that the cell compiler, lowering and completion share.
package gotypes

import "go/types"

// Is reports whether t is not nil and its underlying type is a T.
func Is[T types.Type](t types.Type) bool {
	if t == nil {
		return false
	}
	_, ok := t.Underlying().(T)
	return ok
}

// HasInfo reports whether the underlying type of t is basic and has one of the flags in info.
func HasInfo(t types.Type, info types.BasicInfo) bool {
	basic, isBasic := t.Underlying().(*types.Basic)
	return isBasic && basic.Info()&info != 0
}

// Dereference returns the element type of a pointer, and any other type unchanged.
func Dereference(t types.Type) types.Type {
	if pointer, ok := t.Underlying().(*types.Pointer); ok {
		return pointer.Elem()
	}
	return t
}

// ElementType strips every unnamed pointer, slice, array, map and channel type from t.
func ElementType(t types.Type) types.Type {
	for {
		container, ok := types.Unalias(t).(interface{ Elem() types.Type })
		if !ok {
			return types.Unalias(t)
		}
		t = container.Elem()
	}
}
