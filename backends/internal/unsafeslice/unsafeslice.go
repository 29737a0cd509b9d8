// Package unsafeslice reinterprets slices without copying them.
package unsafeslice

import "unsafe"

// Cast returns the memory of values as a slice of To, dropping any trailing partial element.
// Neither type may contain pointers, and values must be aligned for To.
// All supported hosts and devices are little-endian.
func Cast[To, From any](values []From) []To {
	var to To
	var from From
	length := uintptr(len(values)) * unsafe.Sizeof(from) / unsafe.Sizeof(to)
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(values))), length)
}
