package formats

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/decodelab/decodelab/analysis/internal/schema"
)

// Only metrics are kept as columns: the configuration may hold an API key, and the requests their text.
var (
	guideLLMColumnPattern = regexp.MustCompile(
		`^(duration|metrics\.request_totals\.\w+|metrics\.\w+\.successful\.(mean|median))$`)
	guideLLMColumns = selector{"guidellm", guideLLMColumnPattern.MatchString}
)

// parseGuideLLM reads benchmarks.json. Its time_per_output_token_ms includes the TTFT, so TPOT is
// its inter_token_latency_ms.
func parseGuideLLM(p *parser, file *row) {
	fileModel := file.text("args.model", "args.backend_kwargs.model", "config.spec.backend.model")
	sweepIndex := 0
	file.forEachObject("benchmarks", func(r *row) {
		result := newServingResult("guidellm",
			cmp.Or(r.text("config.backend.model", "worker.backend_model", "benchmarker.backend.model"), fileModel))
		result.Origin.Extra = r.extraColumns(guideLLMColumns)
		for i, extra := range result.Origin.Extra {
			name := strings.TrimPrefix(extra.Name, "metrics.")
			result.Origin.Extra[i].Name = strings.Replace(name, ".successful.", ".", 1)
		}
		strategy := func(name string) string {
			return r.text("config.strategy."+name, "args.strategy."+name, "scheduler.strategy."+name)
		}
		result.setLoad("case", strategy("type_"))
		result.setLoad("max_concurrency", cmp.Or(strategy("streams"), strategy("users")))
		isSweep := r.text("config.profile.type_", "config.profile.kind", "args.profile.type_") == "sweep"
		if isSweep && strategy("rate") != "" {
			// A sweep derives its rates from the measured throughput, so two runs share only the step.
			sweepIndex++
			result.setLoad("sweep_step", fmt.Sprint(sweepIndex))
			result.AddExtra("request_rate", r.number("config.strategy.rate", "args.strategy.rate"))
		} else {
			result.setLoad("request_rate", strategy("rate"))
		}

		// A request that the time limit cut off is "incomplete", which is not a failure.
		total := func(status string) float64 {
			return r.numberOrNaN("metrics.request_totals."+status, "request_totals."+status,
				"scheduler_metrics.requests_made."+status)
		}
		result.reportRequests(total("successful"), total("errored"))
		statistic := func(metric, name string) float64 { return r.number("metrics." + metric + ".successful." + name) }
		result.setMeanLengths(statistic("prompt_token_count", "mean"), statistic("output_token_count", "mean"))
		result.ReportValue(schema.Throughput, statistic("output_tokens_per_second", "mean"))
		report := func(metric schema.Metric, name string, secondsPerUnit float64) {
			result.reportLatency(metric, latency{
				median: statistic(name, "median"), mean: statistic(name, "mean"), stdDev: statistic(name, "std_dev"),
				p90: statistic(name, "percentiles.p90"), p99: statistic(name, "percentiles.p99"),
			}, secondsPerUnit, int(nanToZero(total("successful"))))
		}
		report(schema.TTFT, "time_to_first_token_ms", 1e-3)
		report(schema.TPOT, "inter_token_latency_ms", 1e-3)
		report(schema.Time, "request_latency", 1)
		result.add(p, r.line)
	})
}
