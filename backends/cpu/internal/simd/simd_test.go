package simd

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/decodelab/decodelab/backends"
	"github.com/decodelab/decodelab/backends/quant"
)

func randomNormals(random *rand.Rand, count int, deviation float64) []float32 {
	values := make([]float32, count)
	for i := range values {
		values[i] = float32(deviation * random.NormFloat64())
	}
	return values
}

func forEachInstructionSet(t *testing.T, test func(*testing.T, *Kernels, *rand.Rand)) {
	for _, k := range Available() {
		t.Run(k.Name, func(t *testing.T) { test(t, k, rand.New(rand.NewPCG(1, 2))) })
	}
}

func isClose(got float32, expected float64) bool {
	return math.Abs(float64(got)-expected) <= 1e-5*(1+math.Abs(expected))
}

func TestMatmul(t *testing.T) {
	forEachInstructionSet(t, func(t *testing.T, k *Kernels, random *rand.Rand) {
		for range 1000 {
			p := MatmulArgs{M: 1 + random.IntN(14), K: 1 + random.IntN(70), Panels: 1 + random.IntN(9)}
			p.Accumulate = random.IntN(2) == 0
			p.DType = quant.DType(random.IntN(5))
			inputs := p.K
			p.K = PadK(p.DType, inputs)
			p.AStride = p.K + random.IntN(3)
			p.PanelStride = PanelBytes(p.DType, p.K) + 4*random.IntN(3)
			p.OutStride = p.Panels*Lanes + 1 + random.IntN(3)
			p.A = randomNormals(random, p.M*p.AStride, 1)
			p.W = make([]byte, p.Panels*p.PanelStride)
			weights := make([][]float32, p.Panels*Lanes)
			for column := range weights {
				weights[column] = randomNormals(random, inputs, 1)
				Pack(p.W[column/Lanes*p.PanelStride:], p.DType, column%Lanes, weights[column])
				p.DType.FakeQuantize(weights[column])
			}
			p.Bias = randomNormals(random, p.Panels*Lanes, 1)
			p.Out = randomNormals(random, (p.M+1)*p.OutStride, 1)
			before := slices.Clone(p.Out)
			activations, stride := p.A, p.AStride
			if p.DType.IsQuantized() {
				p.AStride = p.M + random.IntN(3)
				p.A = nil
				p.QuantizedA = make([]ActivationBlock, p.K/blockSize*p.AStride)
				for row := range p.M {
					x := activations[row*stride:][:inputs]
					k.QuantizeActivations(p.QuantizedA[row:], p.AStride, x)
					for i, v := range x {
						block := p.QuantizedA[i/blockSize*p.AStride+row]
						x[i] = block.scale * float32(block.quants[i%blockSize])
						if !(math.Abs(float64(x[i]-v)) < 1e-4) {
							t.Fatalf("%v was quantized to %v", v, x[i])
						}
					}
				}
			}
			k.Matmul(&p)
			for i, got := range p.Out {
				row, column := i/p.OutStride, i%p.OutStride
				expected := float64(before[i])
				if row < p.M && column < p.Panels*Lanes { // the rest must stay as it was
					if !p.Accumulate {
						expected = 0
					}
					expected += float64(p.Bias[column])
					for d, weight := range weights[column] {
						expected += float64(activations[row*stride+d]) * float64(weight)
					}
				}
				if !isClose(got, expected) {
					t.Fatalf("%v %d×%d×%d: row %d, column %d is %v, expected %v",
						p.DType, p.M, p.K, p.Panels, row, column, got, expected)
				}
			}
		}
	})
}

func TestElementwise(t *testing.T) {
	forEachInstructionSet(t, func(t *testing.T, k *Kernels, random *rand.Rand) {
		for panels := 1; panels < 12; panels++ {
			x := randomNormals(random, panels*Lanes, float64(panels*panels))
			maxValue, finite := k.Max(x)
			if maxValue != slices.Max(x) || !finite {
				t.Errorf("Max is %v, %v", maxValue, finite)
			}
			exp := slices.Clone(x)
			sum := k.Exp(exp, maxValue, 0.5)
			expectedSum := 0.0
			for i, v := range x {
				expected := math.Exp(float64(v-maxValue) / 2)
				expectedSum += expected
				if !isClose(exp[i], expected) {
					t.Errorf("Exp of %v is %v, expected %v", v, exp[i], expected)
				}
			}
			for activation, exact := range map[backends.Activation]func(v float64) float64{
				backends.TanhGELU: func(v float64) float64 {
					return v / 2 * (1 + math.Tanh(math.Sqrt(2/math.Pi)*(v+0.044715*v*v*v)))
				},
				backends.GELU: func(v float64) float64 { return v / 2 * math.Erfc(-v/math.Sqrt2) },
				backends.SiLU: func(v float64) float64 { return v / 2 * (1 + math.Tanh(v/2)) },
				backends.ReLU: func(v float64) float64 { return (v + math.Abs(v)) / 2 },
			} {
				activated := slices.Clone(x)
				k.Activate(activated, activation)
				for i, v := range x {
					if !isClose(activated[i], exact(float64(v))) {
						t.Errorf("activation %d of %v is %v, expected %v", activation, v, activated[i], exact(float64(v)))
					}
				}
			}
			if !isClose(sum, expectedSum) {
				t.Errorf("the sum is %v, expected %v", sum, expectedSum)
			}
			for _, nonFinite := range []float64{math.NaN(), math.Inf(1), math.Inf(-1)} {
				invalid := slices.Clone(x)
				invalid[random.IntN(len(x))] = float32(nonFinite)
				if _, finite := k.Max(invalid); finite {
					t.Errorf("Max missed %v", nonFinite)
				}
			}
		}
	})
}

func TestVectors(t *testing.T) {
	forEachInstructionSet(t, func(t *testing.T, k *Kernels, random *rand.Rand) {
		for size := 1; size < 70; size++ {
			x := randomNormals(random, 2*size, 3)
			y := make([]float32, size+1)
			weight := randomNormals(random, 2*size, 1)
			bias := randomNormals(random, size, 1)
			expect := func(name string, got []float32, expected func(i int) float64) {
				for i := range size {
					if !isClose(got[i], expected(i)) || y[size] != 0 {
						t.Fatalf("%s of %d values: value %d is %v, expected %v", name, size, i, got[i], expected(i))
					}
				}
			}
			values := make([]float64, size)
			for i := range values {
				values[i] = float64(x[i])
			}
			mean, variance := stat.Mean(values, nil), stat.Moment(2, values, nil)
			k.Normalize(y, x, weight[:size], bias, true, 0.5)
			expect("the layer norm", y, func(i int) float64 {
				return (values[i]-mean)/math.Sqrt(variance+0.5)*float64(weight[i]) + float64(bias[i])
			})
			k.Scale(y, x[:size], 0.25)
			expect("the scaling", y, func(i int) float64 { return values[i] / 4 })
			rotated := slices.Clone(x)
			k.ApplyRope(rotated, weight)
			product := func(i int) complex128 {
				return complex128(complex(x[i], x[size+i]) * complex(weight[i], weight[size+i]))
			}
			expect("the rotation", rotated, func(i int) float64 { return real(product(i)) })
			expect("the rotation", rotated[size:], func(i int) float64 { return imag(product(i)) })
			if size%Lanes == 0 {
				k.Mul(x[:size], weight)
				expect("the product", x, func(i int) float64 { return values[i] * float64(weight[i]) })
			}
		}
		blocks := make([]ActivationBlock, 1)
		x := randomNormals(random, blockSize, 1)
		x[random.IntN(len(x))] = float32(math.NaN())
		k.QuantizeActivations(blocks, 1, x)
		if blocks[0].scale == blocks[0].scale {
			t.Error("quantization lost a NaN")
		}
	})
}
