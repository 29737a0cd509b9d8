package schema

import (
	"fmt"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/decodelab/decodelab/analysis/stats"
)

// Round is the requests sent to a server at one load level. They are not independent, so the
// round is the unit of an interval.
type Round struct {
	// Seconds lasts from the first send to the last response.
	Seconds  float64   `json:"seconds"`
	Requests []Request `json:"requests"`
	// Seed determines the prompts' text, the lengths and the arrivals. FirstTag determines the
	// unique words that start each prompt.
	Seed     uint64 `json:"seed"`
	FirstTag uint32 `json:"first_tag,omitempty"`
	// ClientDelaySeconds is the 99th percentile of the load generator's own scheduling delay.
	ClientDelaySeconds float64 `json:"client_delay_seconds,omitempty"`
	Limits             Limits  `json:"limits,omitzero"`
}

// Request is one streamed request of a Round.
type Request struct {
	// StartSeconds is the scheduled send time, from the start of the round.
	StartSeconds float64 `json:"start_seconds"`
	// ChunkSeconds are the arrival times of the chunks that had output, from StartSeconds.
	ChunkSeconds []float64 `json:"chunk_seconds,omitempty"`
	PromptTokens int       `json:"prompt_tokens,omitempty"`
	CachedTokens int       `json:"cached_tokens,omitempty"`
	OutputTokens int       `json:"output_tokens,omitempty"`
	// FirstChunkTokens is the number of tokens in the first chunk. 0 means 1.
	FirstChunkTokens int `json:"first_chunk_tokens,omitempty"`
	// Error is the cause of a failure. A failed request counts only in FailedRequests.
	Error string `json:"error,omitempty"`
}

func (r *Round) validate() error {
	if !stats.IsTime(r.Seconds) {
		return fmt.Errorf("the round lasts %g s; times must be positive and finite", r.Seconds)
	}
	for i, request := range r.Requests {
		chunks := request.ChunkSeconds
		if len(chunks) > 0 && (chunks[0] < 0 || !slices.IsSorted(chunks)) {
			return fmt.Errorf("chunk_seconds of request %d are negative or decrease: %.6v", i+1, chunks)
		}
	}
	return nil
}

// AppendSamples appends the request's values of TTFT, TPOT, ITL or Time. A failed request has none.
func (r *Request) AppendSamples(samples []float64, metric Metric) []float64 {
	if r.Error != "" || len(r.ChunkSeconds) == 0 {
		return samples
	}
	first, last := r.ChunkSeconds[0], r.ChunkSeconds[len(r.ChunkSeconds)-1]
	switch metric {
	case TTFT:
		samples = append(samples, first)
	case Time:
		samples = append(samples, last)
	case TPOT:
		if tokenCount := r.OutputTokens - max(1, r.FirstChunkTokens); tokenCount > 0 && len(r.ChunkSeconds) > 1 {
			samples = append(samples, (last-first)/float64(tokenCount))
		}
	case ITL:
		for i := 1; i < len(r.ChunkSeconds); i++ {
			samples = append(samples, r.ChunkSeconds[i]-r.ChunkSeconds[i-1])
		}
	}
	return samples
}

// measureRounds pools the requests of all rounds.
func measureRounds(rounds []*Round, metric Metric) (Measurement, bool) {
	base, quantile := metric, 0.5
	if definition := metric.definition(); definition.base != "" {
		base, quantile = definition.base, definition.quantile
	}
	var samples []float64
	var seconds, outputTokens, completedCount, failedCount float64
	for _, round := range rounds {
		seconds += round.Seconds
		for i := range round.Requests {
			request := &round.Requests[i]
			if request.Error != "" {
				failedCount++
				continue
			}
			completedCount++
			outputTokens += float64(request.OutputTokens)
			samples = request.AppendSamples(samples, base)
		}
	}
	result := Measurement{Metric: metric}
	switch metric {
	case CompletedRequests:
		result.Value = completedCount
	case FailedRequests:
		result.Value = failedCount
	case Throughput:
		result.Value = outputTokens / seconds
		return result, outputTokens > 0
	default:
		if len(samples) == 0 {
			return result, false
		}
		result.Value = stats.Quantile(samples, quantile)
		if base == metric && len(samples) > 1 {
			result.Samples = samples
			result.StdDev = stat.StdDev(samples, nil)
			result.Count = len(samples)
		}
	}
	return result, true
}
