package gpu

import (
	"math"

	"github.com/x448/float16"

	"github.com/decodelab/decodelab/backends/internal/unsafeslice"
	"github.com/decodelab/decodelab/backends/quant"
)

// packRow writes a row into its zero-initialized quad, in the layout of kernels/weights.h.
func (m matrixLayout) packRow(quad []uint32, rowInQuad int, row []float32) {
	vectorCount, planeCount := m.vectorCount(), m.quadPlanes()
	// partIndex locates the part-th 32 bits of one of this row's vectors.
	partIndex := func(vector, part int) int {
		part += rowInQuad * planeCount
		return (part/4*vectorCount+vector)*4 + part%4
	}
	halves := unsafeslice.Cast[uint16](quad)
	switch m.format {
	case quant.F32:
		for i, value := range row {
			quad[partIndex(i/vectorWidth, i%vectorWidth)] = math.Float32bits(value)
		}
	case quant.F16:
		for i, value := range row {
			halves[rowInQuad*vectorCount*vectorWidth+i] = float16.Fromfloat32(value).Bits()
		}
	case quant.BF16:
		for i, value := range row {
			halves[rowInQuad*vectorCount*vectorWidth+i] = quant.ToBF16(value)
		}
	default:
		scales := halves[planeCount*vectorCount*wordBytes/2:]
		var quants [quant.BlockSize]int8
		for first := 0; first < len(row); first += quant.BlockSize {
			block := row[first:min(first+quant.BlockSize, len(row))]
			scales[first/quant.BlockSize*quadRows+rowInQuad] = m.format.QuantizeBlock(block, &quants).Bits()
			for i := 0; i < len(block); i += vectorWidth {
				packed := packQuants(quants[i:i+vectorWidth], m.format.Bits())
				for part := range planeCount {
					quad[partIndex((first+i)/vectorWidth, part)] = uint32(packed >> (32 * part))
				}
			}
		}
	}
}

// packQuants packs one vector as unsigned integers of that many bits.
func packQuants(quants []int8, bits int) (packed uint64) {
	for i, value := range quants {
		if bits == 4 { // even values precede odd ones
			i = i/2 + i%2*4
		}
		packed |= uint64(int(value)+1<<(bits-1)) << (i * bits)
	}
	return packed
}
