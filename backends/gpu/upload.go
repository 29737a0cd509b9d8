package gpu

import (
	"context"
	"math"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/decodelab/decodelab/backends"
	"github.com/decodelab/decodelab/backends/internal/unsafeslice"
	"github.com/decodelab/decodelab/backends/quant"
)

// uploadChunkValues bounds how much of a tensor one thread holds.
const uploadChunkValues = 1 << 20

// ropeFrequencyKey is the buffer of the RoPE frequencies, which replace learned position embeddings.
var ropeFrequencyKey = backends.TensorID{Role: backends.PositionEmbedding}

// weightUpload is one buffer of a model. Its chunks are packed independently, on any thread.
type weightUpload struct {
	key        backends.TensorID
	bytes      int64
	chunkCount int
	packChunk  func(weights backends.Weights, chunk int, scratch *packScratch) (offset int64, data []byte)
}

type packScratch struct{ read, packed []float32 }

func resize(values *[]float32, length int) []float32 {
	*values = slices.Grow((*values)[:0], length)[:length]
	return *values
}

func listWeightUploads(arch backends.Architecture, dtype quant.DType) (uploads []weightUpload) {
	for _, tensor := range arch.Tensors() {
		switch {
		case tensor.Role == backends.MLPGate, tensor.Role.IsNorm() && tensor.Bias:
			// These share the buffers of MLPUp and of the norm's weight.
		case tensor.Role.IsNorm():
			uploads = append(uploads, newNormUpload(arch, tensor))
		case tensor.Role == backends.PositionEmbedding:
			uploads = append(uploads, newPositionEmbeddingUpload(arch))
		case tensor.Bias:
			uploads = append(uploads, newBiasUpload(arch, newMatrixLayout(arch, dtype, tensor.Role), tensor))
		default:
			uploads = append(uploads, newMatrixUpload(newMatrixLayout(arch, dtype, tensor.Role), tensor))
		}
	}
	if arch.RopeInvFreq != nil {
		uploads = append(uploads, newRopeFrequencyUpload(arch))
	}
	return uploads
}

func newMatrixUpload(m matrixLayout, key backends.TensorID) weightUpload {
	// A chunk must be whole quads.
	chunkGroups := roundUp(ceilDiv(uploadChunkValues, m.rowGroupSize*m.inputCount), vectorWidth)
	chunkRows, chunkOutputs := chunkGroups*m.rowGroupSize, chunkGroups*m.groupStride
	packChunk := func(weights backends.Weights, chunk int, scratch *packScratch) (int64, []byte) {
		firstRow, firstOutput := chunk*chunkRows, chunk*chunkOutputs
		rowCount := min(chunkRows, m.rowCount-firstRow)
		rows := resize(&scratch.read, rowCount*m.inputCount)
		packedBytes := m.byteOffset(min(chunkOutputs, m.outputCount()-firstOutput))
		packed := unsafeslice.Cast[uint32](resize(&scratch.packed, int(packedBytes/4)))
		clear(packed)
		for i, role := range m.roles {
			weights.Read(backends.TensorID{Role: role, Layer: key.Layer}, firstRow, rows)
			for row := range rowCount {
				output := m.outputIndex(firstRow+row) + i - firstOutput
				m.packRow(packed[m.byteOffset(output)/4:], output%quadRows, rows[row*m.inputCount:][:m.inputCount])
			}
		}
		return m.byteOffset(firstOutput), unsafeslice.Cast[byte](packed)
	}
	return weightUpload{key, m.bytes(), ceilDiv(m.rowCount, chunkRows), packChunk}
}

// newVectorUpload puts one-row tensors into one buffer. It leaves zeros for those that the model lacks.
func newVectorUpload(
	arch backends.Architecture, key backends.TensorID, length int, tensors []backends.TensorID,
	targetIndex func(tensorIndex, valueIndex int) int,
) weightUpload {
	packChunk := func(weights backends.Weights, _ int, scratch *packScratch) (int64, []byte) {
		packed := make([]float32, length)
		for tensorIndex, tensor := range tensors {
			if !arch.Has(tensor) {
				continue
			}
			_, valueCount := arch.Shape(tensor)
			weights.Read(tensor, 0, resize(&scratch.read, valueCount))
			for valueIndex, value := range scratch.read {
				packed[targetIndex(tensorIndex, valueIndex)] = value
			}
		}
		return 0, unsafeslice.Cast[byte](packed)
	}
	return weightUpload{key, 4 * int64(length), 1, packChunk}
}

func newBiasUpload(arch backends.Architecture, m matrixLayout, key backends.TensorID) weightUpload {
	var tensors []backends.TensorID
	for _, role := range m.roles {
		tensors = append(tensors, backends.TensorID{Role: role, Layer: key.Layer, Bias: true})
	}
	return newVectorUpload(arch, key, m.outputCount(), tensors, func(tensorIndex, valueIndex int) int {
		return m.outputIndex(valueIndex) + tensorIndex
	})
}

func newNormUpload(arch backends.Architecture, key backends.TensorID) weightUpload {
	_, length := arch.Shape(key)
	stride := padToVector(length)
	order := matrixLayout{rowGroupSize: 1, groupStride: 1}
	if key.Role == backends.QueryNorm || key.Role == backends.KeyNorm {
		order = newMatrixLayout(arch, quant.F32, backends.QKV)
	}
	tensors := []backends.TensorID{key, {Role: key.Role, Layer: key.Layer, Bias: true}}
	return newVectorUpload(arch, key, 2*stride, tensors, func(tensorIndex, valueIndex int) int {
		return tensorIndex*stride + order.outputIndex(valueIndex)
	})
}

func newPositionEmbeddingUpload(arch backends.Architecture) weightUpload {
	key := backends.TensorID{Role: backends.PositionEmbedding}
	stride := padToVector(arch.HiddenSize)
	chunkRows := ceilDiv(uploadChunkValues, arch.HiddenSize)
	packChunk := func(weights backends.Weights, chunk int, scratch *packScratch) (int64, []byte) {
		firstRow := chunk * chunkRows
		rowCount := min(chunkRows, arch.MaxPositions-firstRow)
		weights.Read(key, firstRow, resize(&scratch.read, rowCount*arch.HiddenSize))
		clear(resize(&scratch.packed, rowCount*stride))
		for row := range rowCount {
			copy(scratch.packed[row*stride:], scratch.read[row*arch.HiddenSize:][:arch.HiddenSize])
		}
		return floatBytes(firstRow, stride), unsafeslice.Cast[byte](scratch.packed)
	}
	return weightUpload{key, floatBytes(arch.MaxPositions, stride), ceilDiv(arch.MaxPositions, chunkRows), packChunk}
}

// newRopeFrequencyUpload stores each pair's angle for one position, as a 64-bit fraction of 2 pi.
func newRopeFrequencyUpload(arch backends.Architecture) weightUpload {
	frequencies := make([]uint64, padToVector(arch.HeadDim)/2)
	for i, radians := range arch.RopeInvFreq {
		frequencies[i] = toFixedPoint64(math.Mod(radians/(2*math.Pi), 1))
	}
	packChunk := func(backends.Weights, int, *packScratch) (int64, []byte) {
		return 0, unsafeslice.Cast[byte](frequencies)
	}
	return weightUpload{ropeFrequencyKey, 8 * int64(len(frequencies)), 1, packChunk}
}

func toFixedPoint64(fraction float64) uint64 {
	if fraction >= 1 {
		return math.MaxUint64
	}
	return uint64(math.Ldexp(fraction, 64))
}

// upload packs chunks on every core, while finished ones are copied to the device.
func (w *deviceWeights) upload(ctx context.Context, weights backends.Weights) error {
	uploads := listWeightUploads(w.arch, w.dtype)
	err := w.device.withLock(func() error {
		for _, upload := range uploads {
			buffer, err := w.memory.allocate(upload.bytes)
			if err != nil {
				return err
			}
			w.buffers[upload.key] = buffer
		}
		return nil
	})
	if err != nil {
		return err
	}
	scratchPool := sync.Pool{New: func() any { return new(packScratch) }}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, upload := range uploads {
		for chunk := range upload.chunkCount {
			group.Go(func() error {
				if err := ctx.Err(); err != nil {
					return err
				}
				scratch := scratchPool.Get().(*packScratch)
				defer scratchPool.Put(scratch)
				offset, data := upload.packChunk(weights, chunk, scratch)
				return w.device.withLock(func() error { return w.device.Write(w.buffers[upload.key], offset, data) })
			})
		}
	}
	return group.Wait()
}
