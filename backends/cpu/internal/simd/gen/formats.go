package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// format is how a panel's weights are stored. Package simd documents the layouts.
type format struct {
	name      string
	laneBytes int // that one load takes from each lane
	// A float format widens a weight to float32. A quantized one widens a pair of
	// quants to int16, and one load has `pairs` of them.
	pairs int
	widen func(at Mem, pair int, w reg.VecVirtual)
}

var floatFormats = []format{
	{"F32", 4, 0, func(at Mem, _ int, w reg.VecVirtual) { VMOVUPS(at, w) }},
	{"F16", 2, 0, func(at Mem, _ int, w reg.VecVirtual) { VCVTPH2PS(at, w) }},
	{"BF16", 2, 0, func(at Mem, _ int, w reg.VecVirtual) {
		VPMOVZXWD(at, w)
		VPSLLD(Imm(16), w, w)
	}},
}

var quantizedFormats = []format{
	{"Q8", 2, 1, func(at Mem, _ int, w reg.VecVirtual) { VPMOVSXBW(at, w) }},
	{"Q4", 4, 4, func(at Mem, pair int, w reg.VecVirtual) {
		VMOVUPS(at, w)
		if pair < 3 {
			VPSLLW(Imm(uint64(12-4*pair)), w, w)
		}
		VPSRAW(Imm(12), w, w)
	}},
}
