package bench

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"path/filepath"

	"github.com/decodelab/decodelab/analysis"
	"github.com/decodelab/decodelab/engine"
	"github.com/decodelab/decodelab/engine/bench/internal/loadgen"
)

// Load is the traffic for a Server. Each entry of Concurrency and of Rates is one load level.
// With neither, the concurrency is 1.
type Load struct {
	// Concurrency is the number of requests in flight; each is followed by the next as soon as it ends.
	Concurrency []int
	// Rates are in requests per second, with Poisson arrivals. Requests are timed from their arrival.
	Rates []float64
	// MaxInFlight makes requests that arrive at a rate wait for a free slot. The default is 4096.
	MaxInFlight int
	// Requests is the size of a round, and at least the concurrency. The default is 4 times the
	// concurrency, or 10 seconds of arrivals, and at least 16.
	Requests int

	// The default lengths are 256 and 64 tokens. With a maximum, lengths are uniform up to it.
	PromptTokens, PromptTokensMax int
	NewTokens, NewTokensMax       int
	// PromptFile replaces the generated text. It is JSON Lines, with "prompt" or "messages" and
	// optionally "max_tokens" on each line.
	PromptFile string
	// SharedPrefixTokens of each prompt are the same text, to measure a prefix cache.
	SharedPrefixTokens int
	// AllowCacheHits omits the four unique words that make each prompt miss the prefix cache.
	AllowCacheHits bool
	// Seed determines the prompts, the lengths and the arrivals.
	Seed uint64

	// Limits define goodput.
	Limits analysis.Limits
	// Attainment is the fraction of requests that must meet Limits in FindMaxLoad. The default is 0.9.
	Attainment float64
}

// Plan has a workload for each load level.
func (l Load) Plan() Plan {
	if len(l.Rates) == 0 {
		l.Concurrency = orDefault(l.Concurrency, 1)
	}
	var plan Plan
	for _, concurrency := range l.Concurrency {
		plan.Workloads = append(plan.Workloads, l.withLevel([]int{concurrency}, nil))
	}
	for _, rate := range l.Rates {
		plan.Workloads = append(plan.Workloads, l.withLevel(nil, []float64{rate}))
	}
	return plan
}

func (l Load) withLevel(concurrency []int, rates []float64) Workload {
	l.Concurrency, l.Rates = concurrency, rates
	prompt, output := l.promptRange(), l.outputRange()
	var w Workload
	// An engine or a command can run such a load, as a batch.
	if concurrency != nil && concurrency[0] <= engine.MaxRows && prompt.Min == prompt.Max && output.Min == output.Max &&
		l.PromptFile == "" && l.SharedPrefixTokens == 0 {
		w = Uniform("", concurrency[0], prompt.Min, output.Min)
	}
	w.Load = &l
	return w
}

func (l *Load) promptRange() loadgen.Range {
	minimum := cmp.Or(l.PromptTokens, analysis.LeaderboardPromptTokens)
	return loadgen.Range{Min: minimum, Max: cmp.Or(l.PromptTokensMax, minimum)}
}

func (l *Load) outputRange() loadgen.Range {
	minimum := cmp.Or(l.NewTokens, analysis.LeaderboardNewTokens)
	return loadgen.Range{Min: minimum, Max: cmp.Or(l.NewTokensMax, minimum)}
}

func (l *Load) schedule() loadgen.Schedule {
	if len(l.Rates) > 0 {
		return loadgen.Schedule{Rate: l.Rates[0], Concurrency: cmp.Or(l.MaxInFlight, 4096)}
	}
	return loadgen.Schedule{Concurrency: l.Concurrency[0]}
}

func (l *Load) requestCount() int {
	const minDefault = 16
	if len(l.Rates) > 0 {
		return cmp.Or(l.Requests, max(minDefault, int(math.Ceil(10*l.Rates[0]))))
	}
	return max(cmp.Or(l.Requests, max(minDefault, 4*l.Concurrency[0])), l.Concurrency[0])
}

const (
	maxRequests      = 1_000_000
	minRate, maxRate = 1e-3, 1e5
	// maxRoundTokens bounds the memory for a round's prompts.
	maxRoundTokens = 1 << 28
	// maxRoundOutputTokens keeps a round's chunk times within the size limit of a run file.
	maxRoundOutputTokens = 20_000_000
)

// validate checks a single load level.
func (l *Load) validate() error {
	if len(l.Concurrency)+len(l.Rates) != 1 {
		return errors.New("a workload's Load must have one level; use Load.Plan")
	}
	if len(l.Rates) > 0 && !(l.Rates[0] >= minRate && l.Rates[0] <= maxRate) {
		return fmt.Errorf("the rate is %g requests/s; expected %g to %g", l.Rates[0], minRate, maxRate)
	}
	prompt, output := l.promptRange(), l.outputRange()
	for _, count := range []struct {
		name            string
		value, min, max int
	}{
		{"the concurrency", l.schedule().Concurrency, 1, loadgen.MaxConcurrency},
		{"the number of requests", l.Requests, 0, maxRequests},
		{"the prompt length", prompt.Min, 1, loadgen.MaxTokens},
		{"the maximum prompt length", prompt.Max, prompt.Min, loadgen.MaxTokens},
		{"the output length", output.Min, 1, loadgen.MaxTokens},
		{"the maximum output length", output.Max, output.Min, loadgen.MaxTokens},
		{"the shared prefix length", l.SharedPrefixTokens, 0, prompt.Min},
		{"the number of tokens in a round", l.requestCount() * (prompt.Max + output.Max), 1, maxRoundTokens},
		{"the number of output tokens in a round", l.requestCount() * output.Max, 1, maxRoundOutputTokens},
	} {
		if count.value < count.min || count.value > count.max {
			return fmt.Errorf("%s is %d; expected %d to %d", count.name, count.value, count.min, count.max)
		}
	}
	if min(l.Limits.TTFT, l.Limits.TPOT, l.Limits.EndToEnd) < 0 {
		return fmt.Errorf("the limits are %+v; expected no negative duration", l.Limits)
	}
	if !(l.Attainment >= 0 && l.Attainment <= 1) {
		return fmt.Errorf("the attainment is %g; expected 0 to 1", l.Attainment)
	}
	return nil
}

func (l *Load) profile() analysis.Profile {
	formatRange := func(r loadgen.Range) any {
		if r.Min == r.Max {
			return r.Min
		}
		return fmt.Sprintf("%d-%d", r.Min, r.Max)
	}
	profile := analysis.Profile{"prompt": formatRange(l.promptRange()), "new": formatRange(l.outputRange())}
	if l.PromptFile != "" {
		profile["prompt"] = filepath.Base(l.PromptFile)
	}
	if l.SharedPrefixTokens > 0 {
		profile["shared_prefix"] = l.SharedPrefixTokens
	}
	if len(l.Concurrency) > 0 {
		profile["concurrency"] = l.Concurrency[0]
	}
	if len(l.Rates) > 0 {
		profile["request_rate"] = l.Rates[0]
		if l.MaxInFlight > 0 {
			profile["max_in_flight"] = l.MaxInFlight
		}
	}
	return profile
}
