package checkpoint

import (
	"strconv"
	"strings"

	"github.com/decodelab/decodelab/backends"
	"github.com/decodelab/decodelab/engine/internal/modelconfig"
	"github.com/decodelab/decodelab/engine/internal/tokenizer"
)

const referenceBOS, referenceEOS = 256, 257

// newReferenceModel returns the named small decoder, or nil. Its shape is the one
// that the published Metal evidence measured.
func newReferenceModel(name string) *Checkpoint {
	hiddenSize, layers, vocab := 32, 2, 259
	parseSuffix := func(prefix string) (int, bool) {
		text, found := strings.CutPrefix(name, prefix)
		number, err := strconv.Atoi(text)
		return number, found && err == nil
	}
	position, isEOSModel := parseSuffix("reference-eos")
	if tokens, found := parseSuffix("reference-vocab"); found && tokens >= vocab && tokens <= backends.MaxDimension {
		vocab = tokens
	} else if name == "reference-128" {
		hiddenSize, layers = 128, 3
	} else if name != "reference" && !isEOSModel {
		return nil
	}
	arch := backends.Architecture{
		VocabSize: vocab, MaxPositions: 96, HiddenSize: hiddenSize, IntermediateSize: 4 * hiddenSize, NumLayers: layers,
		NumHeads: 4, NumKVHeads: 4, HeadDim: hiddenSize / 4,
		EmbeddingSize: hiddenSize, EmbeddingScale: 1, TieWordEmbeddings: true, NormEpsilon: 1e-5,
	}
	ids := modelconfig.SpecialIDs{BOS: []int32{referenceBOS}, EOS: []int32{referenceEOS}}
	c := newCheckpoint(modelconfig.Config{Architecture: arch, SpecialIDs: ids})
	c.Tokenizer = tokenizer.Bytes()
	if isEOSModel {
		c.Weights = eosWeights{hiddenSize, position}
	}
	return c
}

// eosWeights make a sequence generate 'A' until its input reaches position, and then EOS.
type eosWeights struct{ hiddenSize, position int }

func (w eosWeights) Read(t backends.TensorID, firstRow int, dst []float32) {
	clear(dst)
	if t.Role.IsNorm() && !t.Bias {
		for i := range dst {
			dst[i] = 1
		}
	}
	if t.Role != backends.TokenEmbedding && t.Role != backends.PositionEmbedding {
		return
	}
	for i := 0; i < len(dst); i += w.hiddenSize {
		switch row := firstRow + i/w.hiddenSize; {
		case t.Role == backends.PositionEmbedding && row < w.position:
			dst[i] = 4
		case t.Role == backends.PositionEmbedding:
			dst[i] = -4
		case row == 'A':
			dst[i] = 1
		case row == referenceEOS:
			dst[i] = -1
		}
		dst[i+1] = -dst[i]
	}
}
