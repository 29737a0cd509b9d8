package simd

import (
	"github.com/x448/float16"

	"github.com/decodelab/decodelab/backends/internal/unsafeslice"
	"github.com/decodelab/decodelab/backends/quant"
)

// A panel holds Lanes columns of weights, with the lanes interleaved:
//
//	F32, F16, BF16  [k][lane]
//	Q8              [block]{quants [k/2][lane][2]int8; scales [lane]float16}
//	Q4              [block]{quants [k/8][lane][2]uint16; scales [lane]float16}
//
// Quants come in pairs of k, as integer multiply-adds take them. In Q4 a lane's two
// words hold four pairs, the first in their lowest bits.
const (
	blockSize   = quant.BlockSize
	scalesBytes = 2 * Lanes
)

// blockBytes is the size of one block of every lane.
func blockBytes(dtype quant.DType) int { return dtype.BlockBytes() * Lanes }

// PadK pads a row's length to the K that a matmul of that dtype requires.
func PadK(dtype quant.DType, inputs int) int {
	if dtype.IsQuantized() {
		return (inputs + blockSize - 1) / blockSize * blockSize
	}
	return inputs
}

// PanelBytes is the size of a panel with depth as its K.
func PanelBytes(dtype quant.DType, depth int) int { return blockBytes(dtype) * depth / blockSize }

// Pack stores one lane of a panel.
func Pack(panel []byte, dtype quant.DType, lane int, weights []float32) {
	halves := unsafeslice.Cast[uint16](panel)
	switch dtype {
	case quant.F32:
		floats := unsafeslice.Cast[float32](panel)
		for k, w := range weights {
			floats[k*Lanes+lane] = w
		}
	case quant.F16:
		for k, w := range weights {
			halves[k*Lanes+lane] = float16.Fromfloat32(w).Bits()
		}
	case quant.BF16:
		for k, w := range weights {
			halves[k*Lanes+lane] = quant.ToBF16(w)
		}
	default:
		for first := 0; first < len(weights); first += blockSize {
			packBlock(panel[PanelBytes(dtype, first):], dtype, lane, weights[first:min(first+blockSize, len(weights))])
		}
	}
}

func packBlock(block []byte, dtype quant.DType, lane int, weights []float32) {
	var quants [blockSize]int8
	blockScales(block, dtype)[lane] = dtype.QuantizeBlock(weights, &quants)
	if dtype == quant.Q8 {
		for k := 0; k < blockSize; k += 2 {
			offset := (k/2*Lanes + lane) * 2
			block[offset], block[offset+1] = byte(quants[k]), byte(quants[k+1])
		}
		return
	}
	for k := 0; k < blockSize; k += 8 {
		var words uint32
		for pair := range 4 {
			words |= (uint32(quants[k+2*pair]&15) | uint32(quants[k+2*pair+1]&15)<<16) << (4 * pair)
		}
		unsafeslice.Cast[uint32](block)[k/8*Lanes+lane] = words
	}
}

func blockScales(block []byte, dtype quant.DType) []float16.Float16 {
	return unsafeslice.Cast[float16.Float16](block[blockBytes(dtype)-scalesBytes:])
}

// readQuant reads one quant; k is relative to the block.
func readQuant(block []byte, dtype quant.DType, k, lane int) int8 {
	if dtype == quant.Q8 {
		return int8(block[(k/2*Lanes+lane)*2+k%2])
	}
	return int8(block[(k/8*Lanes+lane)*4+k%2*2+k%8/4]>>(k%4/2*4)<<4) >> 4
}

// Unpack reads the kth weights of the lanes from firstLane on.
func Unpack(dst []float32, panel []byte, dtype quant.DType, k, firstLane int) {
	if dtype == quant.F32 {
		copy(dst, unsafeslice.Cast[float32](panel)[k*Lanes+firstLane:])
		return
	}
	halves := unsafeslice.Cast[uint16](panel)
	block := panel[k/blockSize*blockBytes(dtype):]
	for i := range dst {
		lane := firstLane + i
		switch dtype {
		case quant.F16:
			dst[i] = float16.Frombits(halves[k*Lanes+lane]).Float32()
		case quant.BF16:
			dst[i] = quant.FromBF16(halves[k*Lanes+lane])
		default:
			dst[i] = blockScales(block, dtype)[lane].Float32() * float32(readQuant(block, dtype, k%blockSize, lane))
		}
	}
}
