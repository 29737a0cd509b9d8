package formats

import (
	"math"
	"slices"

	"github.com/decodelab/decodelab/analysis/internal/schema"
)

var vllmServeSettings = selectNames("backend", "dataset_name", "burstiness", "random_range_ratio")

// parseVLLMServe reads `vllm bench serve` and SGLang's bench_serving, which derives from it. Their
// output_throughput includes prefill and queueing, so it is not a decode rate.
func parseVLLMServe(p *parser, r *row) {
	result := newServingResult("vllm", r.text("model_id", "server_info.model_path"))
	// Only top-level keys are kept: the server's settings may hold its API key.
	result.Origin.Extra = r.extraColumns(topLevelColumns)
	result.Settings = mergeSettings(r.settings(vllmServeSettings), nil)
	result.Setup.Device = r.text("server_info.device")
	result.Setup.DType = normalizeDType(r.text("server_info.dtype"))
	result.Setup.Quantization = r.text("server_info.quantization")
	if r.has("random_range_ratio") || r.has("median_e2e_latency_ms") {
		result.Setup.Tool = "sglang"
	}
	result.setLoad("request_rate", r.text("request_rate"))
	result.setLoad("max_concurrency", r.text("max_concurrency"))

	completedCount := r.numberOrNaN("completed")
	if dataset := r.text("dataset_name"); r.has("random_input_len") &&
		slices.Contains([]string{"", "random", "random-ids"}, dataset) {
		result.setLoad("prompt", r.text("random_input_len"))
		result.setLoad("new", r.text("random_output_len"))
		if !r.has("random_range_ratio") || r.number("random_range_ratio") == 1 { // otherwise they are upper bounds
			result.Setup.PromptTokens, result.Setup.NewTokens = r.count("random_input_len"), r.count("random_output_len")
		}
	} else {
		result.setMeanLengths(r.number("total_input_tokens")/completedCount,
			r.number("total_output_tokens")/completedCount)
	}

	failedCount := r.numberOrNaN("failed")
	if math.IsNaN(failedCount) {
		failedCount = max(0, r.numberOrNaN("num_prompts")-completedCount)
	}
	result.reportRequests(completedCount, failedCount)
	result.ReportValue(schema.Throughput, r.number("output_throughput"))
	requestCount := r.count("completed", "num_prompts")
	result.reportLatency(schema.TTFT, readVLLMLatency(r, "ttft"), 1e-3, requestCount)
	result.reportLatency(schema.TPOT, readVLLMLatency(r, "tpot"), 1e-3, requestCount)
	result.reportLatency(schema.Time, readVLLMLatency(r, "e2el", "e2e_latency"), 1e-3, requestCount)
	result.reportLatency(schema.ITL, readVLLMLatency(r, "itl"), 1e-3, requestCount)
	if index := slices.IndexFunc(result.Reported,
		func(m schema.Measurement) bool { return m.Metric == schema.ITL }); index >= 0 {
		result.Reported[index].Samples = r.numbers(1, "itls")
	} else {
		result.Report(schema.Measurement{Metric: schema.ITL, Samples: r.numbers(1, "itls")})
	}
	result.add(p, r.line)
}

func readVLLMLatency(r *row, names ...string) latency {
	read := func(statistic string) float64 {
		for _, name := range names {
			if key := statistic + "_" + name + "_ms"; r.has(key) {
				return r.number(key)
			}
		}
		return 0
	}
	return latency{median: read("median"), mean: read("mean"), stdDev: read("std"), p90: read("p90"), p99: read("p99")}
}

// parseVLLMLatency reads `vllm bench latency`, whose times include the prefill.
func parseVLLMLatency(p *parser, r *row) {
	process := schema.Process{
		Setup: schema.Setup{Tool: "vllm", Timed: schema.TimedRequest},
		Calls: newCalls(r.times(1, "latencies")),
	}
	process.Origin.Extra = r.extraColumns(allColumns)
	p.add(process, r.line)
}

// parseVLLMThroughput reads `vllm bench throughput`, whose tokens_per_second counts prompt tokens.
func parseVLLMThroughput(p *parser, r *row) {
	process := schema.Process{
		Profile: schema.Profile{"requests": r.count("num_requests"), "tokens": r.count("total_num_tokens")},
		Setup:   schema.Setup{Tool: "vllm", Timed: "all requests"},
	}
	process.Origin.Extra = r.extraColumns(allColumns)
	if seconds := r.positive("elapsed_time"); seconds > 0 {
		process.ReportValue(schema.TotalThroughput, r.number("total_num_tokens")/seconds)
	}
	p.add(process, r.line)
}
