package main

import (
	"fmt"
	"slices"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const (
	lanes      = 16
	panelBytes = 4 * lanes // as float32
	// prefetchBytes is the total prefetch distance, divided among the weight streams.
	prefetchBytes = 8192
)

type isa struct {
	name   string
	vector func() reg.VecVirtual
	bytes  int
	panels []int // panels read at once, for 1 row, 2 rows, ...
}

// tiler holds the registers that live through a whole call, and the shape of a tile.
type tiler struct {
	set isa
	format
	w, bias, out, panelsLeft reg.Register
	aStride, panelStride     reg.Register // in bytes
	rows, panels             int
}

func emitMicrokernel(f format, set isa, compute func(tiler)) {
	TEXT("matmul"+f.name+set.name, NOSPLIT,
		"func(a, w *byte, bias, out *float32, aStride, panelStride, outStride, rows, depth, panels int, accumulate bool)")
	Pragma("noescape")
	t := tiler{
		set: set, format: f,
		w: param("w"), bias: param("bias"), out: param("out"), panelsLeft: param("panels"),
		aStride: param("aStride"), panelStride: param("panelStride"),
	}
	for i, maxPanels := range set.panels {
		t.rows = i + 1
		next := fmt.Sprintf("more_than_%d_rows", t.rows)
		CMPQ(param("rows"), Imm(uint64(t.rows)))
		JNE(LabelRef(next))
		for _, t.panels = range slices.Compact([]int{maxPanels, 1}) {
			t.emitTileLoop(compute)
		}
		VZEROUPPER()
		RET()
		Label(next)
	}
	RET()
}

func (t tiler) label(name string) string { return fmt.Sprintf("%s_%dx%d", name, t.rows, t.panels) }

func (t tiler) vectors() int { return t.panels * panelBytes / t.set.bytes }

// emitTileLoop computes tiles for as long as enough panels are left.
func (t tiler) emitTileLoop(compute func(tiler)) {
	Label(t.label("tile"))
	CMPQ(t.panelsLeft, Imm(uint64(t.panels)))
	JL(LabelRef(t.label("done")))
	compute(t)
	LEAQ(Mem{Base: t.w, Index: t.panelStride, Scale: uint8(t.panels)}, t.w)
	ADDQ(U32(t.panels*panelBytes), t.bias)
	ADDQ(U32(t.panels*panelBytes), t.out)
	SUBQ(Imm(uint64(t.panels)), t.panelsLeft)
	JMP(LabelRef(t.label("tile")))
	Label(t.label("done"))
}

// newSums has a register for each row and vector.
func (t tiler) newSums(start func(sum reg.VecVirtual, v int)) [][]reg.VecVirtual {
	sums := make([][]reg.VecVirtual, t.rows)
	for r := range sums {
		for v := range t.vectors() {
			sums[r] = append(sums[r], t.set.vector())
			start(sums[r][v], v)
		}
	}
	return sums
}

func (t tiler) biases() [][]reg.VecVirtual {
	return t.newSums(func(sum reg.VecVirtual, v int) { VMOVUPS(Mem{Base: t.bias, Disp: v * t.set.bytes}, sum) })
}

func (t tiler) outputs() streams {
	return newStreams(copyRegister(t.out), byteStride("outStride"), t.rows)
}

// store writes the sums, or adds them if accumulate is set.
func (t tiler) store(sums [][]reg.VecVirtual) {
	outputs := t.outputs()
	eachSum := func(emit func(sum reg.VecVirtual, at Mem)) {
		for r := range sums {
			for v, sum := range sums[r] {
				emit(sum, outputs.at(r).Offset(v*t.set.bytes))
			}
		}
	}
	accumulate := Load(Param("accumulate"), GP32())
	TESTL(accumulate, accumulate)
	JZ(LabelRef(t.label("store")))
	eachSum(func(sum reg.VecVirtual, at Mem) { VADDPS(at, sum, sum) })
	Label(t.label("store"))
	eachSum(func(sum reg.VecVirtual, at Mem) { VMOVUPS(sum, at) })
}

// emitOuterProduct multiplies every row's value by every vector of weights. It holds whichever
// operand needs fewer registers, and passes the other through one.
func (t tiler) emitOuterProduct(
	sums [][]reg.VecVirtual,
	value func(row int) Mem,
	load func(v int, w reg.VecVirtual),
	multiplyAdd func(w, a, sum reg.VecVirtual),
) {
	a, w := make([]reg.VecVirtual, t.rows), make([]reg.VecVirtual, t.vectors())
	for i := range len(a) * len(w) {
		r, v := i/len(w), i%len(w)
		if len(a) < len(w) {
			r, v = i%len(a), i/len(a)
		}
		if a[r] == nil {
			a[r] = t.set.vector()
			VBROADCASTSS(value(r), a[r])
		}
		if w[v] == nil {
			w[v] = t.set.vector()
			load(v, w[v])
		}
		multiplyAdd(w[v], a[r], sums[r][v])
	}
}

// weightAddress returns the address of vector v, for items of itemBytes.
func (t tiler) weightAddress(weights streams, v, itemBytes int) Mem {
	perPanel := panelBytes / t.set.bytes
	return weights.at(v / perPanel).Offset(v % perPanel * itemBytes * lanes / perPanel)
}

// prefetch prefetches bytes of each stream. Near the end of a panel it targets the
// next tile. depth is the remaining K, and one step of K reads bytesPerK.
func (t tiler) prefetch(weights streams, bytes int, depth reg.Register, bytesPerK float64) {
	ahead := copyRegister(weights.bases[0])
	distance := prefetchBytes / max(t.panels, 2)
	if t.panels > 1 {
		next := GP64()
		LEAQ(Mem{Base: ahead, Index: t.panelStride, Scale: uint8(t.panels)}, next)
		SUBQ(t.panelStride, next)
		CMPQ(depth, U32(float64(distance)/bytesPerK))
		CMOVQLE(next, ahead)
	}
	for panel := range t.panels {
		for line := 0; line < bytes; line += 64 {
			PREFETCHT0(Mem{Base: ahead, Disp: distance + line})
		}
		if panel < t.panels-1 {
			ADDQ(t.panelStride, ahead)
		}
	}
}

func (t tiler) emitFloatTile() {
	sums := t.biases()
	depth := param("depth")
	activations := newStreams(param("a"), t.aStride, t.rows)
	weights := newStreams(copyRegister(t.w), t.panelStride, t.panels)
	steps := func(count int) {
		for k := range count {
			t.emitOuterProduct(sums, func(r int) Mem { return activations.at(r).Offset(4 * k) },
				func(v int, w reg.VecVirtual) {
					t.widen(t.weightAddress(weights, v, t.laneBytes).Offset(k*lanes*t.laneBytes), 0, w)
				},
				func(w, a, sum reg.VecVirtual) { VFMADD231PS(w, a, sum) })
		}
		activations.advance(4 * count)
		weights.advance(count * lanes * t.laneBytes)
		SUBQ(Imm(uint64(count)), depth)
	}
	TESTQ(U32(1), depth)
	JZ(LabelRef(t.label("pair")))
	steps(1)
	JZ(LabelRef(t.label("end")))
	Label(t.label("pair"))
	t.prefetch(weights, 2*lanes*t.laneBytes, depth, float64(lanes*t.laneBytes))
	steps(2)
	JNZ(LabelRef(t.label("pair")))
	Label(t.label("end"))
	t.store(sums)
}

// The sizes of package simd's blocks.
const (
	blockSize            = 32
	scaleBytes           = 2
	activationBlockBytes = 2*blockSize + 4
	// groupPairs is the part of a block that is unrolled.
	groupPairs = 4
)

// emitQuantizedTile sums each block in int32, then adds it to the output in memory,
// since the integer sums occupy the registers.
func (t tiler) emitQuantizedTile() {
	t.store(t.biases())
	a, depth := param("a"), param("depth")
	weights := newStreams(copyRegister(t.w), t.panelStride, t.panels)
	groupBytes := groupPairs / t.pairs * lanes * t.laneBytes
	quantBytes := blockSize / 2 / groupPairs * groupBytes

	Label(t.label("block"))
	sums := t.newSums(func(sum reg.VecVirtual, _ int) { VXORPS(sum, sum, sum) })
	Label(t.label("group"))
	t.prefetch(weights, groupBytes, depth, float64(quantBytes+lanes*scaleBytes)/blockSize)
	for pair := range groupPairs {
		t.emitOuterProduct(sums, func(r int) Mem { return Mem{Base: a, Disp: r*activationBlockBytes + 4*pair} },
			func(v int, w reg.VecVirtual) {
				t.widen(t.weightAddress(weights, v, t.laneBytes).Offset(pair/t.pairs*lanes*t.laneBytes), pair, w)
			}, t.dotPairs)
	}
	ADDQ(Imm(4*groupPairs), a)
	weights.advance(groupBytes)
	SUBQ(Imm(2*groupPairs), depth)
	TESTQ(U32(blockSize-1), depth)
	JNZ(LabelRef(t.label("group")))

	t.prefetch(weights, lanes*scaleBytes, depth, float64(quantBytes+lanes*scaleBytes)/blockSize)
	outputs := t.outputs()
	t.emitOuterProduct(sums, func(r int) Mem { return Mem{Base: a, Disp: r * activationBlockBytes} },
		func(v int, w reg.VecVirtual) { VCVTPH2PS(t.weightAddress(weights, v, scaleBytes), w) },
		func(w, a, sum reg.VecVirtual) {
			r := slices.IndexFunc(sums, func(row []reg.VecVirtual) bool { return slices.Contains(row, sum) })
			at := outputs.at(r).Offset(slices.Index(sums[r], sum) * t.set.bytes)
			VCVTDQ2PS(sum, sum)
			VMULPS(w, sum, sum)
			VFMADD213PS(at, a, sum)
			VMOVUPS(sum, at)
		})
	LEAQ(Mem{Base: a, Index: t.aStride, Scale: 1, Disp: -2 * blockSize}, a)
	weights.advance(lanes * scaleBytes)
	TESTQ(depth, depth)
	JNZ(LabelRef(t.label("block")))
}

func (t tiler) dotPairs(w, a, sum reg.VecVirtual) {
	if t.set.bytes == 64 {
		VPDPWSSD(w, a, sum)
		return
	}
	products := t.set.vector()
	VPMADDWD(w, a, products)
	VPADDD(products, sum, sum)
}

// streams addresses evenly spaced pointers with one register for every three.
type streams struct {
	bases  []reg.Register
	stride reg.Register
}

func newStreams(first, stride reg.Register, count int) streams {
	s := streams{bases: []reg.Register{first}, stride: stride}
	for i := 3; i < count; i += 3 {
		base := GP64()
		LEAQ(s.at(i-1), base)
		ADDQ(stride, base)
		s.bases = append(s.bases, base)
	}
	return s
}

func (s streams) at(i int) Mem {
	if i%3 == 0 {
		return Mem{Base: s.bases[i/3]}
	}
	return Mem{Base: s.bases[i/3], Index: s.stride, Scale: uint8(i % 3)}
}

func (s streams) advance(bytes int) {
	for _, base := range s.bases {
		ADDQ(U32(bytes), base)
	}
}

func param(name string) reg.Register { return Load(Param(name), GP64()) }

func byteStride(name string) reg.Register {
	stride := param(name)
	SHLQ(Imm(2), stride)
	return stride
}

func copyRegister(r reg.Register) reg.Register {
	copied := GP64()
	MOVQ(r, copied)
	return copied
}
