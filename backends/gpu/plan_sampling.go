package gpu

const (
	// samplingBlockSize is also NUM_BINS of kernels/logits.h, and the most partitions that sample_token takes.
	samplingBlockSize     = 256
	radixSelectStateBytes = 32 // sizeof(RadixSelectState)
	radixPassCount        = 4  // for top-k, and again for top-p
	appendBlockSize       = 32
)

// samplingConfig divides a sequence's logits among blocks. It changes no result, since all sums are integers.
type samplingConfig struct{ partitionCount, itemsPerThread int }

func (w *workspace) chooseSamplingConfig() samplingConfig {
	vocabSize := w.arch.VocabSize
	// Every block has a fixed cost, so a large batch takes fewer blocks for each sequence.
	itemsPerThread := 16
	if w.sequenceCount*ceilDiv(vocabSize, itemsPerThread*samplingBlockSize) > 4*minBlockCount {
		itemsPerThread = 32
	}
	itemsPerThread = min(itemsPerThread, ceilDiv(vocabSize, samplingBlockSize))
	itemsPerThread = roundUp(max(itemsPerThread, ceilDiv(vocabSize, samplingBlockSize*samplingBlockSize)), 4)
	return samplingConfig{ceilDiv(vocabSize, samplingBlockSize*itemsPerThread), itemsPerThread}
}

// planSampling takes two launches for greedy decoding, two more to sample, and four each for top-k and top-p.
func (p *planner) planSampling() {
	config := p.chooseSamplingConfig()
	macros := defines{
		"VOCAB_SIZE": p.arch.VocabSize, "NUM_PARTITIONS": config.partitionCount, "ITEMS_PER_THREAD": config.itemsPerThread,
	}
	addLaunch := func(name string, gridSize, blockSize int, arguments ...any) {
		p.addLaunch(launch{name: name, gridSize: gridSize, blockSize: blockSize, defines: macros, needsL1: true}, arguments...)
	}
	gridSize := p.sequenceCount * config.partitionCount
	addLaunch("argmax_partial", gridSize, samplingBlockSize,
		p.sequenceStates, p.logits, p.partialArgmax, p.threadMaxKeys, p.radixHistograms)
	if p.isSampled {
		previousPass := -1
		for search, isNeeded := range []bool{p.hasTopK, p.hasTopP} {
			for radixPass := search * radixPassCount; isNeeded && radixPass < (search+1)*radixPassCount; radixPass++ {
				addLaunch("radix_histogram", gridSize, samplingBlockSize, p.sequenceStates, p.logits, p.partialArgmax,
					p.threadMaxKeys, p.radixSelectStates, p.radixHistograms, previousPass, radixPass)
				previousPass = radixPass
			}
		}
		addLaunch("partition_mass", gridSize, samplingBlockSize, p.sequenceStates, p.logits, p.partialArgmax,
			p.threadMaxKeys, p.radixSelectStates, p.radixHistograms, previousPass, p.partitionMassSums)
		addLaunch("sample_token", p.sequenceCount, samplingBlockSize,
			p.sequenceStates, p.logits, p.radixSelectStates, p.partitionMassSums, p.lastTokens)
	}
	addLaunch("append_token", ceilDiv(p.sequenceCount, appendBlockSize), appendBlockSize,
		p.sequenceStates, p.sequenceCount, p.eosCount, p.partialArgmax, p.lastTokens, p.generatedIDs)
}
