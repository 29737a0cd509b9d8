package formats

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/decodelab/decodelab/analysis/internal/schema"
)

// servingConsoleKeys map the labels of the console output to the keys of the JSON output.
var servingConsoleKeys = map[string]string{
	"backend":                         "backend",
	"successful requests":             "completed",
	"failed requests":                 "failed",
	"traffic request rate":            "request_rate",
	"request rate configured (rps)":   "request_rate",
	"maximum request concurrency":     "max_concurrency",
	"max request concurrency":         "max_concurrency",
	"max reqeuest concurrency":        "max_concurrency", // as SGLang 0.4 spells it
	"benchmark duration (s)":          "duration",
	"total input tokens":              "total_input_tokens",
	"total generated tokens":          "total_output_tokens",
	"request throughput (req/s)":      "request_throughput",
	"request goodput (req/s)":         "request_goodput",
	"input token throughput (tok/s)":  "input_throughput",
	"output token throughput (tok/s)": "output_throughput",
	"total token throughput (tok/s)":  "total_token_throughput",
	"peak concurrent requests":        "max_concurrent_requests",
	"concurrency":                     "concurrency",
	"acceptance length":               "accept_length",
	"accept length":                   "accept_length",
}

var servingLatencyPattern = regexp.MustCompile(`^(mean|median|p[\d.]+|max) (ttft|tpot|itl|e2el|e2e latency) \(ms\)$`)

// servingConsoleParser reads the "Serving Benchmark Result" block of vLLM, SGLang and the tools that
// copy it. A block may lack its first or its last line.
type servingConsoleParser struct{ block block }

func (s *servingConsoleParser) parseLine(p *parser, line string, lineNumber int) error {
	if strings.Contains(line, "Serving Benchmark Result") && strings.Contains(line, "==") ||
		strings.HasPrefix(line, "```") {
		return s.flush(p)
	}
	label, value, found := strings.Cut(line, ":")
	fields := strings.Fields(value)
	if !found || len(fields) == 0 {
		return nil
	}
	label = strings.ToLower(strings.TrimSpace(label))
	key := servingConsoleKeys[label]
	if match := servingLatencyPattern.FindStringSubmatch(label); match != nil {
		key = match[1] + "_" + strings.ReplaceAll(match[2], " ", "_") + "_ms"
	}
	value = strings.ReplaceAll(fields[0], ",", "")
	isNumber := newTextCell(value).kind == gjson.Number
	switch {
	case key == "" || !isNumber && key != "backend" && value != "inf":
		return nil
	case slices.Contains(s.block.names, key):
		if err := s.flush(p); err != nil {
			return err
		}
	}
	if !s.block.isOpen() {
		s.block.start(p, lineNumber)
	}
	s.block.set(key, value)
	return nil
}

func (s *servingConsoleParser) flush(p *parser) error {
	isResult := slices.ContainsFunc(s.block.names, func(name string) bool {
		return name == "completed" || name == "output_throughput" || strings.HasSuffix(name, "_ms")
	})
	if !isResult { // the settings that a tool prints before it runs
		s.block = block{}
	}
	return s.block.parseWith(p, parseVLLMServe)
}

var (
	vllmThroughputPattern = regexp.MustCompile(
		`^Throughput: ([\d.]+) requests/s, ([\d.]+) (?:total )?tokens/s(?:, ([\d.]+) output tokens/s)?`)
	vllmLatencyPattern = regexp.MustCompile(
		`^(Avg|50% percentile|90% percentile|99% percentile) latency: ([\d.e-]+) seconds`)

	vllmLatencyMetrics = map[string]schema.Metric{
		"50% percentile": schema.Time, "90% percentile": schema.TimeP90, "99% percentile": schema.TimeP99,
	}
)

// vllmOfflineParser reads the console output of `vllm bench throughput` and `vllm bench latency`.
type vllmOfflineParser struct {
	// latencyCount is the number of results up to the last latency result, or 0.
	latencyCount int
}

func (v *vllmOfflineParser) parseLine(p *parser, line string, lineNumber int) error {
	context := loggedContext{p.context.section, p.context.hints}
	if match := vllmThroughputPattern.FindStringSubmatch(line); match != nil {
		process := schema.Process{Setup: schema.Setup{Tool: "vllm", Timed: "all requests"}}
		process.AddExtra("requests_per_second", parseMatchedNumber(match[1]))
		process.ReportValue(schema.TotalThroughput, parseMatchedNumber(match[2]))
		process.ReportValue(schema.Throughput, parseMatchedNumber(match[3]))
		p.addLogged(process, lineNumber, context)
	}
	match := vllmLatencyPattern.FindStringSubmatch(line)
	if match == nil {
		return nil
	}
	seconds := parseMatchedNumber(match[2])
	if match[1] == "Avg" && seconds > 0 {
		process := schema.Process{
			Setup: schema.Setup{Tool: "vllm", Timed: schema.TimedRequest},
			Note:  "end_to_end_s is a mean",
		}
		process.AddExtra("avg_latency", seconds)
		process.ReportValue(schema.Time, seconds)
		p.addLogged(process, lineNumber, context)
		v.latencyCount = len(p.Processes)
	} else if v.latencyCount > 0 && seconds > 0 {
		process := &p.Processes[v.latencyCount-1]
		if vllmLatencyMetrics[match[1]] == schema.Time { // the median replaces the mean
			process.Reported, process.Note = nil, ""
		}
		process.ReportValue(vllmLatencyMetrics[match[1]], seconds)
	}
	return nil
}

func (v *vllmOfflineParser) flush(*parser) error {
	v.latencyCount = 0
	return nil
}
