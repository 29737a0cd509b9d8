package formats

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/decodelab/decodelab/analysis/internal/schema"
)

// servingResult builds the result of any tool that measures a server.
type servingResult struct{ schema.Process }

// latency is a tool's statistics of one time, in the tool's unit. A missing one is 0.
type latency struct {
	median, mean, stdDev, p90, p99 float64
}

var latencyPercentiles = map[schema.Metric][2]schema.Metric{
	schema.TTFT: {schema.TTFTP90, schema.TTFTP99},
	schema.TPOT: {schema.TPOTP90, schema.TPOTP99},
	schema.ITL:  {schema.ITLP90, schema.ITLP99},
	schema.Time: {schema.TimeP90, schema.TimeP99},
}

func newServingResult(tool, model string) *servingResult {
	return &servingResult{schema.Process{
		Profile:  schema.Profile{},
		Setup:    schema.Setup{Tool: tool, Timed: schema.TimedServing, Model: model},
		Settings: map[string]string{},
	}}
}

// reportLatency records the median and the percentiles of requestCount requests.
func (s *servingResult) reportLatency(metric schema.Metric, statistics latency, secondsPerUnit float64,
	requestCount int,
) {
	value := statistics.median
	if value == 0 && statistics.mean > 0 {
		value = statistics.mean
		s.AddNote(metric.Column() + " is a mean")
	}
	s.Report(schema.Measurement{
		Metric: metric, Value: scaleTime(value, secondsPerUnit), StdDev: scaleTime(statistics.stdDev, secondsPerUnit),
		Count: requestCount,
	})
	s.ReportValue(latencyPercentiles[metric][0], scaleTime(statistics.p90, secondsPerUnit))
	s.ReportValue(latencyPercentiles[metric][1], scaleTime(statistics.p99, secondsPerUnit))
}

// scaleTime divides, because 280 / 1000 is 0.28 exactly as printed and 280 × 0.001 is not.
func scaleTime(value, secondsPerUnit float64) float64 { return value / math.Round(1/secondsPerUnit) }

// reportRequests records the counts that are not NaN. A run that completed no request has failed.
func (s *servingResult) reportRequests(completedCount, failedCount float64) {
	if !math.IsNaN(completedCount) {
		s.ReportValue(schema.CompletedRequests, completedCount)
	}
	if !math.IsNaN(failedCount) {
		s.ReportValue(schema.FailedRequests, failedCount)
	}
	if completedCount == 0 {
		s.Error = "no request completed"
		if failedCount > 0 {
			s.Error = fmt.Sprintf("all %g requests failed", failedCount)
		}
	}
}

// add shares one settings map between equal results.
func (s *servingResult) add(p *parser, line int) {
	key := schema.EncodeKey(s.Settings)
	if p.servingSettings[key] == nil {
		p.servingSettings[key] = s.Settings
	}
	s.Settings = p.servingSettings[key]
	s.Reported = slices.Clone(s.Reported) // without its spare capacity
	p.add(s.Process, line)
}

// setLoad adds a stated value to the profile.
func (s *servingResult) setLoad(name, text string) {
	number, err := strconv.ParseFloat(text, 64)
	switch {
	case text == "" || text == "None" || text == "not set":
	case err != nil:
		s.Profile[name] = text
	case math.IsInf(number, 0) || math.IsNaN(number):
		s.Profile[name] = "inf"
	default:
		s.Profile[name] = schema.FormatValue(number)
	}
}

// setMeanLengths records the measured tokens of a request, which tell workloads apart in a file
// that does not state the configured lengths.
func (s *servingResult) setMeanLengths(promptTokens, newTokens float64) {
	for name, mean := range map[string]float64{"prompt_tokens": promptTokens, "new_tokens": newTokens} {
		if mean > 0 && !math.IsInf(mean, 0) {
			s.Settings[schema.ApproximatePrefix+name] = schema.FormatValue(math.Round(mean))
		}
	}
	for _, name := range []string{"mean_prompt_tokens", "mean_new_tokens"} {
		if count, err := strconv.Atoi(s.Settings[name]); err == nil {
			s.AddExtra(name, count)
		}
	}
}
