package gpu

import (
	"github.com/decodelab/decodelab/backends"
	"github.com/decodelab/decodelab/backends/gpu/driver"
	"github.com/decodelab/decodelab/backends/quant"
)

// pass identifies one list of launches.
type pass struct {
	kind      passKind
	slotCount int // of a prefill pass
}

type passKind int

const (
	// These take each sequence's last token.
	forwardPass passKind = iota // the layers and the LM head
	decodePass                  // forwardPass, then sampling
	logitsPass                  // the LM head, on the hidden states that prefill saved
	samplingPass
	// These take a chunk of the prompts through the layers. A prompt's own length decides which, so
	// that other sequences cannot change how its sums are rounded.
	shortPrefillPass // with the decode kernels
	prefillPass      // for longer prompts, each padded to a multiple of sequenceAlignment
)

const (
	maxShortPromptTokens = 16
	sequenceAlignment    = 8
	defaultBlockSize     = 256 // of the elementwise kernels
)

// planner lists the launches of a pass.
type planner struct {
	*workspace
	kind       passKind
	tokens     driver.Buffer
	tokenCount int // padding included
	commands   []command
}

func (w *workspace) planPass(of pass) []command {
	p := &planner{workspace: w, kind: of.kind, tokens: w.lastTokens, tokenCount: w.sequenceCount}
	switch of.kind {
	case forwardPass, decodePass:
		p.planLayers()
		p.planLMHead(w.residual)
	case logitsPass:
		p.planLMHead(w.lastHidden)
	case shortPrefillPass, prefillPass:
		p.tokens = w.promptTokens
		p.tokenCount = of.slotCount
		p.planLayers()
		p.addLaunch(launch{name: "gather_last_token", gridSize: p.tokenCount, blockSize: defaultBlockSize},
			p.tokens, w.lastTokens, padToVector(w.arch.HiddenSize), w.residual, w.lastHidden)
	}
	if of.kind == decodePass || of.kind == samplingPass {
		p.planSampling()
	}
	return p.commands
}

// launch is a kernel with its launch dimensions.
type launch struct {
	name                                    string
	gridSize, blockSize, dynamicSharedBytes int
	defines                                 defines
	needsL1                                 bool // it reads the same global memory repeatedly
}

func (p *planner) addLaunch(l launch, arguments ...any) {
	followsKernel := len(p.commands) > 0 && p.commands[len(p.commands)-1].GEMM == nil
	p.commands = append(p.commands, command{
		Command: driver.Command{Launch: driver.Launch{
			GridSize: l.gridSize, BlockSize: l.blockSize, DynamicSharedBytes: l.dynamicSharedBytes,
			Arguments: arguments, UsesPDL: p.features.has(PDL) && followsKernel,
		}},
		kernel: kernel{
			name:     l.name,
			preamble: mergeDefines(l.defines, defines{"NAME": l.name, "BLOCK_SIZE": l.blockSize}).String(),
			attributes: driver.KernelAttributes{
				DynamicSharedBytes: l.dynamicSharedBytes,
				PrefersShared:      l.dynamicSharedBytes > 0 || p.features.has(TensorMatmul) && !l.needsL1,
			},
		},
	})
}

func (p *planner) planLayers() {
	p.planEmbedding()
	for layer := range p.arch.NumLayers {
		attentionNorm := p.weightBuffer(backends.AttentionNorm, layer)
		mlpNorm := p.weightBuffer(backends.MLPNorm, layer)
		planUp := func(norm driver.Buffer) {
			p.planMatmul(backends.MLPUp, layer, p.residual, norm, p.newActivationEpilogue())
		}
		planAttentionOut := func() {
			p.planMatmul(backends.AttentionOut, layer, p.attentionOutput, 0, newResidualEpilogue(p.residual))
		}
		planDown := func() { p.planMatmul(backends.MLPDown, layer, p.intermediate, 0, newResidualEpilogue(p.residual)) }
		planPostNorm := func(norm driver.Buffer) {
			p.planNormCast(p.residual, norm, p.arch.HiddenSize, defaultBlockSize, quant.F32, p.residual)
		}
		switch p.arch.Residual {
		case backends.PreNorm:
			p.planAttention(layer, attentionNorm)
			planAttentionOut()
			planUp(mlpNorm)
			planDown()
		case backends.PostNorm:
			p.planAttention(layer, 0)
			planAttentionOut()
			planPostNorm(attentionNorm)
			planUp(0)
			planDown()
			planPostNorm(mlpNorm)
		case backends.ParallelSharedNorm:
			mlpNorm = attentionNorm
			fallthrough
		case backends.Parallel:
			p.planAttention(layer, attentionNorm)
			planUp(mlpNorm)
			planAttentionOut()
			planDown()
		}
	}
}

func (p *planner) planEmbedding() {
	macros := mergeDefines(p.layout(backends.TokenEmbedding).defines(), defines{
		"HIDDEN_VECTORS": ceilDiv(p.arch.HiddenSize, vectorWidth), "SCALE": p.arch.EmbeddingScale,
		"HAS_POSITION_EMBEDDING": p.arch.RopeInvFreq == nil, "HAS_PROJECTION": p.unprojected != 0,
	})
	p.addLaunch(launch{name: "embed", gridSize: p.tokenCount, blockSize: defaultBlockSize, defines: macros}, p.tokens,
		p.weightBuffer(backends.TokenEmbedding, 0), p.weightBuffer(backends.PositionEmbedding, 0), p.residual, p.unprojected)
	if p.unprojected != 0 {
		p.planMatmul(backends.ProjectIn, 0, p.unprojected, 0, newResidualEpilogue(p.residual))
	}
}

func (p *planner) planLMHead(in driver.Buffer) {
	norm := p.weightBuffer(backends.FinalNorm, 0)
	if p.unprojected == 0 {
		p.planMatmul(backends.LMHead, 0, in, norm, newStoreEpilogue(p.logits))
		return
	}
	p.planMatmul(backends.ProjectOut, 0, in, norm, newStoreEpilogue(p.unprojected))
	p.planMatmul(backends.LMHead, 0, p.unprojected, 0, newStoreEpilogue(p.logits))
}

// normDefines describe a norm over that many values, or no norm for a null buffer.
func (p *planner) normDefines(norm driver.Buffer, size int) defines {
	if norm == 0 {
		return defines{"NORM": "NO_NORM"}
	}
	kind := "LAYER_NORM"
	if p.arch.RMSNorm {
		kind = "RMS_NORM"
	}
	return defines{"NORM": kind, "NORM_SIZE": size, "EPSILON": p.arch.NormEpsilon}
}

func (p *planner) planNormCast(in, norm driver.Buffer, size, blockSize int, format quant.DType, out driver.Buffer) {
	macros := mergeDefines(p.normDefines(norm, size), defines{"OUTPUT_FORMAT": format, "NUM_VECTORS": ceilDiv(size, vectorWidth)})
	p.addLaunch(launch{name: "norm_cast", gridSize: p.tokenCount, blockSize: blockSize, defines: macros}, p.tokens, in, norm, out)
}
