package formats

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/stat"

	"github.com/decodelab/decodelab/analysis/internal/schema"
)

// llamaBenchRepetitions is the default of llama-bench's -r.
const llamaBenchRepetitions = 5

// llamaBenchTest is the workload of one llama-bench result.
type llamaBenchTest struct {
	promptTokens, newTokens, depth int
}

// llamaBenchTestPattern matches pp512, "tg 128", pp512+tg128, "tg32 @ d4096", and ik_llama.cpp's
// tg32@pp4096, which times only the decode after that prompt.
var llamaBenchTestPattern = regexp.MustCompile(
	`(?i)^(?:pp ?(\d{1,9}))? ?\+? ?(?:tg ?(\d{1,9}))?(?: ?@ ?(?:d|pp)(\d{1,9}))?$`)

func parseLlamaBenchTest(name string) (test llamaBenchTest, ok bool) {
	match := llamaBenchTestPattern.FindStringSubmatch(name)
	if match == nil {
		return test, false
	}
	// An absent count is 0.
	test.promptTokens, _ = strconv.Atoi(match[1])
	test.newTokens, _ = strconv.Atoi(match[2])
	test.depth, _ = strconv.Atoi(match[3])
	return test, test.promptTokens+test.newTokens > 0
}

// newProcess returns a result without timings.
func (t llamaBenchTest) newProcess(model string) schema.Process {
	process := schema.Process{Setup: schema.Setup{
		Tool: "llama-bench", Model: model, Batch: 1, PromptTokens: t.promptTokens, NewTokens: t.newTokens,
		Context: t.depth,
	}}
	setGGUFType(&process.Setup, model)
	var name string
	switch {
	case t.newTokens == 0:
		name, process.Setup.Timed = fmt.Sprint("pp", t.promptTokens), schema.TimedPrefill
	case t.promptTokens == 0:
		name, process.Setup.Timed = fmt.Sprint("tg", t.newTokens), schema.TimedDecode
	default:
		name, process.Setup.Timed = fmt.Sprintf("pp%d+tg%d", t.promptTokens, t.newTokens), schema.TimedRequest
	}
	process.Profile = schema.Profile{"case": name}
	if t.depth > 0 {
		process.Profile["depth"] = t.depth
	}
	return process
}

// reportRate records a mean rate and its deviation, for a file without samples.
func (t llamaBenchTest) reportRate(process *schema.Process, rate, deviation float64) {
	measurement := schema.Measurement{Value: rate, StdDev: deviation, Count: llamaBenchRepetitions, CountAssumed: true}
	seconds := float64(t.promptTokens+t.newTokens) / rate
	switch process.Setup.Timed {
	case schema.TimedPrefill:
		measurement.Metric = schema.Prefill
		process.ReportValue(schema.PrefillTime, seconds)
	case schema.TimedDecode:
		measurement.Metric = schema.Decode
	default:
		measurement.Metric, measurement.Value, measurement.StdDev = schema.Time, seconds, seconds*deviation/rate
	}
	process.Report(measurement)
}

var (
	llamaBenchResultPattern = regexp.MustCompile(
		`^(n_prompt|n_gen|n_depth|test|test_time|model_filename|(avg|stddev|samples)_(ns|ts)|\w+_mib)$`)
	llamaBenchSettings = selector{"llama-bench", func(name string) bool {
		return topLevelColumns.accepts(name) && !llamaBenchResultPattern.MatchString(strings.ToLower(name))
	}}
	llamaBenchResults = selector{"results", func(name string) bool {
		return llamaBenchResultPattern.MatchString(strings.ToLower(name))
	}}
)

// parseLlamaBench reads llama-bench's json, jsonl and csv. Its times leave out sampling.
func parseLlamaBench(p *parser, r *row) {
	test := llamaBenchTest{r.count("n_prompt"), r.count("n_gen"), r.count("n_depth")}
	if name := r.text("test"); strings.Contains(name, "@pp") {
		test.promptTokens, test.depth = 0, test.promptTokens
	}
	process := test.newProcess(r.text("model_type"))
	settings := r.settingsWithColumns(llamaBenchSettings)
	process.Settings = settings.values
	process.Origin = schema.Origin{
		ModelPath: r.text("model_filename"), SharedExtra: settings.columns, Extra: r.extraColumns(llamaBenchResults),
	}
	process.AddExtra("context", test.depth) // where 0 is known, not missing
	process.Setup.Device = r.text("backends")
	process.Setup.Threads = r.count("n_threads")
	process.Setup.Hardware = r.text("gpu_info", "cpu_info")
	if r.text("n_gpu_layers") == "0" || r.text("devices") == "none" {
		process.Setup.Hardware = r.text("cpu_info")
	}

	tokenCount := float64(test.promptTokens + test.newTokens)
	meanRate := r.number("avg_ts")
	if tokenCount == 0 || meanRate == 0 {
		process.Error = fmt.Sprintf("the test has %g tokens and the rate %q", tokenCount, r.text("avg_ts"))
		p.add(process, r.line)
		return
	}
	samples := r.times(1e-9, "samples_ns")
	process.Calls = make([]schema.Call, len(samples))
	for i, seconds := range samples {
		call := &process.Calls[i]
		call.Seconds = seconds
		switch process.Setup.Timed {
		case schema.TimedPrefill:
			call.PrefillSeconds = seconds
		case schema.TimedDecode:
			call.DecodeSeconds, call.DecodeTokens = seconds, test.newTokens
		}
	}
	if len(samples) == 0 {
		rate := meanRate
		if meanNanoseconds := r.positive("avg_ns"); meanNanoseconds > 0 { // total tokens over total time
			rate = tokenCount / (meanNanoseconds / 1e9)
		}
		test.reportRate(&process, rate, r.number("stddev_ts"))
	} else if p.audit != nil {
		schema.CheckSummary(p.audit, process.Profile, recomputeLlamaBench(r, tokenCount, samples))
	}
	p.add(process, r.line)
}

func recomputeLlamaBench(r *row, tokenCount float64, samples []float64) []schema.AuditedValue {
	rates := make([]float64, len(samples))
	for i, seconds := range samples {
		rates[i] = tokenCount / seconds
	}
	mean := 1e9 * stat.Mean(samples, nil)
	deviation := 1e9 * nanToZero(stat.StdDev(samples, nil))
	meanRate := stat.Mean(rates, nil)
	check := func(name string, recomputed, tolerance float64) schema.AuditedValue {
		return schema.AuditedValue{
			Name: name, Reported: r.numberOrNaN(name), Recomputed: recomputed,
			Tolerance: tolerance,
		}
	}
	const sixDecimals = 1e-6
	return []schema.AuditedValue{
		check("avg_ns", mean, 1.01),
		// llama-bench subtracts the square of a mean that was truncated to integer nanoseconds.
		check("stddev_ns", deviation, math.Sqrt(deviation*deviation+4*mean)-deviation+1.01),
		check("avg_ts", meanRate, sixDecimals),
		check("stddev_ts", nanToZero(stat.StdDev(rates, nil)), sixDecimals+1e-7*meanRate),
	}
}
