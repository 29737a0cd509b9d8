package simd

// Every arm64 CPU has NEON.
func accelerated() []*Kernels {
	neon := generic
	neon.Name = "neon"
	neon.maxRows = 4
	neon.microkernels = [...]microkernel{matmulF32NEON, matmulF16NEON, matmulBF16NEON, matmulQ8NEON, matmulQ4NEON}
	neon.Exp = func(x []float32, maxValue, scale float32) float32 {
		return expNEON(x, maxValue, scale, &constants[0])
	}
	neon.sigmoidActivation = func(x []float32, polynomial *[7]float32) {
		sigmoidActivationNEON(x, polynomial, &constants[0])
	}
	return []*Kernels{&neon}
}

//go:noescape
func matmulF32NEON(
	a, w *byte, bias, out *float32, aStride, panelStride, outStride, rows, depth, panels int, accumulate bool,
)

//go:noescape
func matmulF16NEON(
	a, w *byte, bias, out *float32, aStride, panelStride, outStride, rows, depth, panels int, accumulate bool,
)

//go:noescape
func matmulBF16NEON(
	a, w *byte, bias, out *float32, aStride, panelStride, outStride, rows, depth, panels int, accumulate bool,
)

//go:noescape
func matmulQ8NEON(
	a, w *byte, bias, out *float32, aStride, panelStride, outStride, rows, depth, panels int, accumulate bool,
)

//go:noescape
func matmulQ4NEON(
	a, w *byte, bias, out *float32, aStride, panelStride, outStride, rows, depth, panels int, accumulate bool,
)

//go:noescape
func expNEON(x []float32, maxValue, scale float32, table *float32) (sum float32)

//go:noescape
func sigmoidActivationNEON(x []float32, polynomial *[7]float32, table *float32)
