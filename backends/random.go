package backends

import (
	"math"

	"github.com/decodelab/decodelab/backends/sampling"
)

const weightSeed = 20261015

// RandomWeights are uniform values hashed from their tensor and index, so that any range
// of rows can be generated independently, on any thread.
type RandomWeights Architecture

// Read implements Weights.
func (w RandomWeights) Read(t TensorID, firstRow int, dst []float32) {
	_, cols := Architecture(w).Shape(t)
	mean, deviation := 0.0, 1/math.Sqrt(float64(cols))
	switch {
	case t.Bias:
		deviation = 0.1
	case t.Role.IsNorm():
		mean, deviation = 1, 0.1
	case t.Role == TokenEmbedding:
		deviation *= 2 // sets the standard deviation of the logits
	case t.Role == PositionEmbedding:
		deviation = 1 // outweighs the token, which a tied LM head would otherwise repeat forever
	}

	key := uint64(t.Layer)<<16 | uint64(t.Role)<<1
	if t.Bias {
		key++
	}
	counter := sampling.SplitMix64(weightSeed<<32|key) + uint64(firstRow*cols)
	center := float32(mean)
	step := float32(deviation * math.Sqrt(3) / (1 << 31))
	for i := range dst {
		// The conversion prevents a fused multiply-add, which only some CPUs would use.
		dst[i] = center + float32(step*float32(int32(sampling.SplitMix64(counter+uint64(i))>>32)))
	}
}
