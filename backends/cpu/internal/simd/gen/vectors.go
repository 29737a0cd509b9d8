package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func emitFunction(name, signature string, body func()) {
	TEXT(name+"AVX2", NOSPLIT, signature)
	Pragma("noescape")
	body()
	VZEROUPPER()
	RET()
}

func loadVector(at Mem) reg.VecVirtual {
	v := YMM()
	VMOVUPS(at, v)
	return v
}

func emitQuantize() {
	emitFunction("quantize", "func(dst *byte, blockStride int, x []float32, maxQuant float32)", func() {
		dst, stride, maxQuant := Mem{Base: param("dst")}, param("blockStride"), avx2.broadcastParam("maxQuant")
		x, remaining := Mem{Base: Load(Param("x").Base(), GP64())}, Load(Param("x").Len(), GP64())
		Label("block")
		var values [4]reg.VecVirtual
		maxValue := avx2.zero() // magnitudes order like their bit patterns, with NaN last
		for i := range values {
			magnitude := YMM()
			values[i] = loadVector(x.Offset(32 * i))
			VPSLLD(Imm(1), values[i], magnitude)
			VPMAXUD(magnitude, maxValue, maxValue)
		}
		horizontalReduce(maxValue, VPMAXUD)
		VPSRLD(Imm(1), maxValue, maxValue)
		VBROADCASTSS(maxValue.AsX(), maxValue)
		inverse := YMM()
		VDIVPS(maxValue, maxQuant, inverse)
		VDIVSS(maxQuant.AsX(), maxValue.AsX(), maxValue.AsX())
		VMOVSS(maxValue.AsX(), dst.Offset(2*blockSize))
		for i, v := range values {
			VMULPS(inverse, v, v)
			VCVTPS2DQ(v, v)
			if i%2 == 1 {
				VPACKSSDW(v, values[i-1], v)
				VPERMQ(Imm(0b11011000), v, v) // VPACKSSDW interleaves the 128-bit lanes
				VMOVUPS(v, dst.Offset(i/2*32))
			}
		}
		ADDQ(stride, dst.Base)
		ADDQ(U32(4*blockSize), x.Base)
		SUBQ(Imm(blockSize), remaining)
		JG(LabelRef("block"))
	})
}

func emitMoments() {
	emitFunction("moments", "func(x []float32, center float32) (sum, squares float32)", func() {
		center, sum, squares := avx2.broadcastParam("center"), avx2.zero(), avx2.zero()
		avx2.emitVectorLoop(func(at func(string) Mem) {
			x := loadVector(at("x"))
			VSUBPS(center, x, x)
			VADDPS(x, sum, sum)
			VFMADD231PS(x, x, squares)
		})
		storeReduced(sum, VADDPS, "sum")
		storeReduced(squares, VADDPS, "squares")
	})
}

func emitAffine() {
	emitFunction("affine", "func(dst, x, weight, bias []float32, center, scale float32)", func() {
		center, scale := avx2.broadcastParam("center"), avx2.broadcastParam("scale")
		avx2.emitVectorLoop(func(at func(string) Mem) {
			x := loadVector(at("x"))
			VSUBPS(center, x, x)
			VMULPS(scale, x, x)
			VFMADD213PS(at("bias"), loadVector(at("weight")), x)
			VMOVUPS(x, at("dst"))
		}, "dst", "weight", "bias")
	})
}

func emitMulAndScale() {
	emitFunction("mul", "func(x, y []float32)", func() {
		avx2.emitVectorLoop(func(at func(string) Mem) {
			x := loadVector(at("x"))
			VMULPS(at("y"), x, x)
			VMOVUPS(x, at("x"))
		}, "y")
	})
	emitFunction("scale", "func(dst, x []float32, factor float32)", func() {
		factor := avx2.broadcastParam("factor")
		avx2.emitVectorLoop(func(at func(string) Mem) {
			x := YMM()
			VMULPS(at("x"), factor, x)
			VMOVUPS(x, at("dst"))
		}, "dst")
	})
}

func emitRope() {
	emitFunction("rope", "func(x, y, cos, sin []float32)", func() {
		avx2.emitVectorLoop(func(at func(string) Mem) {
			x, y, rotatedX, rotatedY := loadVector(at("x")), loadVector(at("y")), YMM(), YMM()
			VMULPS(at("cos"), x, rotatedX)
			VMULPS(at("cos"), y, rotatedY)
			VFNMADD231PS(at("sin"), y, rotatedX)
			VFMADD231PS(at("sin"), x, rotatedY)
			VMOVUPS(rotatedX, at("x"))
			VMOVUPS(rotatedY, at("y"))
		}, "y", "cos", "sin")
	})
}
