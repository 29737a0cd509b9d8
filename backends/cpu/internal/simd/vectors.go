package simd

import (
	"math"
	"unsafe"

	"github.com/decodelab/decodelab/backends/internal/unsafeslice"
)

// ActivationBlock is a block of activations quantized to int16, for a matmul with quantized weights.
// int8 would be faster on some CPUs, but would change the logits a hundred times as much.
type ActivationBlock struct {
	quants [blockSize]int16
	scale  float32
}

const (
	activationBlockBytes = int(unsafe.Sizeof(ActivationBlock{}))
	maxQuant             = math.MaxInt16
)

// vectorKernels take a positive multiple of vectorSize values (of blockSize for quantize).
// The methods below pass the remainder to the generic fallbacks.
type vectorKernels struct {
	quantize func(dst *byte, blockStride int, x []float32, maxQuant float32)
	moments  func(x []float32, center float32) (sum, squares float32)
	affine   func(dst, x, weight, bias []float32, center, scale float32)
	mul      func(x, y []float32)
	scale    func(dst, x []float32, factor float32)
	rope     func(x, y, cos, sin []float32)
}

const vectorSize = 8

// QuantizeActivations writes x to every stride-th block.
func (v *vectorKernels) QuantizeActivations(blocks []ActivationBlock, stride int, x []float32) {
	vectorized := len(x) / blockSize
	last := &blocks[(len(x)-1)/blockSize*stride] // also checks the bounds for the assembly
	if len(x) > vectorized*blockSize {
		last.quantize(x[vectorized*blockSize:])
	}
	if vectorized > 0 {
		v.quantize(&unsafeslice.Cast[byte](blocks)[0], stride*activationBlockBytes, x[:vectorized*blockSize], maxQuant)
	}
}

// Normalize applies LayerNorm to the first len(weight) values, or RMSNorm unless centered.
func (v *vectorKernels) Normalize(dst, x, weight, bias []float32, centered bool, epsilon float32) {
	size := len(weight)
	vectorized := size &^ (vectorSize - 1)
	dst, x, bias = dst[:size], x[:size], bias[:size]
	moments := func(center float32) (sum, squares float32) {
		if vectorized > 0 {
			sum, squares = v.moments(x[:vectorized], center)
		}
		restSum, restSquares := momentsGo(x[vectorized:], center)
		return sum + restSum, squares + restSquares
	}
	var mean float32
	if centered {
		sum, _ := moments(0)
		mean = sum / float32(size)
	}
	_, squares := moments(mean)
	scale := float32(1 / math.Sqrt(float64(squares/float32(size)+epsilon)))
	affineGo(dst[vectorized:], x[vectorized:], weight[vectorized:], bias[vectorized:], mean, scale)
	if vectorized > 0 {
		v.affine(dst, x[:vectorized], weight, bias, mean, scale)
	}
}

// Mul multiplies x by y elementwise. len(x) is a multiple of Lanes.
func (v *vectorKernels) Mul(x, y []float32) { v.mul(x, y[:len(x)]) }

// Scale writes x times a factor.
func (v *vectorKernels) Scale(dst, x []float32, factor float32) {
	vectorized := len(x) &^ (vectorSize - 1)
	scaleGo(dst[vectorized:len(x)], x[vectorized:], factor)
	if vectorized > 0 {
		v.scale(dst, x[:vectorized], factor)
	}
}

// ApplyRope rotates each pair head[i], head[i+len(cosSin)/2]. cosSin
// has the cosines and then the sines.
func (v *vectorKernels) ApplyRope(head, cosSin []float32) {
	half := len(cosSin) / 2
	vectorized := half &^ (vectorSize - 1)
	ropeGo(head[vectorized:half], head[half+vectorized:2*half], cosSin[vectorized:], cosSin[half+vectorized:])
	if vectorized > 0 {
		v.rope(head[:vectorized], head[half:], cosSin, cosSin[half:])
	}
}
