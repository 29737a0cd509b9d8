// Package modelconfig parses a transformers config.json into an architecture.
package modelconfig

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/decodelab/decodelab/backends"
	"github.com/decodelab/decodelab/backends/quant"
)

// Config is a parsed config.json.
type Config struct {
	Architecture backends.Architecture
	DType        quant.DType
	SpecialIDs   SpecialIDs
	Family       *Family
}

// rawConfig is a transformers config.json, under Llama's names for its keys. A pointer
// is for a key whose null overrides the default.
type rawConfig struct {
	VocabSize         int     `json:"vocab_size"`
	MaxPositions      int     `json:"max_position_embeddings"`
	HiddenSize        int     `json:"hidden_size"`
	IntermediateSize  int     `json:"intermediate_size"`
	NumLayers         int     `json:"num_hidden_layers"`
	NumHeads          int     `json:"num_attention_heads"`
	NumKVHeads        *int    `json:"num_key_value_heads"`
	HeadDim           *int    `json:"head_dim"`
	NormEpsilon       float64 `json:"rms_norm_eps"`
	Activation        string  `json:"hidden_act"`
	TieWordEmbeddings bool    `json:"tie_word_embeddings"`

	AttentionBias    bool `json:"attention_bias"`
	MLPBias          bool `json:"mlp_bias"`
	ParallelResidual bool `json:"use_parallel_residual"`
	QKNorm           bool `json:"qk_layernorm"`
	NormBefore       bool `json:"do_layer_norm_before"`
	NoFinalNorm      bool `json:"_remove_final_layer_norm"`
	EmbeddingSize    int  `json:"word_embed_proj_dim"`

	SlidingWindow    *int     `json:"sliding_window"`
	UseSlidingWindow bool     `json:"use_sliding_window"`
	MaxWindowLayers  int      `json:"max_window_layers"`
	LayerTypes       []string `json:"layer_types"`

	// Old files have the RoPE settings at the top level and under rope_scaling, and
	// new ones under rope_parameters.
	ropeConfig
	RopeScaling    json.RawMessage `json:"rope_scaling"`
	RopeParameters json.RawMessage `json:"rope_parameters"`

	SpecialIDs
	DType      string `json:"dtype"`
	TorchDType string `json:"torch_dtype"`
}

// SpecialIDs are the BOS and EOS tokens, as config.json and generation_config.json list them.
type SpecialIDs struct {
	BOS IDList `json:"bos_token_id"`
	EOS IDList `json:"eos_token_id"`
}

// IDList is written as null, one id or a list.
type IDList []int32

// UnmarshalJSON implements json.Unmarshaler.
func (l *IDList) UnmarshalJSON(data []byte) error {
	if data[0] != '[' && data[0] != 'n' {
		data = fmt.Appendf(nil, "[%s]", data)
	}
	return json.Unmarshal(data, (*[]int32)(l))
}

// commonRequiredValues are keys that change the result, with the only supported value.
var commonRequiredValues = map[string]string{
	"quantization_config": "null", "add_cross_attention": "false", "is_causal": "true",
	"use_bidirectional_attention": "false", "rope_interleaved": "false",
}

// Parse reads a config.json.
func Parse(data []byte) (*Config, error) {
	var keys map[string]json.RawMessage
	if err := json.Unmarshal(data, &keys); err != nil {
		return nil, fmt.Errorf("not a model configuration: %w", err)
	}
	f := families[strings.Trim(string(keys["model_type"]), `"`)]
	if f == nil {
		return nil, fmt.Errorf("model_type %s is not supported; the engine runs %s",
			cmp.Or(string(keys["model_type"]), "(absent)"), strings.Join(slices.Sorted(maps.Keys(families)), ", "))
	}
	for _, requiredValues := range []map[string]string{commonRequiredValues, f.requiredValues} {
		for key, required := range requiredValues {
			if value := string(keys[key]); value != "" && value != "null" && value != required {
				return nil, fmt.Errorf("%s = %.60s is not supported", key, strings.Join(strings.Fields(value), " "))
			}
		}
	}
	for alias, key := range f.keyAliases {
		if value, given := keys[alias]; given {
			keys[key] = value
		}
	}
	c := rawConfig{ropeConfig: ropeConfig{Theta: 10000, PartialRotaryFactor: 1}}
	renamed, err := json.Marshal(keys)
	if err := errors.Join(err, json.Unmarshal([]byte(f.defaults), &c), json.Unmarshal(renamed, &c)); err != nil {
		return nil, err
	}
	arch, err := c.toArchitecture(f)
	if err != nil {
		return nil, err
	}
	dtype, _ := quant.ParseDType(cmp.Or(c.DType, c.TorchDType)) // an unknown dtype becomes f32
	return &Config{Architecture: arch, DType: dtype, SpecialIDs: c.SpecialIDs, Family: f}, nil
}

var activations = map[string]backends.Activation{
	"gelu": backends.GELU, "gelu_python": backends.GELU,
	"silu": backends.SiLU, "swish": backends.SiLU, "relu": backends.ReLU,
	"gelu_new": backends.TanhGELU, "gelu_fast": backends.TanhGELU, "gelu_pytorch_tanh": backends.TanhGELU,
}

func (c *rawConfig) toArchitecture(f *Family) (a backends.Architecture, err error) {
	a = backends.Architecture{
		VocabSize:         c.VocabSize,
		MaxPositions:      c.MaxPositions,
		HiddenSize:        c.HiddenSize,
		IntermediateSize:  cmp.Or(c.IntermediateSize, 4*c.HiddenSize),
		NumLayers:         c.NumLayers,
		NumHeads:          c.NumHeads,
		NumKVHeads:        *cmp.Or(c.NumKVHeads, &c.NumHeads),
		HeadDim:           *cmp.Or(c.HeadDim, new(c.HiddenSize/max(c.NumHeads, 1))),
		EmbeddingSize:     c.HiddenSize,
		EmbeddingScale:    1,
		TieWordEmbeddings: c.TieWordEmbeddings,
		NormEpsilon:       c.NormEpsilon,
	}
	var known bool
	if a.Activation, known = activations[c.Activation]; !known {
		return a, fmt.Errorf("the activation %q is not supported", c.Activation)
	}
	if c.HeadDim == nil && c.NumHeads > 0 && c.HiddenSize%c.NumHeads != 0 {
		return a, fmt.Errorf("hidden_size %d is not a multiple of num_attention_heads %d", c.HiddenSize, c.NumHeads)
	}
	f.configure(c, &a)
	if err := a.Validate(); err != nil {
		return a, err
	}
	if f.Modules[backends.PositionEmbedding] == nil {
		if a.RopeInvFreq, err = c.computeInvFreq(a.HeadDim); err != nil {
			return a, err
		}
	}
	a.SlidingWindows, err = c.computeSlidingWindows()
	return a, err
}

func (c *rawConfig) computeSlidingWindows() (windows []int, err error) {
	if !c.UseSlidingWindow || c.SlidingWindow == nil {
		return nil, nil
	}
	if *c.SlidingWindow < 1 {
		return nil, fmt.Errorf("sliding_window is %d; expected at least 1", *c.SlidingWindow)
	}
	if c.LayerTypes != nil && len(c.LayerTypes) != c.NumLayers {
		return nil, fmt.Errorf("layer_types has %d entries; expected %d", len(c.LayerTypes), c.NumLayers)
	}
	for layer := range c.NumLayers {
		isSliding := layer >= c.MaxWindowLayers
		if c.LayerTypes != nil {
			isSliding = c.LayerTypes[layer] == "sliding_attention"
			if !isSliding && c.LayerTypes[layer] != "full_attention" {
				return nil, fmt.Errorf("layer_types = %q is not supported", c.LayerTypes[layer])
			}
		}
		if isSliding {
			windows = append(windows, *c.SlidingWindow)
		} else {
			windows = append(windows, c.MaxPositions)
		}
	}
	return windows, nil
}

type ropeConfig struct {
	Theta               float64 `json:"rope_theta"`
	PartialRotaryFactor float64 `json:"partial_rotary_factor"`
}

func (c *rawConfig) computeInvFreq(headDim int) ([]float64, error) {
	r := struct {
		ropeConfig
		Kind     string `json:"rope_type"`
		OldKind  string `json:"type"`
		Factor   float64
		Low      float64 `json:"low_freq_factor"`
		High     float64 `json:"high_freq_factor"`
		Original float64 `json:"original_max_position_embeddings"`
	}{ropeConfig: c.ropeConfig, Original: float64(c.MaxPositions)}
	for _, settings := range []json.RawMessage{c.RopeParameters, c.RopeScaling} {
		if err := json.Unmarshal(settings, &r); err != nil && settings != nil {
			return nil, fmt.Errorf("rope_scaling or rope_parameters: %w", err)
		}
	}
	rotaryDim := int(float64(headDim) * r.PartialRotaryFactor)
	if rotaryDim < 2 || rotaryDim > headDim || rotaryDim%2 != 0 {
		return nil, fmt.Errorf("partial_rotary_factor %g rotates %d of %d dimensions; expected a positive even number",
			r.PartialRotaryFactor, rotaryDim, headDim)
	}
	invFreq := make([]float64, rotaryDim/2)
	for i := range invFreq {
		frequency := math.Pow(r.Theta, -2*float64(i)/float64(rotaryDim))
		switch kind := cmp.Or(r.Kind, r.OldKind, "default"); kind {
		case "default", "dynamic": // dynamic scaling applies only beyond max_position_embeddings
		case "linear":
			frequency /= r.Factor
		case "llama3": // scales the frequencies with fewer than High periods in the original context
			kept := min(max((r.Original*frequency/(2*math.Pi)-r.Low)/(r.High-r.Low), 0), 1)
			frequency *= kept + (1-kept)/r.Factor
		default:
			return nil, fmt.Errorf("rope_type = %q in rope_scaling or rope_parameters is not supported", kind)
		}
		invFreq[i] = frequency
		if !(frequency > 0) || math.IsInf(frequency, 0) {
			return nil, fmt.Errorf("rope_theta %g and the rope_scaling factor %g must be positive", r.Theta, r.Factor)
		}
	}
	return invFreq, nil
}
