package simd

import (
	"math"
	"slices"
	"unsafe"

	"github.com/decodelab/decodelab/backends/quant"
	"github.com/decodelab/decodelab/backends/sampling"
)

var generic = Kernels{
	Name: "generic", maxRows: genericMaxRows, Max: maxGo, Exp: expGo, sigmoidActivation: sigmoidActivationGo,
	microkernels: [...]microkernel{
		newFloatMicrokernelGo(quant.F32), newFloatMicrokernelGo(quant.F16), newFloatMicrokernelGo(quant.BF16),
		newQuantizedMicrokernelGo(quant.Q8), newQuantizedMicrokernelGo(quant.Q4),
	},
	vectorKernels: vectorKernels{quantizeGo, momentsGo, affineGo, mulGo, scaleGo, ropeGo},
}

const genericMaxRows = 6

// panelMatmul adds the product of a and one panel to out.
type panelMatmul func(out []float32, outStride, rows int, a unsafe.Pointer, aStride, depth int, panel []byte)

// newMicrokernelGo initializes the outputs of each panel, and calls matmul for it.
func newMicrokernelGo(dtype quant.DType, matmul panelMatmul) microkernel {
	return func(
		a, w *byte, bias, out *float32, aStride, panelStride, outStride, rows, depth, panels int, accumulate bool,
	) {
		weights := unsafe.Slice(w, (panels-1)*panelStride+PanelBytes(dtype, depth))
		biases := unsafe.Slice(bias, panels*Lanes)
		outputs := unsafe.Slice(out, (rows-1)*outStride+panels*Lanes)
		for panel := range panels {
			for row := range rows {
				sums := outputs[row*outStride+panel*Lanes:][:Lanes]
				if !accumulate {
					clear(sums)
				}
				for lane := range sums {
					sums[lane] += biases[panel*Lanes+lane]
				}
			}
			matmul(outputs[panel*Lanes:], outStride, rows, unsafe.Pointer(a), aStride, depth, weights[panel*panelStride:])
		}
	}
}

func newFloatMicrokernelGo(dtype quant.DType) microkernel {
	return newMicrokernelGo(dtype, func(
		out []float32, outStride, rows int, a unsafe.Pointer, aStride, depth int, panel []byte,
	) {
		var weights [Lanes]float32
		for k := range depth {
			Unpack(weights[:], panel, dtype, k, 0)
			for row := range rows {
				value := *(*float32)(unsafe.Add(a, row*aStride+4*k))
				sums := (*[Lanes]float32)(out[row*outStride:])
				for lane, w := range &weights {
					sums[lane] += value * w
				}
			}
		}
	})
}

func newQuantizedMicrokernelGo(dtype quant.DType) microkernel {
	return newMicrokernelGo(dtype, func(
		out []float32, outStride, rows int, a unsafe.Pointer, aStride, depth int, panel []byte,
	) {
		var quants [blockSize]int8
		for index := range depth / blockSize {
			block := panel[index*blockBytes(dtype):]
			for lane, scale := range blockScales(block, dtype)[:Lanes] {
				for k := range quants {
					quants[k] = readQuant(block, dtype, k, lane)
				}
				for row := range rows {
					quantized := (*ActivationBlock)(unsafe.Add(a, index*aStride+row*activationBlockBytes))
					var sum int32
					for k, w := range &quants {
						sum += int32(w) * int32(quantized.quants[k])
					}
					out[row*outStride+lane] += float32(sum) * scale.Float32() * quantized.scale
				}
			}
		}
	})
}

func (b *ActivationBlock) quantize(x []float32) {
	var maxValue float32
	for _, v := range x {
		maxValue = max(maxValue, v, -v)
	}
	*b = ActivationBlock{scale: maxValue / maxQuant}
	for i, v := range x {
		b.quants[i] = int16(math.RoundToEven(float64(v * (maxQuant / maxValue))))
	}
}

func quantizeGo(dst *byte, blockStride int, x []float32, _ float32) {
	for i := range len(x) / blockSize {
		(*ActivationBlock)(unsafe.Add(unsafe.Pointer(dst), i*blockStride)).quantize(x[i*blockSize:][:blockSize])
	}
}

func momentsGo(x []float32, center float32) (sum, squares float32) {
	for _, v := range x {
		sum += v - center
		squares += (v - center) * (v - center)
	}
	return sum, squares
}

func affineGo(dst, x, weight, bias []float32, center, scale float32) {
	for i, v := range x {
		dst[i] = (v-center)*scale*weight[i] + bias[i]
	}
}

func mulGo(x, y []float32) {
	for i := range x {
		x[i] *= y[i]
	}
}

func scaleGo(dst, x []float32, factor float32) {
	for i, v := range x {
		dst[i] = v * factor
	}
}

func ropeGo(x, y, cos, sin []float32) {
	for i := range x {
		x[i], y[i] = x[i]*cos[i]-y[i]*sin[i], y[i]*cos[i]+x[i]*sin[i]
	}
}

func maxGo(x []float32) (float32, bool) {
	i, finite := sampling.Argmax(x)
	return x[i], finite
}

func expGo(x []float32, maxValue, scale float32) (sum float32) {
	for i, v := range x {
		x[i] = float32(math.Exp(float64((v - maxValue) * scale)))
		sum += x[i]
	}
	return sum
}

func sigmoidActivationGo(x []float32, polynomial *[7]float32) {
	for i, v := range x {
		var u float32
		for _, coefficient := range slices.Backward(polynomial[:]) {
			u = u*v*v + coefficient
		}
		x[i] = v / (1 + float32(math.Exp(float64(v*u))))
	}
}
