package analysis_test

import (
	"strings"
	"testing"
)

const (
	llamaHeader   = "| model | size | params | backend | ngl | test | t/s |\n| --- | --: | --: | --- | --: | --: | --: |\n"
	llamaRow      = "| wren 3B Q4_K - Medium | 1.80 GiB | 3.10 B | CUDA | 99 | tg128 | 64.25 ± 0.20 |\n"
	batchedHeader = "| PP | TG | B | N_KV | T_PP s | S_PP t/s | T_TG s | S_TG t/s |\n|-|-|-|-|-|-|-|-|\n"
	batchedRow    = "| 100 | 10 | 2 | 220 | 0.500 | 400.00 | 1.000 | 20.00 |\n"
)

func quote(text string) string { return "> " + strings.ReplaceAll(text, "\n", "\n> ") }

func TestDocuments(t *testing.T) {
	decode := cells{decodeRate: 64.25, "model": "wren 3B Q4_K - Medium", "quantization": "Q4_K_M"}
	runFormatCases(t, map[string]formatCase{
		"quoted in a fence": {"As you said:\n" + quote("```\n"+llamaHeader+llamaRow+"```"), []cells{decode}},
		"copied from a page": {
			"model\ttest\tt/s\nwren 3B Q4_K - Medium\ttg128\t64.25 ± 0.20\n", []cells{decode},
		},
		"bold and a decimal comma": {
			llamaHeader + strings.Replace(llamaRow, "64.25 ± 0.20", "**64,25 ± 0,20**", 1),
			[]cells{decode},
		},
		"no header": {"I get\n" + llamaRow, []cells{decode}},
		"a row split by stderr": {
			llamaHeader + strings.Replace(llamaRow, "| CUDA", "\nRepacked 1 tensors\n| CUDA", 1),
			[]cells{{"ngl": 99, decodeRate: 64.25}},
		},
		"a shell pattern is not a row": {llamaHeader + llamaRow + `-ot "blk.(0|1|2|3|4|5|6).ffn=CPU"`, []cells{decode}},
		"a log that is not UTF-8": {
			"tokens = [\"\xc4\xa0\", \"\xe2\x96...\n" + llamaHeader + llamaRow,
			[]cells{decode},
		},
		"a failed row": {
			llamaHeader + strings.Replace(llamaRow, "64.25 ± 0.20", "OOM", 1) + llamaRow,
			[]cells{{decodeRate: nil, "note": `no rate: "OOM" is not a number`}, decode},
		},
		"a crash after the header": {
			llamaHeader + "Aborted\n" + llamaHeader + llamaRow,
			[]cells{{"note": "the table has a header and no rows"}, decode},
		},
		"a new header is another configuration": {
			batchedHeader + batchedRow + batchedRow + batchedHeader + batchedRow,
			[]cells{{"samples": 2, "table": 1}, {"samples": 1, "table": 2}},
		},
		"captions": {
			"Before:\n" + llamaHeader + llamaRow + "\n**After**\n" + llamaHeader + llamaRow,
			[]cells{{"profile": "tg128, section Before"}, {"profile": "tg128, section After"}},
		},
		"a report with two tools for each model": {
			"## org/wren-3B-GGUF\n\nmain: n_kv_max = 512, is_pp_shared = 0, n_threads = 6\n" + batchedHeader +
				batchedRow +
				"  Device 0: Acme 9, compute capability 8.9\n" + llamaHeader + llamaRow + "\nbuild: 0a1b2c3 (12)\n" +
				"## Other\n\nModel: https://huggingface.co/org/heron\n" + batchedHeader + batchedRow,
			[]cells{
				{"model": "org/wren-3B-GGUF", "threads": 6, decodeRate: 20, "prefill_tokens_per_s": 400},
				{"tool": "llama-bench", "hardware": "Acme 9", "build": "0a1b2c3 (12)"},
				{"model": "org/heron", "threads": nil, "hardware": nil},
			},
		},
		"a column for each test": {
			"| Chip | pp512 t/s | tg128 t/s |\n|-|-|-|\n| Acme 9 | 2,048.00 ± 9.10 | 64.25 |\n",
			[]cells{{"prefill_tokens_per_s": 2048, "hardware": "Acme 9"}, {decodeRate: 64.25}},
		},
		"JSON, a table and a log": {
			"```json\n" + llamaJSON + "\n```\n" + llamaHeader + llamaRow + "eval time = 500.00 ms / 10 runs\n",
			[]cells{{decodeRate: 5}, decode, {decodeRate: 20, "tool": "llama-cli"}},
		},
		"two versions of the CSV beside a table": {
			"```\nbuild_commit,n_prompt,n_gen,avg_ts\na,0,8,4.0\nbuild_commit,n_prompt,n_gen,n_depth,avg_ts\nb,0,8,9,2.0\n```\n" +
				"So, as you see, it is, well, slow.\n" + llamaHeader + llamaRow,
			[]cells{{decodeRate: 4}, {decodeRate: 2, "context": 9}, decode},
		},
		"CSV with stderr between its rows": {
			"init: found 1 device\nbuild_commit,model_type,n_prompt,n_gen,avg_ts\nloading\n\"a\",\"m\",\"0\",\"8\",\"4.0\"\nloading\n",
			[]cells{{decodeRate: 4}},
		},
	})
}

func TestQuantizationNames(t *testing.T) {
	for model, expected := range map[string]any{
		"llama 8B Q4_K - Small": "Q4_K_S", "llama 8B Q3_K - Large": "Q3_K_L", "llama 8B Q2_K - Medium": "Q2_K",
		"llama 8B IQ3_S mix - 3.66 bpw": "IQ3_M", "llama 8B IQ4_XS - 4.25 bpw": "IQ4_XS",
		"gpt-oss 20B MXFP4 MoE": "MXFP4",
		"wren-q5_k_m.gguf":      "Q5_K_M", "llama 8B BF16": "none", "qwq 32B": nil,
	} {
		assertRows(t, must(openText(t, formatLlamaTable("model", model+" | tg8 | 5.00")).Table()),
			cells{"quantization": expected})
	}
}

func TestConsoleOutput(t *testing.T) {
	const serving = "Backend: sglang\nTraffic request rate: inf\nMax request concurrency: not set\nSuccessful requests: 4\n" +
		"Total input tokens: 400\nMedian E2E Latency (ms): 900.00\nMedian TTFT (ms): 50.00\nP99 ITL (ms): 30.00\n"
	runFormatCases(t, map[string]formatCase{
		"llama-server, whose rate leaves out the first token": {
			"srv load_model: loading model '/models/wren-Q8_0.gguf'\n" +
				"slot print_timing: id 0 | task 0 | prompt eval time = 100.00 ms / 8 tokens\n" +
				"slot print_timing: id 0 | task 0 | eval time = 1000.00 ms / 11 tokens (100.00 ms per token, 10.00 tokens per second)\n" +
				"prompt eval time = 50,00 ms / 5 tokens\neval time = 0.00 ms / 1 tokens\ntotal time = 50.00 ms / 6 tokens\n",
			[]cells{
				{decodeRate: 10, "new_tokens": 11, "model": "wren-Q8_0.gguf", "quantization": "Q8_0", "note": nil},
				{decodeRate: nil, "prefill_tokens_per_s": 100},
			},
		},
		"llama-server response": {
			`{"model": "m", "timings": {"prompt_n": 4, "prompt_ms": 20, "predicted_n": 10, "predicted_ms": 500, "predicted_per_second": 20}}`,
			[]cells{{decodeRate: 20, "prefill_s": 0.02, "note": "the tool's decode count includes the first token"}},
		},
		"interactive llama-cli": {
			"## A generated heading\n[ Prompt: 310.5 t/s | Generation: 41.2 t/s ]\n",
			[]cells{{decodeRate: 41.2, "prefill_tokens_per_s": 310.5, "section": nil}},
		},
		"Ollama, twice": {
			"$ ollama run wren:3b --verbose\n" +
				strings.Repeat("total duration: 1m23.5s\nprompt eval count: 2 token(s)\n"+
					"prompt eval duration: 500µs\neval count: 80 token(s)\neval duration: 1m20s\n", 2),
			[]cells{{decodeRate: 1, "end_to_end_s": 83.5, "prefill_s": 0.0005}, {"model": "wren:3b"}},
		},
		"Ollama's stream": {
			`{"model": "m", "created_at": "t", "response": "Hi", "done": false}` + "\n" +
				`{"model": "m", "created_at": "t", "response": "", "done": true, "eval_count": 4, "eval_duration": 2000000000}`,
			[]cells{{decodeRate: 2}},
		},
		"mlx_lm.generate": {
			"Prompt: 20 tokens, 80.000 tokens-per-sec\nGeneration: 100 tokens, 35.500 tokens-per-sec\nPeak memory: 2.500 GB\n",
			[]cells{{decodeRate: 35.5, "prefill_s": 0.25, "memory_mb": 2500}},
		},
		"SGLang serving, twice": {
			"Before:\n```\n" + serving + "```\nAfter:\n```\n" + serving + "```\n",
			[]cells{
				{"tool": "sglang", "ttft_s": 0.05, "itl_p99_s": 0.03, "end_to_end_s": 0.9, "section": "Before"},
				{"section": "After"},
			},
		},
		"SGLang one batch": {
			"Warmup ...\nPrefill. latency: 0.90000 s, throughput: 10.00 token/s\nBenchmark ...\n" +
				"Prefill. latency: 0.10000 s, throughput: 90.00 token/s\nDecode 0. Batch size: 2, latency: 0.50000 s, throughput: 4.00 token/s\n" +
				"Decode.  median latency: 0.05000 s, median throughput: 40.00 token/s\nTotal. latency:  0.600 s, throughput: 50.00 token/s\n",
			[]cells{{decodeRate: 40, "batch": 2, "prefill_s": 0.1, "end_to_end_s": 0.6}},
		},
		"vLLM offline": {
			"Throughput: 5.00 requests/s, 900.00 total tokens/s, 400.00 output tokens/s\n" +
				"Avg latency: 2.5 seconds\n50% percentile latency: 2.25 seconds\n99% percentile latency: 3.0 seconds\n",
			[]cells{
				{decodeRate: nil, "output_tokens_per_s": 400, "total_tokens_per_s": 900},
				{"end_to_end_s": 2.25, "end_to_end_p99_s": 3},
			},
		},
		"AIPerf's console": {
			"┃ Metric ┃ avg ┃ p99 ┃ p50 ┃\n┡━━╇━━╇━━╇━━┩\n│ Time to First │ 1,300.00 │ 1,900.00 │ 1,200.00 │\n│ Token (ms) │ │ │ │\n" +
				"│ Output Token Throughput (tokens/sec) │ 60.00 │ N/A │ N/A │\n└──┴──┴──┴──┘\n",
			[]cells{{"ttft_s": 1.2, "ttft_p99_s": 1.9, "output_tokens_per_s": 60}},
		},
		"MLPerf offline": {
			"MLPerf Results Summary\nScenario : Offline\nTokens per second: 3171\nResult is : INVALID\nttft_latency (ns): 2000000000\n",
			[]cells{{"output_tokens_per_s": 3171, "ttft_s": nil, "note": "LoadGen reports the result as INVALID"}},
		},
	})
}
