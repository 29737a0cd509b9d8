package analysis

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/decodelab/decodelab/analysis/internal/formats"
	"github.com/decodelab/decodelab/analysis/internal/schema"
	"github.com/decodelab/decodelab/analysis/stats"
)

// sharedColumns are in every table, even if they are empty.
var sharedColumns = slices.Concat(
	[]string{
		"source", "model", "profile", "arm",
		"decode_tokens_per_s", "decode_tokens_per_s_low", "decode_tokens_per_s_high", "prefill_tokens_per_s", "prefill_s",
		"ttft_s", "ttft_p99_s", "tpot_s", "tpot_p99_s", "output_tokens_per_s", "failed_requests", "end_to_end_s",
		"memory_mb", "note", "samples",
	},
	slices.DeleteFunc(slices.Clone(schema.SetupColumns), func(name string) bool { return name == "model" }),
)

func (b *tableBuilder) addProcesses(source string, processes []*Process) {
	for _, group := range schema.GroupRepeats(processes) {
		if !b.startRow() {
			return
		}
		b.set("source", sourceOf(group[0], source))
		b.setIdentity(group[0])
		b.setMetrics(group)
		b.setResources(group)
		b.setToolColumns(group)
		b.setServingColumns(group)
	}
}

func (b *tableBuilder) setIdentity(process *Process) {
	profile := process.Profile
	if b.isSummary && process.Origin.Line > 0 {
		profile = profile.Copy()
		for _, key := range []string{"model", "model_type", "quantization", "dtype", "hardware"} {
			delete(profile, key)
		}
	}
	b.set("profile", schema.NilIfZero(profile.String()))
	b.set("arm", schema.NilIfZero(string(process.Arm)))
	b.set("note", schema.NilIfZero(cmp.Or(process.Error, process.Note)))
	for i, cell := range process.Setup.Cells() {
		b.set(schema.SetupColumns[i], cell)
	}
}

func (b *tableBuilder) setMetrics(group []*Process) {
	sampleCount := 0
	for _, metric := range schema.Metrics {
		if metric.Column() == "" {
			continue
		}
		measurement, found := schema.Measure(group, metric)
		if !found {
			continue
		}
		if metric.Unit() == schema.UnitRequests {
			b.set(metric.Column(), int(measurement.Value))
			continue
		}
		b.set(metric.Column(), measurement.Value)
		if metric != schema.PerToken && metric != schema.ITL {
			sampleCount = max(sampleCount, len(measurement.Samples))
		}
		if metric == Decode && len(measurement.Samples) > 1 {
			margin := stats.MeanInterval(measurement.Samples)
			b.set("decode_tokens_per_s_low", max(measurement.Value-margin, 0))
			b.set("decode_tokens_per_s_high", measurement.Value+margin)
		}
		if metric == Time && group[0].Setup.Timed == "selection" && len(measurement.Samples) > 0 {
			// The columns of pp3.producer.v1, so that the two can be concatenated
			b.set("selection", group[0].Profile["case"])
			b.set("median_ms", 1e3*measurement.Value)
			b.set("p95_ms", 1e3*stats.Quantile(measurement.Samples, 0.95))
		}
	}
	callCount := 0
	for _, process := range group {
		callCount += len(process.Calls)
	}
	b.set("samples", schema.NilIfZero(cmp.Or(callCount, sampleCount)))
}

func (b *tableBuilder) setResources(group []*Process) {
	resources := schema.PoolResources(group)
	b.set("memory_mb", schema.NilIfZero(float64(resources.DeviceBytes)/1e6))
	b.set("host_memory_mb", schema.NilIfZero(float64(resources.HostBytes)/1e6))
	if len(resources.LoadSeconds) > 0 {
		b.set("load_s", stats.Median(resources.LoadSeconds))
	}
	b.set("tokens_per_kwh", schema.NilIfZero(group[0].TokensPerKWh()))
}

func (b *tableBuilder) setToolColumns(group []*Process) {
	process := group[0]
	for _, extra := range slices.Concat(process.Origin.SharedExtra, process.Origin.Extra) {
		if !b.isSummary || extra.Name == "open_llm_score" {
			b.set(extra.Name, extra.Value)
		}
	}
	if b.isSummary {
		return
	}
	for _, key := range process.Profile.Keys() {
		b.set(key, parseInteger(process.Profile[key]))
	}
	b.set("section", schema.NilIfZero(process.Origin.Section))
	b.set("build", schema.NilIfZero(process.Build))
	for _, name := range slices.Sorted(maps.Keys(process.Counters)) {
		b.set(name, process.Counters[name])
	}
}

// parseInteger types a profile's value that came from text. "01" stays a string.
func parseInteger(value any) any {
	if text, isText := value.(string); isText && text != "" && text[0] <= '9' {
		if integer, err := strconv.Atoi(text); err == nil && strconv.Itoa(integer) == text {
			return integer
		}
	}
	return value
}

// addColumns appends the rows of a generic table.
func (b *tableBuilder) addColumns(source string, document *formats.Document) {
	for row := range document.RowCount {
		if !b.startRow() {
			return
		}
		for _, column := range document.Columns {
			b.set(column.Name, column.Get(row))
		}
		b.set("source", source)
	}
}
