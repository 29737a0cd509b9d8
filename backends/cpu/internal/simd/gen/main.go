// Command gen writes package simd's amd64 assembly.
package main

import (
	. "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/reg"
)

// Each shape keeps enough sums in flight to cover the latency of a multiply-add,
// and as many weight streams as the registers allow.
var (
	avx2   = isa{"AVX2", func() reg.VecVirtual { return YMM() }, 32, []int{4, 2, 2, 1, 1, 1}}
	avx512 = isa{"AVX512", func() reg.VecVirtual { return ZMM() }, 64, []int{4, 4, 4, 4, 4, 4, 2, 2}}
)

func main() {
	for _, set := range []isa{avx2, avx512} {
		for _, f := range floatFormats {
			emitMicrokernel(f, set, tiler.emitFloatTile)
		}
		if set.bytes == 32 { // without VNNI, the products take a register more
			set.panels = []int{4, 2, 1, 1, 1, 1}
		}
		for _, f := range quantizedFormats {
			emitMicrokernel(f, set, tiler.emitQuantizedTile)
		}
		emitExp(set)
		emitSigmoidActivation(set)
	}
	emitMax()
	emitQuantize()
	emitMoments()
	emitAffine()
	emitMulAndScale()
	emitRope()
	Generate()
}
