package formats

import (
	"cmp"
	"math"
	"regexp"

	"github.com/tidwall/gjson"

	"github.com/decodelab/decodelab/analysis/internal/schema"
)

// Only metrics are kept as columns: input_config may hold an API key.
var (
	aiperfColumnPattern = regexp.MustCompile(`^\w+\.(avg|p50|p99|unit)$`)
	aiperfColumns       = selector{"aiperf", aiperfColumnPattern.MatchString}
)

// parseAIPerf reads the summary of AIPerf and of its predecessor GenAI-Perf. Their inter-token
// latency is one request's mean, and so is TPOT. Each metric states its unit.
func parseAIPerf(p *parser, r *row) {
	result := newServingResult("aiperf", findAIPerfModel(r))
	if r.has("input_config.perf_analyzer.path") || r.has("input_config.model") || r.has("input_config.subcommand") {
		result.Setup.Tool = "genai-perf"
	}
	result.Origin.Extra = r.extraColumns(aiperfColumns)
	phase := gjson.Get(r.text("input_config.phases"), `#(name=="profiling")`)
	findLoad := func(name string, phaseKeys ...string) string {
		text := r.text("input_config.loadgen."+name, "input_config.perf_analyzer.stimulus."+name, "input_config."+name,
			"input_config.phases.profiling."+name)
		for _, key := range phaseKeys {
			text = cmp.Or(text, phase.Get(key).String())
		}
		return text
	}
	result.setLoad("max_concurrency", findLoad("concurrency", "concurrency"))
	result.setLoad("request_rate", findLoad("request_rate", "rate", "request_rate"))
	result.setMeanLengths(r.number("input_sequence_length.avg"), r.number("output_sequence_length.avg"))

	completedCount, failedCount := r.numberOrNaN("request_count.avg"), r.numberOrNaN("error_request_count.avg")
	if failedCount > 0 && math.IsNaN(completedCount) { // a metric without samples is left out
		completedCount = 0
	}
	result.reportRequests(completedCount, failedCount)
	result.ReportValue(schema.Throughput, r.number("output_token_throughput.avg"))
	for _, metric := range []struct {
		metric schema.Metric
		name   string
	}{
		{schema.TTFT, "time_to_first_token"},
		{schema.TPOT, "inter_token_latency"},
		{schema.ITL, "inter_chunk_latency"},
		{schema.Time, "request_latency"},
	} {
		read := func(statistic string) float64 { return r.number(metric.name + "." + statistic) }
		statistics := latency{
			median: read("p50"), mean: read("avg"), stdDev: read("std"), p90: read("p90"),
			p99: read("p99"),
		}
		unit := r.text(metric.name + ".unit")
		if scale := secondsPerUnit[unit]; scale > 0 {
			result.reportLatency(metric.metric, statistics, scale, int(nanToZero(completedCount)))
		} else if statistics != (latency{}) {
			p.warn("line %d: %s was not read: its unit %q is unknown", r.line, metric.name, unit)
		}
	}
	result.add(p, r.line)
}

func findAIPerfModel(r *row) string {
	for _, name := range []string{
		"input_config.endpoint.model_names", "input_config.models.items", "input_config.model_names",
		"input_config.model",
	} {
		if first := r.firstObject(name); first.Exists() {
			return cmp.Or(first.Get("name").Str, first.Str)
		}
	}
	return ""
}
