package gpu

import (
	"slices"

	"github.com/decodelab/decodelab/backends"
	"github.com/decodelab/decodelab/backends/gpu/driver"
	"github.com/decodelab/decodelab/backends/quant"
)

const maxDecodeClass = 128

// searchSpace has the autotuner's candidates for one matrix, in decode or in prefill.
//
// The candidates of one summation order give the same bits, cuBLAS excepted. One order is chosen
// for all batch classes, so that a sequence's logits do not depend on the batch. The first order
// and each class's first candidate are the defaults. The last order is the plain kernel's.
type searchSpace struct {
	kind    passKind
	classes []int // the most tokens of each batch class
	// orderClasses are the indexes of the classes whose times decide the order.
	orderClasses []int
	orders       [][][]matmulConfig // by order and class
}

func (s *searchSpace) addOrder(listCandidates func(maxTokens int) []matmulConfig) {
	var order [][]matmulConfig
	for _, maxTokens := range s.classes {
		var distinct []matmulConfig
		for _, config := range listCandidates(maxTokens) {
			if !slices.Contains(distinct, config) {
				distinct = append(distinct, config)
			}
		}
		order = append(order, distinct)
	}
	s.orders = append(s.orders, order)
}

func (s searchSpace) chooseDefaults() (choices classChoices) {
	for class, maxTokens := range s.classes {
		choices = append(choices, classChoice{maxTokens, s.orders[0][class][0]})
	}
	return choices
}

func (w *deviceWeights) newDecodeSpace(role backends.Role) searchSpace {
	m, info := w.layout(role), w.device.info
	space := searchSpace{kind: decodePass, classes: []int{1, maxGEMVTokens}, orderClasses: []int{0, 1}}
	if w.features.has(TensorMatmul) {
		space.classes = []int{1, 8, 16, 32, 64, maxDecodeClass}
		space.orderClasses = []int{0, 3}
		for _, segments := range listSegmentCounts(m) {
			space.addOrder(func(maxTokens int) []matmulConfig {
				return listMMADecodeConfigs(m, info, segments, maxTokens, w.findInputNorm(role) != nil)
			})
		}
	}
	for _, blockSize := range listGEMVBlockSizes(m, info) {
		space.addOrder(func(maxTokens int) []matmulConfig { return listGEMVConfigs(m, info, blockSize, maxTokens) })
	}
	return space
}

func (w *deviceWeights) newPrefillSpace(role backends.Role) searchSpace {
	if role == backends.LMHead || role == backends.ProjectOut { // they take only each sequence's last token
		return searchSpace{}
	}
	space := searchSpace{kind: prefillPass, classes: []int{64, 512}, orderClasses: []int{1}}
	var library []matmulConfig
	if w.features.has(CuBLAS) {
		library = []matmulConfig{{Kernel: cuBLASKernel}}
	}
	if w.features.has(TensorMatmul) {
		space.addOrder(func(maxTokens int) []matmulConfig {
			return slices.Concat(library, listMMAPrefillConfigs(w.layout(role), w.device.info, maxTokens))
		})
	}
	space.addOrder(func(int) []matmulConfig {
		return slices.Concat(library, []matmulConfig{{Kernel: gemmKernel, BlockSize: 256, Rows: 64}})
	})
	return space
}

// findInputNorm returns the norm of a matmul's input in the first layer, or nil if it has none.
func (w *deviceWeights) findInputNorm(role backends.Role) *backends.TensorID {
	var norm backends.TensorID
	isProjected := w.arch.EmbeddingSize != w.arch.HiddenSize
	switch {
	case (role == backends.QKV || role == backends.MLPUp) && w.arch.Residual != backends.PostNorm:
		norm.Role = backends.AttentionNorm
	case (role == backends.ProjectOut || role == backends.LMHead && !isProjected) && !w.arch.NoFinalNorm:
		norm.Role = backends.FinalNorm
	default:
		return nil
	}
	return &norm
}

func listGEMVBlockSizes(m matrixLayout, info driver.Info) []int {
	// targetThreadCount keeps the memory of a large GPU busy.
	const targetThreadCount = 1 << 17
	limit := min(256, nextPowerOfTwo(m.vectorCount()))
	if info.Dialect == driver.OpenCL { // whose reductions go through local memory
		limit = min(limit, 64)
	}
	// A matrix with few rows spreads each over more threads.
	preferred := max(warpSize, min(max(64, nextPowerOfTwo(ceilDiv(targetThreadCount*quadRows, m.outputCount()))), limit))
	sizes := []int{preferred}
	for _, size := range []int{preferred / 2, preferred * 2} {
		if size >= warpSize && size <= limit {
			sizes = append(sizes, size)
		}
	}
	return sizes
}

func listGEMVConfigs(m matrixLayout, info driver.Info, blockSize, maxTokens int) (configs []matmulConfig) {
	// wordsInFlight is how many 16-byte loads a thread issues before it uses one.
	const wordsInFlight = 8
	rowCounts := []int{quadRows, 2 * quadRows}
	// With several tokens, reading the activations costs more than the weights unless more rows share them.
	if maxTokens > 1 && m.outputCount() >= 2048 && info.Dialect == driver.CUDA {
		slices.Reverse(rowCounts)
	}
	for _, rows := range rowCounts {
		depth := max(1, min(wordsInFlight*quadRows/(rows*m.quadPlanes()), ceilDiv(m.vectorCount(), blockSize), 4))
		configs = append(configs, matmulConfig{Kernel: gemvKernel, BlockSize: blockSize, Rows: rows, Stages: depth})
	}
	return configs
}

// minWarpRows is one mma tile, or one quad for each group of lanes if they share scales.
func minWarpRows(m matrixLayout) int {
	if m.format.IsQuantized() {
		return 8 * quadRows
	}
	return mmaRows
}

// listSegmentCounts splits the inputs until there are enough warps to keep a large GPU's memory busy.
func listSegmentCounts(m matrixLayout) []int {
	const targetWarpCount = 1024
	limit := min(8, nextPowerOfTwo(ceilDiv(m.vectorCount(), segmentUnit)))
	preferred := min(limit, nextPowerOfTwo(ceilDiv(targetWarpCount*minWarpRows(m), m.outputCount())))
	counts := []int{preferred}
	for _, count := range []int{preferred * 2, preferred / 2} {
		if count >= 1 && count <= limit {
			counts = append(counts, count)
		}
	}
	return counts
}

// mmaShape is a tensor-core configuration before it is fitted to a matrix and a device.
type mmaShape struct {
	warps, warpRows, tokens, stageVectors int
	// sharedKiB sets how many blocks share a multiprocessor: on an H100, 4 at 56 KiB and 2 at 112.
	sharedKiB                int
	splitsInBlock, fusedNorm bool
}

// fitMMAShapes gives each shape as many pipeline stages as its shared memory holds. It leaves out
// those that the device cannot run.
func fitMMAShapes(m matrixLayout, info driver.Info, segments int, shapes []mmaShape) (configs []matmulConfig) {
	const (
		maxStages         = 8
		staticSharedBytes = 2048
		maxNormVectors    = 8 // for each thread, in registers
	)
	for _, shape := range shapes {
		config := matmulConfig{
			Kernel: mmaKernel, Tokens: shape.tokens, StageVectors: shape.stageVectors, FusedNorm: shape.fusedNorm,
			WarpsK: 1, GridSplits: segments,
		}
		if shape.splitsInBlock {
			config.WarpsK, config.GridSplits = segments, 1
		}
		config.BlockSize = max(shape.warps, config.WarpsK) * warpSize
		config.Rows = max(shape.warpRows, minWarpRows(m)) * config.warpCount() / config.WarpsK
		limit := info.MaxSharedBytes - staticSharedBytes
		config.Stages = min(maxStages, config.stageCount(m)+1)
		for config.Stages > 2 && config.sharedBytes(m) > min(limit, shape.sharedKiB<<10) {
			config.Stages--
		}
		if config.sharedBytes(m) <= limit && (!config.FusedNorm || m.vectorCount() <= maxNormVectors*config.BlockSize) {
			configs = append(configs, config)
		}
	}
	return configs
}

// listMMADecodeConfigs ends each list with a shape that fits the shared memory of every GPU.
func listMMADecodeConfigs(m matrixLayout, info driver.Info, segments, tokens int, hasNorm bool) []matmulConfig {
	if tokens > 8 {
		defaultTokens := tokens
		if m.format == quant.Q8 { // whose fragments spill registers beside the sums of 128 tokens
			defaultTokens = min(tokens, 64)
		}
		// Reading the activations now costs as much as the weights, unless many rows share them.
		return fitMMAShapes(m, info, segments, []mmaShape{
			{warps: 4, warpRows: 32, tokens: defaultTokens, stageVectors: 8, sharedKiB: 112},
			{warps: 4, warpRows: 16, tokens: tokens, stageVectors: 16, sharedKiB: 112},
			{warps: 8, warpRows: 16, tokens: tokens, stageVectors: 16, sharedKiB: 224},
			{warps: 6, warpRows: 32, tokens: tokens, stageVectors: 16, sharedKiB: 224},
			{warps: 4, warpRows: 16, tokens: tokens, stageVectors: 8, sharedKiB: 74},
		})
	}
	// A stage of 4 KiB for each warp keeps the barriers rare.
	vectors, otherVectors := 16, 32
	if m.format == quant.Q4 {
		vectors, otherVectors = 32, 16
	}
	fusedNorm := hasNorm && tokens == 1
	return fitMMAShapes(m, info, segments, []mmaShape{
		{warps: 4, tokens: tokens, stageVectors: vectors, sharedKiB: 56, splitsInBlock: true, fusedNorm: fusedNorm},
		{warps: 4, tokens: tokens, stageVectors: vectors, sharedKiB: 112, splitsInBlock: true, fusedNorm: fusedNorm},
		{warps: 4, tokens: tokens, stageVectors: otherVectors, sharedKiB: 112, splitsInBlock: true, fusedNorm: fusedNorm},
		{warps: 8, tokens: tokens, stageVectors: 16, sharedKiB: 112, splitsInBlock: true, fusedNorm: fusedNorm},
		{warps: 4, tokens: tokens, stageVectors: vectors, sharedKiB: 56, splitsInBlock: true},
		{warps: 4, tokens: tokens, stageVectors: 16, sharedKiB: 56},
	})
}

func listMMAPrefillConfigs(m matrixLayout, info driver.Info, maxTokens int) []matmulConfig {
	if maxTokens <= 64 {
		return fitMMAShapes(m, info, 1, []mmaShape{
			{warps: 2, warpRows: 16, tokens: 32, stageVectors: 16, sharedKiB: 74},
			{warps: 4, warpRows: 16, tokens: 16, stageVectors: 32, sharedKiB: 112},
			{warps: 4, warpRows: 16, tokens: 64, stageVectors: 16, sharedKiB: 112},
		})
	}
	return fitMMAShapes(m, info, 1, []mmaShape{
		{warps: 4, warpRows: 32, tokens: 128, stageVectors: 8, sharedKiB: 112},
		{warps: 4, warpRows: 64, tokens: 64, stageVectors: 8, sharedKiB: 112},
		{warps: 8, warpRows: 32, tokens: 128, stageVectors: 8, sharedKiB: 224},
		{warps: 4, warpRows: 32, tokens: 64, stageVectors: 8, sharedKiB: 74},
		{warps: 4, warpRows: 32, tokens: 128, stageVectors: 16, sharedKiB: 112},
	})
}
