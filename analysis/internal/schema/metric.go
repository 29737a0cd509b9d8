package schema

import (
	"fmt"
	"slices"
	"strings"
)

// Metric names a measured quantity.
type Metric string

// The metrics. Rates are in tokens/s and times in seconds. A time without a percentile is a median.
const (
	// Decode is the tokens after each sequence's first, over the time after it, for the whole batch.
	Decode Metric = "decode"
	// Prefill is the prompt tokens over PrefillTime.
	Prefill     Metric = "prefill"
	PrefillTime Metric = "prefill_time"
	// DecodeTime is the time after the first token. It is for results without a token count.
	DecodeTime Metric = "decode_time"
	// PerToken is the time of one decode step.
	PerToken Metric = "per_token"
	// Time is that of a complete request, command or iteration.
	Time    Metric = "time"
	TimeP90 Metric = "time_p90"
	TimeP99 Metric = "time_p99"
	// TTFT is the time from sending a request to its first output.
	TTFT    Metric = "ttft"
	TTFTP90 Metric = "ttft_p90"
	TTFTP99 Metric = "ttft_p99"
	// TPOT is one request's mean time for each token after its first output.
	TPOT    Metric = "tpot"
	TPOTP90 Metric = "tpot_p90"
	TPOTP99 Metric = "tpot_p99"
	// ITL is the gap between two chunks of a streamed response.
	ITL    Metric = "itl"
	ITLP90 Metric = "itl_p90"
	ITLP99 Metric = "itl_p99"
	// Throughput is all output tokens over a benchmark's duration, which includes prefill and queueing.
	Throughput Metric = "throughput"
	// TotalThroughput also counts the prompt tokens.
	TotalThroughput   Metric = "total_throughput"
	CompletedRequests Metric = "completed_requests"
	FailedRequests    Metric = "failed_requests"
)

// The units of the metrics.
const (
	UnitRate     = "tokens/s"
	UnitSeconds  = "s"
	UnitRequests = "requests"
)

type metricDefinition struct {
	metric Metric
	column string
	unit   string
	// A percentile is the given quantile of the samples of base.
	base     Metric
	quantile float64
}

var metricDefinitions = []metricDefinition{
	{metric: Decode, column: "decode_tokens_per_s", unit: UnitRate},
	{metric: Prefill, column: "prefill_tokens_per_s", unit: UnitRate},
	{metric: PrefillTime, column: "prefill_s", unit: UnitSeconds},
	{metric: DecodeTime, unit: UnitSeconds},
	{metric: PerToken, column: "per_token_s", unit: UnitSeconds},
	{metric: TTFT, column: "ttft_s", unit: UnitSeconds},
	{TTFTP90, "ttft_p90_s", UnitSeconds, TTFT, 0.9},
	{TTFTP99, "ttft_p99_s", UnitSeconds, TTFT, 0.99},
	{metric: TPOT, column: "tpot_s", unit: UnitSeconds},
	{TPOTP90, "tpot_p90_s", UnitSeconds, TPOT, 0.9},
	{TPOTP99, "tpot_p99_s", UnitSeconds, TPOT, 0.99},
	{metric: ITL, column: "itl_s", unit: UnitSeconds},
	{ITLP90, "itl_p90_s", UnitSeconds, ITL, 0.9},
	{ITLP99, "itl_p99_s", UnitSeconds, ITL, 0.99},
	{metric: Time, column: "end_to_end_s", unit: UnitSeconds},
	{TimeP90, "end_to_end_p90_s", UnitSeconds, Time, 0.9},
	{TimeP99, "end_to_end_p99_s", UnitSeconds, Time, 0.99},
	{metric: Throughput, column: "output_tokens_per_s", unit: UnitRate},
	{metric: TotalThroughput, column: "total_tokens_per_s", unit: UnitRate},
	{metric: CompletedRequests, column: "completed_requests", unit: UnitRequests},
	{metric: FailedRequests, column: "failed_requests", unit: UnitRequests},
}

// Metrics lists every metric, in display order.
var Metrics = listMetrics()

func listMetrics() (metrics []Metric) {
	for _, definition := range metricDefinitions {
		metrics = append(metrics, definition.metric)
	}
	return metrics
}

func (m Metric) definition() metricDefinition {
	if index := slices.Index(Metrics, m); index >= 0 {
		return metricDefinitions[index]
	}
	return metricDefinition{}
}

// Column is the metric's name in a table of results, or "" if it has no column.
func (m Metric) Column() string { return m.definition().column }

// Unit is "tokens/s", "s" or "requests".
func (m Metric) Unit() string { return m.definition().unit }

// IsRate reports whether a higher value is faster.
func (m Metric) IsRate() bool { return m.Unit() == UnitRate }

// ParseMetric accepts a metric's name or its column's name, in any letter case.
func ParseMetric(name string) (Metric, error) {
	var names []string
	for _, definition := range metricDefinitions {
		if strings.EqualFold(name, string(definition.metric)) || name != "" &&
			strings.EqualFold(name, definition.column) {
			return definition.metric, nil
		}
		names = append(names, string(definition.metric))
	}
	return "", fmt.Errorf("unknown metric %q; expected one of %s", name, strings.Join(names, ", "))
}
