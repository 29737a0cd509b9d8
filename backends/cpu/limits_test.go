package cpu

import (
	"runtime"
	"sync"
	"testing"

	"github.com/decodelab/decodelab/backends/cpu/internal/simd"
	"github.com/decodelab/decodelab/backends/internal/unsafeslice"
	"github.com/decodelab/decodelab/backends/quant"
)

// runOnAllCores reports how many billions of units all cores process per second.
func runOnAllCores(b *testing.B, unit string, units int, prepare func() (work func())) {
	var works []func()
	for range runtime.GOMAXPROCS(0) {
		works = append(works, prepare())
	}
	for b.Loop() {
		var group sync.WaitGroup
		for _, work := range works {
			group.Go(work)
		}
		group.Wait()
	}
	b.ReportMetric(float64(b.N*len(works))*float64(units)/1e9/b.Elapsed().Seconds(), unit)
}

func newOnes(values int) []float32 {
	memory := newArena(make([]float32, values+alignmentPadding))
	x := memory.alloc(values)
	fill(x, 1)
	return x
}

func newMatmulArgs(dtype quant.DType, rows, depth, panels int) *simd.MatmulArgs {
	p := &simd.MatmulArgs{
		DType: dtype, M: rows, K: depth, Panels: panels,
		AStride: depth, PanelStride: simd.PanelBytes(dtype, depth), OutStride: panels * simd.Lanes,
	}
	p.A = newOnes(rows * depth)
	p.W = unsafeslice.Cast[byte](newOnes(panels * p.PanelStride / 4))
	p.Bias = newOnes(p.OutStride)
	p.Out = newOnes(rows * p.OutStride)
	if dtype.IsQuantized() {
		p.QuantizedA = make([]simd.ActivationBlock, rows*depth/quant.BlockSize)
		p.AStride = rows
	}
	return p
}

// BenchmarkLimits measures the two rooflines: memory bandwidth over 1 GiB, and in-cache matmul throughput.
func BenchmarkLimits(b *testing.B) {
	const depth = 1024
	kernels := simd.Available()[0]
	bytes := 1 << 30 / runtime.GOMAXPROCS(0)
	b.Run("read/one-stream", func(b *testing.B) {
		runOnAllCores(b, "GB/s", bytes, func() func() {
			x := newOnes(bytes / 4 / simd.Lanes * simd.Lanes)
			return func() { kernels.Max(x) }
		})
	})
	b.Run("read/four-streams", func(b *testing.B) {
		runOnAllCores(b, "GB/s", bytes, func() func() {
			p := newMatmulArgs(quant.F32, 1, depth, bytes/simd.PanelBytes(quant.F32, depth))
			return func() { kernels.Matmul(p) }
		})
	})
	for _, dtype := range []quant.DType{quant.F32, quant.Q8} {
		const rows, inputs, panels, repeats = 24, 128, 4, 10_000
		b.Run("matmul/"+dtype.String(), func(b *testing.B) {
			runOnAllCores(b, "GOP/s", 2*rows*inputs*panels*simd.Lanes*repeats, func() func() {
				p := newMatmulArgs(dtype, rows, inputs, panels)
				return func() {
					for range repeats {
						kernels.Matmul(p)
					}
				}
			})
		})
	}
}
