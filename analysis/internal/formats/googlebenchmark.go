package formats

import (
	"cmp"
	"regexp"

	"github.com/decodelab/decodelab/analysis/internal/schema"
)

var (
	googleAggregatePattern = regexp.MustCompile(`_(mean|median|stddev|cv|BigO|RMS)$`)
	googleColumns          = selector{"google", func(name string) bool { return name != "threads" }}
)

type googleBenchmark struct {
	process schema.Process
	line    int
	// summary is from the aggregates, which are not samples. It counts only if the repetitions were left out.
	summary schema.Measurement
}

// parseGoogleBenchmark gathers each benchmark's repetitions.
func parseGoogleBenchmark(p *parser, file *row) {
	var benchmarks []*googleBenchmark
	byName := map[string]*googleBenchmark{}
	file.forEachObject("benchmarks", func(r *row) {
		name, aggregate := r.text("name"), r.text("aggregate_name")
		if match := googleAggregatePattern.FindStringSubmatch(name); match != nil && !r.has("run_type") {
			aggregate = match[1]
		}
		if aggregate != "" {
			name = cmp.Or(r.text("run_name"), googleAggregatePattern.ReplaceAllString(name, ""))
		}
		if byName[name] == nil {
			byName[name] = &googleBenchmark{line: r.line, process: schema.Process{
				Profile: schema.Profile{"case": name},
				Setup:   schema.Setup{Tool: "google-benchmark", Timed: "iteration"},
			}}
			benchmarks = append(benchmarks, byName[name])
		}
		byName[name].addEntry(r, aggregate)
	})
	for _, benchmark := range benchmarks {
		process := benchmark.process
		if len(process.Calls) == 0 {
			benchmark.summary.Metric = schema.Time
			process.Report(benchmark.summary)
		}
		if process.HasTimings() || process.Error != "" || process.Note != "" {
			p.add(process, benchmark.line)
		}
	}
}

func (b *googleBenchmark) addEntry(r *row, aggregate string) {
	scale := secondsPerUnit[cmp.Or(r.text("time_unit"), "ns")]
	switch {
	case scale == 0:
		r.fail(r.find("time_unit"), "the unit %q is unknown", r.text("time_unit"))
	case r.isTrue("error_occurred"):
		b.process.Error = cmp.Or(r.text("error_message"), "the benchmark failed")
	case r.isTrue("skipped"):
		b.process.Note = cmp.Or(r.text("skip_message"), "skipped")
	case aggregate == "" && r.has("real_time"):
		b.process.Calls = append(b.process.Calls, schema.Call{Seconds: scale * r.positive("real_time")})
		if b.process.Origin.Extra == nil {
			b.process.Origin.Extra = r.extraColumns(googleColumns)
		}
	case aggregate == "median" || aggregate == "mean" && b.summary.Value == 0:
		b.summary.Value = scale * r.positive("real_time")
	case aggregate == "stddev":
		b.summary.StdDev, b.summary.Count = scale*r.number("real_time"), r.count("repetitions")
	}
}
