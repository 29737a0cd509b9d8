package backends

import (
	"fmt"
	"math"
)

// Architecture describes a decoder. Every model family is a combination of these options.
type Architecture struct {
	VocabSize        int
	MaxPositions     int
	HiddenSize       int // of the residual stream
	IntermediateSize int // of the MLP
	NumLayers        int
	// Each KV head serves NumHeads/NumKVHeads consecutive query heads.
	NumHeads, NumKVHeads, HeadDim int

	// EmbeddingSize is projected to HiddenSize and back, if they differ.
	EmbeddingSize     int
	EmbeddingScale    float64
	TieWordEmbeddings bool

	// RopeInvFreq[i] is the angle, in radians per position, by which RoPE rotates dimensions i and
	// i+len(RopeInvFreq) of each query and key. If it is nil, position embeddings are learned.
	RopeInvFreq []float64
	// SlidingWindows, if not nil, has each layer's attention window in positions.
	SlidingWindows []int

	RMSNorm     bool // instead of LayerNorm with a bias
	NormEpsilon float64
	QKNorm      bool // normalizes each query head and key head
	NoFinalNorm bool
	Residual    Residual

	Activation Activation
	GatedMLP   bool // the activation of MLPGate multiplies MLPUp
	// BiasRoles lists the linear roles that have a bias.
	BiasRoles []Role
}

// Residual is how a layer adds attention and the MLP to the residual stream x.
type Residual int

// The residual layouts.
const (
	PreNorm            Residual = iota // x += attention(norm(x)); x += mlp(norm(x))
	PostNorm                           // x = norm(x + attention(x)); x = norm(x + mlp(x))
	Parallel                           // x += attention(norm(x)) + mlp(norm(x))
	ParallelSharedNorm                 // like Parallel, with AttentionNorm as the input of both
)

// Activation is the MLP's activation function.
type Activation int

// The activations.
const (
	TanhGELU Activation = iota
	GELU
	SiLU
	ReLU
)

// Bounds far above any published model. They keep every size within an int64.
const (
	MaxDimension = 1 << 22
	MaxLayers    = 1 << 10
	maxPositions = 1 << 30
)

// Validate rejects an architecture that no back end can run. Errors use the key names of config.json.
func (a Architecture) Validate() error {
	for _, size := range []struct {
		name       string
		value, max int
	}{
		{"vocab_size", a.VocabSize, MaxDimension},
		{"max_position_embeddings", a.MaxPositions, maxPositions},
		{"hidden_size", a.HiddenSize, MaxDimension},
		{"word_embed_proj_dim", a.EmbeddingSize, MaxDimension},
		{"intermediate_size", a.IntermediateSize, MaxDimension},
		{"num_hidden_layers", a.NumLayers, MaxLayers},
		{"num_attention_heads", a.NumHeads, MaxDimension},
		{"num_key_value_heads", a.NumKVHeads, MaxDimension},
		{"head_dim", a.HeadDim, MaxDimension},
		{"num_attention_heads * head_dim", a.NumHeads * a.HeadDim, MaxDimension},
	} {
		if size.value < 1 || size.value > size.max {
			return fmt.Errorf("%s is %d; expected 1 to %d", size.name, size.value, size.max)
		}
	}
	if a.NumHeads%a.NumKVHeads != 0 {
		return fmt.Errorf("num_attention_heads %d is not a multiple of num_key_value_heads %d", a.NumHeads, a.NumKVHeads)
	}
	if a.NormEpsilon < 0 {
		return fmt.Errorf("the norm epsilon is %g; expected at least 0", a.NormEpsilon)
	}
	return nil
}

// SlidingWindow is the number of positions that a query in layer attends to, including its own.
func (a Architecture) SlidingWindow(layer int) int {
	if a.SlidingWindows == nil {
		return math.MaxInt32
	}
	return a.SlidingWindows[layer]
}

// ParameterCount counts the values in all tensors.
func (a Architecture) ParameterCount() int64 {
	var total int64
	for _, t := range a.Tensors() {
		rows, cols := a.Shape(t)
		total += int64(rows) * int64(cols)
	}
	return total
}
