package cpu

import (
	"math"
	"slices"

	"github.com/decodelab/decodelab/backends"
	"github.com/decodelab/decodelab/backends/cpu/internal/simd"
	"github.com/decodelab/decodelab/backends/internal/host"
	"github.com/decodelab/decodelab/backends/internal/unsafeslice"
	"github.com/decodelab/decodelab/backends/quant"
)

// microBatchSize is the maximum of tokens that pass through the layers together: enough
// to amortize reading the weights, and few enough for the activations to stay in the CPU cache.
const microBatchSize = 144

// activations holds one padded vector for each token of a micro-batch.
type activations struct {
	values []float32
	stride int
}

func (a activations) from(token int) []float32 { return a.values[token*a.stride:] }

// decoder is the memory of one batch. Nothing is allocated after newDecoder.
type decoder struct {
	*model
	batchMemory *[]float32
	caches      []kvCache   // by sequence
	logits      activations // by sequence

	residual, normed, qkv, attentionOutput, gates, intermediate activations

	ropeCosSin activations // each token's cosines, then its sines
	microBatch []segment
	tokenCount int // in microBatch

	scratch        []attentionScratch // by thread
	zeros          []float32
	quantizedInput []simd.ActivationBlock // the input of a quantized matmul, by block and then by token
	task           taskArgs
}

func newDecoder(m *model, sequences []backends.Sequence) (*decoder, error) {
	arch := m.arch
	d := &decoder{model: m, caches: make([]kvCache, len(sequences))}
	d.scratch = make([]attentionScratch, m.pool.threadCount())
	d.bindTasks()

	positions, maxCapacity := 0, 0
	for _, sequence := range sequences {
		positions += sequence.KVCapacity
		maxCapacity = max(maxCapacity, sequence.KVCapacity)
	}
	tokens := min(positions, microBatchSize)
	d.microBatch = make([]segment, 0, min(len(sequences), microBatchSize))

	// Everything is sized first, so that it can be checked, and served from one allocation.
	type allocation struct {
		slice  *[]float32
		values int
	}
	var allocations []allocation
	reserve := func(a *activations, count, size int) {
		a.stride = simd.PadK(quant.Q8, size) // a multiple of both the panel and the block size
		allocations = append(allocations, allocation{&a.values, count * a.stride})
	}
	reserve(&d.logits, len(sequences), arch.VocabSize)
	reserve(&d.residual, tokens, max(arch.HiddenSize, arch.EmbeddingSize))
	reserve(&d.normed, tokens, max(arch.HiddenSize, arch.EmbeddingSize))
	reserve(&d.qkv, tokens, (arch.NumHeads+2*arch.NumKVHeads)*arch.HeadDim)
	reserve(&d.attentionOutput, tokens, arch.NumHeads*arch.HeadDim)
	reserve(&d.intermediate, tokens, arch.IntermediateSize)
	reserve(&d.ropeCosSin, tokens, 2*len(arch.RopeInvFreq))
	if arch.GatedMLP {
		reserve(&d.gates, tokens, arch.IntermediateSize)
	}
	for thread := range d.scratch {
		reserve(&d.scratch[thread].scores, queryTileSize, maxCapacity)
		reserve(&d.scratch[thread].weightedValues, queryTileSize, arch.HeadDim)
	}
	allocations = append(allocations, allocation{&d.zeros, simd.Pad(max(maxCapacity, arch.HeadDim))})
	var quantizedInput activations
	// This is an upper bound: an int16 block is smaller than its float32 values.
	reserve(&quantizedInput, tokens, max(d.normed.stride, d.attentionOutput.stride, d.intermediate.stride))
	for r, sequence := range sequences {
		d.caches[r] = kvCache{capacity: simd.Pad(sequence.KVCapacity), headDim: arch.HeadDim}
		cacheSize := arch.NumLayers * arch.NumKVHeads * d.caches[r].headValues()
		allocations = append(allocations, allocation{&d.caches[r].memory, cacheSize})
	}

	var values float64
	for _, c := range allocations {
		values += float64(c.values)
	}
	if err := d.allocate(values + alignmentPadding); err != nil {
		return nil, err
	}
	memory := newArena(*d.batchMemory)
	for _, c := range allocations {
		*c.slice = memory.alloc(c.values)
	}
	for r, sequence := range sequences {
		if sequence.SharesCache {
			d.caches[r] = d.caches[r-1]
		}
	}
	d.quantizedInput = unsafeslice.Cast[simd.ActivationBlock](quantizedInput.values)
	return d, nil
}

func (d *decoder) allocate(values float64) error {
	buffer, _ := d.bufferPool.Get().(*[]float32)
	if buffer != nil && values <= float64(cap(*buffer)) && 2*values > float64(cap(*buffer)) {
		*buffer = (*buffer)[:int(values)]
		d.batchMemory = buffer
		clear(*buffer)
		return nil
	}
	if err := host.CheckMemory("the batch", 4*values); err != nil {
		return err
	}
	d.batchMemory = new(make([]float32, int(values)))
	return nil
}

func (d *decoder) Bytes() int64 { return 4 * int64(len(*d.batchMemory)) }

func (d *decoder) Close() { d.bufferPool.Put(d.batchMemory) }

func (d *decoder) Logits(sequence int) []float32 { return d.logits.from(sequence)[:d.arch.VocabSize] }

func (d *decoder) Argmax(sequence int) (int, bool) {
	padded := d.logits.from(sequence)[:d.logits.stride]
	fill(padded[d.arch.VocabSize:], -math.MaxFloat32)
	// Only the chunk that contains the maximum is searched for its index.
	const chunkSize = 1024
	best := 0
	maxValue := float32(math.Inf(-1))
	for first := 0; first < len(padded); first += chunkSize {
		chunkMax, finite := d.kernels.Max(padded[first:min(first+chunkSize, len(padded))])
		if !finite {
			return 0, false
		}
		if chunkMax > maxValue {
			best, maxValue = first, chunkMax
		}
	}
	return best + slices.Index(padded[best:], maxValue), true
}

func fill(x []float32, value float32) {
	for i := range x {
		x[i] = value
	}
}
