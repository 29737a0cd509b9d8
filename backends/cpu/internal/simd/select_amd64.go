package simd

import "github.com/klauspost/cpuid/v2"

func accelerated() []*Kernels {
	if !cpuid.CPU.Supports(cpuid.AVX2, cpuid.FMA3, cpuid.F16C) {
		return nil
	}
	avx2 := Kernels{
		Name:    "avx2",
		maxRows: 6,
		microkernels: [...]microkernel{
			matmulF32AVX2, matmulF16AVX2, matmulBF16AVX2, matmulQ8AVX2, matmulQ4AVX2,
		},
		vectorKernels: vectorKernels{quantizeAVX2, momentsAVX2, affineAVX2, mulAVX2, scaleAVX2, ropeAVX2},
		Max: func(x []float32) (float32, bool) {
			maxValue, nonFiniteFlag := maxAVX2(x)
			return maxValue, nonFiniteFlag == 0
		},
		Exp: func(x []float32, maxValue, scale float32) float32 {
			return expAVX2(x, maxValue, scale, &constants[0])
		},
		sigmoidActivation: func(x []float32, polynomial *[7]float32) {
			sigmoidActivationAVX2(x, polynomial, &constants[0])
		},
	}
	if !cpuid.CPU.Supports(cpuid.AVX512F, cpuid.AVX512BW, cpuid.AVX512DQ, cpuid.AVX512VL, cpuid.AVX512VNNI) {
		return []*Kernels{&avx2}
	}
	avx512 := avx2
	avx512.Name = "avx512"
	avx512.maxRows = 8
	avx512.microkernels = [...]microkernel{
		matmulF32AVX512, matmulF16AVX512, matmulBF16AVX512, matmulQ8AVX512, matmulQ4AVX512,
	}
	avx512.Exp = func(x []float32, maxValue, scale float32) float32 {
		return expAVX512(x, maxValue, scale, &constants[0])
	}
	avx512.sigmoidActivation = func(x []float32, polynomial *[7]float32) {
		sigmoidActivationAVX512(x, polynomial, &constants[0])
	}
	return []*Kernels{&avx512, &avx2}
}
