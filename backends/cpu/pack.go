package cpu

import (
	"context"

	"github.com/decodelab/decodelab/backends"
	"github.com/decodelab/decodelab/backends/cpu/internal/simd"
	"github.com/decodelab/decodelab/backends/internal/unsafeslice"
	"github.com/decodelab/decodelab/backends/quant"
)

// matrix is a linear layer in the panel layout of simd.MatmulArgs. Outputs beyond
// the last real one have zero weights. One that the model lacks has no panels.
type matrix struct {
	weights                           []byte
	bias                              []float32
	dtype                             quant.DType
	inputs, depth, panels, panelBytes int
}

func newMatrixLayout(arch backends.Architecture, t backends.TensorID, dtype quant.DType) matrix {
	outputs, inputs := arch.Shape(t)
	m := matrix{dtype: arch.TensorDType(t, dtype), inputs: inputs, panels: simd.Pad(outputs) / simd.Lanes}
	m.depth = simd.PadK(m.dtype, inputs)
	m.panelBytes = simd.PanelBytes(m.dtype, m.depth)
	return m
}

// readRow is an embedding look-up.
func (m *matrix) readRow(dst []float32, row int) {
	for k := range dst {
		simd.Unpack(dst[k:k+1], m.weights[row/simd.Lanes*m.panelBytes:], m.dtype, k, row%simd.Lanes)
	}
}

// packedValues is the memory that a packer needs for a whole model, in float32s.
func packedValues(arch backends.Architecture, dtype quant.DType) (values int) {
	for _, t := range arch.Tensors() {
		if t.IsMatrix() {
			m := newMatrixLayout(arch, t, dtype)
			values += simd.Pad(m.panels * m.panelBytes / 4)
		} else {
			rows, cols := arch.Shape(t)
			values += simd.Pad(rows * cols)
		}
	}
	return values + maxVectorSize(arch) + alignmentPadding
}

// maxVectorSize is the padded length of the longest bias.
func maxVectorSize(arch backends.Architecture) int {
	maxQKVSize := 3 * arch.NumHeads * arch.HeadDim
	return simd.Pad(max(arch.VocabSize, arch.HiddenSize, arch.EmbeddingSize, arch.IntermediateSize, maxQKVSize))
}

// packer copies tensors into one arena, in the layout that the kernels read.
// It does nothing more once its context is canceled.
type packer struct {
	ctx     context.Context
	arch    backends.Architecture
	weights backends.Weights
	dtype   quant.DType
	pool    *threadPool
	memory  arena
	zeros   []float32   // replaces every absent bias
	staging [][]float32 // one panel's rows, for each thread
}

func newPacker(ctx context.Context, m *model, weights backends.Weights, dtype quant.DType) *packer {
	a := m.arch
	p := &packer{ctx: ctx, arch: a, weights: weights, dtype: dtype, pool: m.pool}
	p.memory = newArena(unsafeslice.Cast[float32](m.memory))
	p.zeros = p.memory.alloc(maxVectorSize(a))
	maxInputs := max(a.HiddenSize, a.EmbeddingSize, a.IntermediateSize, a.NumHeads*a.HeadDim)
	for range m.pool.threadCount() {
		p.staging = append(p.staging, make([]float32, simd.Lanes*maxInputs))
	}
	return p
}

// packFloats copies a float32 tensor. It returns nil if the model lacks the tensor.
func (p *packer) packFloats(t backends.TensorID) []float32 {
	if !p.arch.Has(t) {
		return nil
	}
	rows, cols := p.arch.Shape(t)
	values := p.memory.alloc(rows * cols)
	p.weights.Read(t, 0, values)
	return values
}

func (p *packer) packBias(role backends.Role, layer int) []float32 {
	if bias := p.packFloats(backends.TensorID{Role: role, Layer: layer, Bias: true}); bias != nil {
		return bias[:cap(bias)]
	}
	return p.zeros
}

func (p *packer) packNorm(role backends.Role, layer int) norm {
	return norm{
		weight: p.packFloats(backends.TensorID{Role: role, Layer: layer}), bias: p.packBias(role, layer),
		centered: !p.arch.RMSNorm, epsilon: float32(p.arch.NormEpsilon),
	}
}

func (p *packer) packMatrix(role backends.Role, layer int) matrix {
	tensor := backends.TensorID{Role: role, Layer: layer}
	if !p.arch.Has(tensor) || p.ctx.Err() != nil {
		return matrix{}
	}
	outputs, inputs := p.arch.Shape(tensor)
	m := newMatrixLayout(p.arch, tensor, p.dtype)
	m.bias = p.packBias(role, layer)
	m.weights = unsafeslice.Cast[byte](p.memory.alloc(m.panels * m.panelBytes / 4))
	p.pool.run(m.panels, outputs*inputs, func(panel, thread int) {
		first := panel * simd.Lanes
		lanes := min(simd.Lanes, outputs-first)
		rows := p.staging[thread][:lanes*inputs]
		p.weights.Read(tensor, first, rows)
		for lane := range lanes {
			simd.Pack(m.weights[panel*m.panelBytes:][:m.panelBytes], m.dtype, lane, rows[lane*inputs:][:inputs])
		}
	})
	return m
}
