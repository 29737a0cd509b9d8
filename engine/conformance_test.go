package engine_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/decodelab/decodelab/backends"
	"github.com/decodelab/decodelab/backends/quant"
	"github.com/decodelab/decodelab/engine"
	"github.com/decodelab/decodelab/engine/bench"
)

var devices = flag.String("devices", "reference,cpu", "the devices that TestConformance runs on")

// TestConformance is the one suite that every back end passes.
func TestConformance(t *testing.T) {
	tests := map[string]func(*testing.T, string){
		"checkpoints": testCheckpoints, "dtypes": testDTypes, "sizes": testSizes, "evidence": testEvidence,
		"chunks": testFixedChunk, "sampling": testSampling, "selection": testSelection,
		"independence": testIndependence, "streaming": testStreaming,
		"ties": testTiesAndNonFiniteLogits, "speculation": testSpeculation,
	}
	for device := range strings.SplitSeq(*devices, ",") {
		opened, err := engine.Config{Device: device}.OpenDevice(t.Context())
		requireNoError(t, err)
		t.Log(opened, opened.Software)
		for _, name := range slices.Sorted(maps.Keys(tests)) {
			t.Run(device+"/"+name, func(t *testing.T) { tests[name](t, device) })
			if bytes := engine.HeldGPUBytes(); bytes != 0 {
				t.Fatalf("after %s, %d bytes are still allocated on %s", name, bytes, device)
			}
		}
	}
}

func isHostDevice(device string) bool { return device == "cpu" || device == "reference" }

func listCheckpoints(t *testing.T) []string {
	directories := must(filepath.Glob("testdata/checkpoints/*"))
	if len(directories) < 9 {
		t.Fatalf("only %v", directories)
	}
	return directories
}

func testCheckpoints(t *testing.T, device string) {
	for _, directory := range listCheckpoints(t) {
		t.Run(filepath.Base(directory), func(t *testing.T) {
			expected := readJSON[struct {
				engine.Output
				DType string
			}](t, filepath.Join(directory, "expected.json"))
			sparseConfig := must(os.ReadFile(filepath.Join(directory, "sparse_config.json")))
			sparse := writeModelDirectory(t, directory, map[string]string{"config.json": string(sparseConfig)})
			for _, model := range []string{directory, sparse} {
				config := engine.Config{Model: model, Device: device}
				dtype := must(quant.ParseDType(expected.DType))
				if !isHostDevice(device) { // where a 16-bit model has a 16-bit cache, which testDTypes covers
					config.DType = "f32"
					dtype = quant.F32
				}
				m := load(t, config)
				rows := []engine.Row{{PromptIDs: expected.PromptIDs, MaxNewTokens: len(expected.IDs)}}
				assertLogitsClose(t, m, generate(t, m, engine.Request{Rows: rows, Logits: true}).Rows[0].Logits, expected.Logits)
				if actual := generate(t, m, engine.Request{Rows: rows}).Rows[0].IDs; !slices.Equal(actual, expected.IDs) {
					t.Errorf("got %v, expected %v", actual, expected.IDs)
				}
				if m.Info().DType != dtype.String() {
					t.Errorf("the dtype is %s, expected %s", m.Info().DType, dtype)
				}
			}
		})
	}
}

// compareWithReference decodes, appends one token to every row, and compares the logits with those
// of the same history computed from scratch on the oracle. It returns the logits.
func compareWithReference(t *testing.T, m, oracle *engine.Model, request engine.Request, eos []int32) [][]float32 {
	t.Helper()
	token := int32(97 % m.Info().Vocab)
	rows := make([]backends.Sequence, len(request.Rows))
	prompts := make([][]int32, len(request.Rows))
	steps := 0
	for r, row := range request.Rows {
		rows[r] = backends.Sequence{KVCapacity: len(row.PromptIDs) + row.MaxNewTokens + 1, MaxNewTokens: row.MaxNewTokens}
		steps = max(steps, row.MaxNewTokens)
		if row.MaxNewTokens == 0 {
			continue
		}
		if len(row.PromptIDs) == 0 {
			row.PromptIDs = []int{m.BOS()}
		}
		for _, id := range row.PromptIDs {
			prompts[r] = append(prompts[r], int32(id))
		}
	}
	batch := must(m.BackendModel().NewBatch(rows, eos))
	defer func() { requireNoError(t, batch.Close()) }()
	requireNoError(t, errors.Join(batch.Forward(t.Context(), prompts), batch.Sample(), batch.DecodeSteps(t.Context(), steps)))
	requireNoError(t, batch.Forward(t.Context(), slices.Repeat([][]int32{{token}}, len(rows))))

	var expected, actual [][]float32
	for r, ids := range must(batch.IDs(make([]int, len(rows)))) {
		history := engine.Row{MaxNewTokens: 1}
		for _, id := range slices.Concat(prompts[r], ids[:max(0, len(ids)-1)], []int32{token}) {
			history.PromptIDs = append(history.PromptIDs, int(id))
		}
		expected = append(
			expected,
			generate(t, oracle, engine.Request{Rows: []engine.Row{history}, Logits: true}).Rows[0].Logits[0],
		)
		actual = append(actual, slices.Clone(must(batch.Logits())[r]))
	}
	assertLogitsClose(t, m, actual, expected)
	return actual
}

// testDTypes also takes shapes and lengths that cross blocks, tiles and panels.
func testDTypes(t *testing.T, device string) {
	const shape = `"vocab_size": 333, "num_hidden_layers": 2, "max_position_embeddings": 200, "bos_token_id": 1`
	for _, settings := range []string{
		`"model_type": "gpt2", "n_embd": 21, "n_head": 3`,
		`"model_type": "opt", "hidden_size": 40, "ffn_dim": 50, "num_attention_heads": 2, "word_embed_proj_dim": 70, "do_layer_norm_before": false`,
		`"model_type": "mistral", "hidden_size": 112, "intermediate_size": 90, "num_attention_heads": 14, "num_key_value_heads": 2, "sliding_window": 37`,
	} {
		directory := writeModelDirectory(t, "", map[string]string{"config.json": fmt.Sprintf("{%s, %s}", shape, settings)})
		for _, dtype := range dtypes {
			loadOn := func(device string, threads int) *engine.Model {
				return load(t, engine.Config{Model: directory, NoWeights: true, DType: dtype, Device: device, Threads: threads})
			}
			m := loadOn(device, 3)
			alone := loadOn(device, 1)
			oracle := loadOn("reference", 1)
			request := must(bench.Workload{PromptTokens: []int{1, 150, 2, 17, 40}, NewTokens: []int{19, 19, 3, 1, 19}}.Request(m))
			together := compareWithReference(t, m, oracle, request, nil)
			r := 4
			if usesCuBLAS(m) { // whose rounding depends on the batch size, for prompts of over 16 tokens
				r = 0
			}
			request.Rows = request.Rows[r : r+1]
			if !slices.Equal(compareWithReference(t, alone, oracle, request, nil)[0], together[r]) {
				t.Errorf("%s in %s: a row has other bits when it runs alone on one thread", settings, dtype)
			}
		}
	}
}

// testSizes covers sizes that a back end splits across threads, blocks or passes.
func testSizes(t *testing.T, device string) {
	const narrow = `"model_type": "mistral", "vocab_size": 100, "num_hidden_layers": 1, "hidden_size": 24, "intermediate_size": 16,
		"num_attention_heads": 12, "num_key_value_heads": 2, "head_dim": 8, `
	for name, c := range map[string]struct {
		settings, dtype string
		prompts         []int
	}{
		"a long context":             {narrow + `"sliding_window": null`, "f32", []int{1100, 254, 3, 700, 511}},
		"a long window":              {narrow + `"sliding_window": 300`, "f32", []int{810, 554, 1}},
		"many short prompts":         {narrow + `"sliding_window": null`, "f32", slices.Repeat([]int{16, 15, 14}, 25)},
		"a long context in f16":      {narrow + `"sliding_window": null`, "f16", []int{1030, 3, 510}},
		"a long window in q4":        {narrow + `"sliding_window": 300`, "q4", []int{810, 554, 1}},
		"many short prompts in bf16": {narrow + `"sliding_window": null`, "bf16", slices.Repeat([]int{16, 15, 14}, 25)},
		"heads of 128, in groups of 7": {`"model_type": "mistral", "vocab_size": 100, "num_hidden_layers": 1, "hidden_size": 24,
			"intermediate_size": 16, "num_attention_heads": 7, "num_key_value_heads": 1, "head_dim": 128`, "f16", []int{270, 9, 41}},
		"heads of 72, ungrouped": {`"model_type": "mistral", "vocab_size": 100, "num_hidden_layers": 1, "hidden_size": 24,
			"intermediate_size": 16, "num_attention_heads": 2, "num_key_value_heads": 2, "head_dim": 72`, "bf16", []int{258, 2, 17, 19}},
		"large matrices and heads": {`"model_type": "gemma", "vocab_size": 2100, "num_hidden_layers": 1, "hidden_size": 520, "intermediate_size": 4400,
			"num_attention_heads": 2, "num_key_value_heads": 1, "head_dim": 256`, "q8", []int{2, 1, 18}},
	} {
		t.Run(name, func(t *testing.T) {
			directory := writeModelDirectory(t, "", map[string]string{"config.json": "{" + c.settings + "}"})
			config := engine.Config{Model: directory, NoWeights: true, DType: c.dtype, Device: "reference"}
			oracle := load(t, config)
			config.Device = device
			m := load(t, config)
			request := must(
				bench.Workload{PromptTokens: c.prompts, NewTokens: slices.Repeat([]int{4}, len(c.prompts))}.Request(m),
			)
			together := compareWithReference(t, m, oracle, request, nil)
			request.Rows = request.Rows[1:2]
			if !slices.Equal(compareWithReference(t, m, oracle, request, nil)[0], together[1]) {
				t.Error("a row has other bits when it runs alone")
			}
		})
	}
}

// testFixedChunk has EOS as the third token, which a chunk of eight overshoots.
func testFixedChunk(t *testing.T, device string) {
	m := load(t, engine.Config{Model: "reference-eos9", Device: device, FixedChunk: true})
	result := generate(t, m, engine.Request{Rows: []engine.Row{{PromptIDs: make([]int, 8), MaxNewTokens: 64}}})
	if row, c := result.Rows[0], result.Counters; !slices.Equal(row.IDs, []int{65, 65, 257}) || row.Position != 10 ||
		c.Forwards != 9 ||
		c.Chunks != 2 {
		t.Errorf("got %+v", result)
	}
}

func newRaggedRequest(m *engine.Model) engine.Request {
	return must(
		bench.Workload{PromptTokens: []int{1, 3, 0, 31, 2, 5, 13, 47}, NewTokens: []int{32, 1, 16, 0, 24, 3, 8, 40}}.Request(m),
	)
}

func testIndependence(t *testing.T, device string) {
	oracle := load(t, engine.Config{Model: "reference-128", Device: "reference"})
	greedy, sampled := newRaggedRequest(oracle), newRaggedRequest(oracle)
	sampled.Temperature, sampled.TopK, sampled.TopP = 0.7, 8, 0.95
	ids := generate(t, oracle, greedy).Rows[0].IDs
	distinctCount := len(slices.Compact(slices.Sorted(slices.Values(ids))))
	if distinctCount < 8 || slices.Equal(ids, generate(t, oracle, sampled).Rows[0].IDs) {
		t.Fatalf("ids as uniform as %v would hide a defect", ids)
	}
	for _, request := range []engine.Request{greedy, sampled} {
		expected := generate(t, oracle, request).Rows
		for _, config := range []engine.Config{{Threads: 1}, {Threads: 3, ChunkCap: 1}, {ChunkCap: 64, FixedChunk: true, DynamicMask: true}, {Stepwise: true}} {
			config.Model = "reference-128"
			config.Device = device
			m := load(t, config)
			if actual := generate(t, m, request).Rows; !reflect.DeepEqual(actual, expected) {
				t.Errorf("%+v:\n actual %v\nwant %v", config, actual, expected)
			}
			var requests sync.WaitGroup
			for r := range request.Rows {
				requests.Go(func() {
					single := request
					single.Rows = request.Rows[r : r+1]
					if alone, err := m.Generate(
						t.Context(),
						single,
					); err != nil ||
						!reflect.DeepEqual(alone.Rows[0], expected[r]) {
						t.Errorf("%+v: row %d alone gives %v, error %v", config, r, alone, err)
					}
				})
			}
			requests.Wait()
		}
	}
}

func testStreaming(t *testing.T, device string) {
	m := load(t, engine.Config{Model: "reference", Device: device})
	request := newRaggedRequest(m)
	streamed := make([][]int, len(request.Rows))
	request.OnTokens = func(row int, ids []int) { streamed[row] = append(streamed[row], ids...) }
	texts := make([]string, len(request.Rows))
	request.OnText = func(row int, text string) { texts[row] += text }
	result := generate(t, m, request)
	for r, row := range result.Rows {
		if !slices.Equal(streamed[r], row.IDs) || texts[r] != row.Text || len(row.IDs) != request.Rows[r].MaxNewTokens {
			t.Errorf("row %d streamed %v, and returned %v", r, streamed[r], row.IDs)
		}
	}
	if cache := int64(2 * 2 * 32 * 4 * (47 + 39)); result.Bytes < cache { // the last row's keys and values
		t.Errorf("the request counts %d bytes", result.Bytes)
	}

	ctx, cancel := context.WithCancel(t.Context())
	request.OnTokens = func(int, []int) { cancel() }
	if _, err := m.Generate(ctx, request); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelling gives %v", err)
	}
}

type constantWeights float32

func (w constantWeights) Read(_ backends.TensorID, _ int, dst []float32) {
	copy(dst, slices.Repeat([]float32{float32(w)}, len(dst)))
}

func testTiesAndNonFiniteLogits(t *testing.T, device string) {
	for _, stepwise := range []bool{false, true} {
		for _, request := range []engine.Request{{}, {Temperature: 1, TopK: 1}, {Temperature: 1, TopP: 1e-3}} {
			request.Rows = []engine.Row{{MaxNewTokens: 2}}
			run := func(value float64) (*engine.Result, error) {
				config := engine.Config{Model: "reference", Device: device, Stepwise: stepwise}
				return loadWeights(t, config, constantWeights(value)).Generate(t.Context(), request)
			}
			if result, err := run(0); err != nil || !slices.Equal(result.Rows[0].IDs, []int{0, 0}) {
				t.Errorf("%+v: a tie gives %v, error %v", request, result, err)
			}
			if _, err := run(math.NaN()); !errors.Is(err, backends.ErrNonFinite) {
				t.Errorf("%+v: NaN gives %v", request, err)
			}
		}
	}
}
