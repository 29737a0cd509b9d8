// Package cpu is the optimized CPU back end: weights packed for
// SIMD kernels, a thread pool, and float32 activations and KV cache.
package cpu

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"sync"

	"github.com/edsrzf/mmap-go"

	"github.com/decodelab/decodelab/backends"
	"github.com/decodelab/decodelab/backends/cpu/internal/simd"
	"github.com/decodelab/decodelab/backends/internal/host"
	"github.com/decodelab/decodelab/backends/quant"
)

// Backend is the CPU device.
type Backend struct {
	threads int
	kernels *simd.Kernels
}

// New returns a back end with that many threads, or for 0 with one for each
// core that affinity and container limits allow.
func New(threads int) Backend {
	if threads == 0 {
		threads = runtime.GOMAXPROCS(0)
	}
	return Backend{threads: threads, kernels: simd.Available()[0]}
}

// Device implements backends.Backend.
func (b Backend) Device() backends.Device {
	return backends.Device{Kind: "cpu", Hardware: host.CPUName(), Threads: b.threads}
}

type model struct {
	arch                  backends.Architecture
	embedding, lmHead     matrix
	projectIn, projectOut matrix
	positionEmbeddings    []float32
	layers                []layer
	finalNorm             norm

	// memory holds all of the above. It is outside Go's heap, whose collector would
	// otherwise let garbage grow to the size of the model.
	memory  mmap.MMap
	cleanup runtime.Cleanup

	// bufferPool keeps the memory of finished batches until it is garbage-collected. Faulting in
	// new pages can take as long as the prefill of a short prompt.
	bufferPool sync.Pool

	kernels *simd.Kernels
	mu      sync.Mutex // serializes forward passes, which share the thread pool
	pool    *threadPool
}

type layer struct {
	attentionNorm, queryNorm, keyNorm, mlpNorm norm
	qkv, attentionOut, gate, up, down          matrix
}

// CheckMemory implements backends.Backend.
func (Backend) CheckMemory(arch backends.Architecture, dtype quant.DType) error {
	return host.CheckMemory("in "+dtype.String()+" the model", 4*float64(packedValues(arch, dtype)))
}

// gcThresholdBytes is the model size above which loading forces a garbage collection,
// which frees those that were dropped without Close.
const gcThresholdBytes = 32 << 20

// LoadModel implements backends.Backend.
func (b Backend) LoadModel(
	ctx context.Context, arch backends.Architecture, weights backends.Weights, dtype quant.DType,
) (backends.Model, error) {
	if err := b.CheckMemory(arch, dtype); err != nil {
		return nil, err
	}
	bytes := 4 * packedValues(arch, dtype)
	if bytes > gcThresholdBytes {
		debug.FreeOSMemory()
	}
	memory, err := mmap.MapRegion(nil, bytes, mmap.COPY, mmap.ANON, 0)
	if err != nil {
		return nil, fmt.Errorf("the model needs %.1f GB: %w", float64(bytes)/1e9, err)
	}
	m := &model{arch: arch, memory: memory, kernels: b.kernels, pool: newThreadPool(b.threads)}
	m.cleanup = runtime.AddCleanup(m, func(memory mmap.MMap) { _ = memory.Unmap() }, memory)

	p := newPacker(ctx, m, weights, dtype)
	m.projectIn = p.packMatrix(backends.ProjectIn, 0)
	m.projectOut = p.packMatrix(backends.ProjectOut, 0)
	m.positionEmbeddings = p.packFloats(backends.TensorID{Role: backends.PositionEmbedding})
	m.finalNorm = p.packNorm(backends.FinalNorm, 0)
	for l := range arch.NumLayers {
		m.layers = append(m.layers, layer{
			attentionNorm: p.packNorm(backends.AttentionNorm, l),
			qkv:           p.packMatrix(backends.QKV, l),
			queryNorm:     p.packNorm(backends.QueryNorm, l),
			keyNorm:       p.packNorm(backends.KeyNorm, l),
			attentionOut:  p.packMatrix(backends.AttentionOut, l),
			mlpNorm:       p.packNorm(backends.MLPNorm, l),
			gate:          p.packMatrix(backends.MLPGate, l),
			up:            p.packMatrix(backends.MLPUp, l),
			down:          p.packMatrix(backends.MLPDown, l),
		})
	}
	// These come last, since they are read in order and so keep little of a file resident.
	m.embedding = p.packMatrix(backends.TokenEmbedding, 0)
	m.lmHead = p.packMatrix(backends.LMHead, 0)
	if arch.TieWordEmbeddings {
		m.lmHead = m.embedding
		m.lmHead.bias = p.packBias(backends.LMHead, 0)
	}
	if err := ctx.Err(); err != nil {
		return nil, errors.Join(err, m.Close())
	}
	return m, nil
}

func (m *model) NewBatch(sequences []backends.Sequence, eos []int32) (backends.Batch, error) {
	d, err := newDecoder(m, sequences)
	if err != nil {
		return nil, err
	}
	return host.NewBatch(d, sequences, eos), nil
}

func (m *model) Bytes() int64 { return int64(len(m.memory)) }

// Close need not stop the workers, since idle ones exit.
func (m *model) Close() error {
	m.cleanup.Stop()
	return m.memory.Unmap()
}
