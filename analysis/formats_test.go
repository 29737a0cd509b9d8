package analysis_test

import (
	"strings"
	"testing"

	"github.com/decodelab/decodelab/datasets"
)

const (
	decodeRate = "decode_tokens_per_s"

	llamaJSON = `{"model_type": "llama 1B Q4_0", "gpu_info": "G", "n_prompt": 0, "n_gen": 10, "n_depth": 5, "flash_attn": true,
		"avg_ns": 2000000000, "stddev_ns": 1414213562, "avg_ts": 6.666667, "stddev_ts": 4.714045, "samples_ns": [1000000000, 3000000000]}`
	// Two runs of three tokens. The gap between the runs is 9.
	duplicatedReport = `{"prefill": {"latency": {"unit": "s", "values": [0.5, 0.5]}},
		"decode": {"latency": {"unit": "s", "values": [3, 7], "mean": 5, "stdev": 2}, "throughput": {"unit": "tokens/s", "value": 0.8}},
		"per_token": {"latency": {"unit": "s", "values": [1, 2, 1, 2, 9, 3, 4]}}}`
	optimumConfig = `{"backend": {"_target_": "b", "model": "m", "device": "cuda"}, "environment": {"gpu": ["G"], "cpu": "C"},
		"scenario": {"input_shapes": {"batch_size": 2, "sequence_length": 4}, "generate_kwargs": {"max_new_tokens": 3}}}`
	leaderboardCSV = "Experiment 🧪,Model 🤗,Prefill (s),Decode (tokens/s),Precision 📥,Open LLM Score (%)\nx,o/m,0.25,1.500,float16,30.5*\n"
)

type formatCase struct {
	text     string
	expected []cells
}

// runFormatCases also checks that each table reads back from its CSV.
func runFormatCases(t *testing.T, cases map[string]formatCase) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			table, err := openText(t, c.text).Table()
			if err != nil {
				t.Fatal(err)
			}
			assertRows(t, table, c.expected...)
			var saved strings.Builder
			must(0, table.WriteCSV(&saved))
			assertRows(t, must(openText(t, saved.String()).Table()), c.expected...)
		})
	}
}

func TestFormats(t *testing.T) {
	decode := cells{decodeRate: 5, "context": 5, "quantization": "Q4_0", "prefill_s": nil}
	runFormatCases(t, map[string]formatCase{
		"llama-bench json":      {"[" + llamaJSON + "]", []cells{decode}},
		"llama-bench after log": {"[warn] loading\n" + llamaJSON + "\n" + llamaJSON, []cells{decode, decode}},
		"llama-bench csv": {
			"model_type,n_prompt,n_gen,avg_ns,avg_ts\nm,8,0,2000000000,4.1\nm,8,2,5000000000,2.1\n",
			[]cells{
				{decodeRate: nil, "prefill_s": 2, "avg_ts": 4.1},
				{decodeRate: nil, "prefill_s": nil, "end_to_end_s": 5},
			},
		},
		"llama-bench markdown": {
			"init\n| model | test | t/s |\n| --- | --: | --: |\n| m Q4_0 | tg10 @ d5 | 5.00 ± 0.10 |\nlog\n| m F16 | pp 8 | 4.00 ± 0.00 |\n\nbuild: 1\n",
			[]cells{decode, {"prefill_s": 2, "dtype": "f16"}},
		},
		"optimum, duplicated latencies": {
			`{"config": ` + optimumConfig + `, "report": ` + duplicatedReport + "}",
			[]cells{{
				decodeRate: 0.8, "hardware": "G", "batch": 2, "prefill_tokens_per_s": 16,
				"note": "corrected per_token values",
			}},
		},
		"optimum, only energy": {
			`{"decode": {"energy": {"unit": "kWh", "total": 2}, "latency": null}}`,
			[]cells{{decodeRate: nil, "decode.energy.total": 2}},
		},
		"optimum, flattened": {
			"config.backend.model,report.decode.latency.unit,report.decode.latency.values,report.decode.throughput.value\nm,s,\"[1.0, 3.0]\",4.5\n",
			[]cells{{"model": "m", decodeRate: 4.5, "samples": 2}},
		},
		"optimum, first CSV": {
			"forward.latency(s),generate.latency(s),generate.throughput(tokens/s)\n0.1,2,50\n",
			[]cells{{decodeRate: nil, "prefill_s": 0.1}},
		},
		"serving": {
			`{"model_id": "m", "request_rate": Infinity, "label": "NaN Infinity", "output_throughput": 900, "median_ttft_ms": 20, "median_tpot_ms": 8}`,
			[]cells{{
				decodeRate: nil, "ttft_s": 0.02, "tpot_s": 0.008, "output_throughput": 900,
				"label": "NaN Infinity",
			}},
		},
		"bare Infinity and NaN": {
			`{"label": "\"NaN", "request_rate": Infinity, "max_concurrency": 8, "median_tpot_ms": NaN, "median_ttft_ms": 20}`,
			[]cells{{"profile": "max_concurrency 8, request_rate inf", "tpot_s": nil, "ttft_s": 0.02, "label": `"NaN`}},
		},
		"a server's key": {
			`{"median_ttft_ms": 1, "random_range_ratio": 0, "server_info": {"model_path": "m", "api_key": "secret"}}`,
			[]cells{{"tool": "sglang", "model": "m", "server_info.api_key": nil}},
		},
		"vLLM latency": {`{"avg_latency": 3, "latencies": [1, 2, 6]}`, []cells{{decodeRate: nil, "end_to_end_s": 2}}},
		"vLLM throughput": {
			`{"elapsed_time": 2, "total_num_tokens": 10, "tokens_per_second": 5}`,
			[]cells{{decodeRate: nil, "tokens_per_second": 5}},
		},
		"SGLang batch": {
			`{"batch_size": 2, "input_len": 3, "prefill_latency": 0.5, "median_decode_throughput": 40}`,
			[]cells{{decodeRate: 40, "batch": 2}},
		},
		"hyperfine": {
			`{"results": [{"command": "a", "times": [1, 5, 2], "exit_codes": [0, 1, 0]}]}`,
			[]cells{{"end_to_end_s": 1.5, "failed_requests": 1}},
		},
		"Google": {
			`{"benchmarks": [{"name": "a", "real_time": 1, "time_unit": "ms"}, {"name": "a", "real_time": 3, "time_unit": "ms"}, {"name": "a_stddev", "real_time": 0},
				{"name": "b_median", "run_name": "b", "run_type": "aggregate", "aggregate_name": "median", "real_time": 7}]}`,
			[]cells{
				{"profile": "a", "samples": 2, "end_to_end_s": 0.002},
				{"profile": "b", "samples": nil, "end_to_end_s": 7e-9},
			},
		},
		"Go": {
			"pkg: p\nBenchmarkA-2 1 10 ns/op 4 B/op\nBenchmarkA-2 1 30 ns/op 4 B/op\nPASS\npkg: q\nBenchmarkA-2 1 5 ns/op\n",
			[]cells{{"profile": "A-2, pkg p", "ns/op": 20, "B/op": 4}, {"end_to_end_s": 5e-9}},
		},
		"LLM-Perf": {leaderboardCSV, []cells{{decodeRate: 1.5, "dtype": "f16", "open_llm_score": 30.5}}},
		"Open LLM": {
			"\uFEFFModel,Average ⬆️,ARC\n<a href=x>o/m</a>,60.5,1\n",
			[]cells{{"model": "o/m", "open_llm_score": 60.5}},
		},
		"plain": {
			"Our runs\n\nMODEL;Batch;watts\nm;2;1,5\nn;4;2,25\n",
			[]cells{{"model": "m", "batch": 2, "watts": 1.5}, {"watts": 2.25}},
		},
		"plain, with a failed run": {
			"model,decode_tokens_per_s\na,9.5\nb,OOM\n", []cells{{decodeRate: 9.5}, {decodeRate: "OOM"}},
		},
		"plain lines": {`{"a": 1}` + "\n" + `{"a": "x", "b": {"c": 2}}`, []cells{{"a": 1}, {"a": "x", "b.c": 2}}},
		"pasted": {
			"| { | |\n|---|---|\n| \"avg_latency\": 1, | |\n| \"latencies\": [4] | |\n| } |",
			[]cells{{"end_to_end_s": 4}},
		},
		"llama-benchy csv": {
			"model,test_name,t_s_mean,t_s_std,est_ppt_mean\nm,ctx_pp @ d64 (c2),900.0,1.0,250.0\nm,tg32 (c2),80.0,1.0,\n",
			[]cells{{"profile": "ctx_pp, batch 2, depth 64", "prefill_s": 0.25}, {decodeRate: 80, "batch": 2}},
		},
		"GuideLLM sweep": {
			`{"args": {"backend_kwargs": {"api_key": "secret"}}, "benchmarks": [{
				"config": {"profile": {"type_": "sweep"}, "strategy": {"type_": "constant", "rate": 3.27}, "backend": {"model": "m"}},
				"metrics": {"request_totals": {"successful": 8, "errored": 1, "incomplete": 5},
				"output_tokens_per_second": {"successful": {"mean": 80, "median": 70}}}}]}`,
			[]cells{{
				"profile": "constant, sweep_step 1", "request_rate": 3.27, "failed_requests": 1,
				"output_tokens_per_s": 80,
			}},
		},
		"AIPerf, all failed": {
			`{"error_request_count": {"unit": "requests", "avg": 3}}`,
			[]cells{{"failed_requests": 3, "note": "all 3 requests failed"}},
		},
	})
}

// The expected values are the publishers' own.
func TestPublishedReports(t *testing.T) {
	assertRows(t, must(datasets.GemmaReport().Table()), cells{decodeRate: 81.12, "hardware": "NVIDIA A10G", "note": nil})
	assertRows(t, must(datasets.OptimumReport().Table()), cells{decodeRate: 91.60, "decode.throughput.value": 90.0253})
	assertRows(t, must(datasets.LogitSelection().Table()).Head(2), cells{"median_ms": 0.143155},
		cells{"selection": "argmax", "median_ms": 0.120422})
	assertRows(t, must(datasets.MetalEvidence().Table()).Head(1),
		cells{"all_peak_increment_bytes": 17036, "end_to_end_s": 0.0052255})
}
