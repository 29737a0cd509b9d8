package modelconfig

import (
	"cmp"
	"math"

	b "github.com/decodelab/decodelab/backends"
)

// Family is a model_type: how its configuration and its files map to the one decoder.
type Family struct {
	// defaults are transformers' values for absent keys.
	defaults string
	// keyAliases map the family's keys to those of rawConfig.
	keyAliases map[string]string
	// requiredValues are keys that change the result, with the only supported value.
	requiredValues map[string]string
	configure      func(*rawConfig, *b.Architecture)

	// Modules has each role's module names. Several names are concatenated (QKV) or alternatives (LMHead).
	// Files may put Prefix before every name except the LM head's.
	Modules              map[b.Role][]string
	Prefix, LayersModule string
	Transposed           bool    // a layer's matrices have one row for each input
	InterleavedQKV       bool    // QKV has each head's query, key and value together
	PositionOffset       int     // the row of position 0
	NormWeightOffset     float32 // is added to every norm's weight
}

// GPT2Config is the complete configuration of GPT2Name, since transformers' defaults are GPT-2 small's.
const (
	GPT2Name   = "openai-community/gpt2"
	GPT2Config = `{"model_type": "gpt2"}`
)

var families = map[string]*Family{
	"gpt2": {
		defaults: `{"vocab_size": 50257, "max_position_embeddings": 1024, "hidden_size": 768,
			"num_hidden_layers": 12, "num_attention_heads": 12, "rms_norm_eps": 1e-5,
			"hidden_act": "gelu_new", "tie_word_embeddings": true, "bos_token_id": 50256,
			"eos_token_id": 50256}`,
		keyAliases: map[string]string{
			"n_positions":         "max_position_embeddings",
			"n_embd":              "hidden_size",
			"n_inner":             "intermediate_size",
			"n_layer":             "num_hidden_layers",
			"n_head":              "num_attention_heads",
			"layer_norm_epsilon":  "rms_norm_eps",
			"activation_function": "hidden_act",
		},
		requiredValues: map[string]string{"scale_attn_weights": "true", "scale_attn_by_inverse_layer_idx": "false"},
		configure:      func(_ *rawConfig, a *b.Architecture) { a.BiasRoles = listBiasRoles(true, true) },
		Prefix:         "transformer.", LayersModule: "h", Transposed: true,
		Modules: map[b.Role][]string{
			b.TokenEmbedding:    {"wte"},
			b.PositionEmbedding: {"wpe"},
			b.FinalNorm:         {"ln_f"},
			b.LMHead:            {"lm_head"},
			b.AttentionNorm:     {"ln_1"},
			b.QKV:               {"attn.c_attn"},
			b.AttentionOut:      {"attn.c_proj"},
			b.MLPNorm:           {"ln_2"},
			b.MLPUp:             {"mlp.c_fc"},
			b.MLPDown:           {"mlp.c_proj"},
		},
	},
	"opt": {
		defaults: `{"vocab_size": 50272, "max_position_embeddings": 2048, "hidden_size": 768,
			"intermediate_size": 3072, "num_hidden_layers": 12, "num_attention_heads": 12,
			"rms_norm_eps": 1e-5, "hidden_act": "relu", "tie_word_embeddings": true,
			"do_layer_norm_before": true, "attention_bias": true, "bos_token_id": 2, "eos_token_id": 2}`,
		keyAliases: map[string]string{
			"ffn_dim":             "intermediate_size",
			"activation_function": "hidden_act",
			"enable_bias":         "attention_bias",
		},
		requiredValues: map[string]string{"layer_norm_elementwise_affine": "true"},
		configure: func(c *rawConfig, a *b.Architecture) {
			a.BiasRoles = listBiasRoles(c.AttentionBias, c.AttentionBias)
			a.EmbeddingSize = cmp.Or(c.EmbeddingSize, c.HiddenSize)
			a.NoFinalNorm = c.NoFinalNorm || !c.NormBefore
			if !c.NormBefore {
				a.Residual = b.PostNorm
			}
		},
		Prefix: "model.", LayersModule: "decoder.layers", PositionOffset: 2,
		Modules: map[b.Role][]string{
			b.TokenEmbedding:    {"decoder.embed_tokens"},
			b.PositionEmbedding: {"decoder.embed_positions"},
			b.FinalNorm:         {"decoder.final_layer_norm"},
			b.ProjectIn:         {"decoder.project_in"},
			b.ProjectOut:        {"decoder.project_out"},
			b.LMHead:            {"lm_head"},
			b.AttentionNorm:     {"self_attn_layer_norm"},
			b.QKV:               separateQKV,
			b.AttentionOut:      {"self_attn.out_proj"},
			b.MLPNorm:           {"final_layer_norm"},
			b.MLPUp:             {"fc1"},
			b.MLPDown:           {"fc2"},
		},
	},
	"gpt_neox": {
		defaults: `{"vocab_size": 50432, "max_position_embeddings": 2048, "hidden_size": 6144,
			"intermediate_size": 24576, "num_hidden_layers": 44, "num_attention_heads": 64,
			"rms_norm_eps": 1e-5, "hidden_act": "gelu", "partial_rotary_factor": 0.25,
			"use_parallel_residual": true, "attention_bias": true, "bos_token_id": 0, "eos_token_id": 2}`,
		keyAliases: map[string]string{
			"layer_norm_eps":  "rms_norm_eps",
			"rotary_pct":      "partial_rotary_factor",
			"rotary_emb_base": "rope_theta",
		},
		configure: func(c *rawConfig, a *b.Architecture) {
			a.BiasRoles = listBiasRoles(c.AttentionBias, true)
			a.NumKVHeads = a.NumHeads
			if c.ParallelResidual {
				a.Residual = b.Parallel
			}
		},
		Prefix: "gpt_neox.", LayersModule: "layers", InterleavedQKV: true,
		Modules: map[b.Role][]string{
			b.TokenEmbedding: {"embed_in"},
			b.FinalNorm:      {"final_layer_norm"},
			b.LMHead:         {"embed_out", "lm_head"},
			b.AttentionNorm:  {"input_layernorm"},
			b.QKV:            {"attention.query_key_value"},
			b.AttentionOut:   {"attention.dense"},
			b.MLPNorm:        {"post_attention_layernorm"},
			b.MLPUp:          {"mlp.dense_h_to_4h"},
			b.MLPDown:        {"mlp.dense_4h_to_h"},
		},
	},
	"phi": {
		defaults: `{"vocab_size": 51200, "max_position_embeddings": 2048, "hidden_size": 2048,
			"intermediate_size": 8192, "num_hidden_layers": 24, "num_attention_heads": 32,
			"rms_norm_eps": 1e-5, "hidden_act": "gelu_new", "partial_rotary_factor": 0.5, "bos_token_id": 1,
			"eos_token_id": 2}`,
		keyAliases: map[string]string{
			"layer_norm_eps": "rms_norm_eps",
		},
		configure: func(c *rawConfig, a *b.Architecture) {
			a.BiasRoles = append(listBiasRoles(true, true), b.LMHead)
			a.Residual = b.ParallelSharedNorm
			a.QKNorm = c.QKNorm
		},
		Prefix: "model.", LayersModule: "layers",
		Modules: map[b.Role][]string{
			b.TokenEmbedding: {"embed_tokens"},
			b.FinalNorm:      {"final_layernorm"},
			b.LMHead:         {"lm_head"},
			b.AttentionNorm:  {"input_layernorm"},
			b.QKV:            separateQKV,
			b.QueryNorm:      {"self_attn.q_layernorm"},
			b.KeyNorm:        {"self_attn.k_layernorm"},
			b.AttentionOut:   {"self_attn.dense"},
			b.MLPUp:          {"mlp.fc1"},
			b.MLPDown:        {"mlp.fc2"},
		},
	},
	"llama": newLlamaFamily(Family{
		defaults: `"vocab_size": 32000, "max_position_embeddings": 2048, "intermediate_size": 11008,
			"bos_token_id": 1, "eos_token_id": 2`,
		requiredValues: map[string]string{"sliding_window": "null"},
		configure:      func(c *rawConfig, a *b.Architecture) { a.BiasRoles = listBiasRoles(c.AttentionBias, c.MLPBias) },
	}),
	"mistral": newLlamaFamily(Family{
		defaults: `"vocab_size": 32000, "max_position_embeddings": 131072, "intermediate_size": 14336,
			"num_key_value_heads": 8, "sliding_window": 4096, "bos_token_id": 1, "eos_token_id": 2`,
		configure: func(c *rawConfig, _ *b.Architecture) {
			c.UseSlidingWindow = true
			c.MaxWindowLayers = 0
		},
	}),
	"qwen2": newLlamaFamily(Family{
		defaults:  qwenDefaults,
		configure: func(_ *rawConfig, a *b.Architecture) { a.BiasRoles = []b.Role{b.QKV} },
	}),
	"qwen3": newLlamaFamily(Family{
		defaults: qwenDefaults + `, "head_dim": 128`,
		configure: func(c *rawConfig, a *b.Architecture) {
			a.BiasRoles = listBiasRoles(c.AttentionBias, false)
			a.QKNorm = true
		},
	}),
	"gemma": newLlamaFamily(Family{
		defaults: `"vocab_size": 256000, "max_position_embeddings": 8192, "hidden_size": 3072,
			"intermediate_size": 24576, "num_hidden_layers": 28, "num_attention_heads": 16,
			"num_key_value_heads": 16, "head_dim": 256, "hidden_act": "gelu_pytorch_tanh",
			"tie_word_embeddings": true, "bos_token_id": 2, "eos_token_id": 1`,
		requiredValues: map[string]string{"hidden_activation": `"gelu_pytorch_tanh"`},
		configure: func(c *rawConfig, a *b.Architecture) {
			a.BiasRoles = listBiasRoles(c.AttentionBias, false)
			a.EmbeddingScale = math.Sqrt(float64(c.HiddenSize))
			if c.Activation == "gelu" { // early releases specify gelu but use the tanh approximation
				a.Activation = b.TanhGELU
			}
		},
		NormWeightOffset: 1,
	}),
}

const qwenDefaults = `"vocab_size": 151936, "max_position_embeddings": 32768, "intermediate_size": 22016,
	"num_key_value_heads": 32, "sliding_window": 4096, "max_window_layers": 28`

var separateQKV = []string{"self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"}

// newLlamaFamily adds the settings that all Llama-like families share. f's defaults have no braces.
func newLlamaFamily(f Family) *Family {
	f.defaults = `{"hidden_size": 4096, "num_hidden_layers": 32, "num_attention_heads": 32,
		"rms_norm_eps": 1e-6, "hidden_act": "silu", ` + f.defaults + "}"
	configureFamily := f.configure
	f.configure = func(c *rawConfig, a *b.Architecture) {
		a.RMSNorm, a.GatedMLP = true, true
		configureFamily(c, a)
	}
	f.Prefix, f.LayersModule = "model.", "layers"
	f.Modules = map[b.Role][]string{
		b.TokenEmbedding: {"embed_tokens"},
		b.FinalNorm:      {"norm"},
		b.LMHead:         {"lm_head"},
		b.AttentionNorm:  {"input_layernorm"},
		b.QKV:            separateQKV,
		b.QueryNorm:      {"self_attn.q_norm"},
		b.KeyNorm:        {"self_attn.k_norm"},
		b.AttentionOut:   {"self_attn.o_proj"},
		b.MLPNorm:        {"post_attention_layernorm"},
		b.MLPGate:        {"mlp.gate_proj"},
		b.MLPUp:          {"mlp.up_proj"},
		b.MLPDown:        {"mlp.down_proj"},
	}
	return &f
}

func listBiasRoles(attention, mlp bool) (roles []b.Role) {
	if attention {
		roles = append(roles, b.QKV, b.AttentionOut)
	}
	if mlp {
		roles = append(roles, b.MLPGate, b.MLPUp, b.MLPDown)
	}
	return roles
}
