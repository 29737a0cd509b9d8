package gpu

import (
	"slices"

	"github.com/decodelab/decodelab/backends"
	"github.com/decodelab/decodelab/backends/gpu/driver"
	"github.com/decodelab/decodelab/backends/quant"
)

// epilogue is a matmul's epilogue, as kernels/epilogue.h takes it.
type epilogue struct {
	defines   defines
	bias, out driver.Buffer
	extra     []any // the arguments after out
}

func newStoreEpilogue(out driver.Buffer) epilogue {
	return epilogue{defines: defines{"EPILOGUE": "STORE"}, out: out}
}

func newResidualEpilogue(out driver.Buffer) epilogue {
	return epilogue{defines: defines{"EPILOGUE": "RESIDUAL_ADD"}, out: out}
}

var activationMacros = map[backends.Activation]string{
	backends.TanhGELU: "TANH_GELU", backends.GELU: "GELU", backends.SiLU: "SILU", backends.ReLU: "RELU",
}

func (p *planner) newActivationEpilogue() epilogue {
	kind := "ACTIVATE"
	if p.arch.GatedMLP {
		kind = "GATED_ACTIVATE"
	}
	return epilogue{out: p.intermediate, defines: defines{
		"EPILOGUE": kind, "ACTIVATION": activationMacros[p.arch.Activation], "OUTPUT_FORMAT": p.inputFormat(backends.MLPDown),
	}}
}

// forMatrix completes the epilogue with a matrix's output count and bias.
func (e epilogue) forMatrix(m matrixLayout, bias driver.Buffer) epilogue {
	e.defines = mergeDefines(e.defines, defines{"NUM_OUTPUTS": m.outputCount(), "HAS_BIAS": bias != 0})
	e.bias = bias
	return e
}

// appendArguments returns a kernel's arguments followed by EPILOGUE_ARGUMENTS.
func (e epilogue) appendArguments(arguments ...any) []any {
	return slices.Concat(arguments, []any{e.bias, e.out}, e.extra)
}

func (m matrixLayout) defines() defines {
	return defines{"FORMAT": m.format, "NUM_VECTORS": m.vectorCount()}
}

// matmul is one matrix multiplication of a pass.
type matmul struct {
	matrixLayout
	config            matmulConfig
	weights, in, norm driver.Buffer
	inputFormat       quant.DType
	normBlockSize     int // of a separate norm kernel
	epilogue          epilogue
}

func (p *planner) chooseConfig(role backends.Role) matmulConfig {
	if p.kind == prefillPass {
		return p.matmuls[role].Prefill.lookUp(p.tokenCount)
	}
	return p.matmuls[role].Decode.lookUp(p.tokenCount)
}

// inputFormat is the format in which a matmul's input is stored. Only matmuls read the attention
// output and the MLP's intermediate values, so those are stored as the chosen kernel takes them.
func (p *planner) inputFormat(role backends.Role) quant.DType {
	if role != backends.AttentionOut && role != backends.MLPDown {
		return quant.F32
	}
	return p.chooseConfig(role).operandFormat(p.layout(role))
}

// planMatmul normalizes the input, unless norm is null, and multiplies it by a role's matrix.
func (p *planner) planMatmul(role backends.Role, layer int, in, norm driver.Buffer, e epilogue) {
	m := matmul{
		matrixLayout: p.layout(role), config: p.chooseConfig(role), weights: p.weightBuffer(role, layer),
		in: in, norm: norm, inputFormat: p.inputFormat(role), normBlockSize: defaultBlockSize,
	}
	m.epilogue = e.forMatrix(m.matrixLayout, p.buffers[backends.TensorID{Role: role, Layer: layer, Bias: true}])
	// A separate norm must add in the same order as the one that is fused for a single token.
	if single := p.matmuls[role].Decode.lookUp(1); single.FusedNorm && p.kind != prefillPass {
		m.normBlockSize = single.BlockSize
	}
	p.addMatmul(m)
}

func (p *planner) addMatmul(m matmul) {
	format := m.config.operandFormat(m.matrixLayout)
	normalizesItself := m.config.Kernel == gemvKernel || m.config.FusedNorm
	if !normalizesItself && (m.norm != 0 || m.inputFormat != format) {
		p.planNormCast(m.in, m.norm, m.inputCount, m.normBlockSize, format, p.gemmInput)
		m.in = p.gemmInput
		m.norm = 0
	}
	switch m.config.Kernel {
	case gemvKernel:
		p.addGEMV(m)
	case gemmKernel:
		p.addGEMM(m)
	case mmaKernel:
		p.addMMA(m)
	case cuBLASKernel:
		p.addCuBLAS(m)
	}
}

// maskSettings returns MASK and the argument is_masked.
func (p *planner) maskSettings() (macro any, argument int) {
	argument = boolToInt(p.isMasked && p.kind != shortPrefillPass && p.kind != prefillPass)
	if p.options.DynamicMask {
		return "is_masked", argument
	}
	return argument, argument
}

func (p *planner) addGEMV(m matmul) {
	blockTokens := min(nextPowerOfTwo(p.tokenCount), maxGEMVTokens)
	tokenBlocks := ceilDiv(p.tokenCount, blockTokens)
	mask, isMasked := p.maskSettings()
	macros := mergeDefines(m.epilogue.defines, m.defines(), p.normDefines(m.norm, m.inputCount), defines{
		"TOKENS": blockTokens, "ROWS": m.config.Rows, "PREFETCH_DEPTH": m.config.Stages, "MASK": mask,
	})
	p.addLaunch(launch{
		name: gemvKernel, gridSize: m.outputCount() / m.config.Rows * tokenBlocks, blockSize: m.config.BlockSize,
		defines: macros, needsL1: true,
	}, m.epilogue.appendArguments(p.tokens, tokenBlocks, isMasked, m.weights, m.in, m.norm)...)
}

func (p *planner) addGEMM(m matmul) {
	tileSize := m.config.Rows
	p.addLaunch(launch{
		name: gemmKernel, gridSize: ceilDiv(m.outputCount(), tileSize) * ceilDiv(p.tokenCount, tileSize),
		blockSize: m.config.BlockSize, defines: mergeDefines(m.epilogue.defines, m.defines(), defines{"TILE_SIZE": tileSize}),
		needsL1: true,
	}, m.epilogue.appendArguments(p.tokens, p.tokenCount, m.weights, m.in)...)
}

func (p *planner) addMMA(m matmul) {
	config := m.config
	mask, isMasked := p.maskSettings()
	macros := mergeDefines(m.epilogue.defines, m.defines(), p.normDefines(m.norm, m.inputCount), defines{
		"TOKENS": config.Tokens, "ROW_TILES": config.warpRows() / mmaRows, "WARPS_K": config.WarpsK,
		"GRID_SPLITS": config.GridSplits, "STAGE_VECTORS": config.StageVectors, "NUM_STAGES": config.Stages,
		"FUSED_NORM": config.FusedNorm, "MASK": mask,
	})
	arguments := m.epilogue.appendArguments(
		p.tokens, p.tokenCount, isMasked, m.weights, m.in, m.norm, p.splitPartials, p.splitArrivals)
	p.addLaunch(launch{
		name: mmaKernel, gridSize: config.outputTileCount(m.matrixLayout, p.tokenCount) * config.GridSplits,
		blockSize: config.BlockSize, dynamicSharedBytes: config.sharedBytes(m.matrixLayout), defines: macros,
	}, arguments...)
}

func (p *planner) addCuBLAS(m matmul) {
	const pairsPerThread = 4
	gemm := &driver.GEMM{
		Weights: m.weights, In: m.in, Out: p.gemmOutput, BF16: m.format == quant.BF16,
		Outputs: m.outputCount(), Inputs: padToVector(m.inputCount), Tokens: p.tokenCount,
	}
	p.commands = append(p.commands, command{Command: driver.Command{GEMM: gemm}})
	kind := m.epilogue.defines["EPILOGUE"]
	gemm.Accumulate = kind == "RESIDUAL_ADD" && m.epilogue.bias == 0
	if gemm.Accumulate || kind == "STORE" && m.epilogue.bias == 0 {
		gemm.Out = m.epilogue.out
		return
	}
	// An activation that is stored in bf16 loses little if its input is too.
	outputFormat := quant.F32
	if m.epilogue.defines["OUTPUT_FORMAT"] == quant.BF16 {
		outputFormat = quant.BF16
		gemm.BF16Output = true
	}
	p.addLaunch(launch{
		name: "gemm_epilogue", gridSize: p.tokenCount * ceilDiv(m.outputCount()/2, pairsPerThread*defaultBlockSize),
		blockSize: defaultBlockSize,
		defines:   mergeDefines(m.epilogue.defines, defines{"INPUT_FORMAT": outputFormat, "PAIRS_PER_THREAD": pairsPerThread}),
	}, m.epilogue.appendArguments(p.tokens, p.gemmOutput)...)
}
