package gpu

import (
	"math"

	"github.com/decodelab/decodelab/backends"
	"github.com/decodelab/decodelab/backends/gpu/driver"
)

const (
	// kvSplitSize is KV_SPLIT_SIZE of kernels/split_kv.h, and the block size of kernels/attention.c.
	kvSplitSize = 256
	// maxMMAHeadDim is the largest head whose accumulators fit a warp's registers.
	maxMMAHeadDim = 256
	// minBlockCount occupies every multiprocessor of a large GPU.
	minBlockCount = 128
)

// planAttention goes from the residual stream to the attention output, and extends the layer's KV cache.
func (p *planner) planAttention(layer int, norm driver.Buffer) {
	arch := p.arch
	headDefines := defines{
		"NUM_HEADS": arch.NumHeads, "NUM_KV_HEADS": arch.NumKVHeads, "HEAD_STRIDE": padToVector(arch.HeadDim),
		"HALF_CACHE": p.hasHalfCache(),
	}
	ropeKVStore := epilogue{
		defines: mergeDefines(headDefines, defines{"EPILOGUE": "ROPE_KV_STORE", "HAS_ROPE": arch.RopeInvFreq != nil}),
		out:     p.queries, extra: []any{p.kvCaches[layer], p.kvCapacity, p.buffers[ropeFrequencyKey]},
	}
	if arch.QKNorm {
		p.planMatmul(backends.QKV, layer, p.residual, norm, newStoreEpilogue(p.gemmOutput))
		p.planQKNorm(layer, ropeKVStore.forMatrix(p.layout(backends.QKV), 0))
	} else {
		p.planMatmul(backends.QKV, layer, p.residual, norm, ropeKVStore)
	}

	window := min(arch.SlidingWindow(layer), math.MaxInt32)
	splitCount := 1
	if p.kind == forwardPass || p.kind == decodePass {
		splitCount = max(1, min(p.splitCount, ceilDiv(window, kvSplitSize)+1))
	}
	splitDefines := mergeDefines(headDefines, defines{
		"KV_SPLIT_SIZE": kvSplitSize, "HEAD_DIM": arch.HeadDim, "OUTPUT_FORMAT": p.inputFormat(backends.AttentionOut),
	})
	config := p.choosePlainAttentionConfig(splitCount)
	if p.features.has(TensorAttention) && arch.HeadDim <= maxMMAHeadDim {
		config = p.chooseMMAAttentionConfig()
	}
	config.gridSize = ceilDiv(p.tokenCount, config.tokens) * arch.NumHeads / config.headsPerBlock * splitCount
	config.defines = mergeDefines(config.defines, splitDefines, defines{
		"TOKENS": config.tokens, "HEADS_PER_BLOCK": config.headsPerBlock, "SCORE_SCALE": 1 / math.Sqrt(float64(arch.HeadDim)),
	})
	p.addLaunch(config.launch, p.tokens, p.tokenCount, p.queries, p.kvCaches[layer], p.kvCapacity, window, splitCount,
		p.attentionPartials, p.attentionOutput)
	if splitCount > 1 {
		p.addLaunch(launch{
			name: "attention_combine", gridSize: p.tokenCount * arch.NumHeads, blockSize: maxHeadDim / 4, defines: splitDefines,
		}, p.tokens, window, p.attentionPartials, p.attentionOutput)
	}
}

func (p *planner) planQKNorm(layer int, e epilogue) {
	const blockSize, threadsPerHead = 128, 32
	queryNorm, keyNorm := p.weightBuffer(backends.QueryNorm, layer), p.weightBuffer(backends.KeyNorm, layer)
	headCount := p.arch.NumHeads + 2*p.arch.NumKVHeads
	p.addLaunch(launch{
		name: "qk_norm", gridSize: p.tokenCount * ceilDiv(headCount, blockSize/threadsPerHead), blockSize: blockSize,
		defines: mergeDefines(e.defines, p.normDefines(queryNorm, p.arch.HeadDim), defines{"THREADS_PER_HEAD": threadsPerHead}),
	}, e.appendArguments(p.tokens, p.gemmOutput, queryNorm, keyNorm)...)
}

// attentionConfig is an attention kernel, and the queries that one of its blocks takes. Neither
// tokens nor headsPerBlock changes the order of any sum.
type attentionConfig struct {
	launch
	tokens, headsPerBlock int
}

// chooseHeadsPerBlock returns the largest count, up to limit, that divides a KV head's query heads.
func (p *planner) chooseHeadsPerBlock(limit int) int {
	count := max(1, limit)
	for p.arch.NumHeads/p.arch.NumKVHeads%count != 0 {
		count--
	}
	return count
}

func (p *planner) choosePlainAttentionConfig(splitCount int) attentionConfig {
	const maxQueries = 8
	config := attentionConfig{launch{name: "attention", blockSize: kvSplitSize, needsL1: true}, 1, 1}
	if p.kind == prefillPass {
		config.tokens = sequenceAlignment
		return config
	}
	// Heads share their reads of a KV head, as far as that leaves enough blocks.
	config.headsPerBlock = p.chooseHeadsPerBlock(min(maxQueries, p.tokenCount*splitCount*p.arch.NumHeads/minBlockCount))
	return config
}

// chooseMMAAttentionConfig sizes kernels/attention_mma.c for a warp's registers and the device's shared
// memory. The tile of positions sets the order of the sums, so it depends only on the head size.
func (p *planner) chooseMMAAttentionConfig() attentionConfig {
	const prefillWarps, maxStages = 4, 3
	dimensionSteps := ceilDiv(p.arch.HeadDim, 16)
	config := attentionConfig{launch{name: "attention_mma"}, 1, p.chooseHeadsPerBlock(mmaRows)}
	queryWarps, queryTiles := 1, 1
	positionWarps := min(8, 32/nextPowerOfTwo(dimensionSteps)) // a stage of 32 KiB
	warpPositions := 16
	if p.kind == prefillPass {
		queryWarps = prefillWarps
		positionWarps = 1
		warpPositions = 32
		if dimensionSteps <= 4 {
			warpPositions = 64
		}
		// Two tiles halve the reads of shared memory, if they leave two blocks for each multiprocessor.
		blockCount := p.tokenCount * p.arch.NumHeads / (2 * mmaRows * prefillWarps)
		if dimensionSteps <= 8 && blockCount >= 2*p.device.info.SMCount {
			queryTiles = 2
		}
		config.headsPerBlock = p.chooseHeadsPerBlock(2)
		config.tokens = queryWarps * queryTiles * mmaRows / config.headsPerBlock
	}
	queryBytes := wordBytes * queryWarps * queryTiles * dimensionSteps * warpSize
	stageBytes := wordBytes * positionWarps * warpPositions * (4*dimensionSteps + 1)
	stages := min(maxStages, (p.device.info.MaxSharedBytes-queryBytes)/stageBytes)
	config.blockSize = queryWarps * positionWarps * warpSize
	config.dynamicSharedBytes = queryBytes + stages*stageBytes
	config.defines = defines{
		"WARPS_P": positionWarps, "QUERY_TILES": queryTiles, "WARP_POSITIONS": warpPositions, "NUM_STAGES": stages,
	}
	return config
}
