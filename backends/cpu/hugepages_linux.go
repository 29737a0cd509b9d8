package cpu

import (
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/decodelab/decodelab/backends/internal/unsafeslice"
)

const hugePageBytes = 2 << 20

// adviseHugePages avoids a TLB miss for every 4 KiB of weights that a step reads.
func adviseHugePages(values []float32) {
	bytes := unsafeslice.Cast[byte](values)
	if skip := int(-uintptr(unsafe.Pointer(&values[0])) % hugePageBytes); len(bytes) >= skip+hugePageBytes {
		_ = unix.Madvise(bytes[skip:], unix.MADV_HUGEPAGE) // only a hint
	}
}
