package gpu

import (
	"fmt"
	"slices"
	"strings"

	"github.com/decodelab/decodelab/backends/quant"
)

// The matmul kernels. All but cuBLAS are files of the kernels directory.
const (
	gemvKernel   = "gemv"
	gemmKernel   = "gemm"
	mmaKernel    = "matmul_mma"
	cuBLASKernel = "cublas"
)

const (
	maxGEMVTokens = 8
	mmaRows       = 16
	segmentUnit   = 16 // SEGMENT_UNIT of kernels/matmul_mma.c
)

// matmulConfig is a matmul kernel and its launch configuration.
type matmulConfig struct {
	Kernel    string
	BlockSize int
	Rows      int // of the weights, for each block
	Stages    int // of the load pipeline

	// These are for kernels/matmul_mma.c, which explains them.
	Tokens, WarpsK, GridSplits, StageVectors int
	FusedNorm                                bool
}

func (c matmulConfig) String() string {
	switch c.Kernel {
	case gemvKernel:
		return fmt.Sprintf("gemv/t%d-r%d-s%d", c.BlockSize, c.Rows, c.Stages)
	case mmaKernel:
		text := fmt.Sprintf("mma/t%d-r%d-n%d-k%dx%d-s%dx%d",
			c.BlockSize, c.Rows, c.Tokens, c.WarpsK, c.GridSplits, c.Stages, c.StageVectors)
		if c.FusedNorm {
			text += "-norm"
		}
		return text
	}
	return c.Kernel
}

// operandFormat is the format in which the kernel takes its input.
func (c matmulConfig) operandFormat(m matrixLayout) quant.DType {
	switch {
	case c.Kernel == gemvKernel || c.Kernel == gemmKernel:
		return quant.F32
	case m.format == quant.BF16:
		return quant.BF16
	}
	return quant.F16
}

func (c matmulConfig) warpCount() int { return c.BlockSize / warpSize }
func (c matmulConfig) warpRows() int  { return c.Rows * c.WarpsK / c.warpCount() }

func (c matmulConfig) outputTileCount(m matrixLayout, tokenCount int) int {
	return ceilDiv(m.outputCount(), c.Rows) * ceilDiv(tokenCount, c.Tokens)
}

// stageCount is STAGE_COUNT: the iterations of the main loop.
func (c matmulConfig) stageCount(m matrixLayout) int {
	segmentVectors := ceilDiv(m.vectorCount(), segmentUnit*c.WarpsK*c.GridSplits) * segmentUnit
	return ceilDiv(segmentVectors, c.StageVectors)
}

// stageBytes is the size of STAGE_WORDS.
func (c matmulConfig) stageBytes(m matrixLayout) int {
	quadWords := m.quadPlanes() * c.StageVectors
	if m.format.IsQuantized() {
		quadWords += c.StageVectors / scaleWordVectors
	}
	words := c.WarpsK * c.Rows / quadRows * quadWords
	if !c.FusedNorm {
		words += c.WarpsK * c.Tokens * c.StageVectors
	}
	return words * wordBytes
}

// sharedBytes is the dynamic shared memory of kernels/matmul_mma.c.
func (c matmulConfig) sharedBytes(m matrixLayout) int {
	pipelineBytes := c.Stages * c.stageBytes(m)
	if c.FusedNorm {
		pipelineBytes += c.stageCount(m) * c.StageVectors * c.WarpsK * c.GridSplits * wordBytes
	}
	return max(pipelineBytes, 4*c.WarpsK*c.Tokens*(c.Rows+4))
}

// splitKBytes returns the sizes of the partial sums and the arrival counters.
func (c matmulConfig) splitKBytes(m matrixLayout, tokenCount int) (partialBytes, arrivalBytes int64) {
	if c.GridSplits <= 1 {
		return 0, 0
	}
	tileCount := c.outputTileCount(m, tokenCount)
	return floatBytes(tileCount*c.GridSplits*c.Rows, c.Tokens), 4 * int64(tileCount)
}

// classChoice is the configuration for one batch class: passes of up to MaxTokens tokens.
type classChoice struct {
	MaxTokens int
	Config    matmulConfig
}

// classChoices are in ascending order of MaxTokens. The last also serves larger passes.
type classChoices []classChoice

func (choices classChoices) lookUp(tokenCount int) matmulConfig {
	for _, choice := range choices {
		if tokenCount <= choice.MaxTokens {
			return choice.Config
		}
	}
	return choices[len(choices)-1].Config
}

func (choices classChoices) usesKernel(name string) bool {
	return slices.ContainsFunc(choices, func(choice classChoice) bool { return choice.Config.Kernel == name })
}

func (choices classChoices) String() string {
	var descriptions []string
	for _, choice := range choices {
		descriptions = append(descriptions, fmt.Sprintf("%d=%s", choice.MaxTokens, choice.Config))
	}
	return strings.Join(descriptions, " ")
}

// matmulChoices are the configurations of one matrix.
type matmulChoices struct{ Decode, Prefill classChoices }

func (c matmulChoices) String() string {
	if len(c.Prefill) == 0 {
		return fmt.Sprint("decode ", c.Decode)
	}
	return fmt.Sprintf("decode %s, prefill %s", c.Decode, c.Prefill)
}
