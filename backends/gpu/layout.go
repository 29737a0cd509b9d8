package gpu

import (
	"math/bits"

	"github.com/decodelab/decodelab/backends"
	"github.com/decodelab/decodelab/backends/gpu/driver"
	"github.com/decodelab/decodelab/backends/quant"
)

// The units of kernels/common.h and kernels/weights.h.
const (
	vectorWidth      = 8
	quadRows         = 4
	wordBytes        = 16
	scaleWordVectors = 2 * quant.BlockSize / vectorWidth
	warpSize         = 32
)

func ceilDiv(count, unit int) int  { return (count + unit - 1) / unit }
func roundUp(count, unit int) int  { return ceilDiv(count, unit) * unit }
func nextPowerOfTwo(count int) int { return 1 << bits.Len(uint(count-1)) }

// padToVector is the length on the device of an array of that many values.
func padToVector(length int) int { return roundUp(length, vectorWidth) }

// matrixLayout describes one matmul's weights on the device. Its rows come in groups, each of which
// takes groupStride outputs: a head padded to whole vectors, a gate with its up projection, or one row.
type matrixLayout struct {
	roles                     []backends.Role // two if they are interleaved
	format                    quant.DType
	rowCount, inputCount      int // of each role's tensor
	rowGroupSize, groupStride int
	// The first ropeRowCount rows belong to heads in which RoPE rotates ropePairCount pairs of dimensions.
	ropeRowCount, ropePairCount int
}

// newMatrixLayout takes MLPUp to include MLPGate.
func newMatrixLayout(arch backends.Architecture, dtype quant.DType, role backends.Role) matrixLayout {
	tensor := backends.TensorID{Role: role}
	m := matrixLayout{roles: []backends.Role{role}, format: arch.TensorDType(tensor, dtype), rowGroupSize: 1, groupStride: 1}
	m.rowCount, m.inputCount = arch.Shape(tensor)
	switch {
	case role == backends.MLPUp && arch.GatedMLP:
		m.roles = []backends.Role{backends.MLPGate, role}
		m.groupStride = 2
	case role == backends.QKV:
		m.rowGroupSize = arch.HeadDim
		m.groupStride = padToVector(arch.HeadDim)
		m.ropeRowCount = (arch.NumHeads + arch.NumKVHeads) * arch.HeadDim
		m.ropePairCount = len(arch.RopeInvFreq)
	}
	return m
}

func (w *deviceWeights) layout(role backends.Role) matrixLayout {
	return newMatrixLayout(w.arch, w.dtype, role)
}

// weightBuffer returns the embedding for a tied LMHead.
func (w *deviceWeights) weightBuffer(role backends.Role, layer int) driver.Buffer {
	if role == backends.LMHead && w.arch.TieWordEmbeddings {
		role = backends.TokenEmbedding
	}
	return w.buffers[backends.TensorID{Role: role, Layer: layer}]
}

var matmulNames = map[backends.Role]string{
	backends.QKV: "qkv", backends.AttentionOut: "attention_out", backends.MLPUp: "mlp_up", backends.MLPDown: "mlp_down",
	backends.LMHead: "lm_head", backends.ProjectIn: "project_in", backends.ProjectOut: "project_out",
}

func listMatmulRoles(arch backends.Architecture) []backends.Role {
	roles := []backends.Role{backends.QKV, backends.AttentionOut, backends.MLPUp, backends.MLPDown, backends.LMHead}
	if arch.EmbeddingSize != arch.HiddenSize {
		roles = append(roles, backends.ProjectIn, backends.ProjectOut)
	}
	return roles
}

func (m matrixLayout) outputCount() int {
	return roundUp(m.rowCount/m.rowGroupSize*m.groupStride, vectorWidth*len(m.roles))
}

func (m matrixLayout) vectorCount() int { return ceilDiv(m.inputCount, vectorWidth) }

// outputIndex is the output of a row of the first role. The two dimensions of a rotation become
// adjacent in both queries and keys, which leaves their dot products unchanged.
func (m matrixLayout) outputIndex(row int) int {
	offset := row % m.rowGroupSize
	if row < m.ropeRowCount && offset < 2*m.ropePairCount {
		offset = offset%m.ropePairCount*2 + offset/m.ropePairCount
	}
	return row/m.rowGroupSize*m.groupStride + offset
}

// quadPlanes is QUAD_PLANES.
func (m matrixLayout) quadPlanes() int {
	return m.format.Bits() * vectorWidth * quadRows / (8 * wordBytes)
}

// quadStride is QUAD_STRIDE.
func (m matrixLayout) quadStride() int {
	words := m.quadPlanes() * m.vectorCount()
	if m.format.IsQuantized() {
		words += ceilDiv(m.vectorCount(), scaleWordVectors)
	}
	return words
}

// byteOffset is the size of the quads before an output.
func (m matrixLayout) byteOffset(output int) int64 {
	return int64(output/quadRows) * int64(m.quadStride()) * wordBytes
}

func (m matrixLayout) bytes() int64 { return m.byteOffset(m.outputCount()) }
