package cpu

import "github.com/decodelab/decodelab/backends/cpu/internal/simd"

// norm is LayerNorm, or RMSNorm unless centered. A norm that the model lacks has a nil weight.
type norm struct {
	weight, bias []float32
	centered     bool
	epsilon      float32
}

// apply normalizes the first len(n.weight) values of x into dst, which may be x.
func (n *norm) apply(kernels *simd.Kernels, dst, x []float32) {
	if n.weight != nil {
		kernels.Normalize(dst, x, n.weight, n.bias, n.centered, n.epsilon)
	}
}
