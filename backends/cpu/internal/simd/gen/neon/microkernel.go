package main

import (
	"fmt"
	"slices"
)

// Registers R0 to R9 hold the parameters, in order.
var parameters = []string{"a", "w", "bias", "out", "aStride", "panelStride", "outStride", "rows", "depth", "panels"}

const (
	// General registers: one for each panel's weights, and one for each row of A.
	firstStream, firstRow = 10, 19
	depthLeft, scratch    = "R14", "R15"
	// Vector registers: one for each row's activations come first.
	raw, weights, temporary, firstSum = 4, 8, 12, 16

	prefetchBytes        = 1024
	activationBlockBytes = 68
)

var floatFormats = []struct {
	name string
	load func(stream int) // one k of a panel, into weights
}{
	{"F32", func(stream int) { emit("VLD1.P 64(R%d), %s", stream, registerList(weights)) }},
	{"F16", func(stream int) { loadHalves(stream, fromF16) }},
	{"BF16", func(stream int) { loadHalves(stream, fromBF16) }},
}

func loadHalves(stream int, widen [2]opcode) {
	emit("VLD1.P 32(R%d), [V%d.H8, V%d.H8]", stream, raw, raw+1)
	for v := range 4 {
		widen[v%2].emit(weights+v, raw+v/2)
	}
}

var quantizedFormats = []struct {
	name string
	// group calls use for each of eight k, with that k's quants as int16s in two registers of weights.
	group func(stream int, use func(k int))
}{
	{"Q8", func(stream int, use func(k int)) {
		for k := range 8 {
			if k%2 == 0 {
				emit("VLD2.P 32(R%d), [V%d.B16, V%d.B16]", stream, raw, raw+1)
			}
			fromInt8[0].emit(weights, raw+k%2)
			fromInt8[1].emit(weights+1, raw+k%2)
			use(k)
		}
	}},
	{"Q4", func(stream int, use func(k int)) {
		for half := range 2 {
			emit("VLD2.P 32(R%d), [V%d.H8, V%d.H8]", stream, raw+2*half, raw+2*half+1)
		}
		for k := range 8 {
			for half := range 2 {
				emit("VSHL $%d, V%d.H8, V%d.H8", 12-k/2*4, raw+2*half+k%2, weights+half)
				topNibbleInt16.emit(weights+half, weights+half)
			}
			use(k)
		}
	}},
}

// tiler is a tile of sixteen sums at most.
type tiler struct{ rows, panels int }

func (t tiler) name(label string) string { return fmt.Sprintf("%s_%dx%d", label, t.rows, t.panels) }

func (t tiler) sum(row, panel int) int { return firstSum + 4*(row*t.panels+panel) }

func emitMicrokernel(name string, compute func(tiler)) {
	emitFunction("matmul"+name, 8*len(parameters)+1)
	for i, parameter := range parameters {
		emit("MOVD %s+%d(FP), R%d", parameter, 8*i, i)
	}
	for i, maxPanels := range []int{4, 2, 1, 1} {
		emit("CMP $%d, R7", i+1)
		emit("BNE more_than_%d_rows", i+1)
		for _, panels := range slices.Compact([]int{maxPanels, 1}) {
			tiler{i + 1, panels}.emitTileLoop(compute)
		}
		emit("RET")
		label(fmt.Sprintf("more_than_%d_rows", i+1))
	}
	emit("RET")
}

func (t tiler) emitTileLoop(compute func(tiler)) {
	label(t.name("tile"))
	emit("CMP $%d, R9", t.panels)
	emit("BLT %s", t.name("done"))
	for panel := range t.panels {
		emit("MOVD R1, R%d", firstStream+panel)
		emit("ADD R5, R1")
		emit("VLD1.P 64(R2), %s", registerList(t.sum(0, panel)))
		for i := 4; i < 4*t.rows; i++ {
			emit("VMOV V%d.B16, V%d.B16", t.sum(0, panel)+i%4, t.sum(i/4, panel)+i%4)
		}
	}
	emit("MOVD R8, %s", depthLeft)
	compute(t)
	emit("ADD $%d, R3", 64*t.panels)
	emit("SUB $%d, R9", t.panels)
	emit("B %s", t.name("tile"))
	label(t.name("done"))
}

// eachOutput leaves the address of each in scratch.
func (t tiler) eachOutput(visit func(row, panel int)) {
	for row := range t.rows {
		for panel := range t.panels {
			emit("ADD $%d, R3, %s", 64*panel, scratch)
			for range row {
				emit("ADD R6<<2, %s", scratch)
			}
			visit(row, panel)
		}
	}
}

// store writes the sums, or adds them if accumulate is set.
func (t tiler) store() {
	emit("MOVBU accumulate+%d(FP), %s", 8*len(parameters), scratch)
	emit("CBZ %s, %s", scratch, t.name("store"))
	t.eachOutput(func(row, panel int) {
		emit("VLD1 (%s), %s", scratch, registerList(temporary))
		for v := range 4 {
			fadd.emit(t.sum(row, panel)+v, t.sum(row, panel)+v, temporary+v)
		}
	})
	label(t.name("store"))
	t.eachOutput(func(row, panel int) { emit("VST1 %s, (%s)", registerList(t.sum(row, panel)), scratch) })
}

func (t tiler) emitFloatTile(load func(stream int)) {
	emit("MOVD R0, R%d", firstRow)
	for row := 1; row < t.rows; row++ {
		emit("ADD R4, R%d, R%d", firstRow+row-1, firstRow+row)
	}
	label(t.name("step"))
	for row := range t.rows {
		emit("FMOVS.P 4(R%d), F%d", firstRow+row, row)
	}
	for panel := range t.panels {
		emit("PRFM %d(R%d), PLDL1KEEP", prefetchBytes, firstStream+panel)
		load(firstStream + panel)
		for i := range 4 * t.rows {
			fmlaByFirst.emit(t.sum(i/4, panel)+i%4, weights+i%4, i/4)
		}
	}
	emit("SUBS $1, %s", depthLeft)
	emit("BNE %s", t.name("step"))
	t.store()
}

// emitQuantizedTile sums each block in int32, and then adds it to the output.
func (t tiler) emitQuantizedTile(group func(stream int, use func(k int))) {
	t.store()
	emit("MOVD R0, R%d", firstRow)
	label(t.name("block"))
	for v := firstSum; v < t.sum(t.rows, 0); v++ {
		emit("VEOR V%d.B16, V%[1]d.B16, V%[1]d.B16", v)
	}
	label(t.name("group"))
	for row := range t.rows {
		emit("FMOVQ %d(R%d), F%d", row*activationBlockBytes, firstRow, row)
	}
	for panel := range t.panels {
		emit("PRFM %d(R%d), PLDL1KEEP", prefetchBytes, firstStream+panel)
		group(firstStream+panel, func(k int) {
			for i := range 4 * t.rows {
				smlal(i%2, k).emit(t.sum(i/4, panel)+i%4, weights+i%4/2, i/4)
			}
		})
	}
	emit("ADD $16, R%d", firstRow)
	emit("SUB $8, %s", depthLeft)
	emit("TST $31, %s", depthLeft)
	emit("BNE %s", t.name("group"))

	for panel := range t.panels {
		loadHalves(firstStream+panel, fromF16)
		for i := range 4 * t.rows {
			sum := t.sum(i/4, panel) + i%4
			scvtf.emit(sum, sum)
			fmul.emit(sum, sum, weights+i%4)
		}
	}
	t.eachOutput(func(row, panel int) {
		emit("FMOVS %d(R%d), F0", row*activationBlockBytes, firstRow)
		emit("VLD1 (%s), %s", scratch, registerList(temporary))
		for v := range 4 {
			fmlaByFirst.emit(temporary+v, t.sum(row, panel)+v, 0)
		}
		emit("VST1 %s, (%s)", registerList(temporary), scratch)
	})
	emit("ADD R4, R%d", firstRow)
	emit("SUB $64, R%d", firstRow)
	emit("CBNZ %s, %s", depthLeft, t.name("block"))
}
