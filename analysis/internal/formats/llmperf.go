package formats

import (
	"strings"

	"github.com/decodelab/decodelab/analysis/internal/schema"
)

// The sampling parameters are left out, because they may hold credentials.
var llmPerfColumns = selector{"llmperf", func(name string) bool {
	return strings.HasPrefix(name, "results_") || strings.HasSuffix(name, "_tokens") || name == "num_concurrent_requests"
}}

// parseLLMPerf reads the summary of Ray's LLMPerf. Its inter-token latency includes the TTFT, so it is not TPOT.
func parseLLMPerf(p *parser, r *row) {
	result := newServingResult("llmperf", r.text("model"))
	result.Origin.Extra = r.extraColumns(llmPerfColumns)
	result.setLoad("max_concurrency", r.text("num_concurrent_requests"))
	result.setLoad("prompt", r.text("mean_input_tokens"))
	result.setLoad("new", r.text("mean_output_tokens"))
	result.reportRequests(r.numberOrNaN("results_num_completed_requests"), r.numberOrNaN("results_number_errors"))
	result.ReportValue(schema.Throughput, r.number("results_mean_output_throughput_token_per_s"))
	report := func(metric schema.Metric, name string) {
		read := func(statistic string) float64 { return r.number("results_" + name + "_" + statistic) }
		result.reportLatency(metric, latency{
			median: read("quantiles_p50"), mean: read("mean"), stdDev: read("stddev"),
			p90: read("quantiles_p90"), p99: read("quantiles_p99"),
		}, 1, r.count("results_num_completed_requests"))
	}
	report(schema.TTFT, "ttft_s")
	report(schema.Time, "end_to_end_latency_s")
	result.add(p, r.line)
}
