package schema

import (
	"cmp"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/decodelab/decodelab/analysis/stats"
)

// Measurement is one metric of one process, in the metric's unit: raw samples, a summary, or both.
type Measurement struct {
	Metric Metric `json:"metric"`
	// Value is the reported summary. If it is 0, it is computed from Samples.
	Value   float64   `json:"value,omitempty"`
	Samples []float64 `json:"samples,omitempty"`
	// StdDev and Count describe the samples behind Value. They are 0 if unknown.
	StdDev float64 `json:"stddev,omitempty"`
	Count  int     `json:"count,omitempty"`
	// CountAssumed means that Count is the tool's default, because the file does not state it.
	CountAssumed bool `json:"count_assumed,omitempty"`
}

// Summarize returns Value, or else the harmonic mean of rates (total tokens over total time) or
// the median of times.
func (m Measurement) Summarize() float64 {
	switch {
	case m.Value != 0 || len(m.Samples) == 0:
		return m.Value
	case m.Metric.IsRate():
		return stat.HarmonicMean(m.Samples, nil)
	}
	return stats.Median(m.Samples)
}

// Report records m, unless it is a time or a rate without a positive value.
func (p *Process) Report(m Measurement) {
	if m.Value > 0 || len(m.Samples) > 0 || m.Metric.Unit() == UnitRequests {
		p.Reported = append(p.Reported, m)
	}
}

// ReportValue is Report for a value without samples or a deviation.
func (p *Process) ReportValue(metric Metric, value float64) {
	p.Report(Measurement{Metric: metric, Value: value})
}

func (p *Process) findReported(metric Metric) (Measurement, bool) {
	for _, measurement := range p.Reported {
		if measurement.Metric == metric {
			return measurement, true
		}
	}
	return Measurement{}, false
}

// IsPhase reports whether Call.Seconds covers only the prefill or only the decode.
func (s Setup) IsPhase() bool { return s.Timed == TimedPrefill || s.Timed == TimedDecode }

// callTiming returns the call's time for metric and, for a rate, its token count. The time is 0
// if the call does not give the metric.
func (p *Process) callTiming(call *Call, metric Metric) (seconds, tokenCount float64) {
	switch metric {
	case Time:
		if !p.Setup.IsPhase() {
			return call.Seconds, 1
		}
	case PrefillTime:
		if p.Setup.Timed == TimedPrefill {
			return call.Seconds, 1
		}
		return call.PrefillSeconds, 1
	case DecodeTime:
		if p.Setup.Timed == TimedDecode {
			return call.Seconds, 1
		}
		return call.DecodeSeconds, 1
	case Prefill:
		if count := cmp.Or(call.PrefillTokens, p.Setup.Batch*p.Setup.PromptTokens); count > 0 {
			return call.PrefillSeconds, float64(count)
		}
	case Decode:
		if call.DecodeTokens > 0 {
			return call.DecodeSeconds, float64(call.DecodeTokens)
		}
		// Version 1 run files store a command arm's Markdown result with only Seconds.
		if count := p.Setup.Batch * p.Setup.NewTokens; p.Setup.Timed == TimedDecode && count > 0 {
			return call.Seconds, float64(count)
		}
	}
	return 0, 0
}

// Measure pools one metric over processes that are repeats of one configuration. Value is always
// set. It returns false if they do not have the metric.
func Measure(processes []*Process, metric Metric) (Measurement, bool) {
	pooled := Measurement{Metric: metric}
	var reported []Measurement
	var rounds []*Round
	var totalSeconds, totalTokens float64
	for _, p := range processes {
		if measurement, found := p.findReported(metric); found {
			reported = append(reported, measurement)
			continue
		}
		if p.Round != nil {
			rounds = append(rounds, p.Round)
		}
		for i := range p.Calls {
			if metric == PerToken {
				pooled.Samples = appendStepSeconds(pooled.Samples, p.Calls[i].Chunks)
			}
			seconds, tokenCount := p.callTiming(&p.Calls[i], metric)
			if seconds == 0 {
				continue
			}
			totalSeconds += seconds
			totalTokens += tokenCount
			if metric.IsRate() {
				pooled.Samples = append(pooled.Samples, tokenCount/seconds)
			} else {
				pooled.Samples = append(pooled.Samples, seconds)
			}
		}
	}
	switch {
	case len(rounds) > 0:
		return measureRounds(rounds, metric)
	case len(reported) == 1 && len(pooled.Samples) == 0:
		pooled = reported[0]
	case len(reported) > 0:
		pooled = poolReported(pooled, reported)
	case len(pooled.Samples) == 0:
		return pooled, false
	case metric.IsRate():
		pooled.Value = totalTokens / totalSeconds
	}
	pooled.Value = pooled.Summarize()
	return pooled, true
}

// poolReported adds up counts. Of any other metric, a summary without samples is one sample.
func poolReported(pooled Measurement, reported []Measurement) Measurement {
	for _, measurement := range reported {
		switch {
		case pooled.Metric.Unit() == UnitRequests:
			pooled.Value += measurement.Value
		case len(measurement.Samples) > 0:
			pooled.Samples = append(pooled.Samples, measurement.Samples...)
		default:
			pooled.Samples = append(pooled.Samples, measurement.Value)
		}
	}
	return pooled
}

// appendStepSeconds gives each decode step its chunk's mean time.
func appendStepSeconds(seconds []float64, chunks []Chunk) []float64 {
	for _, chunk := range chunks {
		for range chunk.Steps {
			seconds = append(seconds, chunk.Seconds/float64(chunk.Steps))
		}
	}
	return seconds
}

// TokenCount is the number of tokens behind one sample of a rate. It is 1 if that is unknown,
// and for a time.
func (p *Process) TokenCount(metric Metric) float64 {
	for i := range p.Calls {
		if seconds, tokenCount := p.callTiming(&p.Calls[i], metric); seconds > 0 {
			return tokenCount
		}
	}
	switch metric {
	case Decode:
		return float64(max(1, p.Setup.Batch*p.Setup.NewTokens))
	case Prefill:
		return float64(max(1, p.Setup.Batch*p.Setup.PromptTokens))
	}
	return 1
}

// AppendSeconds appends the process's samples of metric as times, so that lower is faster. A rate
// becomes the time for tokenCount tokens. A summary is one sample, and so is a round, because its
// requests are not independent.
func (p *Process) AppendSeconds(times []float64, metric Metric, tokenCount float64) []float64 {
	measurement, found := p.findReported(metric)
	if !found && p.Round != nil {
		measurement, found = measureRounds([]*Round{p.Round}, metric)
		measurement.Samples = nil
	}
	if found {
		samples := measurement.Samples
		if len(samples) == 0 || metric == ITL {
			samples = []float64{measurement.Summarize()}
		}
		for _, sample := range samples {
			if metric.IsRate() {
				sample = tokenCount / sample
			}
			if stats.IsTime(sample) {
				times = append(times, sample)
			}
		}
		return times
	}
	for i := range p.Calls {
		if seconds := p.callSeconds(&p.Calls[i], metric, tokenCount); seconds > 0 {
			times = append(times, seconds)
		}
	}
	return times
}

// callSeconds also derives TTFT and TPOT, so that an engine can be compared with a server.
func (p *Process) callSeconds(call *Call, metric Metric, tokenCount float64) float64 {
	switch metric {
	case TTFT:
		return call.PrefillSeconds
	case TPOT, PerToken:
		metric = Decode
		tokenCount = float64(max(1, p.Setup.Batch))
	}
	seconds, callTokens := p.callTiming(call, metric)
	if seconds == 0 || metric != Decode && metric != Prefill {
		return seconds
	}
	return seconds * (tokenCount / callTokens)
}

// HasMetric reports whether the process can be compared on metric.
func (p *Process) HasMetric(metric Metric) bool {
	if metric.Unit() == UnitRequests {
		_, found := Measure([]*Process{p}, metric)
		return found
	}
	return len(p.AppendSeconds(nil, metric, 1)) > 0
}

// TimedMetric is the metric of what Setup.Timed names.
func (p *Process) TimedMetric() Metric {
	candidates := []Metric{Time, Decode, Prefill, TotalThroughput}
	switch p.Setup.Timed {
	case TimedPrefill:
		candidates = []Metric{Prefill, PrefillTime}
	case TimedDecode:
		candidates = []Metric{Decode, DecodeTime}
	case TimedServing:
		candidates = []Metric{TPOT, TTFT, Time}
	}
	return candidates[max(0, slices.IndexFunc(candidates, p.HasMetric))]
}

// TimedSeconds returns the samples of what Setup.Timed names.
func (p *Process) TimedSeconds() []float64 {
	if len(p.Calls) == 0 {
		metric := p.TimedMetric()
		return p.AppendSeconds(nil, metric, p.TokenCount(metric))
	}
	seconds := make([]float64, len(p.Calls))
	for i := range p.Calls {
		seconds[i] = p.Calls[i].Seconds
	}
	return seconds
}

// TokensPerKWh is the decode's energy efficiency, or 0 if it was not metered.
func (p *Process) TokensPerKWh() float64 {
	if p.DecodeEnergy.Total() <= 0 || !p.HasMetric(Decode) {
		return 0
	}
	return p.TokenCount(Decode) / p.DecodeEnergy.Total() * JoulesPerKWh
}
