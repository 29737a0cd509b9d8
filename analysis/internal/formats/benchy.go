package formats

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/decodelab/decodelab/analysis/internal/schema"
	"github.com/decodelab/decodelab/analysis/stats"
)

// llama-benchy times a server, and prints a table like llama-bench's. Its pp rate counts the depth
// too unless prefix caching is on, so the prefill time is its est_ppt and never derived from the rate.

// benchyRuns is the default of llama-benchy's --runs.
const benchyRuns = 3

type benchyTest struct {
	// isContext marks the request that fills the prefix cache.
	isContext, isDecode            bool
	tokenCount, depth, concurrency int
}

var benchyTestPattern = regexp.MustCompile(`^(ctx_)?(pp|tg)(\d{0,9})(?: ?@ ?d(\d{1,9}))?(?: ?\(c(\d{1,9})\))?$`)

func parseBenchyTest(name string) (test benchyTest, ok bool) {
	match := benchyTestPattern.FindStringSubmatch(name)
	if match == nil {
		return test, false
	}
	test.isContext = match[1] != ""
	test.isDecode = match[2] == "tg"
	// An absent count is 0.
	test.tokenCount, _ = strconv.Atoi(match[3])
	test.depth, _ = strconv.Atoi(match[4])
	test.concurrency, _ = strconv.Atoi(match[5])
	return test, true
}

// newProcess takes the test's rate, and for a prefill its est_ppt and e2e_ttft in seconds.
func (t benchyTest) newProcess(model string, rate, prefillTime, ttft schema.Measurement) schema.Process {
	process := schema.Process{Setup: schema.Setup{
		Tool: "llama-benchy", Model: model, Batch: max(1, t.concurrency),
		Context: t.depth,
	}}
	name := "pp"
	if t.isDecode {
		name = "tg"
		process.Setup.Timed, process.Setup.NewTokens = schema.TimedDecode, t.tokenCount
		rate.Metric = schema.Decode
	} else {
		process.Setup.Timed, process.Setup.PromptTokens = schema.TimedPrefill, t.tokenCount
		rate.Metric, prefillTime.Metric, ttft.Metric = schema.Prefill, schema.PrefillTime, schema.TTFT
		process.Report(prefillTime)
		process.Report(ttft)
	}
	process.Report(rate)
	process.Profile = schema.Profile{"case": fmt.Sprint(name, t.tokenCount)}
	if t.isContext {
		process.Profile["case"] = "ctx_" + name
	}
	if t.depth > 0 {
		process.Profile["depth"] = t.depth
	}
	if t.concurrency > 1 {
		process.Profile["batch"] = t.concurrency
	}
	process.AddExtra("context", t.depth) // where 0 is known, not missing
	if !process.HasTimings() {
		process.Error = "no rate"
	}
	return process
}

func isBenchyHeader(names []string) bool {
	return findColumn(names, "test") >= 0 && slices.ContainsFunc(names, func(name string) bool {
		return strings.HasPrefix(name, "est_ppt") || strings.HasPrefix(name, "ttfr") || name == "t/s (total)" ||
			name == "peak t/s"
	})
}

func isBenchyRow(table *markdownTable, cells []string) bool {
	index := findColumn(table.names, "test")
	return index+1 < len(cells) && benchyTestPattern.MatchString(cells[index])
}

func newBenchySummary(mean, deviation, divisor float64) schema.Measurement {
	return schema.Measurement{Value: mean / divisor, StdDev: deviation / divisor, Count: benchyRuns, CountAssumed: true}
}

func parseBenchyRow(p *parser, _ *markdownTable, r *row) {
	read := func(divisor float64, names ...string) schema.Measurement {
		mean, deviation, _ := parseMeanAndDeviation(r.text(names...)) // 0 for an empty cell
		return newBenchySummary(mean, deviation, divisor)
	}
	test, _ := parseBenchyTest(r.text("test"))
	process := test.newProcess(r.text("model"), read(1, "t/s (total)", "t/s"), read(1e3, "est_ppt (ms)"),
		read(1e3, "e2e_ttft (ms)"))
	for _, extra := range r.extraColumns(columnsExceptModel) {
		if mean, _, err := parseMeanAndDeviation(fmt.Sprint(extra.Value)); err == nil {
			extra.Value = mean
		}
		process.AddExtra(extra.Name, extra.Value)
	}
	p.add(process, r.line)
}

func parseBenchyCSV(p *parser, r *row) {
	test, ok := parseBenchyTest(r.text("test_name"))
	if !ok {
		r.fail(r.indexOf("test_name"), "%q is not a test of llama-benchy", r.text("test_name"))
	}
	read := func(divisor float64, name string) schema.Measurement {
		return newBenchySummary(r.number(name+"_mean"), r.number(name+"_std"), divisor)
	}
	process := test.newProcess(r.text("model"), read(1, "t_s"), read(1e3, "est_ppt"), read(1e3, "e2e_ttft"))
	process.Origin.Extra = append(process.Origin.Extra, r.extraColumns(allColumns)...)
	p.add(process, r.line)
}

var (
	benchySettings = selectNames("prefix_caching_enabled", "latency_mode")
	benchyMeans    = selector{"means", func(name string) bool { return strings.HasSuffix(name, ".mean") }}
)

// parseBenchyJSON adds one result for each benchmark, with both phases.
func parseBenchyJSON(p *parser, file *row) {
	settings := file.settings(benchySettings)
	file.forEachObject("benchmarks", func(r *row) {
		setup := schema.Setup{
			Tool: "llama-benchy", Timed: schema.TimedDecode, Model: file.text("model"), Batch: r.count("concurrency"),
			PromptTokens: r.count("prompt_size"), NewTokens: r.count("response_size"), Context: r.count("context_size"),
		}
		process := schema.Process{
			Profile: setup.WorkloadProfile(), Setup: setup, Settings: settings,
			Build: file.text("version"),
		}
		if setup.Context > 0 {
			process.Profile["depth"] = setup.Context
		}
		if r.isTrue("is_context_prefill_phase") {
			process.Profile["case"] = "ctx"
		}
		process.Origin.Extra = r.extraColumns(benchyMeans)
		process.AddExtra("context", setup.Context)
		report := func(metric schema.Metric, name string, divisor float64) {
			samples := slices.DeleteFunc(r.numbers(1/divisor, name+".values"), func(value float64) bool {
				return !stats.IsTime(value)
			})
			measurement := schema.Measurement{Samples: samples}
			if len(samples) == 0 {
				measurement = newBenchySummary(r.number(name+".mean"), r.number(name+".std"), divisor)
			}
			measurement.Metric = metric
			process.Report(measurement)
		}
		report(schema.Decode, "tg_throughput", 1)
		report(schema.Prefill, "pp_throughput", 1)
		report(schema.PrefillTime, "est_ppt", 1e3)
		report(schema.TTFT, "e2e_ttft", 1e3)
		if !process.HasTimings() {
			process.Error = "no request completed"
		}
		p.add(process, r.line)
	})
}
