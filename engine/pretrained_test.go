package engine_test

import (
	"fmt"
	"math"
	"os"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/decodelab/decodelab/engine"
	"github.com/decodelab/decodelab/engine/bench"
)

const gpt2, smolLM = "openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"

var dtypes = []string{"f32", "f16", "bf16", "q8", "q4"}

func readStory() string { return string(must(os.ReadFile("testdata/lighthouse.txt"))) }

type pretrained struct {
	MaxNewTokens int `json:"budget"`
	Perplexity   float64
	Rows         []struct {
		Prompt string
		engine.Output
	}
}

func (p pretrained) assertRows(t *testing.T, m *engine.Model, from, to int) {
	var request engine.Request
	for _, row := range p.Rows[from:to] {
		request.Rows = append(request.Rows, engine.Row{Prompt: row.Prompt, MaxNewTokens: p.MaxNewTokens})
	}
	for r, got := range generate(t, m, request).Rows {
		expected := p.Rows[from+r]
		if !slices.Equal(got.PromptIDs, expected.PromptIDs) || !slices.Equal(got.IDs, expected.IDs) ||
			got.Text != expected.Text {
			t.Errorf("prompt %q:\n got %v\nexpected %v", expected.Prompt, got, expected.Output)
		}
	}
}

func TestRealModelsMatchTransformers(t *testing.T) {
	if testing.Short() {
		t.Skip("downloads GPT-2 and SmolLM2 (820 MB)")
	}
	expectedByModel := readJSON[map[string]pretrained](t, "testdata/pretrained.json")
	for name, dtype := range map[string]string{gpt2: "f32", smolLM: "bf16"} {
		t.Run(name, func(t *testing.T) {
			expected := expectedByModel[name]
			m := load(t, engine.Config{Model: name, Device: "cpu"})
			if m.Info().DType != dtype {
				t.Errorf("the default dtype is %s, expected %s", m.Info().DType, dtype)
			}
			expected.assertRows(t, m, 0, 10)
			expected.assertRows(t, m, 9, 10)
			expected.assertRows(t, load(t, engine.Config{Model: name, Device: "reference"}), 0, 1)
			if got := must(m.Perplexity(t.Context(), readStory())); math.Abs(got/expected.Perplexity-1) > 1e-4 {
				t.Errorf("the perplexity is %v, expected %v", got, expected.Perplexity)
			}
		})
	}
}

func BenchmarkPerplexity(b *testing.B) {
	for _, name := range []string{gpt2, smolLM} {
		for _, dtype := range dtypes {
			b.Run(name+"/"+dtype, func(b *testing.B) {
				m := load(b, engine.Config{Model: name, DType: dtype})
				b.ReportMetric(must(m.Perplexity(b.Context(), readStory())), "perplexity")
				b.ReportMetric(float64(m.Info().Bytes)/1e6, "MB")
			})
		}
	}
}

func BenchmarkDecode(b *testing.B) {
	for _, name := range []string{gpt2, smolLM} {
		for _, dtype := range dtypes {
			for _, shape := range []struct{ batch, prompt int }{{1, 256}, {8, 8}} {
				b.Run(fmt.Sprintf("%s/%s/batch=%d", name, dtype, shape.batch), func(b *testing.B) {
					const tokens = 64
					m := load(b, engine.Config{Model: name, DType: dtype})
					row := engine.Row{PromptIDs: make([]int, shape.prompt), MaxNewTokens: tokens}
					request := engine.Request{Rows: slices.Repeat([]engine.Row{row}, shape.batch), IgnoreEOS: true}
					var prefill, decode float64
					for b.Loop() {
						result := generate(b, m, request)
						prefill += result.Prefill.Seconds()
						decode += result.Decode.Seconds()
					}
					b.ReportMetric(float64(b.N*shape.batch*shape.prompt)/prefill, "prefill-tokens/s")
					b.ReportMetric(float64(b.N*shape.batch*(tokens-1))/decode, "decode-tokens/s")
				})
			}
		}
	}
}

func BenchmarkTinyModel(b *testing.B) {
	m := load(b, engine.Config{Model: "reference", Device: "cpu"})
	for _, batch := range []int{1, 8} {
		b.Run(fmt.Sprint("batch=", batch), func(b *testing.B) {
			request := must(bench.Uniform("long", batch, 8, 64).Request(m))
			for b.Loop() {
				generate(b, m, request)
			}
			b.ReportMetric(float64(b.N*batch*64)/b.Elapsed().Seconds(), "tokens/s")
		})
	}
}

// BenchmarkMemoryGrowth reports how much the second runHalf of a workload increases resident memory.
func BenchmarkMemoryGrowth(b *testing.B) {
	self := must(process.NewProcess(int32(os.Getpid())))
	config := engine.Config{Model: "reference-128", Device: "cpu"}
	m := load(b, config)
	for name, runHalf := range map[string]func(){
		"10000-requests": func() {
			for i := range 5000 {
				generate(b, m, must(bench.Uniform("", 1+i%3, 1+i%40, 2).Request(m)))
			}
		},
		"100-loads": func() {
			for range 50 {
				requireNoError(b, must(config.Load(b.Context())).Close())
			}
		},
	} {
		b.Run(name, func(b *testing.B) {
			var resident [2]float64
			for i := range resident {
				runHalf()
				debug.FreeOSMemory()
				resident[i] = float64(must(self.MemoryInfo()).RSS) / 1e6
			}
			b.ReportMetric(resident[1]-resident[0], "MB")
		})
	}
}
