package gpu

import (
	"cmp"
	"fmt"
	"math"
	"math/bits"
	"unsafe"

	"github.com/decodelab/decodelab/backends"
	"github.com/decodelab/decodelab/backends/gpu/driver"
	"github.com/decodelab/decodelab/backends/quant"
)

// workspaceKey is all that a workspace's buffers and launches depend on. Sizes are rounded up, so
// that similar requests have the same key.
type workspaceKey struct {
	sequenceCount, kvCapacity, idCapacity, eosCount int
	splitCount                                      int  // of the longest sequence's KV cache
	isMasked                                        bool // a sequence may finish before the last step
	isSampled, hasTopK, hasTopP                     bool
}

func (w *deviceWeights) newWorkspaceKey(sequences []backends.Sequence, eos []int32) workspaceKey {
	key := workspaceKey{sequenceCount: len(sequences), eosCount: len(eos), isMasked: len(eos) > 0}
	for _, sequence := range sequences {
		key.kvCapacity += sequence.KVCapacity
		key.idCapacity += sequence.MaxNewTokens
		key.splitCount = max(key.splitCount, ceilDiv(sequence.KVCapacity, kvSplitSize))
		key.isMasked = key.isMasked || sequence.MaxNewTokens != sequences[0].MaxNewTokens
		if params := sequence.Sampling; params.Temperature > 0 {
			key.isSampled = true
			key.hasTopK = key.hasTopK || params.TopK > 0 && params.TopK < w.arch.VocabSize
			key.hasTopP = key.hasTopP || params.TopP > 0 && params.TopP < 1
		}
	}
	key.kvCapacity = roundCapacity(key.kvCapacity)
	key.idCapacity = roundCapacity(key.idCapacity)
	return key
}

// roundCapacity adds at most an eighth, beyond the smallest size.
func roundCapacity(count int) int {
	return roundUp(max(count, 1), max(64, 1<<bits.Len(uint(count))/16))
}

// workspace is the device memory of one request, and the launches that are bound to it.
type workspace struct {
	*deviceWeights
	workspaceKey
	scratch      bufferSet
	commandLists map[pass]driver.CommandList
	hostLogits   []float32

	sequenceStates, generatedIDs driver.Buffer
	// lastTokens has each sequence's newest token, in the slot of that sequence. promptTokens has
	// the tokens of one prefill pass.
	lastTokens, promptTokens                              driver.Buffer
	residual, lastHidden, unprojected, intermediate       driver.Buffer
	queries, attentionOutput, attentionPartials           driver.Buffer
	gemmInput, gemmOutput, splitPartials, splitArrivals   driver.Buffer
	logits, partialArgmax, threadMaxKeys                  driver.Buffer
	radixSelectStates, radixHistograms, partitionMassSums driver.Buffer
	kvCaches                                              []driver.Buffer // by layer
}

func (w *deviceWeights) newWorkspace(key workspaceKey) *workspace {
	return &workspace{
		deviceWeights: w, workspaceKey: key, scratch: bufferSet{device: w.device},
		commandLists: map[pass]driver.CommandList{}, kvCaches: make([]driver.Buffer, w.arch.NumLayers),
	}
}

// acquireWorkspace takes a workspace from the pool, or allocates one.
func (w *deviceWeights) acquireWorkspace(key workspaceKey) (*workspace, error) {
	if pooled := w.device.takeFromPool(w, key); pooled != nil {
		return pooled, nil
	}
	if key.kvCapacity > math.MaxInt32/2 {
		return nil, fmt.Errorf("%w: the batch has %d positions", driver.ErrOutOfMemory, key.kvCapacity)
	}
	created := w.newWorkspace(key)
	return created, created.scratch.allocateAll("the batch", created.listAllocations())
}

// slotCount is the number of tokens that the activation buffers hold. A prefill pass on tensor cores
// needs more of them to fill a large GPU.
func (w *workspace) slotCount() int {
	maxPassTokens := 1024
	if w.features.has(TensorMatmul|CuBLAS) && w.device.info.SMCount >= 80 {
		maxPassTokens = 2048
	}
	return padToVector(max(w.sequenceCount, min(w.kvCapacity, maxPassTokens)))
}

func (w *deviceWeights) hasHalfCache() bool { return w.dtype != quant.F32 }

const (
	tokenBytes         = int64(unsafe.Sizeof(token{}))
	sequenceStateBytes = int64(unsafe.Sizeof(sequenceState{}))
)

// floatBytes is the size of rowCount padded rows of float32.
func floatBytes(rowCount, length int) int64 { return 4 * int64(rowCount) * int64(padToVector(length)) }

// listAllocations lists the activations, whose padding must start as zeros, and the KV caches.
func (w *workspace) listAllocations() []allocation {
	var allocations []allocation
	add := func(buffer *driver.Buffer, bytes int64) {
		allocations = append(allocations, allocation{buffer: buffer, bytes: bytes})
	}
	arch, slots := w.arch, w.slotCount()
	attentionSize := arch.NumHeads * arch.HeadDim
	add(&w.sequenceStates, sequenceStateBytes*int64(w.sequenceCount)+4*int64(w.eosCount))
	add(&w.generatedIDs, 4*int64(w.idCapacity))
	add(&w.lastTokens, tokenBytes*int64(padToVector(w.sequenceCount)))
	add(&w.promptTokens, tokenBytes*int64(slots))
	add(&w.residual, floatBytes(slots, arch.HiddenSize))
	add(&w.lastHidden, floatBytes(padToVector(w.sequenceCount), arch.HiddenSize))
	if arch.EmbeddingSize != arch.HiddenSize {
		add(&w.unprojected, floatBytes(slots, arch.EmbeddingSize))
	}
	add(&w.intermediate, floatBytes(slots, arch.IntermediateSize))
	add(&w.queries, floatBytes(slots*arch.NumHeads, arch.HeadDim))
	add(&w.attentionOutput, floatBytes(slots, attentionSize))
	if w.splitCount > 1 {
		partialCount := (w.kvCapacity/kvSplitSize + w.sequenceCount + 1) * arch.NumHeads
		add(&w.attentionPartials, floatBytes(partialCount, padToVector(arch.HeadDim)+4))
	}
	add(&w.gemmInput, floatBytes(slots, max(arch.HiddenSize, arch.EmbeddingSize)))
	add(&w.gemmOutput, floatBytes(slots, w.gemmOutputSize()))
	partialBytes, arrivalBytes := w.splitKBytes()
	add(&w.splitPartials, partialBytes)
	add(&w.splitArrivals, arrivalBytes)

	partitions := int64(w.sequenceCount * w.chooseSamplingConfig().partitionCount)
	add(&w.logits, floatBytes(w.sequenceCount, arch.VocabSize))
	add(&w.partialArgmax, 8*partitions)
	if w.isSampled {
		add(&w.threadMaxKeys, 4*samplingBlockSize*partitions)
		add(&w.radixSelectStates, 2*radixSelectStateBytes*int64(w.sequenceCount))
		add(&w.partitionMassSums, 2*8*partitions)
	}
	if w.hasTopK || w.hasTopP {
		add(&w.radixHistograms, 8*2*radixPassCount*samplingBlockSize*int64(w.sequenceCount))
	}

	cacheBytes := floatBytes(2*arch.NumKVHeads*w.kvCapacity, arch.HeadDim)
	if w.hasHalfCache() {
		cacheBytes /= 2
	}
	for layer := range w.kvCaches {
		allocations = append(allocations, allocation{&w.kvCaches[layer], cacheBytes, true})
	}
	return allocations
}

// gemmOutputSize is the most outputs that a matmul stores for a separate epilogue kernel.
func (w *workspace) gemmOutputSize() (size int) {
	for role, choices := range w.matmuls {
		if choices.Prefill.usesKernel(cuBLASKernel) || role == backends.QKV && w.arch.QKNorm {
			size = max(size, w.layout(role).outputCount())
		}
	}
	return size
}

// splitKBytes sizes the split-K buffers for every batch class that a pass may use.
func (w *workspace) splitKBytes() (partialBytes, arrivalBytes int64) {
	maxTokens := max(w.sequenceCount, min(w.slotCount(), maxDecodeClass))
	for role, choices := range w.matmuls {
		for i, choice := range choices.Decode {
			tokenCount := min(maxTokens, choice.MaxTokens)
			if i == len(choices.Decode)-1 {
				tokenCount = maxTokens
			}
			partials, arrivals := choice.Config.splitKBytes(w.layout(role), tokenCount)
			partialBytes = max(partialBytes, partials)
			arrivalBytes = max(arrivalBytes, arrivals)
		}
	}
	return partialBytes, arrivalBytes
}

// releaseCommandLists requires the device mutex.
func (w *workspace) releaseCommandLists() error {
	err := w.device.Synchronize()
	for _, list := range w.commandLists {
		err = cmp.Or(err, list.Close())
	}
	clear(w.commandLists)
	return err
}
