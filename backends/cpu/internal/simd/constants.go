//go:build amd64 || arm64

package simd

import "math"

// constants reach the assembly by pointer: in a plugin, touching a global
// overwrites R15. The order is that of the indexes in gen/elementwise.go.
var constants = [...]float32{
	-80, 80, math.Log2E,
	0.693359375, math.Ln2 - 0.693359375, // ln 2, split so that n times the first part is exact
	1, 1, 1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720, 1. / 5040,
}
