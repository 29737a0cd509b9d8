// Package simd holds the CPU back end's inner loops: assembly chosen at run
// time, with a generic Go fallback for each.
//
// Each result depends only on its own inputs, never on how work is tiled or
// shared between threads, so a sequence's ids do not depend on its batch.
package simd

import (
	"math"

	"github.com/decodelab/decodelab/backends"
	"github.com/decodelab/decodelab/backends/internal/unsafeslice"
	"github.com/decodelab/decodelab/backends/quant"
)

//go:generate go run ./gen -out kernels_amd64.s -stubs kernels_amd64.go -pkg simd
//go:generate sh -c "go run ./gen/neon > kernels_arm64.s"

// Lanes is the number of columns in a panel. The length of a vector passed to Max, Exp or
// Activate must be a positive multiple of it.
const Lanes = 16

// MatmulArgs describes Out = A·W + Bias, where A is M×K and W is K×(Panels·Lanes). W is stored in
// panels of Lanes columns, so that each panel is one sequential stream, as Pack lays it out.
// PanelStride counts bytes, and the other strides values.
type MatmulArgs struct {
	A, Bias, Out []float32
	// QuantizedA replaces A if W is quantized. AStride then counts the rows of each of its blocks.
	QuantizedA                      []ActivationBlock
	W                               []byte
	DType                           quant.DType
	AStride, PanelStride, OutStride int
	M, K, Panels                    int
	Accumulate                      bool // add to Out
}

// Kernels is one instruction set's version of every loop.
type Kernels struct {
	Name string
	// microkernels multiply at most maxRows rows, and are indexed by DType. Their aStride is in bytes.
	microkernels [5]microkernel
	maxRows      int
	// Max returns the largest value, and whether all are finite.
	Max func(x []float32) (maxValue float32, finite bool)
	// Exp replaces x with exp((x-maxValue)*scale) and returns the sum. Results may be
	// clamped to at least e^-80.
	Exp func(x []float32, maxValue, scale float32) (sum float32)
	// sigmoidActivation replaces x with x / (1 + exp(x * polynomial(x²))).
	sigmoidActivation func(x []float32, polynomial *[7]float32)
	vectorKernels
}

type microkernel func(
	a, w *byte, bias, out *float32, aStride, panelStride, outStride, rows, depth, panels int, accumulate bool,
)

// Available lists the kernels that this CPU runs, fastest first.
func Available() []*Kernels { return append(accelerated(), &generic) }

// Matmul requires positive M, K and Panels. With quantized weights, K is a multiple of the block size.
func (k *Kernels) Matmul(p *MatmulArgs) {
	// Assembly checks no bounds.
	_ = p.W[(p.Panels-1)*p.PanelStride+PanelBytes(p.DType, p.K)-1]
	_ = p.Bias[p.Panels*Lanes-1]
	_ = p.Out[(p.M-1)*p.OutStride+p.Panels*Lanes-1]
	a := unsafeslice.Cast[byte](p.A)
	aStride, rowBytes := 4*p.AStride, 4*p.AStride
	if p.DType.IsQuantized() {
		_ = p.QuantizedA[(p.K/blockSize-1)*p.AStride+p.M-1]
		a = unsafeslice.Cast[byte](p.QuantizedA)
		aStride, rowBytes = activationBlockBytes*p.AStride, activationBlockBytes
	} else {
		_ = p.A[(p.M-1)*p.AStride+p.K-1]
	}

	for first, rows := 0, 0; first < p.M; first += rows {
		rows = p.M - first
		if rows > k.maxRows { // even tiles: 10 rows run faster as 5+5 than as 8+2
			tiles := (rows + k.maxRows - 1) / k.maxRows
			rows = (rows + tiles - 1) / tiles
		}
		k.microkernels[p.DType](&a[first*rowBytes], &p.W[0], &p.Bias[0], &p.Out[first*p.OutStride],
			aStride, p.PanelStride, p.OutStride, rows, p.K, p.Panels, p.Accumulate)
	}
}

// sigmoidPolynomials express the smooth activations as one sigmoidActivation kernel.
var sigmoidPolynomials = [...][7]float32{
	backends.SiLU:     {-1},
	backends.TanhGELU: {-2 * math.Sqrt2 / math.SqrtPi, -2 * math.Sqrt2 / math.SqrtPi * 0.044715},
	// A minimax fit to the normal distribution's logit. Its GELU is within 7e-8 everywhere.
	backends.GELU: {
		-1.59576843, -0.0726685669, 6.62599109e-05, 0.00011048034, -7.93822207e-06, 2.66893013e-07, -3.61123715e-09,
	},
}

// Activate works in place.
func (k *Kernels) Activate(x []float32, activation backends.Activation) {
	if activation != backends.ReLU {
		k.sigmoidActivation(x, &sigmoidPolynomials[activation])
		return
	}
	for i, v := range x {
		x[i] = max(v, 0)
	}
}

// Pad rounds n up to a multiple of Lanes.
func Pad(n int) int { return (n + Lanes - 1) / Lanes * Lanes }
