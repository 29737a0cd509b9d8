package cpu

import (
	"unsafe"

	"github.com/decodelab/decodelab/backends/cpu/internal/simd"
)

// arena allocates cache-line-aligned slices from one buffer.
type arena []float32

// alignmentPadding is the number of values that newArena may skip.
const alignmentPadding = simd.Lanes

func newArena(memory []float32) arena {
	adviseHugePages(memory)
	return memory[-uintptr(unsafe.Pointer(&memory[0]))/4%simd.Lanes:]
}

func (a *arena) alloc(values int) []float32 {
	padded := simd.Pad(values)
	slice := (*a)[:values:padded]
	*a = (*a)[padded:]
	return slice
}
