package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// Indexes into package simd's constants.
const (
	expFloor = iota
	expCeiling
	log2E
	ln2High
	ln2Low
	taylor      // 1/0!, 1/1!, ...
	taylorTerms = 8
)

// constants are loaded at each use, unless the registers can hold them all.
type constants struct {
	set       isa
	base      reg.Register
	registers []reg.VecVirtual
}

func newConstants(set isa, parameter string, count int) constants {
	c := constants{set: set, base: param(parameter)}
	for index := 0; index < count && set.bytes == 64; index++ {
		c.registers = append(c.registers, c.load(index))
	}
	return c
}

// load returns a copy that may be overwritten.
func (c constants) load(index int) reg.VecVirtual {
	v := c.set.vector()
	VBROADCASTSS(Mem{Base: c.base, Disp: 4 * index}, v)
	return v
}

func (c constants) get(index int) reg.VecVirtual {
	if c.registers != nil {
		return c.registers[index]
	}
	return c.load(index)
}

// exp returns e^x as 2^n · e^r with |r| ≤ ln(2)/2. It overwrites x. A NaN stays a
// NaN, because minimum and maximum return their first operand for one.
func (c constants) exp(x reg.VecVirtual) reg.VecVirtual {
	VMAXPS(x, c.get(expFloor), x)
	VMINPS(x, c.get(expCeiling), x)
	n, rounded := c.set.vector(), c.set.vector()
	VMULPS(c.get(log2E), x, n)
	VCVTPS2DQ(n, n)
	VCVTDQ2PS(n, rounded)
	VFNMADD231PS(c.get(ln2High), rounded, x)
	VFNMADD231PS(c.get(ln2Low), rounded, x)
	y := c.load(taylor + taylorTerms - 1)
	for term := taylorTerms - 2; term >= 0; term-- {
		VFMADD213PS(c.get(taylor+term), x, y)
	}
	VPSLLD(Imm(23), n, n)
	VPADDD(n, y, y)
	return y
}

// emitVectorLoop emits a loop over the parameter x. at addresses the current index in a named slice.
func (set isa) emitVectorLoop(body func(at func(slice string) Mem), others ...string) {
	bases := map[string]reg.Register{}
	i := GP64()
	length := Load(Param("x").Len(), GP64())
	for _, name := range append(others, "x") {
		bases[name] = Load(Param(name).Base(), GP64())
	}
	XORQ(i, i)
	Label("loop")
	body(func(slice string) Mem { return Mem{Base: bases[slice], Index: i, Scale: 4} })
	ADDQ(Imm(uint64(set.bytes/4)), i)
	CMPQ(i, length)
	JL(LabelRef("loop"))
}

// horizontalReduce leaves the result of op over a vector's lanes in its first.
func horizontalReduce(v reg.VecVirtual, op func(...Op)) {
	other := XMM()
	if v.Size() == 64 {
		high := YMM()
		VEXTRACTF32X8(Imm(1), v, high)
		op(high, v.AsY(), v.AsY())
		VEXTRACTF32X4(Imm(1), v.AsY(), other)
	} else {
		VEXTRACTF128(Imm(1), v, other)
	}
	op(other, v.AsX(), v.AsX())
	VMOVHLPS(v.AsX(), v.AsX(), other)
	op(other, v.AsX(), v.AsX())
	VMOVSHDUP(v.AsX(), other)
	op(other, v.AsX(), v.AsX())
}

// storeReduced reduces a vector into the named result.
func storeReduced(v reg.VecVirtual, op func(...Op), result string) {
	horizontalReduce(v, op)
	slot, _ := Return(result).Resolve()
	VMOVSS(v.AsX(), slot.Addr)
}

func (set isa) zero() reg.VecVirtual {
	v := set.vector()
	VXORPS(v, v, v)
	return v
}

func (set isa) broadcastParam(name string) reg.VecVirtual {
	v := set.vector()
	slot, _ := Param(name).Resolve()
	VBROADCASTSS(slot.Addr, v)
	return v
}

func emitMax() {
	TEXT("maxAVX2", NOSPLIT, "func(x []float32) (maxValue, nonFiniteFlag float32)")
	Doc("maxAVX2 returns the largest value, and a nonFiniteFlag that is zero only if all are finite.")
	Pragma("noescape")
	maxValue, nonFiniteFlag := YMM(), avx2.zero()
	VMOVUPS(Mem{Base: Load(Param("x").Base(), GP64())}, maxValue)
	avx2.emitVectorLoop(func(at func(string) Mem) {
		x := YMM()
		VMOVUPS(at("x"), x)
		VMAXPS(x, maxValue, maxValue)
		VSUBPS(x, x, x)
		VORPS(x, nonFiniteFlag, nonFiniteFlag)
	})
	storeReduced(maxValue, VMAXPS, "maxValue")
	storeReduced(nonFiniteFlag, VADDPS, "nonFiniteFlag")
	VZEROUPPER()
	RET()
}

func emitExp(set isa) {
	TEXT("exp"+set.name, NOSPLIT, "func(x []float32, maxValue, scale float32, table *float32) (sum float32)")
	Pragma("noescape")
	c := newConstants(set, "table", taylor+taylorTerms)
	maxValue, scale, sum := set.broadcastParam("maxValue"), set.broadcastParam("scale"), set.zero()
	set.emitVectorLoop(func(at func(string) Mem) {
		x := set.vector()
		VMOVUPS(at("x"), x)
		VSUBPS(maxValue, x, x)
		VMULPS(scale, x, x)
		y := c.exp(x)
		VMOVUPS(y, at("x"))
		VADDPS(y, sum, sum)
	})
	storeReduced(sum, VADDPS, "sum")
	VZEROUPPER()
	RET()
}

func emitSigmoidActivation(set isa) {
	const terms = 7
	TEXT("sigmoidActivation"+set.name, NOSPLIT,
		fmt.Sprintf("func(x []float32, polynomial *[%d]float32, table *float32)", terms))
	Pragma("noescape")
	c, polynomial := newConstants(set, "table", taylor+taylorTerms), newConstants(set, "polynomial", terms)
	set.emitVectorLoop(func(at func(string) Mem) {
		x, square, u := set.vector(), set.vector(), polynomial.load(terms-1)
		VMOVUPS(at("x"), x)
		VMULPS(x, x, square)
		for term := terms - 2; term >= 0; term-- {
			VFMADD213PS(polynomial.get(term), square, u)
		}
		VMULPS(x, u, u)
		y := c.exp(u)
		VADDPS(c.get(taylor), y, y)
		VDIVPS(y, x, x)
		VMOVUPS(x, at("x"))
	})
	VZEROUPPER()
	RET()
}
