package schema

import "time"

// Limits are the latencies that a request must not exceed to count toward goodput. 0 is no limit.
type Limits struct {
	TTFT     time.Duration `json:"ttft_ns,omitempty"`
	TPOT     time.Duration `json:"tpot_ns,omitempty"`
	EndToEnd time.Duration `json:"end_to_end_ns,omitempty"`
}

// Meets reports whether the request completed within every limit.
func (r *Request) Meets(limits Limits) bool {
	isWithin := func(metric Metric, limit time.Duration) bool {
		samples := r.AppendSamples(nil, metric) // a single token has no TPOT
		return limit == 0 || len(samples) == 0 || samples[0] <= limit.Seconds()
	}
	return r.Error == "" && isWithin(TTFT, limits.TTFT) && isWithin(TPOT, limits.TPOT) && isWithin(Time, limits.EndToEnd)
}

// Attainment is the fraction of the requests, including failed ones, that meet the round's Limits.
func (r *Round) Attainment() float64 {
	count := 0
	for i := range r.Requests {
		if r.Requests[i].Meets(r.Limits) {
			count++
		}
	}
	return float64(count) / float64(max(len(r.Requests), 1))
}
