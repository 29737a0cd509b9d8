package formats

import (
	"slices"
	"strings"
)

// rowFormat is a format of JSON objects or CSV rows.
type rowFormat struct {
	// signatures are alternative sets of names, of which a row has one.
	signatures [][]string
	// confirm looks at a JSON object's values, if its names are not specific. Such a format is never CSV.
	confirm func(*row) bool
	// parse is nil for a generic table.
	parse func(*parser, *row)
}

// rowFormats are tried in order.
var rowFormats = []rowFormat{
	// A saved table comes first, since it has other tools' columns too.
	{signatures: [][]string{{"source", "prefill_s", "decode_tokens_per_s"}}},
	{signatures: listOptimumSignatures(), parse: parseOptimum},
	{signatures: [][]string{{"n_prompt", "n_gen", "avg_ts"}}, parse: parseLlamaBench},
	{signatures: [][]string{{"pp", "tg", "speed_tg"}}, parse: parseLlamaBatched},
	{
		signatures: [][]string{
			{"median_ttft_ms"},
			{"mean_ttft_ms"},
			{"median_tpot_ms"},
			{"output_throughput", "completed"},
		},
		parse: parseVLLMServe,
	},
	{signatures: [][]string{{"avg_latency", "latencies"}}, parse: parseVLLMLatency},
	{signatures: [][]string{{"elapsed_time", "total_num_tokens"}}, parse: parseVLLMThroughput},
	{signatures: [][]string{{"batch_size", "input_len", "prefill_latency"}}, parse: parseSGLangOneBatch},
	{
		signatures: [][]string{{"schema", "rows"}},
		confirm:    func(r *row) bool { return r.text("schema") == "pp3.producer.v1" },
		parse:      parseSelection,
	},
	{signatures: [][]string{{"results"}}, confirm: firstObjectHas("results", "command"), parse: parseHyperfine},
	{
		signatures: [][]string{{"benchmarks"}},
		confirm:    firstObjectHas("benchmarks", "name", "real_time"),
		parse:      parseGoogleBenchmark,
	},
	{
		signatures: [][]string{{"benchmarks"}}, confirm: firstObjectHas("benchmarks", "prompt_size"),
		parse: parseBenchyJSON,
	},
	{signatures: [][]string{{"test_name", "t_s_mean"}}, parse: parseBenchyCSV},
	{
		signatures: [][]string{{"benchmarks"}},
		confirm:    firstObjectHas("benchmarks", "metrics.output_tokens_per_second"),
		parse:      parseGuideLLM,
	},
	{
		signatures: [][]string{{"request_latency.unit"}, {"time_to_first_token.unit"}, {"error_request_count.unit"}},
		parse:      parseAIPerf,
	},
	{signatures: [][]string{{"results_ttft_s_mean"}, {"results_ttft_s_quantiles_p50"}}, parse: parseLLMPerf},
	{
		signatures: [][]string{{"eval_count", "eval_duration"}, {"prompt_eval_count", "prompt_eval_duration"}},
		parse:      parseOllama,
	},
	{
		signatures: [][]string{{"model", "created_at", "done"}},
		confirm:    func(r *row) bool { return r.has("response") || r.has("message.role") },
		parse:      skipRow,
	},
	{signatures: [][]string{{"timings.predicted_n", "timings.predicted_ms"}}, parse: parseLlamaServerResponse},
	{signatures: [][]string{{"Model", "Prefill (s)", "Decode (tokens/s)"}}, parse: parseLLMPerfLeaderboard},
	{signatures: [][]string{{"Model", "Average"}, {"fullname", "Average"}}, parse: parseOpenLLMLeaderboard},
	{signatures: [][]string{{"arm", "seconds"}}, parse: parsePairsRow},
}

func listOptimumSignatures() [][]string {
	signatures := [][]string{{"forward.latency(s)"}, {"backend._target_"}, {"config.backend._target_"}}
	for _, phase := range []string{"decode", "prefill", "forward", "call", "generate"} {
		for _, key := range []string{".latency.unit", ".energy.unit", ".memory.unit"} {
			signatures = append(signatures, []string{phase + key}, []string{"report." + phase + key})
		}
	}
	return signatures
}

func firstObjectHas(list string, keys ...string) func(*row) bool {
	return func(r *row) bool {
		first := r.firstObject(list)
		return !slices.ContainsFunc(keys, func(key string) bool { return !first.Get(key).Exists() })
	}
}

// detectRowFormat returns nil for an object of no known format.
func detectRowFormat(r *row) *rowFormat {
	for i := range rowFormats {
		format := &rowFormats[i]
		if slices.ContainsFunc(format.signatures, r.hasAll) && (format.confirm == nil || format.confirm(r)) {
			return format
		}
	}
	return nil
}

// tableFormat is a format of Markdown tables.
type tableFormat struct {
	tool     string
	isHeader func(names []string) bool
	// isRow is false for a log line, or a row of another table.
	isRow func(table *markdownTable, cells []string) bool
	parse func(*parser, *markdownTable, *row)
}

var (
	llamaBenchTable = tableFormat{"llama-bench", isLlamaBenchHeader, isLlamaBenchRow, parseLlamaBenchRow}
	// tableFormats are tried in order.
	tableFormats = []*tableFormat{
		{"llama-batched-bench", isLlamaBatchedHeader, isLlamaBatchedRow, parseLlamaBatchedRow},
		{"llama-benchy", isBenchyHeader, isBenchyRow, parseBenchyRow},
		&llamaBenchTable,
	}
)

// detectTableFormat returns nil unless cells are the header of a known format.
func detectTableFormat(cells []string) *tableFormat {
	const maxColumns = 100
	hasRate := slices.ContainsFunc(cells, func(text string) bool { return strings.Contains(strings.ToLower(text), "/s") })
	if !hasRate || len(cells) > maxColumns {
		return nil
	}
	for _, format := range tableFormats {
		if format.isHeader(cells) {
			return format
		}
	}
	return nil
}

// consoleParser reads a tool's console output, line by line.
type consoleParser interface {
	parseLine(p *parser, line string, lineNumber int) error
	// flush adds the result that is being read, if any.
	flush(p *parser) error
}

// consoleFormats are active in a document that contains one of their markers.
var consoleFormats = []struct {
	markers   []string
	newParser func() consoleParser
}{
	{[]string{"eval time", "[ Prompt: "}, func() consoleParser { return new(llamaLogParser) }},
	{[]string{llamaBenchCSVStart}, func() consoleParser { return new(llamaBenchCSVParser) }},
	{[]string{"eval duration:"}, func() consoleParser { return new(ollamaParser) }},
	{
		[]string{"generation_tps=", "tokens-per-sec", "Timing with prompt_tokens="},
		func() consoleParser { return new(mlxParser) },
	},
	{[]string{"Successful requests:", "Median TTFT (ms):"}, func() consoleParser { return new(servingConsoleParser) }},
	{[]string{" requests/s, ", "Avg latency: "}, func() consoleParser { return new(vllmOfflineParser) }},
	{[]string{"Prefill. latency: "}, func() consoleParser { return new(sglangConsoleParser) }},
	{[]string{"Metric", "METRIC", "metric,", "Statistic"}, func() consoleParser { return new(aiperfTableParser) }},
	{[]string{"MLPerf Results Summary"}, func() consoleParser { return new(mlperfParser) }},
}

func detectConsoleFormats(text string) (parsers []consoleParser) {
	for _, format := range consoleFormats {
		if slices.ContainsFunc(format.markers, func(marker string) bool { return strings.Contains(text, marker) }) {
			parsers = append(parsers, format.newParser())
		}
	}
	return parsers
}
