package engine_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/decodelab/decodelab/backends"
	"github.com/decodelab/decodelab/engine"
)

func TestBadRequests(t *testing.T) {
	m := load(t, engine.Config{Model: "reference"})
	for cause, row := range map[string]engine.Row{
		"97 tokens, more than the model's context of 96": {PromptIDs: make([]int, 97), MaxNewTokens: 1},
		"at most 7 new ones fit":                         {PromptIDs: make([]int, 90), MaxNewTokens: 8},
		"token 259 at prompt position 1 is outside":      {PromptIDs: []int{1, 259}},
		"token -1 at prompt position 0 is outside":       {PromptIDs: []int{-1}},
		"MaxNewTokens is -1":                             {MaxNewTokens: -1},
		"both as text and as ids":                        {Prompt: "a", PromptIDs: []int{1}},
		"not valid UTF-8":                                {Prompt: "\xff"},
	} {
		_, err := m.Generate(t.Context(), engine.Request{Rows: []engine.Row{{}, row}})
		assertErrorContains(t, err, cause)
		assertErrorContains(t, err, "row 1")
	}
	generate(t, m, engine.Request{Rows: []engine.Row{{PromptIDs: make([]int, 90), MaxNewTokens: 7}}})
	one := []engine.Row{{}}
	for cause, request := range map[string]engine.Request{
		"0 rows":      {},
		"temperature": {Rows: one, Temperature: math.NaN()},
		"top-k":       {Rows: one, TopK: -1},
		"top-p":       {Rows: one, TopP: 1.5},
	} {
		_, err := m.Generate(t.Context(), request)
		assertErrorContains(t, err, cause)
	}
	assertErrorContains(t, errors.Join(m.Close(), m.Complete(t.Context(), "", 1)), "closed")
}

// writeModelDirectory adds files to a copy of a directory, or to an empty one.
func writeModelDirectory(t *testing.T, base string, files map[string]string) string {
	dir := t.TempDir()
	if base != "" {
		requireNoError(t, os.CopyFS(dir, os.DirFS(base)))
	}
	for name, content := range files {
		requireNoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o666))
	}
	return dir
}

func TestEOSComesFromTheGenerationConfig(t *testing.T) {
	expected := readJSON[engine.Output](t, "testdata/checkpoints/llama/expected.json")
	eos := expected.IDs[3]
	files := map[string]string{"generation_config.json": fmt.Sprintf(`{"eos_token_id": [99, %d]}`, eos)}
	m := load(t, engine.Config{Model: writeModelDirectory(t, "testdata/checkpoints/llama", files)})
	got := generate(t, m, engine.Request{Rows: []engine.Row{{PromptIDs: expected.PromptIDs, MaxNewTokens: 12}}}).Rows[0]
	if !slices.Equal(got.IDs, expected.IDs[:slices.Index(expected.IDs, eos)+1]) {
		t.Errorf("got %v of %v", got.IDs, expected.IDs)
	}
	assertErrorContains(t, m.Complete(t.Context(), "text", 1), "no tokenizer.json")
}

func TestBadModels(t *testing.T) {
	t.Setenv("HF_HUB_OFFLINE", "1")
	const tiny = `{"model_type": "gpt2", "n_embd": 4, "n_head": 1, "n_layer": 1, "vocab_size": 2}`
	safetensors := func(header string, dataBytes int) string {
		return string(binary.LittleEndian.AppendUint64(nil, uint64(len(header)))) + header + strings.Repeat("\x00", dataBytes)
	}
	embedding := func(rows int) string {
		return fmt.Sprintf(`{"wte.weight": {"dtype": "F32", "shape": [%d, 4], "data_offsets": [0, %d]}}`, rows, 16*rows)
	}
	withConfig := func(config string, weights ...string) engine.Config {
		files := map[string]string{"config.json": config}
		for _, content := range weights {
			files["model.safetensors"] = content
		}
		return engine.Config{Model: writeModelDirectory(t, "", files)}
	}
	llama := func(settings string) engine.Config { return withConfig(`{"model_type": "llama", ` + settings + "}") }
	withFile := func(file, content string) engine.Config {
		return engine.Config{Model: writeModelDirectory(t, "testdata/checkpoints/llama", map[string]string{file: content})}
	}
	huge := withConfig(`{"model_type": "gpt2", "n_embd": 1048576, "n_head": 1, "n_layer": 1000}`)
	huge.NoWeights = true
	for _, c := range []struct {
		config engine.Config
		cause  string
	}{
		{engine.Config{Model: "no such model"}, "unknown model"},
		{engine.Config{Model: "nobody/nothing"}, "unknown model"},
		{engine.Config{Model: "reference", Device: "tpu"}, `unknown device "tpu"`},
		{engine.Config{Model: "reference", Draft: "lookup", DraftDepth: 33}, "DraftDepth is 33; expected 1 to 32"},
		{engine.Config{Model: "reference", DraftDepth: 2}, "DraftDepth 2 requires Draft"},
		{engine.Config{Model: "reference", Draft: "lookup", Stepwise: true}, "cannot be combined with Stepwise"},
		{engine.Config{Model: "reference", DType: "f8"}, `dtype "f8"`},
		{withConfig(`{"model_type": "bert"}`), `"bert" is not supported`},
		{withConfig(`{"model_type": "gpt2", "n_head": 7}`), "num_attention_heads 7"},
		{withConfig(`{"model_`), "not a model configuration"},
		{withConfig(tiny), "weights are missing"},
		{withConfig(tiny, ""), "it is empty"},
		{withConfig(tiny, "abc"), "truncated"},
		{withConfig(tiny, safetensors(embedding(2), 32)[:30]), "truncated"},
		{withConfig(tiny, safetensors(embedding(2), 31)), "truncated"},
		{withConfig(tiny, safetensors(embedding(3), 48)), "shape [3 4]"},
		{withConfig(tiny, safetensors(embedding(2), 32)), "no tensor wpe.weight"},
		{huge, "in f32 the model needs 5277"},
		{llama(`"rope_scaling": {"type": "yarn", "factor": 4}`), `"yarn"`},
		{llama(`"rope_scaling": {"rope_type": "llama3"}`), "must be positive"},
		{llama(`"quantization_config": {"bits": 4}`), "quantization_config"},
		{llama(`"hidden_act": "relu2"`), `"relu2"`},
		{llama(`"num_key_value_heads": 5`), "num_key_value_heads 5"},
		{llama(`"num_hidden_layers": "many"`), "num_hidden_layers"},
		{withConfig(`{"model_type": "gpt2", "scale_attn_by_inverse_layer_idx": true}`), "scale_attn_by_inverse_layer_idx"},
		{withFile("tokenizer.json", `{"model": {"type": "Unigram"}, "decoder": {"type": "Fuse"}}`),
			`tokenizer.json: the model "Unigram"`},
		{withFile("model.safetensors.index.json", `{"weight_map": {"a": "../a.safetensors"}}`),
			"not a file in the same directory"},
		{withFile("model.safetensors.index.json", `{"weight_map": {"a": "gone.safetensors"}}`), "gone.safetensors"},
	} {
		_, err := c.config.Load(t.Context())
		assertErrorContains(t, err, c.cause)
	}
}

func ExampleModel_Generate() {
	ctx := context.Background()
	m, err := engine.Load(ctx, "reference")
	if err != nil {
		panic(err)
	}
	defer m.Close()
	result, err := m.Generate(ctx, engine.Request{Rows: []engine.Row{{Prompt: "Hello", MaxNewTokens: 64}}, IgnoreEOS: true})
	if err != nil {
		panic(err)
	}
	fmt.Println(len(result.Rows[0].IDs), "tokens in", result.Counters.Chunks, "chunks")
	// Output: 64 tokens in 11 chunks
}

func TestDecodeStepDoesNotAllocate(t *testing.T) {
	for _, dtype := range dtypes {
		m := load(t, engine.Config{Model: "testdata/checkpoints/llama", Device: "cpu", DType: dtype, Threads: 1})
		row := backends.Sequence{KVCapacity: 12, MaxNewTokens: 12}
		batch := must(m.BackendModel().NewBatch([]backends.Sequence{row, row}, nil))
		requireNoError(t, errors.Join(batch.Forward(t.Context(), [][]int32{{1}, {2}}), batch.Sample()))
		if count := testing.AllocsPerRun(10, func() { requireNoError(t, batch.DecodeSteps(t.Context(), 1)) }); count != 0 {
			t.Errorf("in %s a step allocates %v times", dtype, count)
		}
		requireNoError(t, batch.Close())
	}
}
